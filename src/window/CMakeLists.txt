target_sources(rma_objects PRIVATE
    calls.c context.c create.c handle.c mutex.c query.c route.c signal.c symmetric_heap.c vector.c)
