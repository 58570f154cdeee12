add_executable(rmarun rmarun/binding.c rmarun/main.c rmarun/ranks.c rmarun/server.c)
target_link_libraries(rmarun PRIVATE rma_headers PkgConfig::PMIX PkgConfig::HWLOC ${CMAKE_DL_LIBS})
install(TARGETS rmarun)

pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
add_executable(rma-info rma-info.c)
target_link_libraries(rma-info PRIVATE rma PkgConfig::JANSSON)
install(TARGETS rma-info)

add_executable(rma-check rma-check/report.c rma-check/setup.c rma-check/trials.c rma-check/main.c)
target_link_libraries(rma-check PRIVATE rma PkgConfig::JANSSON Threads::Threads)
install(TARGETS rma-check)
