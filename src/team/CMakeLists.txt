target_sources(rma_objects PRIVATE collective.c create.c mail.c network.c team.c)
