include(../module.cmake)
pkg_check_modules(VERBS IMPORTED_TARGET libibverbs>=1.13) # rdma-core 35, for ibv_is_fork_initialized
rma_optional(VERBS libibverbs "${VERBS_VERSION}" "libibverbs 1.13 or later (libibverbs-dev)")
if(RMA_BUILD_VERBS)
    rma_add_transport(verbs completions.c context.c device.c direct.c events.c link.c liveness.c memory.c messages.c
        queue.c wakeups.c wireup.c)
    target_link_libraries(transport-verbs PRIVATE PkgConfig::VERBS)
endif()
