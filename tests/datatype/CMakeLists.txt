rma_add_unit_test(layout_random random.c)
rma_add_unit_test(layout_cases cases.c)
rma_add_unit_test(layout_growth growth.c)
