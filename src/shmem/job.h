/* The state of this PE, its errors and its waits. */
#pragma once

#include <pshmem.h>
#include <rma/rma.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Opens the definition of a routine. The body is that of its profiling name; its own name is a weak alias,
 * which a profiler may replace. */
#define ROUTINE_NAMED(RESULT, NAME, ...)                                   \
    extern __typeof__(NAME)(NAME) __attribute__((weak, alias("p" #NAME))); \
    RESULT p##NAME(__VA_ARGS__)
#define ROUTINE(RESULT, NAME, ...) ROUTINE_NAMED(RESULT, shmem_##NAME, __VA_ARGS__)

/* Defines shmem_NAME and shmem_ctx_NAME, with one body that sees `ctx`. */
#define ROUTINE_WITH_CTX(RESULT, NAME, BODY, ...)             \
    ROUTINE(RESULT, ctx_##NAME, shmem_ctx_t ctx, __VA_ARGS__) \
    {                                                         \
        BODY;                                                 \
    }                                                         \
    ROUTINE(RESULT, NAME, __VA_ARGS__)                        \
    {                                                         \
        shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;                  \
        BODY;                                                 \
    }

enum { CACHE_LINE = 64 };

/* A window, as this PE sees it. */
typedef struct segment {
    char *base;
    size_t bytes;
    char **parts; /* for each rank, where its part is mapped, or NULL */
    /* Every rank maps every part, so all of them update it with the CPU's atomics and none through librma. */
    bool direct;
    rma_win *win;
    int64_t twin_offset; /* of variables: where job.twin stands in for them */
} segment;

struct shmem_ctx {
    rma_win *heap, **data; /* streams: of the heap, and of each segment of the variables */
    int size;              /* of the team */
    const int *members;    /* the team's PEs in the world */
    shmem_team_t team;
    struct shmem_ctx *prev, *next;
};

extern struct job {
    int me, size; /* the size is 0 unless the library is running */
    int pes;      /* this and `me` outlast it, since programs use them in their last words */
    segment heap;
    /* The executable's global and static variables. A linker may put them in several segments, with holes
     * and read-only memory between. */
    segment *data;
    int data_count;
    segment relocated; /* the executable's constants that hold addresses, and so differ between PEs */
    /* On one node, mapped memory that stands in for the locks among those variables. Only
     * the library looks into them, so this serves where their own memory could not be shared. */
    segment twin;
    struct shmem_ctx ctx; /* the default one */
    bool shortcuts;       /* mapped memory is accessed without calling librma */
    bool data_lags;       /* some PE's heap is mapped but its variables are not */
    bool debug;
    atomic_bool departed; /* see job_depart() */
    bool forked;
    atomic_int exit_status; /* of a process that has departed */
    rma_team *world;
    rma_context *context;
} job __attribute__((visibility("hidden")));

__attribute__((cold, format(printf, 1, 2))) _Noreturn void job_fail(const char *format, ...);
__attribute__((cold, format(printf, 1, 2))) void job_debug(const char *format, ...);
__attribute__((cold)) _Noreturn void job_fail_call(void);
_Noreturn void job_leave(int status); /* without exit handlers */
void job_require_running(void);

/* Whether a routine that releases something has nothing left to do, as in a late destructor. */
bool job_is_over(void);

/* Cuts a process off from the job: the calling thread is about to run the exit handlers, or is a forked
 * child. No address is symmetric any more, so every routine that names one comes to job_divert(). */
void job_depart(void);

/* In a process that has departed, takes the place of a call that would need or reach another PE. */
__attribute__((cold)) _Noreturn void job_divert(void);

/* The same for a call that only releases or synchronises. It returns to the thread that has departed. */
__attribute__((cold)) void job_excuse(void);

/* Serves peers until `done(argument)`. `what` is as for rma_wait_until(). */
void job_wait(const char *what, bool (*done)(void *), void *argument);

/* The wait hook of librma's context. */
void job_while_waiting(void *unused);

static inline void must(rma_status status)
{
    if (UNLIKELY(status != RMA_OK)) job_fail_call();
}

/* Ends a call of librma's that waits for other PEs' calls. */
static inline void job_joined(rma_status status)
{
    must(status);
    if (UNLIKELY(atomic_load_explicit(&job.departed, memory_order_relaxed))) job_divert();
}

/* Makes a collective call, in which a process that has departed takes no part. */
#define JOIN(call) (job_joined(RMA_OK), job_joined(call))

/* Whether a routine that only releases or synchronises is to return at once. */
static inline bool job_excused(void)
{
    if (LIKELY(!atomic_load_explicit(&job.departed, memory_order_relaxed))) return false;
    job_excuse();
    return true;
}

static inline size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    if (UNLIKELY(__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX))
        job_fail("%zu elements of %zu bytes are more than memory can hold", count, size);
    return bytes;
}
