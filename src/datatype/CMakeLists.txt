target_sources(rma_objects PRIVATE construct.c element.c layout.c normalise.c overlap.c rows.c
    shape.c transient.c walk.c wire.c)
