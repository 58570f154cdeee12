/* The atomic subroutines, and events, which are counters of 64 bits. */
#include "atomics.h"

#include <limits.h>

#define DEFINE_INSTRUCTIONS(name, T)                                               \
    static inline T name(_Atomic T *word, rma_op op, T operand, const T *expected) \
    {                                                                              \
        T old = expected ? *expected : 0;                                          \
        if (expected) atomic_compare_exchange_strong(word, &old, operand);         \
        if (expected) return old;                                                  \
        switch (op) {                                                              \
        case RMA_NO_OP: return atomic_load(word);                                  \
        case RMA_SUM: return atomic_fetch_add(word, operand);                      \
        case RMA_BAND: return atomic_fetch_and(word, operand);                     \
        case RMA_BOR: return atomic_fetch_or(word, operand);                       \
        case RMA_BXOR: return atomic_fetch_xor(word, operand);                     \
        default: return atomic_exchange(word, operand);                            \
        }                                                                          \
    }
DEFINE_INSTRUCTIONS(update_32, uint32_t)
DEFINE_INSTRUCTIONS(update_64, uint64_t)

/* With `expected` it is a compare-and-swap. Without `old` it does not wait. */
static inline void update_word(const place *at, const char *word, int kind, rma_op op, const void *operand,
                               const void *expected, void *old)
{
    if (at->of->pool->takes_instructions && at->mapped) {
        void *theirs = at->mapped + (word - at->of->memory);
        if (kind == 4)
            *(uint32_t *)(old ? old : &(uint32_t){0}) =
                update_32(theirs, op, *(const uint32_t *)operand, expected);
        else
            *(uint64_t *)(old ? old : &(uint64_t){0}) =
                update_64(theirs, op, *(const uint64_t *)operand, expected);
        return;
    }
    rma_type type = kind == 4 ? RMA_UINT32 : RMA_UINT64;
    int64_t position = place_offset(at, word);
    must(expected ? rma_compare_swap(at->win, at->rank, position, expected, operand, old, type)
         : old    ? rma_fetch_op(at->win, at->rank, position, operand, old, type, op)
                  : rma_accumulate(at->win, at->rank, position, operand, 1, type, op));
    /* No later flush is due for mapped memory, where this one is free. */
    must(at->mapped ? rma_flush(at->win, at->rank) : rma_flush_local(at->win, at->rank));
    if (op == RMA_REPLACE && !old) rma_push(job.context); /* it is a flag that someone waits for */
}

uint64_t atomics_fetch_word(const place *at, const char *word, uint64_t operand, rma_op op)
{
    uint64_t old;
    update_word(at, word, sizeof old, op, &operand, NULL, &old);
    return old;
}

uint64_t atomics_swap_word(const place *at, const char *word, uint64_t expected, uint64_t desired)
{
    uint64_t old;
    update_word(at, word, sizeof old, RMA_REPLACE, &desired, &expected, &old);
    return old;
}

void atomics_release(const place *at, char *word, uint64_t addend)
{
    pools_complete(image_initial_rank(at->of->pool->owner, at->rank));
    if (at->of->pool->takes_instructions && at->mapped) {
        update_word(at, word, sizeof addend, RMA_SUM, &addend, NULL, NULL);
        return;
    }
    place_announce(at, ACCESS_UPDATE, (range){word, word});
    must(rma_put_notify(at->win, at->rank, 0, NULL, 0, at->win, place_offset(at, word), addend, RMA_SUM));
}

/* A program may spin on its own variable. */
static void serve_if_own(const place *at)
{
    if (job.networked && at->mapped) rma_progress(job.context);
}

static inline bool update(coarray *of, size_t offset, int image, int kind, rma_op op, const void *operand,
                          const void *expected, void *old, const int *stat)
{
    place at;
    char *word;
    if (!atomics_find(&at, &word, of, job.current, image, offset, (size_t)kind, stat)) return false;
    if (at.mapped)
        place_settle(&at);
    else
        place_announce(&at, old ? ACCESS_FETCH : ACCESS_UPDATE, (range){word, word + kind});
    if (op == RMA_NO_OP) serve_if_own(&at);
    update_word(&at, word, kind, op, operand, expected, old);
    return true;
}

ENTRY(void, atomic_define, coarray *of, size_t offset, int image, const void *value, int *stat, int type,
      int kind)
{
    (void)type;
    fault_report(update(of, offset, image, kind, RMA_REPLACE, value, NULL, NULL, stat),
                 (outcome){.stat = stat});
}

ENTRY(void, atomic_ref, coarray *of, size_t offset, int image, void *value, int *stat, int type, int kind)
{
    (void)type;
    fault_report(update(of, offset, image, kind, RMA_NO_OP, &(int64_t){0}, NULL, value, stat),
                 (outcome){.stat = stat});
}

ENTRY(void, atomic_cas, coarray *of, size_t offset, int image, void *old, const void *expected,
      const void *desired, int *stat, int type, int kind)
{
    (void)type;
    fault_report(update(of, offset, image, kind, RMA_REPLACE, desired, expected, old, stat),
                 (outcome){.stat = stat});
}

ENTRY(void, atomic_op, int code, coarray *of, size_t offset, int image, const void *value, void *old,
      int *stat, int type, int kind)
{
    static const rma_op ops[] = {RMA_SUM, RMA_BAND, RMA_BOR, RMA_BXOR};
    (void)type;
    fault_report(update(of, offset, image, kind, ops[code - 1], value, NULL, old, stat),
                 (outcome){.stat = stat});
}

static bool find_event(place *at, char **word, coarray *of, size_t index, int image, const int *stat)
{
    return atomics_find(at, word, of, job.current, image, index * sizeof(uint64_t), sizeof(uint64_t), stat);
}

ENTRY(void, event_post, coarray *of, size_t index, int image, int *stat, char *message, size_t room)
{
    place at;
    char *word;
    bool good = find_event(&at, &word, of, index, image, NULL);
    int status = good && stat ? image_status(of->pool->owner, at.rank) : 0;
    if (status) good = image_fault(status, "EVENT POST", at.image);
    if (good) atomics_release(&at, word, 1);
    fault_report(good, (outcome){stat, message, room});
}

typedef struct event_wait {
    condition awaited;
    rma_signal signal;
} event_wait;

static bool is_posted(const condition *awaited)
{
    if (image_word_has_reached(awaited)) return true;
    rma_wait_describe(&((const event_wait *)awaited)->signal, *awaited->word);
    return false;
}

static bool wait_for_event(coarray *of, size_t index, uint64_t count)
{
    place at;
    char *word;
    if (!find_event(&at, &word, of, index, 0, NULL)) return false;
    event_wait wait = {
        {"a coarray event", job.current, -1, is_posted, (const _Atomic uint64_t *)(void *)word, count},
        {at.win, place_offset(&at, word), RMA_GE, count}};
    if (image_await(&wait.awaited))
        return fault(STAT_INVALID, "EVENT WAIT: no other image is left that could post the event");
    atomics_fetch_word(&at, word, -count, RMA_SUM);
    return true;
}

ENTRY(void, event_wait, coarray *of, size_t index, int count, int *stat, char *message, size_t room)
{
    fault_report(wait_for_event(of, index, count > 1 ? (uint64_t)count : 1), (outcome){stat, message, room});
}

ENTRY(void, event_query, coarray *of, size_t index, int image, int *count, int *stat)
{
    place at;
    char *word;
    bool good = find_event(&at, &word, of, index, image, NULL);
    *count = -1;
    if (good) {
        serve_if_own(&at);
        uint64_t posts = atomics_fetch_word(&at, word, 0, RMA_NO_OP);
        *count = posts < INT_MAX ? (int)posts : INT_MAX;
    }
    fault_report(good, (outcome){.stat = stat});
}
