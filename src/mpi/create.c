/* Makes and frees windows, and gives dynamic ones their regions. */
#include "arrivals.h"
#include "attributes.h"
#include "checking.h"
#include "counters.h"
#include "epochs.h"
#include "handlers.h"
#include "lifetime.h"
#include "progress.h"
#include "requests.h"

/* The arguments of the four ways to make a window. */
struct arguments {
    int flavour;
    void *base; /* the memory, or where to store the address of new memory */
    MPI_Aint size, unit;
};

static bool allocates(const struct arguments *arguments)
{
    return arguments->flavour == MPI_WIN_FLAVOR_ALLOCATE || arguments->flavour == MPI_WIN_FLAVOR_SHARED;
}

/* A rank's note is its displacement unit, or the negated class of its failure. */
static rma_status open_engine(rma_team *team, const struct arguments *arguments, rma_win_options options,
                              void **base, rma_win **engine)
{
    options.note = (uint64_t)arguments->unit;
    switch (arguments->flavour) {
    case MPI_WIN_FLAVOR_ALLOCATE: return rma_win_allocate(team, arguments->size, &options, base, engine);
    case MPI_WIN_FLAVOR_SHARED: return rma_win_allocate_shared(team, arguments->size, &options, base, engine);
    case MPI_WIN_FLAVOR_DYNAMIC: return rma_win_create_dynamic(team, &options, engine);
    default:
        /* From MPI_BOTTOM, displacements are addresses. No memory lies at the lowest, so a small window there
         * is that of a rank that passed the common size although it has nothing to expose. */
        *base = arguments->base;
        return rma_win_create(team, *base, *base || arguments->size > 64 << 10 ? arguments->size : 0,
                              &options, engine);
    }
}

/* Keeps the table of units only if they differ. */
static int learn_units(struct window *window, rma_win *engine, MPI_Aint own)
{
    bool uniform = true;
    for (int rank = 0; rank < (int)window->ranks; rank++) {
        uint64_t note = 0;
        TRY(error_from_engine(rma_win_note(engine, rank, &note)));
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

/* What a rank can do without the others. */
static int prepare(const struct arguments *arguments, MPI_Info info, MPI_Comm comm, int ranks,
                   struct window **made)
{
    if (arguments->size < 0) return FAIL(MPI_ERR_SIZE, "the size %td is negative", arguments->size);
    if (arguments->unit <= 0)
        return FAIL(MPI_ERR_DISP, "the displacement unit %td is not positive", arguments->unit);
    if (allocates(arguments)) TRY(error_unless_given(arguments->base, "baseptr"));
    TRY(window_new(ranks, made));
    TRY(hints_read(&(*made)->hints, info));
    TRY(error_unless_allocated((*made)->units = calloc((size_t)ranks, sizeof(MPI_Aint))));
    return error_from_host(host.Comm_group(comm, &(*made)->group));
}

static int window_open(const struct arguments *arguments, MPI_Info info, MPI_Comm comm, MPI_Win *win)
{
    struct comm_team *members = NULL;
    TRY(lifetime_team(comm, &members));
    requests_start(comm);
    rma_team *team = members->team;
    struct window *window = NULL;
    rma_win *engine = NULL;
    void *base = NULL;
    int code =
        win ? prepare(arguments, info, comm, rma_team_size(team), &window) : FAIL(MPI_ERR_ARG, "win is NULL");
    if (code == MPI_SUCCESS)
        code = error_from_engine(open_engine(team, arguments, hints_options(&window->hints), &base, &engine));
    else /* joins with an empty part, so that all ranks fail and none waits */
        (void)open_engine(team, &(struct arguments){arguments->flavour, NULL, 0, -code},
                          (rma_win_options)RMA_WIN_OPTIONS_INIT, &base, &engine);
    if (code == MPI_SUCCESS) code = learn_units(window, engine, arguments->unit);
    if (code != MPI_SUCCESS) {
        if (engine) (void)rma_win_free(engine);
        if (window) window_delete(window);
        return code;
    }

    window->engine = engine;
    window->rank = rma_team_rank(team);
    window->order = members->order;
    window->unit = arguments->unit;
    window->all_mapped = rma_win_flags(engine) & RMA_WIN_ALL_MAPPED;
    window->threaded = lifetime_is_threaded();
    if (!window->threaded && !window->all_mapped) requests_allow_spares();
    window->attribute.base = base;
    window->attribute.size = arguments->size;
    window->attribute.unit = arguments->unit > INT32_MAX ? MPI_UNDEFINED : (int)arguments->unit;
    window->attribute.flavour = arguments->flavour;
    window->attribute.model = MPI_WIN_UNIFIED;
    hints_update(&window->hints, rma_win_flags(engine));
    /* Otherwise peers' operations never need this process to act. */
    if (!window->all_mapped && !progress_window_opened(lifetime_context) && !members->met) {
        arrivals_meet(team, window->group);
        members->met = true;
    }
    if (allocates(arguments)) memcpy(arguments->base, &base, sizeof base);
    checking_window_made(window);
    *win = window->handle;
    return MPI_SUCCESS;
}

#define CREATION_CALL(name, parameters, ...)                                                        \
    EXPORT(int, name, parameters)                                                                   \
    {                                                                                               \
        host_bind();                                                                                \
        return error_raise_on_comm(comm, "MPI_" #name,                                              \
                                   window_open(&(struct arguments){__VA_ARGS__}, info, comm, win)); \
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
    int code = window ? epochs_end(window) : (int)MPI_ERR_WIN;
    if (code != MPI_SUCCESS) return handler_raise(*win, call, code);

    rma_check_promise(window->engine, RMA_PROMISE_COMPLETE, 0, call);
    /* A delete callback may read the memory or free it, so the peers must be done with it first. The window
     * goes even if one of its last operations failed. */
    (void)counters_free(window); /* it fails only with a peer, and then the next call does too */
    int closed = error_from_engine(rma_win_close(window->engine));
    if (closed != MPI_SUCCESS) handler_raise(*win, call, closed);
    code = attributes_delete_all(window);
    if (code != MPI_SUCCESS) return handler_raise(*win, call, code);
    code = error_from_engine(rma_win_free(window->engine));
    if (closed == MPI_SUCCESS && code != MPI_SUCCESS) handler_raise(*win, call, code);
    handler_release(window->errhandler);
    if (!window->all_mapped) progress_window_closed();
    window_delete(window);
    *win = MPI_WIN_NULL;
    return closed == MPI_SUCCESS ? code : closed;
}

static int attach(struct window *window, void *base, MPI_Aint size)
{
    if (size < 0) return FAIL(MPI_ERR_SIZE, "the size %td is negative", size);
    return error_from_engine(rma_win_attach(window->engine, base, size));
}

static int detach(struct window *window, const void *base)
{
    rma_status status = rma_win_detach(window->engine, base);
    return status == RMA_ERR_ATTACH && window_tolerates(window, "detaches memory that is not attached")
               ? MPI_SUCCESS
               : error_from_engine(status);
}

WINDOW_CALL(Win_attach, (MPI_Win win, void *base, MPI_Aint size), attach(window, base, size))
WINDOW_CALL(Win_detach, (MPI_Win win, const void *base), detach(window, base))
