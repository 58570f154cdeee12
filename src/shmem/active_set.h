/* The active sets of the deprecated collectives. */
#pragma once

#include "group.h"

group active_set_group(int start, int log_stride, int size, long *sync);

/* Counts the exchanges of letters that a set has begun on its pSync, and returns their number. */
uint64_t active_set_count_exchange(const group *set);

void active_sets_forget(void);
