/* The table of windows, and their handles in every language. */
#include "window.h"
#include "groups.h"

#include <dlfcn.h>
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

int window_new(int ranks, struct window **made)
{
    enum { LINE = 128 }; /* no two windows share a cache line, nor a pair that is fetched together */
    size_t bytes = (sizeof **made + (size_t)ranks + LINE - 1) / LINE * LINE;
    struct window *window = aligned_alloc(LINE, bytes);
    TRY(error_unless_allocated(window));
    memset(window, 0, bytes);
    window->ranks = (unsigned)ranks;
    window->group = MPI_GROUP_NULL;
    window->errhandler = MPI_ERRORS_ARE_FATAL;
    window->deferred.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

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

void window_delete(struct window *window)
{
    int index = window_number(window->handle) - FIRST_WINDOW;
    assert(window_table[index] == window && !window->attributes && !window->deferred.operations);
    pthread_mutex_lock(&lock);
    window_table[index] = NULL;
    /* RMA_CHECK can tell a freed window's handle only until that is used again. */
    if (rma_check_is_on() && first_free < MAX_WINDOWS - 1)
        first_free += index == first_free;
    else if (index < first_free)
        first_free = rma_check_is_on() ? 0 : index;
    DL_DELETE(windows, window);
    pthread_mutex_unlock(&lock);

    if (window->group != MPI_GROUP_NULL) host.Group_free(&window->group);
    if (window->lent_group) groups_free(&(MPI_Group){window->lent_group});
    free(window->origins.ranks);
    free(window->targets.ranks);
    free(window->units);
    free(window);
}

bool window_tolerates(const struct window *window, const char *does)
{
    bool lenient = error_handler_is_fatal(window->errhandler);
#ifdef OPEN_MPI
    /* mpi4py asks for errors on behalf of every program, and this host would report few of these. */
    if (!lenient && !(lenient = dlsym(RTLD_DEFAULT, "Py_IsInitialized")))
        (void)dlerror(); /* a failed look-up is not the program's error to find */
#endif
    if (lenient) rma_check_report(window->engine, false, does);
    return lenient;
}

static int by_order(const struct window *left, const struct window *right)
{
    return (left->order > right->order) - (left->order < right->order);
}

/* Threads may have made the windows in another order on each rank. */
bool window_finish_leaked(void)
{
    struct window *window = NULL;
    DL_FOREACH (windows, window) rma_check_promise(window->engine, RMA_PROMISE_COMPLETE, 0, "MPI_Finalize");
    DL_FOREACH (windows, window) rma_check_report(window->engine, true, "finds a window that is never freed");
    DL_FOREACH (windows, window) (void)rma_flush_all(window->engine);
    DL_SORT(windows, by_order);
    DL_FOREACH (windows, window) (void)rma_barrier(rma_win_team(window->engine));
    return windows != NULL;
}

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
