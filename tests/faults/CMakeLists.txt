# ThreadSanitizer cannot see order that passes through another process.
if(RMA_SANITIZE MATCHES thread)
    return()
endif()

# The program holds the library's objects, so that the linker can send their allocations through shortage.c.
# Cases run in the files' order, and those of the last two end the job.
add_executable(faults ../behaviour/main.c ../behaviour/harness.c support.c shortage.c stalls.c holders.c buffering.c
               inside.c workers.c senders.c halfway.c resources.c deaths.c links.c)
target_include_directories(faults PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(faults PRIVATE rma_internal m)
foreach(call malloc calloc aligned_alloc realloc reallocarray strndup free tsearch mmap munmap)
    target_link_options(faults PRIVATE LINKER:--wrap=${call})
endforeach()
add_dependencies(faults rma)

set(survivors ${CMAKE_CURRENT_SOURCE_DIR}/survivors)
# Open MPI's mpirun would end the survivors, or with --enable-recovery never return, so it is not told.
set(untold --mca orte_allowed_exit_without_sync 1)
set(hidden sh -c [["$@" || true]] -)

foreach(place node ucx)
    rma_add_job_test(faults.deaths ${place} 10 LABELS faults WITH --keep-going
                     JUDGE ${survivors} 3 COMMAND faults survivors_get_errors_and_go_on)
endforeach()
rma_add_job_test(faults.deaths hosts 10 LABELS faults WITH ${untold} JUDGE ${survivors} 3
                 COMMAND ${hidden} $<TARGET_FILE:faults> survivors_get_errors_and_go_on)
rma_add_job_test(faults.cut_link hosts 2 LABELS faults JUDGE ${survivors} 2 COMMAND faults a_cut_link_ends_every_wait)
# A further worker cannot connect to a stopped peer over a network, so its waits would all be for room.
set(stopped_hosts RMA_WORKERS=1)
foreach(place node hosts)
    rma_add_job_test(faults.stopped ${place} 2 LABELS faults ENVIRONMENT RMA_STALL=1s RMA_TIMEOUT=1s ${stopped_${place}}
                     COMMAND faults a_stopped_peer_is_reported_and_loses_nothing)
endforeach()
foreach(place node ucx)
    rma_add_job_test(faults.buffering ${place} 2 LABELS faults
                     COMMAND faults buffering a_peer_that_only_counts_as_dead_hears_so_before_the_close
                             a_closed_window_keeps_its_contents_after_a_death)
endforeach()
rma_add_job_test(faults.many_deaths node 2 LABELS faults
                 COMMAND faults the_news_of_more_deaths_than_a_channel_holds_has_an_end)
rma_add_job_test(faults.first_contact node 8 LABELS faults COMMAND faults a_first_contact_blocks_no_other_thread)
rma_add_job_test(faults.killed_sender node 8 LABELS faults WITH --keep-going JUDGE ${survivors} 7
                 COMMAND faults a_sender_that_is_killed_in_a_message_blocks_nobody)
rma_add_job_test(faults.held_up node 2 LABELS faults
                 COMMAND faults an_update_that_waits_does_not_deadlock_with_one_that_is_served)
if(RMA_SANITIZE)
    set(quick --quick)
endif()
rma_add_job_test(faults.halfway node 2 LABELS faults COMMAND faults a_fetch_that_may_be_tried_again_has_changed_nothing)
foreach(place node ucx hosts)
    rma_add_job_test(faults.workers ${place} 2 LABELS faults COMMAND faults workers)
endforeach()
rma_add_job_test(faults.resources node 3 LABELS faults COMMAND faults ${quick} resources)
rma_add_job_test(faults.resources ucx 2 LABELS faults COMMAND faults --quick resources)

if(TARGET transport-ofi AND NOT RMA_SANITIZE)
    set(deaths LABELS faults WITH --keep-going JUDGE ${survivors} 3 COMMAND faults survivors_get_errors_and_go_on)
    rma_add_job_test(faults.two_networks ucx 2 LABELS faults
                     COMMAND faults a_further_worker_reaches_a_peer_whose_first_team_chose_another_network)
    rma_add_job_test(faults.deaths ofi 10 ${deaths})
    rma_add_job_test(faults.deaths.efa ofi 10 ENVIRONMENT ${like_efa} ${deaths})
    rma_add_job_test(faults.cut_link.ofi hosts 2 LABELS faults ENVIRONMENT RMA_TRANSPORT=ofi JUDGE ${survivors} 2
                     COMMAND faults a_cut_link_ends_every_wait)
    rma_add_job_test(faults.trial.ofi hosts 2 LABELS faults ENVIRONMENT RMA_TRANSPORT=ofi
                     COMMAND faults a_peer_that_leaves_after_a_network_s_trial_is_not_dead)
    foreach(adapter tcp cxi)
        rma_add_job_test(faults.stopped.${adapter} ofi 2 LABELS faults
                         ENVIRONMENT RMA_STALL=1s RMA_TIMEOUT=2s RMA_WORKERS=1 ${like_${adapter}}
                         COMMAND faults a_stopped_peer_is_reported_and_loses_nothing)
        rma_add_job_test(faults.channels.${adapter} ofi 2 LABELS faults ENVIRONMENT ${like_${adapter}}
                         COMMAND faults buffering workers a_peer_that_only_counts_as_dead_hears_so_before_the_close
                                 a_closed_window_keeps_its_contents_after_a_death
                                 ranks_that_close_together_need_no_more_of_each_other)
        rma_add_job_test(faults.resources.${adapter} ofi 2 LABELS faults ENVIRONMENT ${like_${adapter}}
                         COMMAND faults --quick resources)
    endforeach()
endif()

add_test(NAME faults.leftovers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/leftovers ${PROJECT_BINARY_DIR}/bin/rmarun
                                       $<TARGET_FILE:faults> shm ucx)
set_tests_properties(faults.leftovers PROPERTIES LABELS faults PROCESSORS 4 SKIP_RETURN_CODE 77 TIMEOUT 300)

set(front_end ${CMAKE_CURRENT_SOURCE_DIR}/front-end)
add_executable(faults_shmem shmem.c)
target_link_libraries(faults_shmem PRIVATE rma::shmem)
foreach(place node ucx)
    rma_add_job_test(faults.shmem ${place} 5 LABELS faults WITH --keep-going JUDGE ${front_end} shmem
                     COMMAND faults_shmem)
endforeach()
# The host MPIs are not built with sanitizers, and Hydra leaves no survivors.
if(openmpi IN_LIST RMA_MPI_HOSTS AND NOT RMA_SANITIZE)
    add_executable(faults_mpi mpi.c)
    target_link_libraries(faults_mpi PRIVATE mpi_host_openmpi)
    rma_add_job_test(faults.mpi hosts 2 MPI openmpi LABELS faults WITH ${untold} --mca odls_base_sigkill_timeout 0
                     JUDGE ${front_end} mpi COMMAND sh -c [["$@" || test $? = 137]] - ${PROJECT_BINARY_DIR}/bin/rma-mpi
                     $<TARGET_FILE:faults_mpi>)
endif()

# These spend their time waiting, so others may run beside them.
get_directory_property(waiting TESTS)
list(FILTER waiting INCLUDE REGEX "cut_link|stopped|shmem|mpi")
set_tests_properties(${waiting} PROPERTIES PROCESSORS 1)
