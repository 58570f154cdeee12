target_sources(rma_objects PRIVATE backoff.c error.c intervals.c ranges.c)
