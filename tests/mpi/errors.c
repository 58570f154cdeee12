/* Errors have the standard's classes, reach the right handler, and leave memory and the window intact. */
#include "check.h"

enum { CELLS = 8 };

static void check_still_works(const struct window *w)
{
    const int *cells = w->base;
    window_settle(w);
    for (int i = 0; i < CELLS; i++) CHECK_EQUAL(cells[i], 0);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_CLASS(MPI_Put(&(int){5}, 1, MPI_INT, next, w->there, 1, MPI_INT, w->win), MPI_SUCCESS);
    window_settle(w);
    CHECK_EQUAL(cells[0], 5);
}

static void add_in_place(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

TEST(bad_accesses_name_their_cause_and_change_nothing)
{
    int data[CELLS + 1] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    double real = 1;
    MPI_Op own;
    MPI_Datatype pair;
    MPI_Op_create(add_in_place, 1, &own);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, CELLS * sizeof(int));
        MPI_Win win = w.win;
        MPI_Aint at = w.there;
        CHECK_CLASS(MPI_Put(data, 1, MPI_INT, next, at, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
        MPI_Win_lock_all(0, win);
        CHECK_CLASS(MPI_Put(data, 1, MPI_INT, ranks, at, 1, MPI_INT, win), MPI_ERR_RANK);
        CHECK_CLASS(MPI_Put(data, -1, MPI_INT, next, at, -1, MPI_INT, win), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_Put(data, 2, MPI_INT, next, at, 1, MPI_INT, win), MPI_ERR_COUNT);
        CHECK_CLASS(MPI_Put(NULL, 1, MPI_INT, next, at, 1, MPI_INT, win), MPI_ERR_BUFFER);
        CHECK_CLASS(MPI_Put(data, 1, MPI_DATATYPE_NULL, next, at, 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Accumulate(data, 2, MPI_INT, next, at, 1, MPI_DOUBLE, MPI_SUM, win), MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Accumulate(&real, 1, MPI_DOUBLE, next, at, 1, MPI_DOUBLE, MPI_BXOR, win), MPI_ERR_OP);
        CHECK_CLASS(MPI_Accumulate(data, 1, MPI_INT, next, at, 1, MPI_INT, own, win), MPI_ERR_OP);
        CHECK_CLASS(MPI_Accumulate(data, 1, MPI_INT, next, at, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
        CHECK_CLASS(MPI_Fetch_and_op(data, data + 2, pair, next, at, MPI_SUM, win), MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Fetch_and_op(data, data + 2, MPI_INT, next, at, MPI_OP_NULL, win), MPI_ERR_OP);
        CHECK_CLASS(MPI_Compare_and_swap(data, data, data + 2, pair, next, at, win), MPI_ERR_TYPE);
        if (flavour < DYNAMIC)
            CHECK_CLASS(MPI_Put(data, 1, MPI_INT, next, -4, 1, MPI_INT, win), MPI_ERR_DISP);

        /* Only its owner knows a dynamic window's regions, so there the flush may be the one to say. */
        int code = MPI_Put(data, CELLS + 1, MPI_INT, next, at, CELLS + 1, MPI_INT, win);
        CHECK_CLASS(flavour >= DYNAMIC && code == MPI_SUCCESS ? MPI_Win_flush(next, win) : code,
                    MPI_ERR_RMA_RANGE);
        check_still_works(&w);
        MPI_Win_unlock_all(win);
        window_close(&w);
    }
    MPI_Type_free(&pair);
    MPI_Op_free(&own);
}

TEST(a_displacement_that_overflows_is_out_of_range)
{
    int cell = 0;
    MPI_Win win;
    MPI_Win_create(&cell, sizeof cell, 4, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_fence(0, win);
    CHECK_CLASS(MPI_Put(&ranks, 1, MPI_INT, next, (MPI_Aint)1 << 62, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(cell, 0);
    MPI_Win_free(&win);
}

TEST(synchronisation_out_of_order_is_refused)
{
    struct window w = window_open(ALLOCATE, CELLS * sizeof(int));
    MPI_Win win = w.win;
    MPI_Group self = group_of(rank);
    int flag = 0;
    CHECK_CLASS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_flush_local_all(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_test(win, &flag), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Win_lock(-1, next, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Win_lock_all(MPI_MODE_NOSUCCEED, win), MPI_ERR_ASSERT);
    CHECK_CLASS(MPI_Win_post(MPI_GROUP_NULL, 0, win), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Win_attach(win, &flag, sizeof flag), MPI_ERR_RMA_FLAVOR);

    for (int asserts = 0; asserts <= MPI_MODE_NOCHECK; asserts += MPI_MODE_NOCHECK) {
        MPI_Win_lock(MPI_LOCK_SHARED, next, asserts, win);
        CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, next, asserts, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Get(&flag, 1, MPI_INT, rank, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_start(self, 0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
        CHECK_CLASS(MPI_Win_unlock(next, win), MPI_SUCCESS);
    }

    MPI_Win_post(self, 0, win);
    MPI_Win_start(self, 0, win);
    CHECK_CLASS(MPI_Win_post(self, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_CLASS(MPI_Put(&ranks, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_CLASS(MPI_Put(&ranks, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);

    MPI_Win_lock_all(0, win);
    check_still_works(&w);
    MPI_Win_unlock_all(win);
    MPI_Group_free(&self);
    window_close(&w);
}

static MPI_Win seen_window;
static int seen_class;

static void note_error(MPI_Win *win, int *code, ...)
{
    seen_window = *win;
    seen_class = class_of(*code);
}

TEST(a_handler_lives_as_long_as_anything_refers_to_it)
{
    MPI_Errhandler handler;
    MPI_Errhandler got;
    struct window w = window_open(ALLOCATE, 8);
    for (int i = 0; i < 100; i++) { /* each must be a reference of its own, also to a predefined one */
        MPI_Win_get_errhandler(w.win, &got);
        CHECK(got == MPI_ERRORS_RETURN);
        MPI_Errhandler_free(&got);
    }
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(w.win, handler);
    MPI_Errhandler_free(&handler);
    CHECK(handler == MPI_ERRHANDLER_NULL);
    CHECK_CLASS(MPI_Win_unlock(next, w.win), MPI_ERR_RMA_SYNC);
    CHECK(seen_window == w.win && seen_class == MPI_ERR_RMA_SYNC);

    MPI_Win_get_errhandler(w.win, &got);
    window_close(&w);
    w = window_open(CREATE, 8);
    MPI_Win_set_errhandler(w.win, got);
    MPI_Errhandler_free(&got);
    CHECK_CLASS(MPI_Win_call_errhandler(w.win, MPI_ERR_OTHER), MPI_SUCCESS);
    CHECK(seen_window == w.win && seen_class == MPI_ERR_OTHER);
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    CHECK_CLASS(MPI_Win_set_errhandler(w.win, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER);
#else
    /* Intel MPI is newer than the header that it is tested with. */
    enum { MPICH_ERR_ERRHANDLER = 80 };
    int version = 0;
    int subversion = 0;
    MPI_Get_version(&version, &subversion);
    CHECK_CLASS(MPI_Win_set_errhandler(w.win, MPI_ERRHANDLER_NULL),
                10 * version + subversion >= 41 ? MPICH_ERR_ERRHANDLER : MPI_ERR_ARG);
#endif
    window_close(&w);
}

TEST(errors_without_a_window_go_to_the_communicator)
{
    int cell = 0;
    void *base = NULL;
    struct window w = window_open(ALLOCATE, 8);
    MPI_Win stale = w.win;
    MPI_Win win = MPI_WIN_NULL;
    window_close(&w);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Win_fence(0, stale), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Win_free(&win), MPI_ERR_WIN);
    CHECK_CLASS(MPI_Alloc_mem(-1, MPI_INFO_NULL, &base), MPI_ERR_SIZE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN); /* the host has the last word on this one */
    CHECK_CLASS(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    CHECK_CLASS(MPI_Win_create(&cell, 4, 1, MPI_INFO_NULL, MPI_COMM_NULL, &win), MPI_ERR_COMM);
    /* One rank's mistake is everyone's error, and nobody's hang. */
    CHECK_CLASS(MPI_Win_create(&cell, rank ? 4 : -4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_allocate(4, rank == 1 ? 0 : 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_allocate(rank ? 4 : (MPI_Aint)1 << 60, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
                MPI_ERR_NO_MEM);
    MPI_Info same = info_of((const char *[]){"same_disp_unit", "true", NULL});
    CHECK(MPI_Win_allocate(rank ? 4 : -4, 1, same, MPI_COMM_WORLD, &base, &win) != MPI_SUCCESS);
    CHECK_CLASS(MPI_Win_create_dynamic(same, MPI_COMM_WORLD, rank ? &win : NULL), MPI_ERR_ARG);
    MPI_Info_free(&same);
    CHECK(win == MPI_WIN_NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}
