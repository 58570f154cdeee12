target_sources(rma_objects PRIVATE backoff.c error.c intervals.c packed_array.c ranges.c remote_fence.c spinlock.c
               stream.c)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|aarch64")
    target_link_libraries(rma_objects PUBLIC m) # for fp.h
endif()
