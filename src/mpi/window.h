/* The shim's windows, and the handles that stand for them. */
#ifndef MPI_WINDOW_H
#define MPI_WINDOW_H

#include "errors.h"
#include "hints.h"

#include <pthread.h>

/* The access epoch of the whole window. From EPOCH_FENCE on, it opens every target. */
enum epoch { EPOCH_NONE, EPOCH_START, EPOCH_FENCE, EPOCH_LOCK_ALL, EPOCH_LOCK_ALL_UNCHECKED };

/* The access epoch to one target. It is awaited until the posts of all the group have come. From
 * TARGET_STARTED on it is open, and from TARGET_LOCKED on passive. */
enum target { TARGET_CLOSED, TARGET_AWAITED, TARGET_STARTED, TARGET_LOCKED, TARGET_LOCKED_UNCHECKED };

/* The window ranks of the group last given to MPI_Win_post or MPI_Win_start. */
struct translation {
    MPI_Group group;
    uint64_t generation;
    int count;
    int *ranks;
};

struct window {
    /* What a data call reads. The epochs are atomic so that threads may lock different targets; the
     * program orders an epoch's calls, so relaxed access suffices. */
    rma_win *engine;
    unsigned ranks;
    _Atomic unsigned char epoch; /* enum epoch */
    bool threaded;               /* threads may call at the same time */
    MPI_Aint unit;
    MPI_Aint *units;  /* each rank's, if they differ */
    atomic_int locks; /* targets under MPI_Win_lock */

    bool all_mapped;
    bool posted;
    struct translation origins, targets;
    struct {
        pthread_mutex_t lock;
        struct deferred *operations;
    } awaiting; /* belongs to deferred.c */

    MPI_Win handle;
    MPI_Group group;
    int rank;
    int64_t order; /* of its team */
    struct {       /* the predefined attributes, whose addresses the program gets */
        void *base;
        MPI_Aint size;
        int unit, flavour, model;
    } attribute;
    struct attribute *attributes;
    struct handler *handler;
    struct hints hints;
    char name[MPI_MAX_OBJECT_NAME];
    struct window *prev, *next;

    _Atomic unsigned char target[]; /* enum target, by rank */
};

/* In every family and language, a handle is FIRST_WINDOW plus an index. No host has such a handle. */
enum { FIRST_WINDOW = 0x21000000, MAX_WINDOWS = 1 << 20 };
INTERNAL struct window *window_table[MAX_WINDOWS];

static ALWAYS_INLINE struct window *window_find(MPI_Win win)
{
    uintptr_t index = (uintptr_t)win - FIRST_WINDOW;
    return LIKELY(index < MAX_WINDOWS) ? window_table[index] : NULL;
}

/* A handle as Fortran has it, and back. */
int window_number(MPI_Win win);
MPI_Win window_of_number(int number);

/* Notes that `win` is no window, and returns MPI_ERR_WIN. */
__attribute__((cold)) int window_invalid(MPI_Win win);

/* The body of a call on the handle `win`: `work` sees `window` and yields an error class. */
#define WINDOW_BODY(call, work)                                      \
    struct window *window = window_find(win);                        \
    int result_code = LIKELY(window) ? (work) : window_invalid(win); \
    return LIKELY(result_code == MPI_SUCCESS) ? MPI_SUCCESS : error_raise_on_window(win, call, result_code)

/* Defines the MPI call with that body. */
#define WINDOW_CALL(name, parameters, work) \
    EXPORT(int, name, parameters)           \
    {                                       \
        WINDOW_BODY("MPI_" #name, work);    \
    }

static ALWAYS_INLINE enum epoch window_epoch(const struct window *window)
{
    return atomic_load_explicit(&window->epoch, memory_order_relaxed);
}

/* These two pair, since any thread's access may be the one that finds the posts and opens the targets. */
static ALWAYS_INLINE enum target window_target(const struct window *window, int rank)
{
    return atomic_load_explicit(&window->target[rank], memory_order_acquire);
}

static ALWAYS_INLINE void window_set_target(struct window *window, int rank, enum target target)
{
    atomic_store_explicit(&window->target[rank], (unsigned char)target, memory_order_release);
}

/* Whether to let pass a harmless breach of the rules that some host overlooks. A program that has asked for
 * the window's errors is told of it; any other would only be ended. */
static inline bool window_is_lenient(const struct window *window)
{
    return handler_is_fatal(&window->handler);
}

static ALWAYS_INLINE MPI_Aint window_unit(const struct window *window, int rank)
{
    return UNLIKELY(window->units) ? window->units[rank] : window->unit;
}

static ALWAYS_INLINE int window_check_rank(const struct window *window, int rank)
{
    if (LIKELY((unsigned)rank < window->ranks)) return MPI_SUCCESS;
    return FAIL(MPI_ERR_RANK, "there is no rank %d in a window of %u ranks", rank, window->ranks);
}

/* Before a window is freed: fails while the caller has an epoch open, other than one that can end now. */
int window_end_epochs(struct window *window);

/* Waits, for each window that was never freed, until its ranks are all here; returns whether there is one. */
bool window_settle_leaked(void);

#endif
