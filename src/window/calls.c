/* The public data calls: the fast path on mapped memory, and else an operation. */
#include "protocol/completion.h"
#include "protocol/order.h"
#include "protocol/transfer.h"
#include "window/describe.h"
#include "window/route.h"

static ALWAYS_INLINE bool is_below(const _Atomic uint64_t *limit, int64_t offset, int64_t bytes)
{
    uint64_t size = atomic_load_explicit(limit, memory_order_acquire);
    return (uint64_t)offset < size && (uint64_t)bytes <= size - (uint64_t)offset;
}

/* The target, if the caller may copy those bytes at once. */
static ALWAYS_INLINE const target *open_for_copy(const rma_win *win, int rank, int64_t offset, int64_t bytes)
{
    const target *to = target_if_known(win, rank);
    return to && is_below(&to->region.copy_limit, offset, bytes) ? to : NULL;
}

/* The target, if the caller may offer an element there to update_try(), which takes none above 8 bytes. */
static ALWAYS_INLINE const target *open_for_update(const rma_win *win, int rank, int64_t offset,
                                                   rma_type type)
{
    const target *to = target_if_known(win, rank);
    if (!to || (unsigned)type >= TYPE_COUNT) return NULL;
    /* A shorter element may lie in the last bytes, as in a window of one int. */
    return LIKELY((uint64_t)offset < atomic_load_explicit(&to->region.word_limit, memory_order_acquire)) ||
                   is_below(&to->region.update_limit, offset, elements[type].size)
               ? to
               : NULL;
}

/* The last test of a fast path, which counts its operation for RMA_STATS. */
static ALWAYS_INLINE bool counted(const target *to, int64_t bytes)
{
    return monitor_try_count(to->monitor, LANE_MAPPED, 1, bytes);
}

/* Passes on whether a counted operation is done, and else leaves it for the slow path to count. */
static ALWAYS_INLINE bool kept(bool done, const target *to, lane taken, int64_t bytes)
{
    if (UNLIKELY(!done)) monitor_try_count(to->monitor, taken, -1, -bytes);
    return done;
}

#define TRIED(to, type, attempt) \
    (counted(to, elements[type].size) && kept(attempt, to, LANE_MAPPED, elements[type].size))

/* The counterpart of the limits for a dynamic window, and for any where a buffer may be a device's: where the
 * caller may reach those bytes at once. */
static ALWAYS_INLINE const update_area *open_view(target *to, int64_t offset, int64_t bytes,
                                                  const void *source, const void *result)
{
    if (!to || bytes <= 0) return NULL;
    const region *part = &to->region;
    const update_area *area = !part->guarded                                ? target_view(to, offset, bytes)
                              : offset >= 0 && bytes <= part->size - offset ? &part->area
                                                                            : NULL;
    return area && !exposure_must_stage(part->own, source, result) && !group_has_failed(to->handle->group)
               ? area
               : NULL;
}

static ALWAYS_INLINE rma_status start(rma_win *win, access_kind kind, const rma_remote *remote,
                                      const rma_local *source, const rma_local *result, rma_op op,
                                      rma_request **request)
{
    operation what;
    TRY(describe(kind, remote, source, result, op, &what));
    return route_operation(win, remote->rank, &what, request);
}

rma_status rma_put_layout(rma_win *win, const rma_remote *remote, const rma_local *source,
                          rma_request **request)
{
    return start(win, ACCESS_PUT, remote, source, NULL, RMA_REPLACE, request);
}

rma_status rma_get_layout(rma_win *win, const rma_remote *remote, const rma_local *result,
                          rma_request **request)
{
    return start(win, ACCESS_GET, remote, NULL, result, RMA_NO_OP, request);
}

rma_status rma_accumulate_layout(rma_win *win, const rma_remote *remote, const rma_local *source, rma_op op,
                                 rma_request **request)
{
    return start(win, ACCESS_UPDATE, remote, source, NULL, op, request);
}

rma_status rma_get_accumulate_layout(rma_win *win, const rma_remote *remote, const rma_local *source,
                                     const rma_local *result, rma_op op, rma_request **request)
{
    return start(win, ACCESS_FETCH, remote, source, result, op, request);
}

/* The contiguous calls are the general ones, on arrays of one element type. */
static ALWAYS_INLINE rma_status describe_array(access_kind kind, int64_t offset, const void *source,
                                               const void *result, int64_t count, rma_type type, rma_op op,
                                               operation *what)
{
    if (UNLIKELY(!element_valid(type))) return FAIL(RMA_ERR_TYPE, "%d is no element type", (int)type);
    const rma_layout *layout = &layout_elements[type];
    return describe(kind, &(rma_remote){0, offset, count, layout}, &(rma_local){source, count, layout},
                    &(rma_local){result, count, layout}, op, what);
}

/* Whether a few bytes have gone to a target that is not mapped. They need no request unless they read. */
static ALWAYS_INLINE bool sent_small(rma_win *win, int rank, access_kind kind, int64_t offset,
                                     const void *source, void *result, int64_t bytes, rma_type type,
                                     rma_op op, rma_request **request)
{
    target *to = target_if_known(win, rank);
    if (!to || to->region.route < ROUTE_MESSAGES || (uint64_t)bytes - 1 >= TRANSFER_SMALL_MAX ||
        (request && result) || !monitor_try_count(to->monitor, to->lane, 1, bytes))
        return false;
    record head = {(uint8_t)kind, (uint8_t)op, (uint8_t)type, 0, (uint32_t)bytes};
    if (!kept(transfer_try_small(to, head, offset, source, result), to, to->lane, bytes)) return false;
    if (request) *request = NULL;
    return true;
}

static NOINLINE rma_status copy_generally(rma_win *win, int rank, int64_t offset, const void *buffer,
                                          int64_t bytes, rma_request **request, bool put)
{
    operation what;
    TRY(put ? describe_array(ACCESS_PUT, offset, buffer, NULL, bytes, RMA_BYTE, RMA_REPLACE, &what)
            : describe_array(ACCESS_GET, offset, NULL, buffer, bytes, RMA_BYTE, RMA_NO_OP, &what));
    return route_operation(win, rank, &what, request);
}

static ALWAYS_INLINE rma_status copy_slowly(rma_win *win, int rank, int64_t offset, void *buffer,
                                            int64_t bytes, rma_request **request, bool put)
{
    target *to = buffer ? target_if_known(win, rank) : NULL;
    const update_area *area = open_view(to, offset, bytes, buffer, NULL);
    if (area && counted(to, bytes)) {
        char *place = address_at(area->base, offset);
        if (request) *request = NULL;
        if (put) stores_unfenced = true;
        copy_bytes(put ? place : buffer, put ? buffer : place, bytes);
        return RMA_OK;
    }
    if (to && !area && (bytes < WAY_BLOCK_MIN || !to->region.control) &&
        sent_small(win, rank, put ? ACCESS_PUT : ACCESS_GET, offset, put ? buffer : NULL, put ? NULL : buffer,
                   bytes, RMA_BYTE, put ? RMA_REPLACE : RMA_NO_OP, request))
        return RMA_OK;
    return copy_generally(win, rank, offset, buffer, bytes, request, put);
}

static NOINLINE rma_status put_slowly(rma_win *win, int rank, int64_t offset, const void *source,
                                      int64_t bytes, rma_request **request)
{
    return copy_slowly(win, rank, offset, address_at(source, 0), bytes, request, true);
}

static NOINLINE rma_status get_slowly(rma_win *win, int rank, int64_t offset, void *result, int64_t bytes,
                                      rma_request **request)
{
    return copy_slowly(win, rank, offset, result, bytes, request, false);
}

static NOINLINE rma_status swap_slowly(rma_win *win, int rank, int64_t offset, const void *expected,
                                       const void *desired, void *result, rma_type type,
                                       rma_request **request)
{
    operation what;
    char operands[2 * ELEMENT_MAX];
    if (!expected) return FAIL(RMA_ERR_ARG, "the expected value is NULL");
    bool may_stage = win && (exposure_must_stage(&win->window->exposure, expected, desired) ||
                             exposure_must_stage(&win->window->exposure, NULL, result));
    if (desired && result && element_valid(type) && word_is_integer(type) && !may_stage) {
        int64_t bytes = elements[type].size;
        target *to = target_if_known(win, rank);
        const update_area *area = open_view(to, offset, bytes, NULL, NULL);
        if (area && TRIED(to, type, update_try_swap(area, offset, expected, desired, result, type))) {
            if (request) *request = NULL;
            return RMA_OK;
        }
        copy_bytes(operands, desired, bytes);
        copy_bytes(operands + bytes, expected, bytes);
        if (!area &&
            sent_small(win, rank, ACCESS_SWAP, offset, operands, result, bytes, type, RMA_REPLACE, request))
            return RMA_OK;
    }
    TRY(describe_array(ACCESS_SWAP, offset, desired, result, 1, type, RMA_REPLACE, &what));
    for (int i = 0; i < 2; i++, what.source.address = address_at(expected, 0))
        TRY(may_stage ? staging_pack_any(&what.source, operands + i * what.bytes, what.bytes)
                      : staging_pack(&what.source, MEMORY_HOST, 0, operands + i * what.bytes, what.bytes));
    what.source = (side){.address = operands};
    return route_operation(win, rank, &what, request);
}

static rma_status no_request(void)
{
    return FAIL(RMA_ERR_ARG, "no place for the request");
}

rma_status rma_put(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes)
{
    const target *to = open_for_copy(win, rank, offset, bytes);
    if (UNLIKELY(!to || !source || !counted(to, bytes)))
        return put_slowly(win, rank, offset, source, bytes, NULL);
    stores_unfenced = true;
    copy_bytes(to->region.area.base + offset, source, bytes);
    return RMA_OK;
}

rma_status rma_rput(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes,
                    rma_request **request)
{
    if (UNLIKELY(!request)) return no_request();
    const target *to = open_for_copy(win, rank, offset, bytes);
    if (UNLIKELY(!to || !source || !counted(to, bytes)))
        return put_slowly(win, rank, offset, source, bytes, request);
    *request = NULL;
    stores_unfenced = true;
    copy_bytes(to->region.area.base + offset, source, bytes);
    return RMA_OK;
}

rma_status rma_get(rma_win *win, int rank, int64_t offset, void *result, int64_t bytes)
{
    const target *from = open_for_copy(win, rank, offset, bytes);
    if (UNLIKELY(!from || !result || !counted(from, bytes)))
        return get_slowly(win, rank, offset, result, bytes, NULL);
    copy_bytes(result, from->region.area.base + offset, bytes);
    return RMA_OK;
}

rma_status rma_rget(rma_win *win, int rank, int64_t offset, void *result, int64_t bytes,
                    rma_request **request)
{
    if (UNLIKELY(!request)) return no_request();
    const target *from = open_for_copy(win, rank, offset, bytes);
    if (UNLIKELY(!from || !result || !counted(from, bytes)))
        return get_slowly(win, rank, offset, result, bytes, request);
    *request = NULL;
    copy_bytes(result, from->region.area.base + offset, bytes);
    return RMA_OK;
}

/* An update of an array: on mapped memory at once, else as an operation. A fetch has a result. */
static ALWAYS_INLINE rma_status update(rma_win *win, access_kind kind, int rank, int64_t offset,
                                       const void *source, void *result, int64_t count, rma_type type,
                                       rma_op op, rma_request **request)
{
    target *to = target_if_known(win, rank);
    int64_t bytes;
    if (LIKELY(to && op_defined(op, type) && elements[type].size == elements[type].extent &&
               !__builtin_mul_overflow(count, elements[type].size, &bytes) && bytes &&
               (kind == ACCESS_FETCH ? result && (source || op == RMA_NO_OP) : source != NULL))) {
        const update_area *area = LIKELY(is_below(&to->region.update_limit, offset, bytes))
                                      ? &to->region.area
                                      : open_view(to, offset, bytes, source, result);
        if (LIKELY(area && counted(to, bytes))) {
            stores_unfenced = true;
            TRY(update_array(area, offset, source, result, bytes, type, op));
            if (request) *request = NULL;
            return RMA_OK;
        }
        if (!area && sent_small(win, rank, kind, offset, source, result, bytes, type, op, request))
            return RMA_OK;
    }
    operation what;
    TRY(describe_array(kind, offset, source, result, count, type, op, &what));
    return route_operation(win, rank, &what, request);
}

static NOINLINE rma_status accumulate_array(rma_win *win, int rank, int64_t offset, const void *source,
                                            int64_t count, rma_type type, rma_op op)
{
    return update(win, ACCESS_UPDATE, rank, offset, source, NULL, count, type, op, NULL);
}

rma_status rma_accumulate(rma_win *win, int rank, int64_t offset, const void *source, int64_t count,
                          rma_type type, rma_op op)
{
    const target *to = count == 1 ? open_for_update(win, rank, offset, type) : NULL;
    if (LIKELY(to && source && TRIED(to, type, update_try(&to->region.area, offset, source, NULL, type, op))))
        return RMA_OK;
    return accumulate_array(win, rank, offset, source, count, type, op);
}

rma_status rma_raccumulate(rma_win *win, int rank, int64_t offset, const void *source, int64_t count,
                           rma_type type, rma_op op, rma_request **request)
{
    return request ? update(win, ACCESS_UPDATE, rank, offset, source, NULL, count, type, op, request)
                   : no_request();
}

rma_status rma_get_accumulate(rma_win *win, int rank, int64_t offset, const void *source, void *result,
                              int64_t count, rma_type type, rma_op op)
{
    return update(win, ACCESS_FETCH, rank, offset, source, result, count, type, op, NULL);
}

rma_status rma_rget_accumulate(rma_win *win, int rank, int64_t offset, const void *source, void *result,
                               int64_t count, rma_type type, rma_op op, rma_request **request)
{
    return request ? update(win, ACCESS_FETCH, rank, offset, source, result, count, type, op, request)
                   : no_request();
}

static NOINLINE rma_status fetch_any(rma_win *win, int rank, int64_t offset, const void *operand,
                                     void *result, rma_type type, rma_op op)
{
    const target *to = open_for_update(win, rank, offset, type);
    if (LIKELY(to && result && (operand || op == RMA_NO_OP) &&
               TRIED(to, type, update_try(&to->region.area, offset, operand, result, type, op))))
        return RMA_OK;
    return rma_get_accumulate(win, rank, offset, operand, result, 1, type, op);
}

/* Signed and unsigned sums have the same bits. Few arguments leave the fast path its registers. */
static NOINLINE rma_status fetch_add_slowly(const void *operand, void *result, const target *to,
                                            int64_t offset)
{
    return rma_get_accumulate(to->handle, to->region.rank, offset, operand, result, 1, RMA_INT64, RMA_SUM);
}

/* Counters are what this call is for, so their path carries no other type's weight. */
rma_status rma_fetch_op(rma_win *win, int rank, int64_t offset, const void *operand, void *result,
                        rma_type type, rma_op op)
{
    const target *to;
    if (UNLIKELY(op != RMA_SUM) || (UNLIKELY(type != RMA_INT64) && type != RMA_UINT64) ||
        UNLIKELY(!(to = target_if_known(win, rank))))
        return fetch_any(win, rank, offset, operand, result, type, op);
    if (LIKELY((uint64_t)offset < atomic_load_explicit(&to->region.word_limit, memory_order_acquire) &&
               operand && result && counted(to, 8) &&
               kept(update_try(&to->region.area, offset, operand, result, RMA_INT64, RMA_SUM), to,
                    LANE_MAPPED, 8)))
        return RMA_OK;
    return fetch_add_slowly(operand, result, to, offset);
}

rma_status rma_rfetch_op(rma_win *win, int rank, int64_t offset, const void *operand, void *result,
                         rma_type type, rma_op op, rma_request **request)
{
    return rma_rget_accumulate(win, rank, offset, operand, result, 1, type, op, request);
}

rma_status rma_compare_swap(rma_win *win, int rank, int64_t offset, const void *expected, const void *desired,
                            void *result, rma_type type)
{
    const target *to = open_for_update(win, rank, offset, type);
    if (LIKELY(to && expected && desired && result &&
               TRIED(to, type, update_try_swap(&to->region.area, offset, expected, desired, result, type))))
        return RMA_OK;
    return swap_slowly(win, rank, offset, expected, desired, result, type, NULL);
}

rma_status rma_rcompare_swap(rma_win *win, int rank, int64_t offset, const void *expected,
                             const void *desired, void *result, rma_type type, rma_request **request)
{
    return request ? swap_slowly(win, rank, offset, expected, desired, result, type, request) : no_request();
}

static NOINLINE rma_status notify_slowly(rma_win *win, int rank, int64_t offset, const void *source,
                                         int64_t bytes, rma_win *signal_win, int64_t signal_offset,
                                         uint64_t value, rma_op op)
{
    operation data, signal;
    TRY(describe_array(ACCESS_PUT, offset, source, NULL, bytes, RMA_BYTE, RMA_REPLACE, &data));
    TRY(describe_array(ACCESS_UPDATE, signal_offset, &value, NULL, 1, RMA_UINT64, op, &signal));
    return route_notified(win, rank, &data, signal_win, &signal, NULL);
}

_Static_assert((int)RMA_PUT == ACCESS_PUT && (int)RMA_GET_ACCUMULATE == ACCESS_FETCH, "one numbering");

rma_status rma_access_notify(rma_win *win, rma_access access, const rma_remote *remote,
                             const rma_local *source, const rma_local *result, rma_op op,
                             const rma_notification *notification, rma_request **request)
{
    operation data, signal;
    if (!notification || (unsigned)access > RMA_GET_ACCUMULATE)
        return FAIL(RMA_ERR_ARG, "rma_access_notify: the notification is NULL, or %d is no access",
                    (int)access);
    TRY(describe((access_kind)access, remote, source, result,
                 access == RMA_PUT   ? RMA_REPLACE
                 : access == RMA_GET ? RMA_NO_OP
                                     : op,
                 &data));
    TRY(describe_array(ACCESS_UPDATE, notification->offset, &notification->value, NULL, 1, RMA_UINT64,
                       notification->op, &signal));
    return route_notified(win, remote->rank, &data, notification->win, &signal, request);
}

rma_status rma_put_notify(rma_win *win, int rank, int64_t offset, const void *source, int64_t bytes,
                          rma_win *signal_win, int64_t signal_offset, uint64_t value, rma_op op)
{
    const target *to = open_for_copy(win, rank, offset, bytes);
    const target *signalled = open_for_update(signal_win, rank, signal_offset, RMA_UINT64);
    if (LIKELY(to && signalled && (source || !bytes) && (op == RMA_REPLACE || op == RMA_SUM) &&
               win->group == signal_win->group && order_is_trivial(win->context) &&
               (!bytes || counted(to, bytes)))) {
        if (bytes) copy_bytes(to->region.area.base + offset, source, bytes);
        /* The update is sequentially consistent, so it publishes the copy. */
        return rma_accumulate(signal_win, rank, signal_offset, &value, 1, RMA_UINT64, op);
    }
    return notify_slowly(win, rank, offset, source, bytes, signal_win, signal_offset, value, op);
}
