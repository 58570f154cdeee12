# ThreadSanitizer cannot see order that passes through another process.
if(RMA_SANITIZE MATCHES thread)
    return()
endif()

# Cases run in the files' order, and a seccomp filter stays.
add_executable(node ../behaviour/main.c ../behaviour/harness.c ../faults/support.c fork.c memory.c containers.c
               filters.c)
target_include_directories(node PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(node PRIVATE rma_internal m)
add_dependencies(node rma)

rma_add_job_test(node.all node 2 LABELS faults COMMAND node)
rma_add_job_test(node.containers node 5 LABELS faults COMMAND node containers)
rma_add_job_test(node.fork ucx 2 LABELS faults COMMAND node fork)
foreach(place node ucx)
    rma_add_job_test(node.orphans ${place} 2 LABELS faults WITH --keep-going
                     JUDGE ${PROJECT_SOURCE_DIR}/tests/faults/survivors 1
                     COMMAND node living_children_do_not_hide_a_death)
endforeach()
rma_add_job_test(node.containers hosts 4 LABELS faults COMMAND node containers)
