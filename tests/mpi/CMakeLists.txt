# The host MPIs are not built with sanitizers, so their presets leave these tests out.
if(RMA_SANITIZE)
    return()
endif()

# The shim's tests, on every host that src/mpi/Hosts.cmake has found.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
set(script ${CMAKE_CURRENT_SOURCE_DIR}/rma-mpi)
set(rma_mpi ${PROJECT_BINARY_DIR}/bin/rma-mpi)
add_custom_target(mpi_tests ALL DEPENDS rma-mpi)

# A test of the program has no need to run fast, and compiles sooner for it.
function(add_host_program name host)
    add_executable(${name}.${host} ${ARGN})
    target_include_directories(${name}.${host} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_compile_options(${name}.${host} PRIVATE -O0 -Wno-deprecated-declarations)
    add_dependencies(mpi_tests ${name}.${host})
endfunction()

function(add_script_test name case)
    add_test(NAME ${name}.${case} COMMAND ${script} ${PROJECT_BINARY_DIR} ${case} ${ARGN})
    set_tests_properties(${name}.${case} PROPERTIES LABELS mpi PROCESSORS 2 SKIP_RETURN_CODE 77 TIMEOUT 150)
endfunction()

function(add_fortran_tests host)
    find_program(RMA_MPIFORT_${host} mpif90.${host})
    find_program(RMA_GFORTRAN gfortran)
    if(NOT RMA_MPIFORT_${host} OR NOT RMA_GFORTRAN)
        add_test(NAME mpi.${host}.fortran COMMAND sh -c "echo skipped: needs gfortran and mpif90.${host}; exit 77")
        set_tests_properties(mpi.${host}.fortran PROPERTIES LABELS mpi SKIP_RETURN_CODE 77)
        rma_summary(Fortran "${host}'s bindings are served, but their tests need gfortran and mpif90.${host}")
        return()
    endif()
    rma_summary(Fortran "${host}'s bindings are tested")
    add_library(bindings_c.${host} OBJECT bindings_c.c)
    target_link_libraries(bindings_c.${host} PRIVATE mpi_host_${host})
    foreach(binding 77 90 08)
        set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpi_f${binding}.${host})
        set(modules ${CMAKE_CURRENT_BINARY_DIR}/f${binding}.${host})
        math(EXPR number ${binding})
        file(MAKE_DIRECTORY ${modules})
        add_custom_command(OUTPUT ${program} DEPENDS bindings.F90 bindings_c.${host} $<TARGET_OBJECTS:bindings_c.${host}>
            COMMAND ${RMA_MPIFORT_${host}} -DBINDING=${number} -w -fallow-argument-mismatch -J${modules} -o ${program}
                    ${CMAKE_CURRENT_SOURCE_DIR}/bindings.F90 $<TARGET_OBJECTS:bindings_c.${host}>)
        target_sources(mpi_tests PRIVATE ${program})
        foreach(place node hosts)
            rma_add_job_test(mpi.${host}.f${binding} ${place} 2 MPI ${host} LABELS mpi COMMAND ${rma_mpi} ${program})
        endforeach()
    endforeach()
endfunction()

foreach(host IN LISTS RMA_MPI_HOSTS)
    get_target_property(family mpi_host_${host} FAMILY)
    get_target_property(mpirun mpi_host_${host} MPIRUN)

    add_host_program(mpi_calls ${host} main.c datatypes.c epochs.c errors.c objects.c requests.c threads.c)
    add_host_program(mpi_lifetime ${host} lifetime.c)
    add_host_program(mpi_linked ${host} lifetime.c)
    add_library(mpi_profiler.${host} MODULE profiler.c)
    add_dependencies(mpi_tests mpi_profiler.${host})
    target_compile_options(mpi_profiler.${host} PRIVATE -fvisibility=default)
    target_link_libraries(mpi_linked.${host} PRIVATE rma_mpi_${family})
    foreach(target calls lifetime linked profiler)
        target_link_libraries(mpi_${target}.${host} PRIVATE mpi_host_${host} Threads::Threads)
    endforeach()

    # MPICH spins, and so crawls with more ranks than cores.
    set(jobs node:2 hosts:2)
    if(family STREQUAL openmpi)
        set(jobs node:3 hosts:4)
    endif()
    foreach(job IN LISTS jobs)
        string(REPLACE : ";" job ${job})
        rma_add_job_test(mpi.${host}.calls ${job} MPI ${mpirun} LABELS mpi COMMAND ${rma_mpi} $<TARGET_FILE:mpi_calls.${host}>)
    endforeach()
    rma_add_job_test(mpi.${host}.histogram node 2 MPI ${mpirun} LABELS mpi
                     COMMAND ${rma_mpi} $<TARGET_FILE:histogram.${host}> 20000)

    foreach(case no_window_can_reach_the_host a_binary_gets_its_shim a_script_gets_its_shim the_shim_can_be_linked
            a_profiler_stays_in_front windows_work_in_finalize_callbacks sessions_need_no_world
            a_program_without_windows_starts_nothing a_fatal_error_names_the_call_and_the_numbers
            the_wrong_shim_is_refused threads_may_leave_windows_to_finalize)
        if(NOT "${host} ${case}" STREQUAL "openmpi sessions_need_no_world" OR OPENMPI_VERSION VERSION_GREATER_EQUAL 5)
            add_script_test(mpi.${host} ${case} ${host} ${family} ${mpirun})
        endif()
    endforeach()
    if(host STREQUAL openmpi OR host STREQUAL mpich)
        add_fortran_tests(${host})
    endif()
endforeach()

foreach(case mpi4py_runs other_programs_run_unchanged a_folder_with_blanks_works an_unknown_mpi_is_refused
        bad_usage_is_explained)
    add_script_test(mpi ${case})
endforeach()
