add_executable(rmarun rmarun/binding.c rmarun/main.c rmarun/ranks.c rmarun/server.c)
target_link_libraries(rmarun PRIVATE rma_headers PkgConfig::PMIX PkgConfig::HWLOC ${CMAKE_DL_LIBS})
install(TARGETS rmarun)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_executable(rma-info rma-info.c)
target_link_libraries(rma-info PRIVATE rma PkgConfig::JANSSON)
install(TARGETS rma-info)
