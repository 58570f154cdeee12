target_sources(rma_objects PRIVATE candidates.c descriptors.c transport.c shm/cma.c shm/inbox.c shm/link.c shm/mapping.c
               shm/shm.c shm/sockets.c)
add_subdirectory(ucx)
add_subdirectory(verbs)
add_subdirectory(ofi)
