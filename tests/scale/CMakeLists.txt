# The program holds the library's objects, to count what they hold and send. Cases run in the files' order.
add_executable(scale ../behaviour/main.c ../behaviour/harness.c per_rank.c crowd.c capacity.c flood.c traffic.c
               full_node.c notifications.c inside.c ../faults/support.c)
target_include_directories(scale PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(scale PRIVATE rma_internal m)
add_dependencies(scale rma)

if(RMA_SANITIZE)
    rma_add_job_test(scale.observed node 2 LABELS scale
                     ENVIRONMENT RMA_STATS=1 RMA_TRACE=${CMAKE_CURRENT_BINARY_DIR}/trace.json
                     COMMAND scale threads_put_in_further_contexts)
    return()
endif()

rma_add_unit_test(untouched untouched.c)
# A job of 128 takes seconds to start on two cores, so the routes by message get fewer; bench/scale runs more.
rma_add_job_test(scale.crowd node 128 LABELS scale COMMAND scale --flavour allocated per_rank crowd)
rma_add_job_test(scale.full node 64 LABELS scale COMMAND scale all_touching_all_stays_within_fixed_bounds)
rma_add_job_test(scale.crowd node 24 LABELS scale COMMAND scale --flavour malloc per_rank crowd)
rma_add_job_test(scale.crowd hosts 9 LABELS scale COMMAND scale --flavour allocated per_rank crowd)
rma_add_job_test(scale.shared node 40 LABELS scale COMMAND scale the_small_parts_of_a_first_shared_window_are_adjacent)
rma_add_job_test(scale.mappings node 5 LABELS scale COMMAND scale more_large_parts_are_touched_than_a_process_may_map)
rma_add_job_test(scale.allocated node 2 LABELS scale COMMAND scale --flavour allocated flood)
rma_add_job_test(scale.private node 2 LABELS scale COMMAND scale --flavour malloc capacity flood)
rma_add_job_test(scale.private ucx 2 LABELS scale COMMAND scale --flavour malloc capacity flood)
foreach(place node ucx)
    rma_add_job_test(scale.notifications ${place} 2 LABELS scale COMMAND scale notifications)
endforeach()

add_cases(observing scale)
