set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/shmem)

add_executable(shmem_histogram histogram.c)
set_target_properties(shmem_histogram PROPERTIES OUTPUT_NAME histogram)
target_link_libraries(shmem_histogram PRIVATE rma::shmem)

add_executable(own_runtime own_runtime.c)
target_link_libraries(own_runtime PRIVATE rma::rma Threads::Threads)
