add_executable(rmarun rmarun/binding.c rmarun/main.c rmarun/ranks.c rmarun/server.c)
target_link_libraries(rmarun PRIVATE rma_headers PkgConfig::PMIX PkgConfig::HWLOC)
install(TARGETS rmarun)
