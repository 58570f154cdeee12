/* Put, get and the accumulates.
 *
 * Each call describes itself as a `struct access`. Inlining folds that away on the fast path, which takes
 * one predefined type on all sides straight to the engine; the general path is a call out of it. */
#include "access.h"
#include "decode.h"
#include "deferred.h"
#include "handlers.h"
#include "progress.h"
#include "requests.h"

#include <inttypes.h>

static ALWAYS_INLINE bool reads_origin(const struct access *a)
{
    return a->kind != GET && a->op != RMA_NO_OP;
}

static ALWAYS_INLINE bool has_result(const struct access *a)
{
    return a->kind == GET || a->kind >= GET_ACCUMULATE;
}

static ALWAYS_INLINE bool op_is_valid(const struct access *a)
{
    return a->op != OP_INVALID && !(a->kind == ACCUMULATE && a->op == RMA_NO_OP);
}

/* Whether the target is beyond doubt; locate() says what is wrong with any other. */
static ALWAYS_INLINE bool locate_quickly(const struct window *window, int rank, MPI_Aint displacement,
                                         int64_t *offset)
{
    return LIKELY((unsigned)rank < window->ranks) &&
           (LIKELY(window_epoch(window) >= EPOCH_FENCE) || window_target(window, rank) >= TARGET_STARTED) &&
           LIKELY(displacement >= 0) &&
           LIKELY(!__builtin_mul_overflow(displacement, window_unit(window, rank), offset));
}

static ALWAYS_INLINE bool lacks_epoch(const struct window *window, int rank)
{
    return UNLIKELY(window_epoch(window) < EPOCH_FENCE && window_target(window, rank) == TARGET_CLOSED);
}

static int locate(const struct window *window, int rank, MPI_Aint displacement, int64_t *offset)
{
    TRY(window_check_rank(window, rank));
    /* On mapped memory an access is complete at once, so it needs no epoch to end. */
    if (lacks_epoch(window, rank) &&
        !(window->all_mapped && window_tolerates(window, "is made outside an epoch")))
        return FAIL(MPI_ERR_RMA_SYNC, "no access epoch to rank %d is open", rank);
    if (displacement < 0 && window->attribute.flavour != MPI_WIN_FLAVOR_DYNAMIC)
        return FAIL(MPI_ERR_DISP, "the displacement %td at rank %d is negative", displacement, rank);
    if (__builtin_mul_overflow(displacement, window_unit(window, rank), offset))
        return FAIL(MPI_ERR_RMA_RANGE, "the displacement %td in units of %td bytes at rank %d overflows",
                    displacement, window_unit(window, rank), rank);
    return MPI_SUCCESS;
}

/* Fills in a side's layout, and clears `empty` if the side has data. */
static ALWAYS_INLINE int translate(int64_t count, MPI_Datatype type, const rma_layout **layout, bool *empty)
{
    const struct description *description = NULL;
    if (count < 0) return FAIL(MPI_ERR_COUNT, "the count %" PRId64 " is negative", count);
    TRY(decode_unless_cached(type, &description));
    *layout = description->layout;
    *empty = count == 0 || description->empty;
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int translate_local(const struct buffer *buffer, rma_local *local, bool *empty)
{
    *local = (rma_local){buffer->address, buffer->count, NULL};
    TRY(translate(buffer->count, buffer->type, &local->layout, empty));
    if (!buffer->address && !*empty && rma_layout_bounds(local->layout).true_lb == 0)
        return FAIL(MPI_ERR_BUFFER, "a buffer is NULL, and its datatype holds no addresses");
    return MPI_SUCCESS;
}

static bool is_integer(rma_type type)
{
    return type >= RMA_INT8 && type <= RMA_UINT128;
}

/* Hosts compare the types of an update loosely. Where that cannot change its meaning, an array of another
 * predefined type counts as one of the target's: for an op that only copies, or an integer of that size. */
static __attribute__((cold)) void take_for(rma_type wanted, rma_op op, rma_local *local)
{
    rma_type given = rma_layout_type(local->layout);
    if (wanted == RMA_TYPE_MIXED || local->layout != rma_layout_of(given)) return;
    rma_bounds from = rma_layout_bounds(local->layout);
    rma_bounds to = rma_layout_bounds(rma_layout_of(wanted));
    bool copies = op == RMA_REPLACE || op == RMA_NO_OP;
    int64_t bytes = 0;
    if (from.size == from.extent && to.size == to.extent &&
        (copies || (is_integer(given) && is_integer(wanted) && from.size == to.size)) &&
        !__builtin_mul_overflow(local->count, from.size, &bytes) && bytes % to.size == 0)
        *local = (rma_local){local->address, bytes / to.size, rma_layout_of(wanted)};
}

static ALWAYS_INLINE int issue(struct window *window, const struct transfer *transfer, rma_request **request)
{
    int rank = transfer->target.rank;
    if (UNLIKELY(window_target(window, rank) == TARGET_PENDING))
        return deferred_issue(window, transfer, request);
    TRY(error_from_engine(transfer_issue(window->engine, transfer, request)));
    /* RMA_CHECK would hold it back. */
    return lacks_epoch(window, rank) ? error_from_engine(rma_flush(window->engine, rank)) : MPI_SUCCESS;
}

/* For an update that was refused for its types, or that will be checked only later. */
static __attribute__((cold)) int issue_retyped(struct window *window, struct transfer *t,
                                               rma_request **request)
{
    rma_type wanted = rma_layout_type(t->target.layout);
    if (t->origin.layout) take_for(wanted, t->op, &t->origin);
    if (t->result.layout) take_for(wanted, RMA_NO_OP, &t->result);
    return issue(window, t, request);
}

static ALWAYS_INLINE rma_status put_notified(rma_win *engine, const struct access *a, int64_t offset,
                                             int64_t bytes)
{
    const rma_notification *then = a->notification;
    return rma_put_notify(engine, a->rank, offset, a->origin.address, bytes, then->win, then->offset,
                          then->value, then->op);
}

static double bytes_of(const rma_layout *layout, int64_t count)
{
    return (double)rma_layout_bounds(layout).size * (double)count;
}

/* The result is the whole target, but the engine fetches only as much as the origin updates. So all is read
 * first, and the update then writes the start of the result again. */
static int fetch_beyond_origin(struct window *window, struct transfer t)
{
    double whole = bytes_of(t.target.layout, t.target.count);
    if (bytes_of(t.origin.layout, t.origin.count) >= whole ||
        bytes_of(t.result.layout, t.result.count) < whole)
        return MPI_SUCCESS;
    t.op = RMA_NO_OP;
    t.notification = NULL;
    TRY(issue_retyped(window, &t, NULL));
    if (window_target(window, t.target.rank) == TARGET_PENDING) return MPI_SUCCESS;
    return error_from_engine(rma_flush_local(window->engine, t.target.rank));
}

static __attribute__((noinline)) int access_generally(struct window *window, const struct access *a,
                                                      rma_request **request)
{
    if (a->rank == MPI_PROC_NULL) return MPI_SUCCESS;
    struct transfer t = {.kind = a->kind,
                         .op = a->op,
                         .target = {.rank = a->rank, .count = a->count},
                         .notification = a->notification};
    bool no_target = true;
    bool no_origin = true;
    bool no_result = true;
    if (!op_is_valid(a)) return FAIL(MPI_ERR_OP, "the op is not a predefined one that this call takes");
    TRY(translate(a->count, a->type, &t.target.layout, &no_target));
    if (a->kind >= FETCH_AND_OP && !datatype_cached(a->type)->predefined)
        return FAIL(MPI_ERR_TYPE, "the call needs a predefined type");
    if (a->kind == COMPARE_AND_SWAP && datatype_cached(a->type)->element == RMA_TYPE_MIXED)
        return FAIL(MPI_ERR_TYPE, "the call does not take a type that is the host's own");
    if (a->kind == COMPARE_AND_SWAP)
        TRY(translate_local(&(struct buffer){a->expected, 1, a->type}, &t.expected, &no_origin));
    if (reads_origin(a)) TRY(translate_local(&a->origin, &t.origin, &no_origin));
    if (has_result(a)) TRY(translate_local(&a->result, &t.result, &no_result));
    /* An empty transfer has no range to check and no types to match. */
    bool empty = reads_origin(a) ? no_origin : no_target;
    bool nothing = empty && (no_target || !has_result(a));
    TRY(locate(window, a->rank, nothing ? 0 : a->displacement, &t.target.offset));
    if (nothing && !a->notification) return MPI_SUCCESS;
    if (nothing) return error_from_engine(put_notified(window->engine, a, 0, 0));
    if (empty) t.op = RMA_NO_OP;
    if (a->kind == GET_ACCUMULATE && t.op != RMA_NO_OP &&
        (a->origin.type != a->type || a->origin.count != a->count))
        TRY(fetch_beyond_origin(window, t));
    bool updates = a->kind == ACCUMULATE || a->kind == GET_ACCUMULATE;
    if (UNLIKELY(updates && window_target(window, a->rank) == TARGET_PENDING))
        return issue_retyped(window, &t, request);
    int code = issue(window, &t, request);
    if (LIKELY(code != MPI_ERR_TYPE) || !updates) return code;
    TRY(issue_retyped(window, &t, request));
    rma_check_report(window->engine, false, "has different types at the origin and the target");
    return MPI_SUCCESS;
}

static ALWAYS_INLINE bool matches_target(const struct buffer *buffer, const struct access *a)
{
    return LIKELY(buffer->type == a->type) && LIKELY(buffer->count == a->count) && LIKELY(buffer->address);
}

static ALWAYS_INLINE rma_status start_contiguous(rma_win *engine, const struct access *a, int64_t offset,
                                                 int64_t amount, rma_type element, rma_request **request)
{
    const void *from = a->origin.address;
    void *into = (void *)a->result.address;
    int rank = a->rank;
    if (a->notification) return put_notified(engine, a, offset, amount);
    switch (a->kind) {
    case PUT:
        return request ? rma_rput(engine, rank, offset, from, amount, request)
                       : rma_put(engine, rank, offset, from, amount);
    case GET:
        return request ? rma_rget(engine, rank, offset, into, amount, request)
                       : rma_get(engine, rank, offset, into, amount);
    case ACCUMULATE:
        return request ? rma_raccumulate(engine, rank, offset, from, amount, element, a->op, request)
                       : rma_accumulate(engine, rank, offset, from, amount, element, a->op);
    case FETCH_AND_OP:
        return request ? rma_rfetch_op(engine, rank, offset, from, into, element, a->op, request)
                       : rma_fetch_op(engine, rank, offset, from, into, element, a->op);
    case COMPARE_AND_SWAP:
        return request ? rma_rcompare_swap(engine, rank, offset, a->expected, from, into, element, request)
                       : rma_compare_swap(engine, rank, offset, a->expected, from, into, element);
    default:
        return request
                   ? rma_rget_accumulate(engine, rank, offset, from, into, amount, element, a->op, request)
                   : rma_get_accumulate(engine, rank, offset, from, into, amount, element, a->op);
    }
}

static ALWAYS_INLINE int access_choose(struct window *window, struct access a, rma_request **request)
{
    int64_t offset = 0;
    if ((!reads_origin(&a) || matches_target(&a.origin, &a)) &&
        (!has_result(&a) || matches_target(&a.result, &a)) && LIKELY(op_is_valid(&a)) &&
        (a.kind != COMPARE_AND_SWAP || LIKELY(a.expected)) &&
        (!a.notification || (a.kind == PUT && !request)) &&
        locate_quickly(window, a.rank, a.displacement, &offset)) {
        const struct description *type = datatype_cached(a.type);
        int64_t amount = a.count; /* bytes for a copy, elements for an update */
        bool copies = a.kind == PUT || a.kind == GET;
        if (LIKELY(type) &&
            LIKELY(copies ? !__builtin_mul_overflow(amount, type->bytes, &amount)
                          : type->element != RMA_TYPE_MIXED) &&
            LIKELY(amount > 0))
            return error_from_engine(
                start_contiguous(window->engine, &a, offset, amount, type->element, request));
    }
    struct access copy = a; /* only the copy needs an address, and so a place in memory */
    return access_generally(window, &copy, request);
}

static ALWAYS_INLINE int access_start(struct window *window, struct access a, rma_request **request)
{
    TRY(access_choose(window, a, request));
    /* A loop that reads may poll with no other call, and the wait for a complete request gives no turn. */
    if (has_result(&a)) progress_host_if_due();
    return MPI_SUCCESS;
}

static ALWAYS_INLINE int access_request(struct window *window, struct access a, MPI_Request *handle)
{
    rma_request *request = NULL;
    TRY(error_unless_given(handle, "request"));
    int code = access_start(window, a, &request);
    if (UNLIKELY(!window_is_passive(window, a.rank)) && code == MPI_SUCCESS)
        rma_check_report(window->engine, false, "is made outside a passive epoch");
    if (LIKELY(code == MPI_SUCCESS)) return requests_hand_out(window->handle, request, handle);
    *handle = MPI_REQUEST_NULL;
    return code;
}

/* A notified put has a fast path, for which its kind must be a constant. */
int access_any(struct window *window, const struct access *a)
{
    if (a->kind != PUT) return access_start(window, *a, NULL);
    struct access put = *a;
    put.kind = PUT;
    put.op = RMA_REPLACE;
    return access_start(window, put, NULL);
}

int access_any_with_request(struct window *window, const struct access *a, MPI_Request *handle)
{
    return access_request(window, *a, handle);
}

/* Defines a call and its request form, each with int and with large counts. */
#define ACCESS_FORMS(name, request_name, KIND) \
    ACCESS_PAIR(name, request_name, KIND, int) \
    ACCESS_PAIR(name##_c, request_name##_c, KIND, MPI_Count)
#define ACCESS_PAIR(name, request_name, KIND, Count)                                                      \
    WINDOW_CALL(name, (KIND##_PARAMETERS(Count), MPI_Win win), access_start(window, KIND##_ACCESS, NULL)) \
    WINDOW_CALL(request_name, (KIND##_PARAMETERS(Count), MPI_Win win, MPI_Request * request),             \
                access_request(window, KIND##_ACCESS, request))

ARRAY_CALLS(ACCESS_FORMS)
WINDOW_CALL(Fetch_and_op, (FETCH_AND_OP_PARAMETERS, MPI_Win win),
            access_start(window, FETCH_AND_OP_ACCESS, NULL))
WINDOW_CALL(Compare_and_swap, (COMPARE_AND_SWAP_PARAMETERS, MPI_Win win),
            access_start(window, COMPARE_AND_SWAP_ACCESS, NULL))
