target_sources(rma_objects PRIVATE transport.c shm/cma.c shm/heap.c shm/link.c shm/mapping.c
                                   shm/segment.c shm/shm.c)
add_subdirectory(ucx)
add_subdirectory(verbs)
