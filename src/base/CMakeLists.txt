target_sources(rma_objects PRIVATE backoff.c copy.c error.c intervals.c latch.c ranges.c remote_fence.c)
