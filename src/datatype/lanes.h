/* Copies of short blocks that lie close together, several to a vector. */
#ifndef DATATYPE_LANES_H
#define DATATYPE_LANES_H

#include "base/base.h"

enum { LANES_COUNT_MIN = 128 /* fewer blocks do not repay the set-up */ };

/* Takes the arguments of rows_copy(), and returns how many of the first blocks it has copied, which may be
 * none. */
int64_t lanes_copy(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
                   int64_t count);

#endif
