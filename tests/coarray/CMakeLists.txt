function(add_script_test name labels script)
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(${name} PROPERTIES LABELS "coarray;${labels}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

function(add_skipped_test name why)
    add_test(NAME ${name} COMMAND sh -c "echo skipped: ${why}; exit 77")
    set_tests_properties(${name} PROPERTIES LABELS coarray SKIP_RETURN_CODE 77)
endfunction()

set(bin ${PROJECT_BINARY_DIR}/bin)
set(launch ${PROJECT_SOURCE_DIR}/tests/rigs/launch --rmarun ${bin}/rmarun)

# Builds ${folder}/NAME/NAME as a user would, with ${compiler}. Each has its own folder for its modules.
function(add_program name)
    list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE sources)
    set(sanitize $<$<BOOL:${RMA_SANITIZE}>:-fsanitize=${RMA_SANITIZE}>)
    file(MAKE_DIRECTORY ${folder}/${name})
    add_custom_command(OUTPUT ${folder}/${name}/${name} WORKING_DIRECTORY ${folder}/${name} VERBATIM COMMAND_EXPAND_LISTS
        DEPENDS ${sources} sections.inc ${bin}/rma-caf rma_caf rma_caf16
        COMMAND ${CMAKE_COMMAND} -E env CAF_FC=${compiler} ${bin}/rma-caf -ffree-line-length-none ${sanitize} ${sources}
                -o ${name})
    add_custom_target(${prefix}_${name} ALL DEPENDS ${folder}/${name}/${name})
endfunction()

function(add_tests_with prefix compiler)
    execute_process(COMMAND ${compiler} -dumpversion OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${prefix})
    add_program(suite support.f90 sections.F90 values.f90 control.F90 collectives.f90 suite.f90)
    add_program(endings support.f90 endings.F90)
    set(suite LABELS coarray COMMAND ${folder}/suite/suite)
    rma_add_job_test(${prefix} alone 1 ${suite})
    rma_add_job_test(${prefix} node 5 ${suite})
    rma_add_job_test(${prefix} ucx 2 ${suite})
    rma_add_job_test(${prefix} hosts 3 ${suite})
    if(RMA_SANITIZE)
        return()
    endif()
    rma_add_job_test(${prefix} node 2 ${suite})
    # With statistics on, even mapped memory is reached through librma.
    rma_add_job_test(${prefix}.counted node 3 ENVIRONMENT RMA_STATS=1 ${suite})
    set(scope $<IF:$<VERSION_LESS:${version},15>,all,accessors>)
    add_script_test(${prefix}.endings.node node endings ${folder}/endings/endings ${scope} ${launch} node 5)
    if(prefix STREQUAL coarray)
        add_script_test(${prefix}.endings.hosts hosts endings ${folder}/endings/endings some ${launch} hosts 3)
    endif()
    add_script_test(${prefix}.building install building ${PROJECT_BINARY_DIR} ${compiler}
                    $<IF:$<VERSION_LESS:${version},16>,rma-caf,rma-caf16>)
endfunction()

# ThreadSanitizer sees no order between processes, and gfortran cannot link clang's sanitizers.
if(CMAKE_CROSSCOMPILING OR RMA_SANITIZE MATCHES thread OR (RMA_SANITIZE AND NOT CMAKE_C_COMPILER_ID STREQUAL GNU))
    return()
endif()
find_program(RMA_GFORTRAN gfortran)
if(NOT RMA_GFORTRAN)
    add_skipped_test(coarray "needs gfortran")
    return()
endif()
add_tests_with(coarray ${RMA_GFORTRAN})
if(RMA_SANITIZE)
    return()
endif()
add_script_test(coarray.openmpi.hosts "mpi;hosts" mixing ${bin}/rma-caf openmpi hosts)
add_script_test(coarray.mpich.node "mpi;node" mixing ${bin}/rma-caf mpich node)

find_program(RMA_GFORTRAN_16 gfortran PATHS ${RMA_PEERS}/gfortran16/bin
             NO_DEFAULT_PATH DOC "A second gfortran, with the accessor interface, for the tests")
if(RMA_GFORTRAN_16)
    add_tests_with(coarray16 ${RMA_GFORTRAN_16})
else()
    add_skipped_test(coarray16 "needs gfortran 16, which scripts/test installs with micromamba")
endif()
