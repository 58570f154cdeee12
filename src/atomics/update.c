/* Atomic updates that may wait: single elements of any type, arrays and layouts. */
#include "atomics/update.h"

#include "atomics/combine.h"
#include "copy/copy.h"

enum {
    ROW_MAX = 4096,    /* a longer array is left to the prefetcher of the CPU */
    PIECE = 65536,     /* the most bytes updated in one hold of the locks */
    FETCH_PIECE = 8192 /* fetched elements are combined while they are still in the first cache */
};

/* The right to one atomic instruction: a reader slot or, failing that, a stripe. */
typedef struct word_hold {
    reader_slot *slot;
    unsigned stripes;
} word_hold;

static ALWAYS_INLINE rma_status lock_word(const update_area *area, int64_t offset, word_hold *held)
{
    *held = (word_hold){acc_try_word(area, offset), 0};
    return LIKELY(held->slot) ? RMA_OK : acc_lock_word(area, offset, &held->stripes);
}

static ALWAYS_INLINE void unlock_word(const update_area *area, word_hold held)
{
    if (LIKELY(held.slot))
        acc_release_slot(held.slot);
    else
        acc_unlock_stripes(area, held.stripes);
}

static ALWAYS_INLINE rma_status update_word(const update_area *area, int64_t offset, const void *operand,
                                            void *result, rma_type type, rma_op op, int width)
{
    char *address = address_at(area->base, offset);
    word value = op == RMA_NO_OP ? (word){.u64 = 0} : word_read(operand, width);
    bool direct = op == RMA_NO_OP || op == RMA_REPLACE || (op == RMA_SUM && word_is_integer(type));
    word_hold held;
    TRY(lock_word(area, offset, &held));
    word old = word_fetch(address, value, width, direct ? op : RMA_NO_OP);
    while (!direct) {
        word combined = old;
        op_combine(op, type, &combined, operand, 1);
        if (word_swap(address, &old, combined, width)) break;
    }
    unlock_word(area, held);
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
        word_hold held;
        TRY(lock_word(area, offset, &held));
        word_swap(address, &seen, value, size);
        unlock_word(area, held);
        word_write(result, seen, size);
        return RMA_OK;
    }

    char old[ELEMENT_MAX];
    walker reader;
    walk_start(&reader, rma_layout_of(type), 1, address);
    walker writer = reader;
    unsigned stripes;
    TRY(acc_lock_stripes(area, offset, offset + elements[type].extent, &stripes));
    walk_pack(&reader, old, size);
    if (op_same_bits(type, old, expected)) walk_unpack(&writer, desired, size);
    acc_unlock_stripes(area, stripes);
    if (result) memcpy(result, old, (size_t)size);
    return RMA_OK;
}

static ALWAYS_INLINE void apply(char *address, const void *operand, void *result, int64_t bytes,
                                rma_type type, rma_op op)
{
    if (result) copy_run(result, address, (size_t)bytes);
    if (op == RMA_REPLACE)
        copy_run(address, operand, (size_t)bytes);
    else if (op != RMA_NO_OP)
        op_active->cells[type][op](address, operand, bytes, 1, 0, 0);
}

/* Taking a lock waits for the stores of the previous update. The cache misses of the next can overlap that
 * wait, unless it writes the same place and so has none. */
static ALWAYS_INLINE void prefetch_row(const char *row, int64_t bytes)
{
    static _Thread_local const char *previous __attribute__((tls_model("initial-exec")));
    for (int64_t at = 0; row && row != previous && at < bytes; at += CACHE_LINE) prefetch_to_write(row + at);
    previous = row;
}

/* Pieces are whole elements, since the size of a type without padding is a power of two. */
static NOINLINE rma_status update_pieces(const update_area *area, int64_t offset, const void *operand,
                                         void *result, int64_t bytes, rma_type type, rma_op op)
{
    int64_t most = result && op != RMA_NO_OP ? FETCH_PIECE : PIECE;
    if (bytes <= ROW_MAX) prefetch_row(op == RMA_NO_OP ? result : address_at(area->base, offset), bytes);
    for (int64_t done = 0; done < bytes; done += most) {
        int64_t piece = min64(most, bytes - done);
        unsigned stripes;
        TRY(acc_lock_stripes(area, offset + done, offset + done + piece, &stripes));
        apply(address_at(area->base, offset + done), address_at(operand, done),
              result ? address_at(result, done) : NULL, piece, type, op);
        acc_unlock_stripes(area, stripes);
    }
    return RMA_OK;
}

/* The usual array is short, lies in one block and finds it free. */
static ALWAYS_INLINE rma_status update_locked(const update_area *area, int64_t offset, const void *operand,
                                              void *result, int64_t bytes, rma_type type, rma_op op)
{
    reader_slot *slot = acc_try_block(area, offset, offset + bytes);
    if (!slot) return update_pieces(area, offset, operand, result, bytes, type, op);
    apply(address_at(area->base, offset), operand, result, bytes, type, op);
    acc_release_slot(slot);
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
    assert(op_defined(op, type) && elements[type].size == elements[type].extent &&
           bytes % elements[type].size == 0);
    if (bytes == elements[type].size) return update_element(area, offset, operand, result, type, op);
    return update_locked(area, offset, operand, result, bytes, type, op);
}

rma_status update_walk(const update_area *area, int64_t low, int64_t high, walker *target, walker *operand,
                       walker *result, int64_t bytes, rma_type type, rma_op op)
{
    assert(bytes % elements[type].size == 0);
    unsigned stripes;
    while (bytes > 0) {
        int64_t piece = min64(bytes, combine_whole(PIECE, type));
        TRY(acc_lock_stripes(area, low, high, &stripes));
        combine_walk(target, operand, result, piece, type, op);
        acc_unlock_stripes(area, stripes);
        bytes -= piece;
    }
    return RMA_OK;
}
