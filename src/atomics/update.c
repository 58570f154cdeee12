/* Atomic updates that may wait: single elements of any type, arrays and layouts. */
#include "atomics/update.h"

#include "atomics/combine.h"

enum {
    PIECE = 65536,     /* the most bytes updated in one hold of the locks */
    FETCH_PIECE = 8192 /* fetched elements are combined while they are still in the first cache */
};

/* A thread's right to one atomic instruction: an announcement or, failing that, the stripe. Either ends
 * with a store. */
typedef struct permit {
    atomic_uint *state;
    unsigned next;
} permit;

static ALWAYS_INLINE rma_status permit_take(const update_area *area, int64_t offset, permit *held)
{
    held->next = SLOT_IDLE;
    if (LIKELY(guard_announce(area, offset, &held->state))) return RMA_OK;
    guard_stripe *stripe = guard_stripe_at(area->guard, guard_stripe_offset(area, offset));
    held->state = &stripe->state;
    return guard_lock_word(area, stripe, &held->next);
}

static ALWAYS_INLINE void permit_give(permit held)
{
    atomic_store_explicit(held.state, held.next, memory_order_release);
}

static ALWAYS_INLINE rma_status update_word(const update_area *area, int64_t offset, const void *operand,
                                            void *result, rma_type type, rma_op op, int width)
{
    char *address = address_at(area->base, offset);
    word value = op == RMA_NO_OP ? (word){.u64 = 0} : word_read(operand, width);
    bool direct = op == RMA_NO_OP || op == RMA_REPLACE || (op == RMA_SUM && word_is_integer(type));
    permit held;
    TRY(permit_take(area, offset, &held));
    word old = word_fetch(address, value, width, direct ? op : RMA_NO_OP);
    while (!direct) {
        word combined = old;
        op_combine(op, type, &combined, operand, 1);
        if (word_swap(address, &old, combined, width)) break;
    }
    permit_give(held);
    word_write(result, old, width);
    return RMA_OK;
}

rma_status update_swap(const update_area *area, int64_t offset, const void *expected, const void *desired,
                       void *result, rma_type type)
{
    char *address = address_at(area->base, offset);
    int size = elements[type].size;
    if (word_holds(address, type)) {
        word seen = word_read(expected, size);
        word value = word_read(desired, size);
        permit held;
        TRY(permit_take(area, offset, &held));
        word_swap(address, &seen, value, size);
        permit_give(held);
        word_write(result, seen, size);
        return RMA_OK;
    }

    char old[ELEMENT_MAX];
    walker reader;
    walk_start(&reader, rma_layout_of(type), 1, address);
    walker writer = reader;
    unsigned stripes = guard_stripes(area, offset, offset + elements[type].extent);
    TRY(guard_enter(area, stripes));
    walk_pack(&reader, old, size);
    if (op_same_bits(type, old, expected)) walk_unpack(&writer, desired, size);
    guard_leave(area, stripes);
    if (result) memcpy(result, old, (size_t)size);
    return RMA_OK;
}

static ALWAYS_INLINE void apply(char *address, const void *operand, void *result, int64_t bytes,
                                rma_type type, rma_op op)
{
    if (result) memmove(result, address, (size_t)bytes);
    if (op == RMA_REPLACE)
        memmove(address, operand, (size_t)bytes);
    else if (op != RMA_NO_OP)
        op_active->cells[type][op](address, operand, bytes, 1, 0, 0);
}

/* Pieces are whole elements, since the size of a type without padding is a power of two. */
static NOINLINE rma_status update_pieces(const update_area *area, int64_t offset, const void *operand,
                                         void *result, int64_t bytes, rma_type type, rma_op op)
{
    int64_t most = result && op != RMA_NO_OP ? FETCH_PIECE : PIECE;
    for (int64_t done = 0; done < bytes; done += most) {
        int64_t piece = min64(most, bytes - done);
        unsigned stripes = guard_stripes(area, offset + done, offset + done + piece);
        TRY(guard_enter(area, stripes));
        apply(address_at(area->base, offset + done), address_at(operand, done),
              result ? address_at(result, done) : NULL, piece, type, op);
        guard_leave(area, stripes);
    }
    return RMA_OK;
}

/* The usual array is short, lies in one stripe and finds it free. */
static ALWAYS_INLINE rma_status update_locked(const update_area *area, int64_t offset, const void *operand,
                                              void *result, int64_t bytes, rma_type type, rma_op op)
{
    guard_stripe *stripe;
    if (UNLIKELY((uint64_t)bytes - 1 >= FETCH_PIECE ||
                 !guard_try_enter(area, offset, offset + bytes, &stripe)))
        return update_pieces(area, offset, operand, result, bytes, type, op);
    apply(address_at(area->base, offset), operand, result, bytes, type, op);
    guard_unlock(stripe);
    return RMA_OK;
}

static NOINLINE rma_status update_element(const update_area *area, int64_t offset, const void *operand,
                                          void *result, rma_type type, rma_op op)
{
    if (update_try(area, offset, operand, result, type, op)) return RMA_OK;
    int size = elements[type].size;
    if (word_holds(address_at(area->base, offset), type)) {
#define UPDATE_WORD(T, member) return update_word(area, offset, operand, result, type, op, sizeof(T))
        WORD_BY_WIDTH(size, UPDATE_WORD)
    }
    char copy[ELEMENT_MAX];
    if (result && result == operand) operand = memcpy(copy, operand, (size_t)size);
    return update_locked(area, offset, operand, result, size, type, op);
}

rma_status update_array(const update_area *area, int64_t offset, const void *operand, void *result,
                        int64_t bytes, rma_type type, rma_op op)
{
    if (bytes == elements[type].size) return update_element(area, offset, operand, result, type, op);
    return update_locked(area, offset, operand, result, bytes, type, op);
}

rma_status update_walk(const update_area *area, int64_t low, int64_t high, walker *target, walker *operand,
                       walker *result, int64_t bytes, rma_type type, rma_op op)
{
    unsigned stripes = guard_stripes(area, low, high);
    while (bytes > 0) {
        int64_t piece = min64(bytes, combine_whole(PIECE, type));
        TRY(guard_enter(area, stripes));
        combine_walk(target, operand, result, piece, type, op);
        guard_leave(area, stripes);
        bytes -= piece;
    }
    return RMA_OK;
}
