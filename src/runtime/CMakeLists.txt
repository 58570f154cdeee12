target_sources(rma_objects PRIVATE bootstrap.c caller.c host_mpi.c library.c pmi1.c pmix.c progress.c relay.c
                                   settings.c timeline.c topology.c trace.c)

# Headers only: library.h says why these two are loaded at run time.
target_include_directories(rma_objects SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS} ${HWLOC_INCLUDE_DIRS})
target_compile_definitions(rma_objects PRIVATE PMIX_SONAME="libpmix.so.2" HWLOC_SONAME="libhwloc.so.15")
target_link_libraries(rma_objects PUBLIC ${CMAKE_DL_LIBS})
