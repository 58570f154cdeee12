target_sources(rma_objects PRIVATE attach.c board.c calls.c circle.c collective.c create.c local.c mail.c network.c team.c)
