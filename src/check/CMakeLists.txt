# A file calls only those before it.
target_sources(rma_objects PRIVATE support.c spans.c clock.c site.c symbols.c report.c watch.c ledger.c exposed.c
                                   shadow.c order.c buffers.c pending.c session.c promises.c completion.c
                                   synchronisation.c collectives.c lifetime.c check.c)

find_path(RMA_LIBDW_INCLUDE_DIR elfutils/libdwfl.h DOC "The folder of libdw's headers")
rma_optional(LIBDW libdw "${RMA_LIBDW_INCLUDE_DIR}" "its headers (libdw-dev), for file and line in RMA_CHECK's reports")
if(RMA_BUILD_LIBDW) # it is loaded at the first report
    target_include_directories(rma_objects SYSTEM PRIVATE ${RMA_LIBDW_INCLUDE_DIR})
    target_compile_definitions(rma_objects PRIVATE LIBDW_SONAME="libdw.so.1")
    set(RMA_BUILD_LIBDW ON PARENT_SCOPE)
endif()
