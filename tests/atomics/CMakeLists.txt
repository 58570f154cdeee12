rma_add_unit_test(ops ops.c)
rma_add_unit_test(update update.c)
rma_add_unit_test(races races.c)
