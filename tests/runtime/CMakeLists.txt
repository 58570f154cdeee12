rma_add_unit_test(settings settings.c)
target_compile_definitions(test_settings PRIVATE SETTINGS_MANUAL="${PROJECT_SOURCE_DIR}/docs/settings.md")
rma_add_unit_test(topology topology.c)
rma_add_unit_test(info info.c)

foreach(program member placed)
    add_executable(runtime_${program} ${program}.c)
    target_link_libraries(runtime_${program} PRIVATE rma_internal)
endforeach()

# add_cases(SCRIPT LABEL): one test for each of the script's functions named case_*.
function(add_cases script label)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
    file(STRINGS ${script} cases REGEX "^case_")
    list(TRANSFORM cases REPLACE "^case_([a-z0-9_]+).*" "\\1")
    foreach(case IN LISTS cases)
        add_test(NAME ${script}.${case} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_BINARY_DIR} ${case})
        set_tests_properties(${script}.${case} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 120
                             ENVIRONMENT "${ARGN}")
    endforeach()
endfunction()

add_cases(rmarun tools)
add_cases(rma-info tools)
add_cases(library install HELLO=$<TARGET_FILE:hello>)

# Start-up under each MPI's launcher, and beside that MPI in one process.
set(openmpi_package ompi-c)
set(mpich_package mpich)
foreach(mpi openmpi mpich)
    foreach(place node hosts)
        rma_add_job_test(bootstrap.${mpi} ${place} 3 MPI ${mpi} LABELS mpi COMMAND runtime_member)
    endforeach()
    pkg_check_modules(BESIDE_${mpi} QUIET IMPORTED_TARGET ${${mpi}_package})
    if(BESIDE_${mpi}_FOUND AND NOT RMA_SANITIZE)
        add_executable(runtime_member_${mpi} member.c)
        target_compile_definitions(runtime_member_${mpi} PRIVATE HOST_MPI)
        target_link_libraries(runtime_member_${mpi} PRIVATE rma_internal PkgConfig::BESIDE_${mpi})
        foreach(order inside around)
            rma_add_job_test(bootstrap.${order}_${mpi} node 2 MPI ${mpi} LABELS mpi
                             COMMAND runtime_member_${mpi} ${order})
        endforeach()
    endif()
endforeach()
