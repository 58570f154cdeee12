/* Operations on a device's memory, which pass through pinned host memory. */
#ifndef WINDOW_STAGING_H
#define WINDOW_STAGING_H

#include "window/access.h"

static inline bool window_takes_devices(const window *shared)
{
    return shared->context->settings.cuda && !(shared->flags & RMA_WIN_HOST_BUFFERS);
}

/* Whether a buffer in a call on this window may be a device's. */
static inline bool staging_possible(const window *shared)
{
    return UNLIKELY(memory_has_driver()) && window_takes_devices(shared);
}

static inline bool operation_is_staged(const operation *what)
{
    return UNLIKELY(what->source_kind | what->result_kind);
}

/* From now on, loading a driver closes the fast paths. Without the lock. */
void gate_watch(void);

/* Opens that many bytes of a target to the fast paths, or none if its calls may bring device pointers. */
void gate_set(target *to, uint64_t bytes);

/* Finds the kind of memory that is given to a window, and prepares to serve it. Without the lock. */
rma_status staging_admit(const window *shared, const void *base, int64_t bytes, memory_kind *kind);

/* Finds the kinds of an operation's source and result. Without the lock. */
rma_status staging_classify(operation *what);

/* side_pack() and side_unpack() for memory of any kind. */
rma_status staging_pack(const side *from, memory_kind kind, int64_t position, void *packed, int64_t bytes);
rma_status staging_unpack(const side *to, memory_kind kind, int64_t position, const void *packed,
                          int64_t bytes);

/* staging_pack() from the start of a buffer, in a call on `win`, whose kind is not yet known. */
rma_status staging_pack_any(const rma_win *win, const side *from, void *packed, int64_t bytes);

/* Packs up to LANE_BYTES of a device's memory into the first buffer of a lane, which the caller gives back.
 */
rma_status staging_borrow(const side *from, memory_kind kind, int64_t position, int64_t bytes,
                          memory_lane **lane);

/* operation_apply(), where the source, the result or the target, of kind `target_kind`, is a device's. */
rma_status staging_apply(const operation *what, const update_area *area, memory_kind target_kind,
                         int64_t position, int64_t bytes);

/* operation_apply() on a part that has, or in a dynamic window has had, a device's memory. */
rma_status staging_apply_own(const window *shared, const operation *what, int64_t position, int64_t bytes);

/* operation_apply() on the caller's own part, of any kind. With the lock held. */
static inline rma_status window_apply(const window *shared, const operation *what, int64_t position,
                                      int64_t bytes)
{
    return UNLIKELY(shared->kind) ? staging_apply_own(shared, what, position, bytes)
                                  : operation_apply(what, &shared->area, position, bytes);
}

#endif
