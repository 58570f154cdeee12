target_sources(rma_objects PRIVATE ../linker/object.c entries.c profile.c start.c stubs.c)
