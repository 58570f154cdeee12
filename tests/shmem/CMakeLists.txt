rma_add_unit_test(heap heap.c)

add_executable(test_shmem suite.c atomics.c collectives.c locks.c memory.c teams.c threads.c transfers.c waits.c)
target_include_directories(test_shmem PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(test_shmem PRIVATE -O1) # the tables make much code
target_link_libraries(test_shmem PRIVATE rma::shmem Threads::Threads)
add_executable(shmem_endings endings.c)
target_link_libraries(shmem_endings PRIVATE rma::shmem)

rma_add_job_test(shmem alone 1 LABELS shmem COMMAND test_shmem)
# The program and the progress thread take turns on symmetric data in an order that runs through other PEs.
if(RMA_SANITIZE MATCHES thread)
    message(STATUS "OpenSHMEM is tested on one PE only: ThreadSanitizer sees no order between processes")
    return()
endif()
rma_add_job_test(shmem node 2 LABELS shmem COMMAND test_shmem)
rma_add_job_test(shmem node 7 LABELS shmem COMMAND test_shmem --quick)
rma_add_job_test(shmem ucx 3 LABELS shmem COMMAND test_shmem --quick)
rma_add_job_test(shmem hosts 2 LABELS shmem COMMAND test_shmem)
rma_add_job_test(shmem hosts 5 LABELS shmem COMMAND test_shmem --quick)
# With statistics on, even mapped memory is reached through librma.
rma_add_job_test(shmem.counted node 3 LABELS shmem ENVIRONMENT RMA_STATS=1 COMMAND test_shmem --quick)

function(add_script_test name labels script)
    add_test(NAME shmem.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(shmem.${name} PROPERTIES LABELS "shmem;${labels}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

set(bin ${PROJECT_BINARY_DIR}/bin)
set(launch ${PROJECT_SOURCE_DIR}/tests/rigs/launch --rmarun ${bin}/rmarun)
add_script_test(endings.node node endings $<TARGET_FILE:shmem_endings> all ${launch} node 2)
add_script_test(endings.hosts hosts endings $<TARGET_FILE:shmem_endings> exits ${launch} hosts 2)
add_script_test(building install building ${PROJECT_BINARY_DIR})
add_script_test(openmpi.hosts "mpi;hosts" mixing ${bin}/rma-oshcc openmpi hosts)
add_script_test(mpich.node "mpi;node" mixing ${bin}/rma-oshcc mpich node)

rma_add_job_test(shmem.histogram node 3 LABELS shmem examples COMMAND shmem_histogram)
rma_add_job_test(shmem.own_runtime alone 1 LABELS shmem examples COMMAND own_runtime)
