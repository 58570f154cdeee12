include(../module.cmake)
pkg_check_modules(UCX IMPORTED_TARGET ucx>=1.13)
rma_optional(UCX UCX "${UCX_VERSION}" "UCX 1.13 or later (libucx-dev)")
if(RMA_BUILD_UCX)
    rma_add_transport(ucx context.c direct.c gate.c process.c messages.c setup.c silence.c ../reorder.c
        ../../linker/object.c)
    target_link_libraries(transport-ucx PRIVATE PkgConfig::UCX)
endif()
