# MPI programs that lean on their host's habits, and those whose whole process is the subject.
if(RMA_SANITIZE)
    return()
endif()

set(rma_mpi ${PROJECT_BINARY_DIR}/bin/rma-mpi)
foreach(host IN LISTS RMA_MPI_HOSTS)
    get_target_property(mpirun mpi_host_${host} MPIRUN)
    add_host_program(mpi_habits ${host} ../mpi/main.c habits.c)
    add_host_program(mpi_exit ${host} exit.c)
    add_host_program(mpi_spawn ${host} spawn.c)
    foreach(program habits exit spawn)
        target_link_libraries(mpi_${program}.${host} PRIVATE mpi_host_${host})
    endforeach()
    if(host STREQUAL intelmpi) # its MPI_Type_commit takes quadratic time
        target_compile_definitions(mpi_habits.${host} PRIVATE WRAPPINGS=2000)
    endif()

    # What happens between hosts is the engine's doing, so one MPI of each family is enough there.
    set(places node)
    if(host MATCHES "^(openmpi|mpich)$")
        list(APPEND places hosts)
    endif()
    foreach(place IN LISTS places)
        foreach(program habits exit)
            rma_add_job_test(mpi.${host}.${program} ${place} 2 MPI ${mpirun} LABELS mpi
                             COMMAND ${rma_mpi} $<TARGET_FILE:mpi_${program}.${host}>)
        endforeach()
        set_tests_properties(mpi.${host}.exit.${place}.2 PROPERTIES PASS_REGULAR_EXPRESSION "^ok\r?\nok\r?\n$")
    endforeach()

    # Debian's MPICH cannot spawn.
    if(host MATCHES "^(openmpi|openmpi5|mpich5)$")
        foreach(call spawn spawn_multiple)
            rma_add_job_test(mpi.${host}.${call} node 1 MPI ${mpirun} LABELS mpi TIMEOUT 60
                             COMMAND ${rma_mpi} $<TARGET_FILE:mpi_spawn.${host}> ${call})
        endforeach()
    endif()
endforeach()
