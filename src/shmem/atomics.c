/* The atomic routines. */
#include "transfer.h"
#include "update.h"

/* A word in the form that librma takes, whatever the byte order. */
typedef union word {
    uint32_t narrow;
    uint64_t wide;
} word;

static inline word word_of(uint64_t bits, size_t size)
{
    return size == sizeof(uint32_t) ? (word){.narrow = (uint32_t)bits} : (word){.wide = bits};
}

static inline uint64_t bits_of(const void *value, size_t size)
{
    word copy = {0};
    memcpy(&copy, value, size);
    return size == sizeof(uint32_t) ? copy.narrow : copy.wide;
}

static inline void store_bits(void *value, uint64_t bits, size_t size)
{
    word copy = word_of(bits, size);
    memcpy(value, &copy, size);
}

static inline rma_type type_of(size_t size)
{
    return size == sizeof(uint32_t) ? RMA_UINT32 : RMA_UINT64;
}

/* These two take any segment, and return the old word when the update is done. */
static uint64_t update_fetch(const place *at, size_t size, rma_op op, uint64_t operand)
{
    if (at->in->direct) return update_direct(place_pointer(*at), size, op, operand, true);
    word given = word_of(operand, size), old;
    must(rma_fetch_op(at->win, at->rank, at->offset, &given, &old, type_of(size), op));
    must(rma_flush_local(at->win, at->rank));
    return bits_of(&old, size);
}

static uint64_t update_compare_swap(const place *at, size_t size, uint64_t expected, uint64_t desired)
{
    word seen = word_of(expected, size), given = word_of(desired, size), old;
    if (at->in->direct) {
        void *pointer = place_pointer(*at);
        if (size == sizeof(uint32_t))
            atomic_compare_exchange_strong((_Atomic uint32_t *)pointer, &seen.narrow, given.narrow);
        else
            atomic_compare_exchange_strong((_Atomic uint64_t *)pointer, &seen.wide, given.wide);
        return bits_of(&seen, size);
    }
    must(rma_compare_swap(at->win, at->rank, at->offset, &seen, &given, &old, type_of(size)));
    must(rma_flush_local(at->win, at->rank));
    return bits_of(&old, size);
}

static place place_of_word(shmem_ctx_t ctx, const void *dest, size_t size, int pe)
{
    place at = place_of(ctx, dest, size, pe);
    if ((uintptr_t)dest & (size - 1))
        job_fail("the atomic word at %p is not aligned to %zu bytes", dest, size);
    return at;
}

/* An atomic fetch may name a constant, which a get reads as well. */
static bool fetched_constant(shmem_ctx_t ctx, void *fetch, const void *source, int pe, rma_op op, size_t size)
{
    if (op != RMA_NO_OP || segment_find(source, size)) return false;
    transfer_get(ctx, fetch, source, size, pe, BLOCKING);
    return true;
}

static __attribute__((noinline)) uint64_t apply_anywhere(shmem_ctx_t ctx, const void *dest, uint64_t operand,
                                                         int pe, rma_op op, size_t size, bool fetch)
{
    word constant;
    if (fetched_constant(ctx, &constant, dest, pe, op, size)) return bits_of(&constant, size);
    place at = place_of_word(ctx, dest, size, pe);
    if (op == RMA_NO_OP) rma_push(job.context); /* programs poll with it */
    if (fetch || place_pointer(at)) return update_fetch(&at, size, op, operand);
    word given = word_of(operand, size);
    rma_request *request;
    must(rma_raccumulate(at.win, at.rank, at.offset, &given, 1, type_of(size), op, &request));
    if (request) must(rma_request_wait(&request));
    return 0;
}

/* The heap starts and ends at a page, so an aligned word that starts in it also ends in it. */
static ALWAYS_INLINE uint64_t apply(shmem_ctx_t ctx, const void *dest, uint64_t operand, int pe, rma_op op,
                                    size_t size, bool fetch)
{
    size_t offset = (uintptr_t)dest - (uintptr_t)job.heap.base;
    if (UNLIKELY(!job.heap.direct || offset >= job.heap.bytes || offset % size))
        return apply_anywhere(ctx, dest, operand, pe, op, size, fetch);
    return update_direct(job.heap.parts[world_pe(ctx, pe)] + offset, size, op, operand, fetch);
}

/* One copy of the fast path for each size and kind of result, which all the types and ops share. */
#define APPLY(NAME, SIZE, FETCH)                                                                        \
    static __attribute__((noinline)) uint64_t NAME(shmem_ctx_t ctx, const void *dest, uint64_t operand, \
                                                   int pe, rma_op op)                                   \
    {                                                                                                   \
        return apply(ctx, dest, operand, pe, op, SIZE, FETCH);                                          \
    }
APPLY(fetch_4, 4, true)
APPLY(fetch_8, 8, true)
APPLY(post_4, 4, false)
APPLY(post_8, 8, false)

static __attribute__((noinline)) void fetch_later(shmem_ctx_t ctx, void *fetch, const void *dest,
                                                  uint64_t operand, int pe, rma_op op, size_t size)
{
    if (fetched_constant(ctx, fetch, dest, pe, op, size)) return;
    place at = place_of_word(ctx, dest, size, pe);
    word given = word_of(operand, size);
    if (at.in->direct)
        store_bits(fetch, update_fetch(&at, size, op, operand), size);
    else
        must(rma_fetch_op(at.win, at.rank, at.offset, &given, fetch, type_of(size), op));
}

/* Waits for the old word and returns it, unless there is a place for it. */
static __attribute__((noinline)) uint64_t compare_swap(shmem_ctx_t ctx, void *fetch, const void *dest,
                                                       uint64_t expected, uint64_t desired, int pe,
                                                       size_t size)
{
    place at = place_of_word(ctx, dest, size, pe);
    if (fetch && !at.in->direct) {
        word seen = word_of(expected, size), given = word_of(desired, size);
        must(rma_compare_swap(at.win, at.rank, at.offset, &seen, &given, fetch, type_of(size)));
        return 0;
    }
    uint64_t old = update_compare_swap(&at, size, expected, desired);
    if (fetch) store_bits(fetch, old, size);
    return old;
}

/* clang-format off */
#define BITS bits_of(&value, sizeof value)
#define RETURN_AS(T, bits) T old; store_bits(&old, bits, sizeof old); return old

#define FETCHING(NAME, T, OP, WORD, OPERAND, ...) \
    ROUTINE_WITH_CTX(T, NAME, RETURN_AS(T, (sizeof(T) == 4 ? fetch_4 : fetch_8)(ctx, WORD, OPERAND, pe, OP)), \
                     __VA_ARGS__) \
    ROUTINE_WITH_CTX(void, NAME##_nbi, fetch_later(ctx, fetch, WORD, OPERAND, pe, OP, sizeof(T)), \
                     T *fetch, __VA_ARGS__)
#define POSTED(NAME, T, OP, OPERAND, ...) \
    ROUTINE_WITH_CTX(void, NAME, (sizeof(T) == 4 ? post_4 : post_8)(ctx, dest, OPERAND, pe, OP), __VA_ARGS__)
#define BOTH(FETCHING_NAME, POSTED_NAME, T, OP) \
    FETCHING(FETCHING_NAME, T, OP, dest, BITS, T *dest, T value, int pe) \
    POSTED(POSTED_NAME, T, OP, BITS, T *dest, T value, int pe)

#define EXTENDED(N, T, A) \
    FETCHING(N##_atomic_fetch, T, RMA_NO_OP, source, 0, const T *source, int pe) \
    BOTH(N##_atomic_swap, N##_atomic_set, T, RMA_REPLACE)
#define STANDARD(N, T, A) \
    BOTH(N##_atomic_fetch_add, N##_atomic_add, T, RMA_SUM) \
    BOTH(N##_atomic_fetch_and, N##_atomic_and, T, RMA_BAND) \
    BOTH(N##_atomic_fetch_or,  N##_atomic_or,  T, RMA_BOR) \
    BOTH(N##_atomic_fetch_xor, N##_atomic_xor, T, RMA_BXOR) \
    FETCHING(N##_atomic_fetch_inc, T, RMA_SUM, dest, 1, T *dest, int pe) \
    POSTED(N##_atomic_inc, T, RMA_SUM, 1, T *dest, int pe) \
    ROUTINE_WITH_CTX(T, N##_atomic_compare_swap, \
                     return (T)compare_swap(ctx, NULL, dest, (uint64_t)cond, BITS, pe, sizeof(T)), \
                     T *dest, T cond, T value, int pe) \
    ROUTINE_WITH_CTX(void, N##_atomic_compare_swap_nbi, \
                     compare_swap(ctx, fetch, dest, (uint64_t)cond, BITS, pe, sizeof(T)), \
                     T *fetch, T *dest, T cond, T value, int pe)

SHMEM_AMO_TYPES_(STANDARD, )
SHMEM_AMO_TYPES_(EXTENDED, )
SHMEM_FLOATS_(EXTENDED, )
/* clang-format on */
