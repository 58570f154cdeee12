target_sources(rma_objects PRIVATE exposure.c operation.c region.c staging.c)
