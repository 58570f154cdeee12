target_sources(rma_objects PRIVATE
    channel.c closing.c failure.c fork.c monitor.c peer.c poll.c pool.c receive.c wait.c worker.c)
