add_executable(behaviour main.c harness.c transfers.c requests.c ops.c layouts.c races.c ordering.c passive.c
               locks.c lock_order.c epochs.c threads.c windows.c dynamic.c teams.c errors.c mixed.c interleaving.c
               footprint.c views.c collectives.c vectors.c calls.c mutexes.c signals.c)
target_include_directories(behaviour PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(behaviour PRIVATE rma::rma Threads::Threads m)

# ThreadSanitizer cannot see order that passes through another process: from the thread that serves a
# message, by its acknowledgement, to the peer's store to a lock or an epoch's counter here. On UCX no such
# store is made, and on mapped windows no message is served. Cases that watch memory while a put lands are
# left out.
if(RMA_SANITIZE STREQUAL thread)
    # UCX's hook on madvise() would enter the sanitizer from a thread that has ended, and crash it.
    rma_add_job_test(behaviour ucx 2 LABELS behaviour ENVIRONMENT UCX_MEM_EVENTS=no
                     COMMAND behaviour --quick threads locks lock_order epochs races requests teams)
    rma_add_job_test(behaviour.mapped node 3 LABELS behaviour
                     COMMAND behaviour --quick --flavour allocated threads locks lock_order epochs races)
    rma_add_job_test(behaviour node 2 LABELS behaviour
                     COMMAND behaviour --quick requests threads_share_a_window
                             threads_make_and_use_their_own_streams)
    return()
endif()

# Every case at every place. Each job has its own seed, and the slowest do fewer rounds.
set(in_full alone:1 node:2 node:3 ucx:2 hosts:2 hosts:4)
if(RMA_SANITIZE)
    set(in_full node:2 ucx:2)
endif()
set(seed 0)
foreach(job alone:1 node:2 node:3 node:8 ucx:2 ucx:5 hosts:2 hosts:4 hosts:7)
    set(quick --quick)
    if(job IN_LIST in_full)
        set(quick "")
    endif()
    math(EXPR seed "${seed} + 1")
    string(REPLACE ":" ";" job ${job})
    rma_add_job_test(behaviour ${job} LABELS behaviour COMMAND behaviour --seed ${seed} ${quick})
endforeach()

if(TARGET transport-ofi)
    rma_add_job_test(behaviour ofi 2 LABELS behaviour COMMAND behaviour --seed 11 --quick)
    if(NOT RMA_SANITIZE)
        rma_add_job_test(behaviour.ofi hosts 3 LABELS behaviour ENVIRONMENT RMA_TRANSPORT=ofi COMMAND behaviour --seed 12 --quick)
        rma_add_job_test(behaviour.cxi ofi 3 LABELS behaviour ENVIRONMENT ${like_cxi} COMMAND behaviour --seed 13 --quick)
        rma_add_job_test(behaviour.opx ofi 2 LABELS behaviour ENVIRONMENT ${like_opx} RMA_OFI_RMA=off
                         COMMAND behaviour --seed 14 --quick)
    endif()
    rma_add_job_test(behaviour.efa ofi 2 LABELS behaviour ENVIRONMENT ${like_efa} COMMAND behaviour --seed 15 --quick)
endif()

# The cases that a setting or the kernel can send another way.
set(bulk transfers layouts ordering locks dynamic mixed interleaving)
rma_add_job_test(behaviour.attach_off node 2 LABELS behaviour ENVIRONMENT RMA_CMA=off
                 COMMAND behaviour --flavour malloc ${bulk})
rma_add_job_test(behaviour.undumpable node 6 LABELS behaviour COMMAND behaviour --undumpable --quick ${bulk} windows)
rma_add_job_test(behaviour.small_flow_window ucx 2 LABELS behaviour ENVIRONMENT RMA_FLOW_WINDOW=256k
                 COMMAND behaviour --flavour malloc ${bulk})
rma_add_job_test(behaviour.nic_atomics_ignored hosts 3 LABELS behaviour
                 COMMAND behaviour --nic-atomics --quick ops races)

set(here ${CMAKE_CURRENT_SOURCE_DIR})
rma_add_job_test(stats node 2 LABELS behaviour JUDGE ${here}/stats "shm shm" COMMAND behaviour)
rma_add_job_test(stats ucx 2 LABELS behaviour JUDGE ${here}/stats "ucx ucx" COMMAND behaviour)
rma_add_job_test(stats hosts 4 LABELS behaviour JUDGE ${here}/stats "shm ucx shm ucx" COMMAND behaviour)

foreach(example hello halo work_stealing hash_table dictionary)
    foreach(job "alone;1" "node;6" "hosts;4")
        rma_add_job_test(example.${example} ${job} LABELS examples COMMAND ${example})
    endforeach()
endforeach()
