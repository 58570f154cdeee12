/* What the behaviour cases share: their registration, the job, checks, and windows of every flavour.
 *
 * Every rank runs every case, in the same order. The first failed check ends the job. */
#ifndef BEHAVIOUR_HARNESS_H
#define BEHAVIOUR_HARNESS_H

#include "support/random.h"

#include <rma/rma.h>
#include <stdlib.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define KIB ((int64_t)1024)
#define MIB (KIB * KIB)
#define WORD ((int64_t)sizeof(uint64_t))

/* The dynamic ones come last. The first of them is on malloc() memory. */
typedef enum flavour { ALLOCATED, SHARED, ON_MALLOC, ON_MEM_ALLOC, DYNAMIC, DYNAMIC_MEM, FLAVOURS } flavour;

typedef struct job_state {
    rma_team *world;
    rma_context *context;
    int rank, size, next, previous;
    bool one_node;
    bool network_forced; /* by RMA_TRANSPORT */
    bool quick;
    unsigned patience; /* seconds for a case, or 0 */
    uint64_t seed;
    int64_t soak_seconds;
    rma_win_options options; /* for every window */
    flavour flavour;         /* of this run of the case */
} job_state;

extern job_state job;

/* Cases */

enum {
    ONCE = 0,
    EACH_FLAVOUR = 1 << 0,
    BY_NAME_ONLY = 1 << 1, /* it needs a job of its own */
};

typedef struct test_case {
    const char *file, *name;
    void (*run)(void);
    unsigned flags;
    struct test_case *next;
} test_case;

void case_register(test_case *added);

/* Defines a case. Its group is the name of its file. */
#define CASE(name, flags)                                             \
    static void name(void);                                           \
    __attribute__((constructor)) static void register_##name(void)    \
    {                                                                 \
        static test_case self = {__FILE__, #name, name, flags, NULL}; \
        case_register(&self);                                         \
    }                                                                 \
    static void name(void)

/* Leaves the case, saying why, unless `condition` holds. It must be the same on every rank. */
#define NEEDS(condition)           \
    do {                           \
        if (!(condition)) {        \
            case_skip(#condition); \
            return;                \
        }                          \
    } while (0)

void case_skip(const char *need);

/* Says what the thread is at, for the report of a failure. */
__attribute__((format(printf, 1, 2))) void note(const char *format, ...);

/* Starts the time allowed to a case afresh. */
void watchdog_reset(void);

/* Checks */

#define HERE(text) __FILE__, __LINE__, text
#define CHECK(condition) ((condition) ? (void)0 : fail_at(HERE(#condition), "false"))
#define EQUAL(got, want) check_equal(HERE(#got), (int64_t)(got), (int64_t)(want))
#define SAME(got, want, bytes) check_same(HERE(#got), got, want, bytes)
#define FILLED(got, byte, bytes) check_filled(HERE(#got), got, byte, bytes)
#define OK(call) check_status(HERE(#call), call, RMA_OK)
#define FAILS(want, call) check_status(HERE(#call), call, want)

_Noreturn __attribute__((format(printf, 4, 5))) void fail_at(const char *file, int line, const char *text,
                                                             const char *format, ...);
void check_equal(const char *file, int line, const char *text, int64_t got, int64_t want);
void check_same(const char *file, int line, const char *text, const void *got, const void *want,
                int64_t bytes);
void check_filled(const char *file, int line, const char *text, const void *got, int byte, int64_t bytes);
void check_status(const char *file, int line, const char *text, rma_status got, rma_status want);

/* Windows */

enum { GUARD = 64 }; /* bytes on each side of the memory that a case gives to a window */

typedef struct window {
    rma_win *win;
    union { /* the caller's part */
        char *base;
        uint64_t *words;
    };
    int64_t bytes;
    flavour flavour;
    int64_t *starts; /* the offset of each rank's first byte */
} window;

/* A window of zeroes on the world, of the case's flavour. Collective. */
window window_open(int64_t bytes);
window window_open_on(rma_team *team, flavour kind, int64_t bytes, uint64_t flags);

/* Frees it and checks that the bytes around the caller's own memory are untouched. Collective. */
void window_close(window *w);

/* Completes everyone's operations, and publishes everyone's stores. Collective. */
void settle(const window *w);

/* The offset to give librma for a byte of `rank`'s part. */
static inline int64_t at(const window *w, int rank, int64_t offset)
{
    return w->starts[rank] + offset;
}

/* The first three arguments of a data call. */
#define AT(w, rank, offset) (w).win, rank, at(&(w), rank, offset)

/* Single words, each call waiting for its result. */
uint64_t word_get(const window *w, int rank, int64_t index);
void word_put(const window *w, int rank, int64_t index, uint64_t value);
uint64_t word_update(const window *w, int rank, int64_t index, uint64_t operand, rma_op op);

/* Everything else */

/* `full`, or a tenth of it in quick mode. */
int rounds(int full);

/* Memory that lasts until the end of the case: zeroes, a copy, or bytes that depend only on `key`. */
void *zeroes(int64_t bytes);
void *copy_of(const void *memory, int64_t bytes);
void *pattern(int64_t key, int64_t bytes);
void scratch_release(void);

/* A random state that depends only on the job's seed and `key`. */
uint64_t seeded(int64_t key);

void barrier(void);
uint64_t sum_over_ranks(uint64_t mine);
void pause_ms(int milliseconds);
double seconds(void);

/* For the calling thread and those that it starts. One of the first 32. */
void give_up_capability(int capability);

/* A team in `context` with the ranks of `model`, made with that one's allgather. Collective. */
rma_status team_like(rma_team *model, rma_context *context, rma_team **team);

static inline void *pointer_to(intptr_t address)
{
    return (void *)address;
}

/* A new context that sees `variable` set to `value`. */
rma_status context_with(const char *variable, const char *value, rma_context **context);

/* Runs `body` on several threads at once, each with its own index. */
enum { THREADS = 3 };
void on_threads(void (*body)(int thread, void *argument), void *argument);

#endif
