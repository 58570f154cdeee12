target_sources(rma_objects PRIVATE
    assist.c call.c completion.c epoch.c layout_cache.c lock.c nic.c order.c placement.c rdma.c reply.c request.c service.c
    target.c transfer.c user_request.c way.c)
