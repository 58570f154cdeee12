target_sources(rma_objects PRIVATE device.c heap.c loader.c memory.c segment.c statics.c)
