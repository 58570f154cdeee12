target_sources(rma_objects PRIVATE channel.c collective.c context.c fork.c monitor.c peer.c team.c wait.c world.c)
