/* A data call in the engine's terms. */
#pragma once

#include "errors.h"

enum kind { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP };

/* A side that the call does not use has no layout. */
struct transfer {
    enum kind kind;
    rma_op op;
    rma_remote target;
    rma_local origin, result, expected;
    const rma_notification *notification; /* or NULL; such a transfer is never deferred */
};

_Static_assert((int)PUT == RMA_PUT && (int)GET_ACCUMULATE == RMA_GET_ACCUMULATE, "one numbering");

static ALWAYS_INLINE rma_status transfer_issue(rma_win *engine, const struct transfer *t,
                                               rma_request **request)
{
    const rma_remote *at = &t->target;
    if (UNLIKELY(t->notification))
        return rma_access_notify(engine, (rma_access)t->kind, at, &t->origin, &t->result, t->op,
                                 t->notification, request);
    switch (t->kind) {
    case PUT: return rma_put_layout(engine, at, &t->origin, request);
    case GET: return rma_get_layout(engine, at, &t->result, request);
    case ACCUMULATE: return rma_accumulate_layout(engine, at, &t->origin, t->op, request);
    case COMPARE_AND_SWAP:
        if (request)
            return rma_rcompare_swap(engine, at->rank, at->offset, t->expected.address, t->origin.address,
                                     (void *)t->result.address, rma_layout_type(at->layout), request);
        return rma_compare_swap(engine, at->rank, at->offset, t->expected.address, t->origin.address,
                                (void *)t->result.address, rma_layout_type(at->layout));
    default: return rma_get_accumulate_layout(engine, at, &t->origin, &t->result, t->op, request);
    }
}
