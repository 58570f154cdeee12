/* The wait and test routines. */
#include "watch.h"

#include <sched.h>

#include "segment.h"

enum {
    FAILURES_PER_YIELD = 64,
    /* A store from another core arrives in less time than a call into librma's progress takes to return, so a
     * wait on a direct segment first looks this many times. */
    LOOKS = 512,
};

/* A call's arguments, without its type, and its result. */
typedef struct watch {
    const char *words;
    size_t count;
    const int *status;
    size_t *indices;
    int cmp;
    const char *values;
    size_t value_step; /* 0 if all words share one value */
    size_t size;
    bool is_signed;
    size_t result;
    uint64_t seen;
} watch;

/* Pairs with the release of whoever wrote the word. */
static ALWAYS_INLINE uint64_t load(const void *word, size_t size)
{
    if (size == 8) return __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE);
    if (size == 4) return __atomic_load_n((const uint32_t *)word, __ATOMIC_ACQUIRE);
    return __atomic_load_n((const uint16_t *)word, __ATOMIC_ACQUIRE);
}

/* Flipping the sign bit gives signed words the order of unsigned ones. */
static ALWAYS_INLINE bool compares(uint64_t word, int cmp, uint64_t value, size_t size, bool is_signed)
{
    uint64_t flip = (uint64_t)is_signed << (8 * size - 1);
    return cmp & (word == value                    ? SHMEM_CMP_EQ
                  : (word ^ flip) < (value ^ flip) ? SHMEM_CMP_LT
                                                   : SHMEM_CMP_GT);
}

static bool included(const watch *on, size_t i)
{
    return !on->status || !on->status[i];
}

static inline bool satisfied(watch *on, size_t i)
{
    on->seen = load(on->words + i * on->size, on->size);
    return compares(on->seen, on->cmp, load(on->values + i * on->value_step, on->size), on->size,
                    on->is_signed);
}

/* Each of these looks once, and says whether a wait is over. So it is when there is nothing to wait for. */

static bool all(void *argument)
{
    watch *on = argument;
    for (; on->count; on->count--, on->words += on->size, on->values += on->value_step) {
        if (included(on, 0) && !satisfied(on, 0)) return false;
        if (on->status) on->status++;
    }
    on->result = 1;
    return true;
}

/* Starts anywhere, so that a series of calls returns every word that is satisfied. */
static bool any(void *argument)
{
    static _Thread_local uint64_t chance;
    watch *on = argument;
    bool empty = true;
    chance = chance * 6364136223846793005U + 1442695040888963407U;
    size_t i = on->count ? (chance >> 24) % on->count : 0;
    on->result = SIZE_MAX;
    for (size_t left = on->count; left; left--, i = i + 1 < on->count ? i + 1 : 0) {
        if (!included(on, i)) continue;
        empty = false;
        if (!satisfied(on, i)) continue;
        on->result = i;
        return true;
    }
    return empty;
}

static bool some(void *argument)
{
    watch *on = argument;
    bool empty = true;
    on->result = 0;
    for (size_t i = 0; i < on->count; i++) {
        if (!included(on, i)) continue;
        empty = false;
        if (satisfied(on, i)) on->indices[on->result++] = i;
    }
    return on->result || empty;
}

/* What the program has buffered may be what another PE waits for, so it leaves even if this wait is over. */
static void begin(const watch *on)
{
    if (on->cmp < SHMEM_CMP_LT || on->cmp > SHMEM_CMP_GE)
        job_fail("%d is not one of the SHMEM_CMP_* comparisons", on->cmp);
    if (on->count) segment_of(on->words, bytes_of(on->count, on->size));
    rma_push(job.context);
}

typedef struct waiting {
    bool (*over)(void *);
    watch *on;
} waiting;

/* A stall report gives the first word that is still awaited. */
static bool is_over(void *argument)
{
    static const rma_compare signs[] = {
        [SHMEM_CMP_EQ] = RMA_EQ, [SHMEM_CMP_NE] = RMA_NE, [SHMEM_CMP_LT] = RMA_LT,
        [SHMEM_CMP_LE] = RMA_LE, [SHMEM_CMP_GT] = RMA_GT, [SHMEM_CMP_GE] = RMA_GE};
    const waiting *wait = argument;
    watch *on = wait->on;
    if (wait->over(on)) return true;
    size_t first = 0;
    while (first + 1 < on->count && !included(on, first)) first++;
    const char *word = on->words + first * on->size;
    const segment *in = segment_of(word, on->size);
    uint64_t value = load(on->values + first * on->value_step, on->size);
    rma_wait_describe(&(rma_signal){in->win, word - in->base, signs[on->cmp], value}, load(word, on->size));
    return false;
}

static __attribute__((noinline)) size_t wait_for(bool (*over)(void *), watch *on)
{
    begin(on);
    if (!over(on)) job_wait("a symmetric variable to change", is_over, &(waiting){over, on});
    return on->result;
}

void watch_idle(void)
{
    static _Thread_local unsigned failures;
    if (rma_progress(job.context) || ++failures % FAILURES_PER_YIELD) return;
    must(rma_win_size(job.heap.win, job.me, &(int64_t){0})); /* fails once a PE has died */
    sched_yield();
}

static __attribute__((noinline)) size_t test_for(bool (*over)(void *), watch *on)
{
    begin(on);
    if (!over(on)) watch_idle();
    return on->result;
}

static ALWAYS_INLINE uint64_t wait_one(const void *word, int cmp, const void *value, size_t size,
                                       bool is_signed)
{
    if (job.heap.direct && segment_holds(&job.heap, word, size) && (unsigned)cmp <= SHMEM_CMP_GE) {
        rma_push(job.context);
        uint64_t awaited = load(value, size);
        for (int looks = LOOKS; looks; looks--) {
            uint64_t seen = load(word, size);
            if (compares(seen, cmp, awaited, size, is_signed)) return seen;
        }
    }
    watch on = {.words = word, .count = 1, .cmp = cmp, .values = value, .size = size, .is_signed = is_signed};
    wait_for(all, &on);
    return on.seen;
}

ROUTINE(uint64_t, signal_wait_until, uint64_t *sig_addr, int cmp, uint64_t cmp_value)
{
    return wait_one(sig_addr, cmp, &cmp_value, sizeof cmp_value, false);
}

/* Programs poll with it. */
ROUTINE(uint64_t, signal_fetch, const uint64_t *sig_addr)
{
    if (!segment_of(sig_addr, sizeof *sig_addr)->direct) rma_progress(job.context);
    rma_push(job.context);
    return load(sig_addr, sizeof *sig_addr);
}

/* clang-format off */
#define SIGNED(T) ((T)-1 < 1)
#define WATCH(T, INDICES, VALUES, STEP) \
    &(watch){(const char *)ivars, nelems, status, INDICES, cmp, (const char *)VALUES, STEP, sizeof(T), SIGNED(T), 0, 0}
#define WITH_VECTOR(RESULT, NAME, T, CALL, OVER, INDICES, ...) \
    ROUTINE(RESULT, NAME, T *ivars, size_t nelems, __VA_ARGS__, int cmp, T cmp_value) \
        { CALL(OVER, WATCH(T, INDICES, &cmp_value, 0)); } \
    ROUTINE(RESULT, NAME##_vector, T *ivars, size_t nelems, __VA_ARGS__, int cmp, const T *cmp_values) \
        { CALL(OVER, WATCH(T, INDICES, cmp_values, sizeof(T))); }
#define WATCHES(N, T, A) \
    ROUTINE(void, N##_wait_until, T *ivar, int cmp, T cmp_value) \
        { wait_one(ivar, cmp, &cmp_value, sizeof(T), SIGNED(T)); } \
    ROUTINE(int, N##_test, T *ivar, int cmp, T cmp_value) \
        { return pshmem_##N##_test_all(ivar, 1, NULL, cmp, cmp_value); } \
    WITH_VECTOR(void,   N##_wait_until_all,  T, wait_for,             all,  NULL, const int *status) \
    WITH_VECTOR(int,    N##_test_all,        T, return (int)test_for, all,  NULL, const int *status) \
    WITH_VECTOR(size_t, N##_wait_until_any,  T, return wait_for,      any,  NULL, const int *status) \
    WITH_VECTOR(size_t, N##_test_any,        T, return test_for,      any,  NULL, const int *status) \
    WITH_VECTOR(size_t, N##_wait_until_some, T, return wait_for, some, indices, size_t *indices, const int *status) \
    WITH_VECTOR(size_t, N##_test_some,       T, return test_for, some, indices, size_t *indices, const int *status)

SHMEM_AMO_TYPES_(WATCHES, )
SHMEM_SHORTS_(WATCHES, )
/* clang-format on */
