/* The shim's windows, and the handles that stand for them. */
#ifndef MPI_WINDOW_H
#define MPI_WINDOW_H

#include "errors.h"
#include "hints.h"

/* The access epoch of the whole window. From EPOCH_FENCE on, it opens every target. */
enum epoch { EPOCH_NONE, EPOCH_START, EPOCH_FENCE, EPOCH_LOCK_ALL, EPOCH_LOCK_ALL_UNCHECKED };

/* The access epoch to one target. From TARGET_LOCKED on, it is passive. */
enum target { TARGET_CLOSED, TARGET_STARTED, TARGET_LOCKED, TARGET_LOCKED_UNCHECKED };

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

    bool posted;
    struct translation origins, targets;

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

static ALWAYS_INLINE enum target window_target(const struct window *window, int rank)
{
    return atomic_load_explicit(&window->target[rank], memory_order_relaxed);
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

/* Fails while the caller has any epoch open but a fence's. */
int window_check_idle(const struct window *window);

/* Waits, for each window that was never freed, until its ranks are all here; returns whether there is one. */
bool window_settle_leaked(void);

#endif
