target_sources(rma_objects PRIVATE
    access.c calls.c column.c create.c direct.c dynamic.c epoch.c flush.c gate.c heap.c lock.c nic.c observe.c
    reply.c request.c send.c serve.c serve_control.c staging.c target.c window.c)
