target_sources(rma_objects PRIVATE catalogue.c exposure.c operation.c region.c staging.c view.c)
