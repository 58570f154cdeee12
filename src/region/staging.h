/* Operations on a device's memory, which pass through pinned host memory. The calls that find a kind of
 * memory may take the dynamic loader's lock, so they are made without a worker's. */
#pragma once

#include "region/operation.h"

/* Finds the kind of memory that is given to a window, and prepares to serve it. */
rma_status staging_admit(const void *base, int64_t bytes, memory_kind *kind);

/* Finds the kinds of an operation's source and result. */
rma_status staging_classify(operation *what);

/* The kind of the first of these bytes that is a device's, if any is. */
memory_kind staging_search(const side *memory, int64_t position, int64_t bytes);

/* side_pack() and side_unpack() for memory of any kind. */
rma_status staging_pack(const side *from, memory_kind kind, int64_t position, void *packed, int64_t bytes);
rma_status staging_unpack(const side *to, memory_kind kind, int64_t position, const void *packed,
                          int64_t bytes);

/* staging_pack() from the start of a buffer whose kind is not yet known. */
rma_status staging_pack_any(const side *from, void *packed, int64_t bytes);

/* Packs up to LANE_BYTES of a device's memory into the first buffer of a lane, which the caller returns. */
rma_status staging_borrow(const side *from, memory_kind kind, int64_t position, int64_t bytes,
                          memory_lane **lane);

/* operation_apply(), where the source, the result or the target, of kind `target_kind`, is a device's. */
rma_status staging_apply(const operation *what, const update_area *area, memory_kind target_kind,
                         int64_t position, int64_t bytes);

/* Whichever of the two the kinds call for. */
static ALWAYS_INLINE rma_status staging_apply_any(const operation *what, const update_area *area,
                                                  memory_kind target_kind, int64_t position, int64_t bytes)
{
    return UNLIKELY(target_kind) || operation_is_staged(what)
               ? staging_apply(what, area, target_kind, position, bytes)
               : operation_apply(what, area, position, bytes);
}
