rma_add_unit_test(ranges ranges.c)
rma_add_unit_test(copy copy.c)
