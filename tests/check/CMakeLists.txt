# The reports name lines of these programs.
add_compile_options(-O0 -g)

add_executable(check_faults faults.c)
target_link_libraries(check_faults PRIVATE rma::rma)
add_executable(check_shmem_faults shmem_faults.c)
target_link_libraries(check_shmem_faults PRIVATE rma::shmem)
foreach(host openmpi mpich)
    if(host IN_LIST RMA_MPI_HOSTS AND NOT RMA_SANITIZE)
        add_executable(mpi_faults.${host} mpi_faults.c)
        target_link_libraries(mpi_faults.${host} PRIVATE mpi_host_${host})
        target_include_directories(mpi_faults.${host} PRIVATE ${PROJECT_SOURCE_DIR}/include)
        target_compile_options(mpi_faults.${host} PRIVATE -Wno-stringop-overflow) # GCC, on MPI_STATUSES_IGNORE
    endif()
endforeach()

# The programs race on purpose, which ThreadSanitizer would report too.
if(NOT RMA_SANITIZE MATCHES thread AND NOT CMAKE_CROSSCOMPILING AND RMA_BUILD_LIBDW)
    add_cases(checking check)
endif()
if(NOT RMA_SANITIZE AND NOT CMAKE_CROSSCOMPILING AND RMA_BUILD_LIBDW)
    rma_add_job_test(behaviour.checked node 2 LABELS check
                     ENVIRONMENT RMA_CHECK=on RMA_CHECK_SUPPRESS=${CMAKE_CURRENT_SOURCE_DIR}/deliberate.supp
                     COMMAND behaviour --quick requests ordering passive locks epochs threads dynamic vectors calls signals)
endif()
