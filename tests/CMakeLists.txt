pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# rma_add_unit_test(NAME SOURCE...): a cmocka program that sees the library's insides.
function(rma_add_unit_test name)
    add_executable(test_${name} ${ARGN})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(test_${name} PRIVATE rma_internal PkgConfig::CMOCKA m)
    add_test(NAME unit.${name} COMMAND test_${name})
    set_tests_properties(unit.${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

# rma_add_job_test(NAME PLACE RANKS [MPI openmpi|mpich] [WITH LAUNCHER_ARG...] [LABELS LABEL...]
#                  [ENVIRONMENT VAR=VALUE...] [TIMEOUT SECONDS] [JUDGE SCRIPT [ARG...]]
#                  COMMAND PROGRAM [ARG...])
# Runs a job through rigs/launch, which lists the places. The test is named NAME.PLACE.RANKS and has
# the place as a label. PROGRAM may be a target. A JUDGE gets the job's command line, and runs it.
function(rma_add_job_test name place ranks)
    cmake_parse_arguments(PARSE_ARGV 3 job "" "MPI;TIMEOUT" "WITH;LABELS;ENVIRONMENT;JUDGE;COMMAND")
    set(options --rmarun ${PROJECT_BINARY_DIR}/bin/rmarun)
    if(job_MPI)
        list(APPEND options --mpi ${job_MPI})
    endif()
    foreach(argument IN LISTS job_WITH)
        list(APPEND options --with ${argument})
    endforeach()
    if(NOT job_TIMEOUT)
        set(job_TIMEOUT 300)
    endif()
    list(POP_FRONT job_COMMAND program)
    if(TARGET ${program})
        set(program $<TARGET_FILE:${program}>)
    endif()
    list(APPEND job_LABELS ${place})
    set(test ${name}.${place}.${ranks})
    add_test(NAME ${test}
             COMMAND ${job_JUDGE} ${PROJECT_SOURCE_DIR}/tests/rigs/launch ${options} ${place} ${ranks}
                     ${program} ${job_COMMAND})
    set_tests_properties(${test} PROPERTIES LABELS "${job_LABELS}" ENVIRONMENT "${job_ENVIRONMENT}"
                         PROCESSORS ${ranks} SKIP_RETURN_CODE 77 TIMEOUT ${job_TIMEOUT})
endfunction()

# The variables that have libfabric take the stand-in provider, as each of three adapters.
foreach(adapter cxi efa opx)
    set(like_${adapter} FI_PROVIDER=strict FI_PROVIDER_PATH=${PROJECT_BINARY_DIR}/tests/provider STRICT_LIKE=${adapter}
                        RMA_OFI_RMA=on)
endforeach()

foreach(folder base runtime release scale datatype atomics transport trust models behaviour faults node mpi armci process shmem cuda
               cluster coarray check)
    add_subdirectory(${folder})
endforeach()
