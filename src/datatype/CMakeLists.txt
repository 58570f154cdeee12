target_sources(rma_objects PRIVATE construct.c element.c lanes.c layout.c normalise.c overlap.c pack.c rows.c
    shape.c walk.c wire.c)
