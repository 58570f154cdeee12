/* The state of this PE, and how a symmetric address becomes a place in a window. */
#ifndef SHMEM_JOB_H
#define SHMEM_JOB_H

#include <pshmem.h>
#include <rma/rma.h>
#include <stdatomic.h>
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
} segment;

struct shmem_ctx {
    rma_win *heap, *data; /* streams */
    int size;             /* of the team */
    const int *members;   /* the team's PEs in the world */
    shmem_team_t team;
    struct shmem_ctx *prev, *next;
};

extern struct job {
    int me, size; /* the size is 0 unless the library is running */
    segment heap;
    segment data; /* the executable's global and static variables */
    /* On one node, mapped memory that stands in for the locks and pSync arrays among those variables. Only
     * the library looks into them, and their own memory is private, so slow to reach. */
    segment twin;
    struct shmem_ctx ctx; /* the default one */
    bool shortcuts;       /* mapped memory is accessed without calling librma */
    bool data_lags;       /* some PE's heap is mapped but its variables are not */
    bool debug;
    rma_team *world;
    rma_context *context;
} job __attribute__((visibility("hidden")));

/* job.c */
__attribute__((cold, format(printf, 1, 2))) _Noreturn void job_fail(const char *format, ...);
__attribute__((cold, format(printf, 1, 2))) void job_debug(const char *format, ...);
__attribute__((cold)) _Noreturn void job_fail_call(void);
void job_require_running(void);
/* Serves peers until `done(argument)`. Every wait for another PE's call goes through here. `what` and
 * `pe` are as for rma_wait_until(). */
void job_wait(const char *what, int pe, bool (*done)(void *), void *argument);

/* segment.c */
void segment_adopt(segment *made, rma_win *win, void *base, size_t bytes);
rma_status segment_allocate(segment *made, rma_team *team, size_t bytes, const rma_win_options *options);
void segment_forget(segment *gone);
void segment_find_variables(char **base, size_t *bytes);
bool segment_is_constant(const void *address, size_t bytes);
__attribute__((cold)) _Noreturn void segment_reject_address(const void *address, size_t bytes);
__attribute__((cold)) _Noreturn void segment_reject_pe(int pe, int size);

/* memory.c */
rma_status memory_open(void);
void memory_close(void);

/* context.c */
void context_destroy_all(shmem_team_t team); /* or of all teams, given SHMEM_TEAM_INVALID */

static inline void must(rma_status status)
{
    if (UNLIKELY(status != RMA_OK)) job_fail_call();
}

static inline size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    if (UNLIKELY(__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX))
        job_fail("%zu elements of %zu bytes are more than memory can hold", count, size);
    return bytes;
}

/* Every PE's heap starts at a multiple of its size rounded down to a power of two, so no block can ask for
 * more. */
static inline size_t heap_alignment(size_t heap_bytes)
{
    return (size_t)1 << (63 - __builtin_clzl(heap_bytes));
}

static inline bool segment_holds(const segment *in, const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)in->base;
    return offset < in->bytes && bytes <= in->bytes - offset;
}

static inline const segment *segment_of(const void *address, size_t bytes)
{
    if (LIKELY(segment_holds(&job.heap, address, bytes))) return &job.heap;
    if (!segment_holds(&job.data, address, bytes)) segment_reject_address(address, bytes);
    return &job.data;
}

static inline struct shmem_ctx *context_of(shmem_ctx_t ctx)
{
    if (LIKELY(ctx == SHMEM_CTX_DEFAULT)) return &job.ctx;
    if (ctx == SHMEM_CTX_INVALID) job_fail("the context is SHMEM_CTX_INVALID");
    return ctx;
}

/* The world's number for a PE of a context's team. */
static inline int world_pe(shmem_ctx_t ctx, int pe)
{
    const struct shmem_ctx *context = context_of(ctx);
    if (UNLIKELY((unsigned)pe >= (unsigned)context->size)) segment_reject_pe(pe, context->size);
    return ctx == SHMEM_CTX_DEFAULT ? pe : context->members[pe];
}

/* Somewhere in one rank's part of a segment. */
typedef struct place {
    const segment *in;
    rma_win *win; /* the segment's window, or a stream of it */
    int rank;
    int64_t offset;
} place;

static ALWAYS_INLINE place place_of(shmem_ctx_t ctx, const void *address, size_t bytes, int pe)
{
    int rank = world_pe(ctx, pe);
    const segment *in = segment_of(address, bytes);
    const struct shmem_ctx *context = context_of(ctx);
    return (place){in, in == &job.heap ? context->heap : context->data, rank,
                   (const char *)address - in->base};
}

/* This PE's place for a lock or a pSync array. */
static inline place place_of_state(const void *address, size_t bytes)
{
    place at = place_of(SHMEM_CTX_DEFAULT, address, bytes, job.me);
    if (at.offset % (int64_t)sizeof(long)) job_fail("the lock or pSync at %p is misaligned", address);
    if (at.in == &job.data && job.twin.win) at = (place){&job.twin, job.twin.win, job.me, at.offset};
    return at;
}

/* For loads and stores; NULL if the place is not mapped. */
static inline char *place_pointer(place at)
{
    char *part = at.in->parts[at.rank];
    return part && job.shortcuts ? part + at.offset : NULL;
}

#endif
