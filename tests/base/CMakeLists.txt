rma_add_unit_test(ranges ranges.c)
