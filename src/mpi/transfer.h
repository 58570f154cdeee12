/* A data call in the engine's terms. */
#ifndef MPI_TRANSFER_H
#define MPI_TRANSFER_H

#include "errors.h"

enum kind { PUT, GET, ACCUMULATE, GET_ACCUMULATE, COMPARE_AND_SWAP };

/* A side that the call does not use has no layout. */
struct transfer {
    enum kind kind;
    rma_op op;
    rma_remote target;
    rma_local origin, result, expected;
};

/* A compare-and-swap has no request. */
static ALWAYS_INLINE int transfer_issue(rma_win *engine, const struct transfer *t, rma_request **request)
{
    switch (t->kind) {
    case PUT: return error_from_engine(rma_put_layout(engine, &t->target, &t->origin, request));
    case GET: return error_from_engine(rma_get_layout(engine, &t->target, &t->result, request));
    case ACCUMULATE:
        return error_from_engine(rma_accumulate_layout(engine, &t->target, &t->origin, t->op, request));
    case GET_ACCUMULATE:
        return error_from_engine(
            rma_get_accumulate_layout(engine, &t->target, &t->origin, &t->result, t->op, request));
    default:
        return error_from_engine(
            rma_compare_swap(engine, t->target.rank, t->target.offset, t->expected.address, t->origin.address,
                             (void *)t->result.address, rma_layout_type(t->target.layout)));
    }
}

#endif
