/* What a program asks of a window: its parts, group, name and hints. */
#include "groups.h"
#include "handlers.h"

/* A part that is not mapped has size 0. An empty part has an address only among adjacent ones. */
static int64_t mapped_part(const struct window *window, int rank, void **base)
{
    int64_t size = 0;
    if (rma_win_pointer(window->engine, rank, base) == RMA_OK)
        (void)rma_win_size(window->engine, rank, &size);
    bool adjacent = window->attribute.flavour == MPI_WIN_FLAVOR_SHARED &&
                    !(rma_win_flags(window->engine) & RMA_WIN_SEPARATE);
    if (size == 0 && !adjacent) *base = NULL;
    return size;
}

static int shared_query(const struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *baseptr)
{
    if (!size || !unit || !baseptr) return FAIL(MPI_ERR_ARG, "an output argument is NULL");
    if (window->attribute.flavour == MPI_WIN_FLAVOR_DYNAMIC)
        return FAIL(MPI_ERR_RMA_FLAVOR, "a dynamic window has no memory to map");
    void *base = NULL;
    if (rank == MPI_PROC_NULL) { /* stands for the lowest rank that has memory */
        for (rank = 0; rank < (int)window->ranks && mapped_part(window, rank, &base) == 0;) rank++;
        rank %= (int)window->ranks;
    }
    TRY(window_check_rank(window, rank));
    *size = mapped_part(window, rank, &base);
    *unit = window_unit(window, rank);
    memcpy(baseptr, &base, sizeof base);
    return MPI_SUCCESS;
}

static int shared_query_int(const struct window *window, int rank, MPI_Aint *size, int *unit, void *baseptr)
{
    MPI_Aint wide = 0;
    TRY(error_unless_given(unit, "disp_unit"));
    TRY(shared_query(window, rank, size, &wide, baseptr));
    *unit = wide > INT32_MAX ? MPI_UNDEFINED : (int)wide;
    return MPI_SUCCESS;
}

WINDOW_CALL(Win_shared_query, (MPI_Win win, int rank, MPI_Aint *size, int *unit, void *baseptr),
            shared_query_int(window, rank, size, unit, baseptr))
WINDOW_CALL(Win_shared_query_c, (MPI_Win win, int rank, MPI_Aint *size, MPI_Aint *unit, void *baseptr),
            shared_query(window, rank, size, unit, baseptr))

static int get_group(struct window *window, MPI_Group *group)
{
    TRY(error_unless_given(group, "group"));
    return groups_lend(&window->lent_group, window->group, (int)window->ranks, window->threaded, group);
}

static int set_name(struct window *window, const char *name)
{
    TRY(error_unless_given(name, "win_name"));
    size_t length = strnlen(name, sizeof window->name - 1);
    while (length && name[length - 1] == ' ') length--; /* the standard gives trailing blanks no meaning */
    memcpy(window->name, name, length);
    window->name[length] = '\0';
    return error_from_engine(rma_win_set_name(window->engine, window->name));
}

static int get_name(const char *text, char *name, int *length)
{
    if (!name || !length) return FAIL(MPI_ERR_ARG, "an output argument is NULL");
    *length = (int)strlen(text);
    memcpy(name, text, (size_t)*length + 1);
    return MPI_SUCCESS;
}

/* Since MPI 4.1 the null handle has a name too. */
EXPORT(int, Win_get_name, (MPI_Win win, char *name, int *length))
{
    host_bind();
    if (win == MPI_WIN_NULL)
        return error_raise_without_object("MPI_Win_get_name", get_name("MPI_WIN_NULL", name, length));
    WINDOW_BODY("MPI_Win_get_name", get_name(window->name, name, length));
}

WINDOW_CALL(Win_get_group, (MPI_Win win, MPI_Group *group), get_group(window, group))
WINDOW_CALL(Win_set_name, (MPI_Win win, const char *name), set_name(window, name))
WINDOW_CALL(Win_set_info, (MPI_Win win, MPI_Info info), hints_change(&window->hints, info))
WINDOW_CALL(Win_get_info, (MPI_Win win, MPI_Info *info), hints_report(&window->hints, info))
