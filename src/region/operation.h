/* A checked operation, and how it is applied to the host's memory. */
#pragma once

#include "atomics/ops.h"
#include "atomics/update.h"
#include "base/error.h"
#include "copy/copy.h"
#include "memory/memory.h"

#define ACCESS_KINDS(X) X(ACCESS_PUT) X(ACCESS_GET) X(ACCESS_UPDATE) X(ACCESS_FETCH) X(ACCESS_SWAP)
#define ACCESS_KIND_VALUE(kind) kind,
typedef enum access_kind { ACCESS_KINDS(ACCESS_KIND_VALUE) } access_kind;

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
    bool by_message; /* even where RDMA would do */
    bool notified;   /* a signal follows it at once, and will send it */
    bool notifies;   /* it is the signal of a notification */
    bool awaited;    /* of such a signal: a request waits for the operation before it */
    memory_kind source_kind, result_kind;
    int64_t bytes; /* of data to move */
    /* The target: as a side at `offset`, with its data between the offsets `low` and `high`. */
    int64_t offset, count;
    const rma_layout *layout;
    int64_t low, high;
    side source; /* of a swap: the packed new value, then the expected one */
    side result;
    const void *scale; /* of an update that does not read: multiplies its source, unless NULL */
    const struct dependent_signal *then; /* travels right behind it, unless NULL */
} operation;

static inline bool operation_reads(const operation *what)
{
    return what->kind != ACCESS_PUT && what->kind != ACCESS_UPDATE;
}

static inline bool operation_updates(const operation *what)
{
    return what->kind >= ACCESS_UPDATE;
}

/* Whether its source or result is a device's memory. */
static inline bool operation_is_staged(const operation *what)
{
    return UNLIKELY(what->source_kind | what->result_kind);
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

/* Follows each packing of an operation's source. */
static inline void operation_scale(const operation *what, char *packed, int64_t bytes)
{
    if (UNLIKELY(what->scale)) op_scale(what->type, packed, bytes, what->scale);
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

/* Carries out `bytes` of an operation in the host's memory, from `position` in the target's stream of data
 * and from the start of its source and result. */
rma_status operation_apply(const operation *what, const update_area *area, int64_t position, int64_t bytes);
