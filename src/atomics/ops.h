/* The op table: a kernel, or an explicit "not defined", for every op on every representation. */
#ifndef ATOMICS_OPS_H
#define ATOMICS_OPS_H

#include "base/base.h"
#include "datatype/element.h"

enum { OP_COUNT = RMA_MAXLOC + 1 };

/* RMA_OK, or RMA_ERR_TYPE or RMA_ERR_OP with a text that names both. Any values may be passed. */
rma_status op_check(rma_op op, rma_type type);

/* Combines `count` packed elements, not atomically. op_check() has accepted the pair. */
void op_combine(rma_op op, rma_type type, void *inout, const void *in, int64_t count);

#endif
