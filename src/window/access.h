/* A checked operation, and the routes that carry it out. */
#ifndef WINDOW_ACCESS_H
#define WINDOW_ACCESS_H

#include "base/copy.h"
#include "base/error.h"
#include "window/window.h"

#include <inttypes.h>

#define ACCESS_KINDS(X) X(ACCESS_PUT) X(ACCESS_GET) X(ACCESS_UPDATE) X(ACCESS_FETCH) X(ACCESS_SWAP)
#define ACCESS_KIND_VALUE(kind) kind,
typedef enum access_kind { ACCESS_KINDS(ACCESS_KIND_VALUE) } access_kind;

/* Whether the thread may have stored to a target's memory since its last flush. If not, a flush on x86 needs
 * no fence, which would cost as much as a get or an atomic update itself. */
extern _Thread_local bool stores_unfenced __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Local memory: repetitions of a layout at `address`, or, if the layout is NULL, plain bytes. */
typedef struct side {
    char *address;
    int64_t count;
    const rma_layout *layout;
} side;

typedef struct operation {
    access_kind kind;
    rma_op op;
    rma_type type;
    bool by_message; /* even where a direct transfer would do */
    memory_kind source_kind, result_kind;
    int64_t bytes; /* of data to move */
    /* The target: as a side at `offset`, with its data between the offsets `low` and `high`. */
    int64_t offset, count;
    const rma_layout *layout;
    int64_t low, high;
    side source; /* of a swap: the packed new value, then the expected one */
    side result;
} operation;

static inline bool operation_reads(const operation *what)
{
    return what->kind != ACCESS_PUT && what->kind != ACCESS_UPDATE;
}

static inline bool operation_updates(const operation *what)
{
    return what->kind >= ACCESS_UPDATE;
}

/* How many bytes the origin supplies for `bytes` of the target. */
static inline int64_t operation_payload(const operation *what, int64_t bytes)
{
    switch (what->kind) {
    case ACCESS_GET: return 0;
    case ACCESS_FETCH: return what->op == RMA_NO_OP ? 0 : bytes;
    case ACCESS_SWAP: return 2 * bytes;
    default: return bytes;
    }
}

/* What an operation may be cut into. */
static inline int64_t operation_unit(const operation *what)
{
    return operation_updates(what) ? elements[what->type].size : 1;
}

static inline side operation_target(const operation *what, const void *base)
{
    return (side){address_at(base, what->offset), what->count, what->layout};
}

static inline void side_walk(const side *memory, int64_t position, int64_t bytes, walker *walk)
{
    if (memory->layout) {
        walk_start(walk, memory->layout, memory->count, memory->address);
        walk_seek(walk, position);
    } else {
        walk_start_bytes(walk, address_at(memory->address, position), bytes);
    }
}

void side_pack_layout(side from, int64_t position, void *packed, int64_t bytes);
void side_unpack_layout(side to, int64_t position, const void *packed, int64_t bytes);

static ALWAYS_INLINE void side_pack(const side *from, int64_t position, void *packed, int64_t bytes)
{
    if (from->layout)
        side_pack_layout(*from, position, packed, bytes);
    else
        copy_bytes(packed, address_at(from->address, position), bytes);
}

static ALWAYS_INLINE void side_unpack(const side *to, int64_t position, const void *packed, int64_t bytes)
{
    if (to->layout)
        side_unpack_layout(*to, position, packed, bytes);
    else
        copy_bytes(address_at(to->address, position), packed, bytes);
}

/* Places the target of an operation: the only way to its addresses, so they all follow the true bounds. */
static ALWAYS_INLINE rma_status operation_place(operation *what, int64_t offset, int64_t count,
                                                const rma_layout *layout, int64_t *capacity)
{
    layout_span span;
    if (UNLIKELY(!layout_measure(layout, count, &span)))
        return FAIL(RMA_ERR_COUNT, "the target's count, %" PRId64 ", is negative or overflows", count);
    if (UNLIKELY(__builtin_add_overflow(offset, span.low, &what->low) ||
                 __builtin_add_overflow(offset, span.high, &what->high)))
        return FAIL(RMA_ERR_RANGE, "the target's layout at offset %" PRId64 " overflows", offset);
    what->offset = span.contiguous ? what->low : offset;
    what->count = count;
    what->layout = span.contiguous ? NULL : layout;
    *capacity = span.bytes;
    return RMA_OK;
}

rma_status operation_out_of_range(const operation *what, int rank, int64_t size);

/* RMA_ERR_RANGE unless the operation lies in a part of `size` bytes. */
static inline rma_status operation_check_range(const operation *what, int rank, int64_t size)
{
    return LIKELY(what->low >= 0 && what->high <= size) ? RMA_OK : operation_out_of_range(what, rank, size);
}

/* Carries out `bytes` of an operation in memory that this process reaches, from `position` in the
 * target's stream and from the start of its source and result. */
rma_status operation_apply(const operation *what, const update_area *area, int64_t position, int64_t bytes);

/* Checks the range, chooses the route and starts the operation. Without the lock. */
rma_status operation_start(rma_win *win, int rank, operation *what, rma_request **request);

/* Starts a put, and an update that takes effect after it and all earlier operations on that rank. */
rma_status operation_start_notified(rma_win *win, int rank, operation *data, rma_win *signal_win,
                                    const operation *signal);

enum { SEND_SMALL_MAX = 2048 /* the most bytes that send_small() and serve_small() take */ };

/* The short way to so few bytes of the caller's own dynamic window. False, with nothing done, leaves them to
 * operation_start(). */
bool operation_try_own(target *to, operation what);

/* The rest needs the lock. */

/* Whether the bytes lie in this rank's part, or in one of its regions. */
static ALWAYS_INLINE bool window_has_in_one_piece(window *shared, int64_t offset, int64_t bytes)
{
    if (shared->flavour != FLAVOUR_DYNAMIC) return offset >= 0 && offset <= shared->bytes - bytes;
    const interval *region = intervals_find(&shared->regions, (uintptr_t)offset);
    return region && (uintptr_t)bytes <= region->high - (uintptr_t)offset;
}

/* operation_start() in the CPU's atomicity domain, for an operation that is in range. */
rma_status operation_route(target *to, const operation *what, bool may_ride);

/* By messages. */
rma_status send_operation(target *to, const operation *what);

/* The size of its message if the operation can ride with a lock request, else 0. */
int64_t send_rider_bytes(const operation *what);

/* Whether a put or get is better done by the transport itself. May ask the target for its key. */
bool direct_suits(target *to, const operation *what);

/* Clears `done` if the transport has withdrawn the route. */
rma_status direct_transfer(target *to, const operation *what, bool *done);

/* Asks the target, without waiting, for the key to its part on a transport, unless it has been asked. */
rma_status direct_ask_key(target *to, transport_kind kind);
void direct_take_key(target *to, uint64_t address, const void *key, size_t bytes);

/* RMA_ERR_RANGE unless `bytes` of the operation from `position` lie in attached regions. */
rma_status dynamic_check(window *shared, const operation *what, int64_t position, int64_t bytes);

/* The same for the first `bytes` of an operation on `capacity` bytes, and for the rest too, unless its layout
 * repeats so much that the rest had better be checked as it comes. */
rma_status dynamic_check_ahead(window *shared, const operation *what, int64_t bytes, int64_t capacity);

/* Makes `request` stand for the target's latest local tickets. */
void request_begin(rma_request *request, target *to);
rma_status request_allocate(rma_request **request);

#endif
