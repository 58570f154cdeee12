# The headers have a folder of their own, since other OpenSHMEM libraries use the same names.
set(headers include/rma-shmem)
foreach(header shmem.h shmem_typed.h shmem_generic.h pshmem.h shmemx.h mpp/shmem.h mpp/shmemx.h)
    configure_file(include/${header} ${PROJECT_BINARY_DIR}/${headers}/${header} COPYONLY)
endforeach()
install(DIRECTORY include/ DESTINATION ${headers})

# A file calls only files that come before it here.
add_library(rma_shmem SHARED ../linker/object.c environment.c executable.c notice.c job.c segment.c variables.c context.c transfer.c
                             access.c atomics.c watch.c lock.c team.c active_set.c in_place.c collectives.c
                             reductions.c memory.c init.c deprecated.c)
add_library(rma::shmem ALIAS rma_shmem)
target_include_directories(rma_shmem PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(rma_shmem PRIVATE rma Threads::Threads)
# Calls between profiling names stay inside the library. Its exit handler outlives any dlclose().
target_link_options(rma_shmem PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/shmem.map)
set_target_properties(rma_shmem PROPERTIES OUTPUT_NAME rma-shmem EXPORT_NAME shmem VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR}
                                           LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/shmem.map)
install(TARGETS rma_shmem EXPORT rma INCLUDES DESTINATION ${headers})

configure_file(rma-shmem.pc.in rma-shmem.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/rma-shmem.pc DESTINATION lib/pkgconfig)

foreach(wrapper rma-oshcc rma-oshc++)
    configure_file(rma-oshcc ${PROJECT_BINARY_DIR}/bin/${wrapper} @ONLY)
    install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${wrapper} TYPE BIN)
endforeach()
