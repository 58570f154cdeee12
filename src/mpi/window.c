/* Makes and frees windows, and gives them their handles and their regions. */
#include "window.h"
#include "attributes.h"
#include "lifetime.h"
#include "progress.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct window *window_table[MAX_WINDOWS];
static int first_free; /* no lower index is free */
static struct window *windows;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#ifdef OPEN_MPI
#define NULL_NUMBER 0
#else
#define NULL_NUMBER ((int)(intptr_t)MPI_WIN_NULL)
#endif

int window_number(MPI_Win win)
{
    host_bind();
    return win == MPI_WIN_NULL ? NULL_NUMBER : (int)(intptr_t)win;
}

MPI_Win window_of_number(int number)
{
    host_bind();
    return number == NULL_NUMBER ? MPI_WIN_NULL : (MPI_Win)(intptr_t)number;
}

int window_invalid(MPI_Win win)
{
    host_bind();
    return FAIL(MPI_ERR_WIN,
                win == MPI_WIN_NULL ? "the window is MPI_WIN_NULL" : "the handle is no live window");
}

static int window_new(int ranks, const struct hints *hints, struct window **made)
{
    struct window *window = calloc(1, sizeof *window + (size_t)ranks);
    TRY(error_unless_allocated(window));
    window->ranks = (unsigned)ranks;
    window->hints = *hints;
    window->group = MPI_GROUP_NULL;
    window->handler = handler_default();
    window->awaiting.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    while (first_free < MAX_WINDOWS && window_table[first_free]) first_free++;
    bool room = first_free < MAX_WINDOWS;
    if (room) {
        window_table[first_free] = window;
        window->handle = window_of_number(FIRST_WINDOW + first_free);
        DL_APPEND(windows, window);
    }
    pthread_mutex_unlock(&lock);
    if (!room) {
        free(window);
        return FAIL(MPI_ERR_NO_MEM, "a process can have %d windows at once", MAX_WINDOWS);
    }
    *made = window;
    return MPI_SUCCESS;
}

static void window_delete(struct window *window)
{
    int index = window_number(window->handle) - FIRST_WINDOW;
    pthread_mutex_lock(&lock);
    window_table[index] = NULL;
    if (index < first_free) first_free = index;
    DL_DELETE(windows, window);
    pthread_mutex_unlock(&lock);

    if (window->group != MPI_GROUP_NULL) host.Group_free(&window->group);
    handler_release(window->handler);
    free(window->origins.ranks);
    free(window->targets.ranks);
    free(window->units);
    free(window);
}

static int by_order(const struct window *left, const struct window *right)
{
    return (left->order > right->order) - (left->order < right->order);
}

/* Threads may have made the windows in another order on each rank. */
bool window_settle_leaked(void)
{
    struct window *window = NULL;
    DL_FOREACH (windows, window) (void)rma_flush_all(window->engine);
    DL_SORT(windows, by_order);
    DL_FOREACH (windows, window) (void)rma_barrier(rma_win_team(window->engine));
    return windows != NULL;
}

/* The arguments of the four ways to make a window. */
struct plan {
    int flavour;
    void *base; /* the memory, or where to store the address of new memory */
    MPI_Aint size, unit;
};

static int check_plan(const struct plan *plan, const MPI_Win *win)
{
    TRY(error_unless_given(win, "win"));
    if (plan->size < 0) return FAIL(MPI_ERR_SIZE, "the size %td is negative", plan->size);
    if (plan->unit <= 0) return FAIL(MPI_ERR_DISP, "the displacement unit %td is not positive", plan->unit);
    if (plan->flavour == MPI_WIN_FLAVOR_ALLOCATE || plan->flavour == MPI_WIN_FLAVOR_SHARED)
        return error_unless_given(plan->base, "baseptr");
    return MPI_SUCCESS;
}

/* From MPI_BOTTOM, displacements are addresses. No memory lies at the lowest, so a small window there is that
 * of a rank that passed the common size although it has nothing to expose. */
static MPI_Aint exposed_size(const struct plan *plan)
{
    enum { LOWEST_ADDRESS = 64 << 10 };
    return plan->base || plan->size > LOWEST_ADDRESS ? plan->size : 0;
}

/* A rank's note is its displacement unit, or the negated class of its failure. */
static rma_status open_engine(rma_team *team, const struct plan *plan, rma_win_options options, void **base,
                              rma_win **engine)
{
    options.note = (uint64_t)plan->unit;
    switch (plan->flavour) {
    case MPI_WIN_FLAVOR_ALLOCATE: return rma_win_allocate(team, plan->size, &options, base, engine);
    case MPI_WIN_FLAVOR_SHARED: return rma_win_allocate_shared(team, plan->size, &options, base, engine);
    case MPI_WIN_FLAVOR_DYNAMIC: return rma_win_create_dynamic(team, &options, engine);
    default:
        *base = plan->base;
        return rma_win_create(team, plan->base, exposed_size(plan), &options, engine);
    }
}

/* A rank that has failed with `code` joins with an empty part, so that all ranks fail and none waits. */
static void decline(rma_team *team, int flavour, int code)
{
    void *base = NULL;
    rma_win *engine = NULL;
    struct plan empty = {flavour, NULL, 0, -code};
    if (open_engine(team, &empty, (rma_win_options)RMA_WIN_OPTIONS_INIT, &base, &engine) == RMA_OK)
        (void)rma_win_free(engine);
}

/* Keeps the table of units only if they differ. */
static int learn_units(struct window *window, MPI_Aint own)
{
    bool uniform = true;
    for (int rank = 0; rank < (int)window->ranks; rank++) {
        uint64_t note = 0;
        TRY(error_from_engine(rma_win_note(window->engine, rank, &note)));
        MPI_Aint unit = window->units[rank] = (MPI_Aint)note;
        if (unit < 0) return FAIL((int)-unit, "the call failed on rank %d", rank);
        uniform &= unit == own;
    }
    if (uniform) {
        free(window->units);
        window->units = NULL;
    }
    return MPI_SUCCESS;
}

static int window_open(const struct plan *plan, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    const struct comm_team *members = NULL;
    TRY(lifetime_team(comm, &members));
    rma_team *team = members->team;
    struct window *window = NULL;
    struct hints hints;
    int code = hints_read(&hints, info);
    if (code == MPI_SUCCESS) code = check_plan(plan, win);
    if (code == MPI_SUCCESS) code = window_new(rma_team_size(team), &hints, &window);
    if (code == MPI_SUCCESS)
        code = error_unless_allocated(window->units = malloc(window->ranks * sizeof *window->units));
    if (code == MPI_SUCCESS) code = error_from_host(host.Comm_group(comm, &window->group));
    if (code != MPI_SUCCESS)
        decline(team, plan->flavour, code);
    else
        code = error_from_engine(
            open_engine(team, plan, hints_options(&hints), &window->attribute.base, &window->engine));
    if (code == MPI_SUCCESS) code = learn_units(window, plan->unit);
    if (code != MPI_SUCCESS) {
        if (window && window->engine) (void)rma_win_free(window->engine);
        if (window) window_delete(window);
        return code;
    }

    window->rank = rma_team_rank(team);
    window->order = members->order;
    window->unit = plan->unit;
    window->all_mapped = rma_win_flags(window->engine) & RMA_WIN_ALL_MAPPED;
    window->threaded = lifetime_is_threaded();
    window->attribute.size = plan->size;
    window->attribute.unit = plan->unit > INT32_MAX ? MPI_UNDEFINED : (int)plan->unit;
    window->attribute.flavour = plan->flavour;
    window->attribute.model = MPI_WIN_UNIFIED;
    hints_settle(&window->hints, rma_win_flags(window->engine));
    /* Otherwise peers' operations never need this process to act. */
    if (!window->all_mapped) progress_poll_from_host(lifetime_context);
    if (plan->flavour == MPI_WIN_FLAVOR_ALLOCATE || plan->flavour == MPI_WIN_FLAVOR_SHARED)
        memcpy(plan->base, &window->attribute.base, sizeof(void *));
    *win = window->handle;
    return MPI_SUCCESS;
}

#define CREATION_CALL(name, parameters, ...)                                                   \
    EXPORT(int, name, parameters)                                                              \
    {                                                                                          \
        host_bind();                                                                           \
        return error_raise_on_comm(comm, "MPI_" #name,                                         \
                                   window_open(&(struct plan){__VA_ARGS__}, info, comm, win)); \
    }
#define CREATION_CALLS(suffix, Unit)                                                                  \
    CREATION_CALL(Win_create##suffix,                                                                 \
                  (void *base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win *win), \
                  MPI_WIN_FLAVOR_CREATE, base, size, unit)                                            \
    CREATION_CALL(Win_allocate##suffix,                                                               \
                  (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win), \
                  MPI_WIN_FLAVOR_ALLOCATE, base, size, unit)                                          \
    CREATION_CALL(Win_allocate_shared##suffix,                                                        \
                  (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *win), \
                  MPI_WIN_FLAVOR_SHARED, base, size, unit)

CREATION_CALLS(, int)
CREATION_CALLS(_c, MPI_Aint)
CREATION_CALL(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *win), MPI_WIN_FLAVOR_DYNAMIC, NULL,
              0, 1)

EXPORT(int, Win_free, (MPI_Win * win))
{
    const char *call = "MPI_Win_free";
    if (!win) return error_raise_without_object(call, error_unless_given(win, "win"));
    struct window *window = window_find(*win);
    int code = window ? window_end_epochs(window) : window_invalid(*win);
    if (code != MPI_SUCCESS) return error_raise_on_window(*win, call, code);

    /* A delete callback may read the memory or free it, so the peers must be done with it first. The window
     * goes even if one of its last operations failed. */
    int closed = error_from_engine(rma_win_close(window->engine));
    if (closed != MPI_SUCCESS) error_raise_on_window(*win, call, closed);
    code = attributes_delete_all(window);
    if (code != MPI_SUCCESS) return error_raise_on_window(*win, call, code);
    code = error_from_engine(rma_win_free(window->engine));
    if (closed != MPI_SUCCESS)
        code = closed;
    else if (code != MPI_SUCCESS)
        error_raise_on_window(*win, call, code);
    window_delete(window);
    *win = MPI_WIN_NULL;
    return code;
}

static int attach(struct window *window, void *base, MPI_Aint size)
{
    if (size < 0) return FAIL(MPI_ERR_SIZE, "the size %td is negative", size);
    return error_from_engine(rma_win_attach(window->engine, base, size));
}

static int detach(struct window *window, const void *base)
{
    rma_status status = rma_win_detach(window->engine, base);
    return status == RMA_ERR_ATTACH && window_is_lenient(window) ? MPI_SUCCESS : error_from_engine(status);
}

WINDOW_CALL(Win_attach, (MPI_Win win, void *base, MPI_Aint size), attach(window, base, size))
WINDOW_CALL(Win_detach, (MPI_Win win, const void *base), detach(window, base))

#define CONVERSION_CALLS(to, from)       \
    EXPORT(int, to, (MPI_Win win))       \
    {                                    \
        return window_number(win);       \
    }                                    \
    EXPORT(MPI_Win, from, (int number))  \
    {                                    \
        return window_of_number(number); \
    }

CONVERSION_CALLS(Win_c2f, Win_f2c)
CONVERSION_CALLS(Win_toint, Win_fromint)
