/* What programs get away with on some host, and what they may expect of memory and datatypes. */
#include "mpi/check.h"

#include <unistd.h>

static void drain(const struct window *w)
{
    MPI_Win_lock_all(0, w->win);
    window_settle(w);
    MPI_Win_unlock_all(w->win);
}

/* Every rank starts, accesses and passes a message on before its target posts. */
TEST(an_access_epoch_may_begin_before_the_post)
{
    MPI_Group target = group_of(next);
    MPI_Group origin = group_of(previous);
    for (enum flavour flavour = CREATE; flavour < FLAVOURS; flavour++) {
        struct window w = window_open(flavour, 8 * sizeof(int));
        int *cells = w.base;
        for (int round = 0; round < 3; round++) {
            int got = 0;
            int old[2] = {0};
            int value = 0;
            MPI_Datatype apart;
            MPI_Type_vector(2, 1, 2, MPI_INT, &apart);
            MPI_Type_commit(&apart);
            CHECK_CLASS(MPI_Win_start(target, 0, w.win), MPI_SUCCESS);
            MPI_Put((int[]){1, 2}, 2, MPI_INT, next, w.there, 1, apart, w.win);
            MPI_Type_free(&apart);
            MPI_Get(&got, 1, MPI_INT, next, w.there + 4, 1, MPI_INT, w.win);
            for (value = 1; value <= 3; value++)
                MPI_Accumulate(&value, 1, MPI_INT, next, w.there + 12, 1, MPI_INT, MPI_SUM, w.win);
            MPI_Compare_and_swap(&(int){50}, &(int){16}, &old[0], MPI_INT, next, w.there + 12, w.win);
            MPI_Barrier(MPI_COMM_WORLD);

            for (int i = 0; i < 8; i++) cells[i] = 10; /* an access that came early is lost */
            MPI_Win_post(origin, 0, w.win);
            if (round) MPI_Barrier(MPI_COMM_WORLD);
            MPI_Fetch_and_op(&round, &old[1], MPI_INT, next, w.there + 12, MPI_SUM, w.win);
            CHECK_CLASS(MPI_Win_complete(w.win), MPI_SUCCESS);
            MPI_Win_wait(w.win);
            CHECK(got == 10 && old[0] == 16 && old[1] == 50);
            CHECK(memcmp(cells, (int[]){1, 10, 2, 50 + round, 10}, 5 * sizeof(int)) == 0);
        }
        window_close(&w);
    }
    MPI_Group_free(&target);
    MPI_Group_free(&origin);
}

TEST(harmless_breaches_of_the_epoch_rules_do_not_end_the_job)
{
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, 2 * sizeof(int));
        const int *cells = w.base;
        MPI_Win_set_errhandler(w.win, MPI_ERRORS_ARE_FATAL);
        MPI_Win_flush_all(w.win);
        MPI_Win_fence(0, w.win);
        MPI_Put(&ranks, 1, MPI_INT, next, w.there, 1, MPI_INT, w.win);
        MPI_Win_flush(next, w.win);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(w.win);
        CHECK_EQUAL(cells[0], ranks);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
        if (flavour >= DYNAMIC) MPI_Win_detach(w.win, &w);

        if (flavour % 2)
            MPI_Win_lock_all(0, w.win);
        else
            MPI_Win_lock(MPI_LOCK_SHARED, next, 0, w.win);
        MPI_Put(&rank, 1, MPI_INT, next, w.there + 4, 1, MPI_INT, w.win);
        MPI_Win_fence(0, w.win);
        CHECK_EQUAL(cells[1], previous);
        window_close(&w);
    }
}

TEST(mapped_memory_needs_no_epoch)
{
    int *cell = NULL;
    MPI_Comm node;
    MPI_Win win;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Win_allocate_shared(sizeof *cell, 1, MPI_INFO_NULL, node, &cell, &win);
    int got = 0;
    *cell = 7;
    MPI_Barrier(node);
    MPI_Get(&got, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    CHECK_EQUAL(got, 7);
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
}

TEST(updates_take_the_types_that_hosts_take)
{
    struct window w = window_open(ALLOCATE, 3 * sizeof(double));
    const double *reals = w.base;
    double old[2] = {-1, -1};
    MPI_Win_lock_all(0, w.win);
    CHECK_CLASS(MPI_Compare_and_swap(&(double){2.5}, &(double){0}, old, MPI_DOUBLE, next, 0, w.win),
                MPI_SUCCESS);
    MPI_Compare_and_swap(&(double){4}, &(double){3}, old + 1, MPI_DOUBLE, next, 0, w.win);
    CHECK_CLASS(MPI_Accumulate(&(double){6}, 8, MPI_BYTE, next, 8, 1, MPI_DOUBLE, MPI_REPLACE, w.win),
                MPI_SUCCESS);
    CHECK_CLASS(MPI_Accumulate(&(long){9}, 1, MPI_LONG, next, 16, 1, MPI_UNSIGNED_LONG, MPI_SUM, w.win),
                MPI_SUCCESS);
    window_settle(&w);
    CHECK(old[0] == 0 && old[1] == 2.5 && reals[0] == 2.5 && reals[1] == 6 && ((long *)w.base)[2] == 9);
    MPI_Win_unlock_all(w.win);
    window_close(&w);
}

TEST(a_window_may_start_at_the_bottom)
{
    static int in_data;
    int on_stack = 0;
    MPI_Aint mine[2];
    MPI_Aint theirs[2];
    MPI_Win win;
    MPI_Get_address(&in_data, &mine[0]);
    MPI_Get_address(&on_stack, &mine[1]);
    MPI_Sendrecv(mine, 2, MPI_AINT, previous, 0, theirs, 2, MPI_AINT, next, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Win_create(MPI_BOTTOM, INTPTR_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&ranks, 1, MPI_INT, next, theirs[0], 1, MPI_INT, win);
    MPI_Accumulate(&ranks, 1, MPI_INT, next, theirs[1], 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(in_data == ranks && on_stack == ranks);
    MPI_Win_free(&win);

    /* Only rank 0 has memory, but all pass its size. */
    MPI_Win_create(rank ? NULL : &on_stack, sizeof on_stack, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(on_stack, rank ? ranks : 2 * ranks);
    MPI_Win_free(&win);
}

static int read_and_free(MPI_Win win, int key, void *memory, void *last)
{
    (void)win;
    *(int *)last = *(int *)memory;
    free(memory);
    return MPI_Win_free_keyval(&key);
}

TEST(delete_callbacks_run_after_the_last_access)
{
    int *cell = calloc(1, sizeof *cell);
    int last = -1;
    int key = 0;
    MPI_Win win;
    MPI_Win_create(cell, sizeof *cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, read_and_free, &key, &last);
    MPI_Win_set_attr(win, key, cell);
    if (rank == 1) {
        usleep(20000);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Put(&ranks, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
    CHECK_EQUAL(last, rank ? 0 : ranks);
}

TEST(no_alignment_hint_makes_an_allocation_fail)
{
    const char *const hints[] = {"16777216", "4611686018427387904"};
    for (int i = 0; i < LENGTH(hints); i++) {
        MPI_Info info = info_of((const char *[]){"mpi_minimum_memory_alignment", hints[i], NULL});
        uintptr_t alignment = i ? 64 : 1 << 24;
        void *base = NULL;
        MPI_Win win;
        MPI_Alloc_mem(100, info, &base);
        CHECK_EQUAL((uintptr_t)base % alignment, 0);
        MPI_Free_mem(base);
        MPI_Win_allocate(100, 1, info, MPI_COMM_WORLD, &base, &win);
        CHECK_EQUAL((uintptr_t)base % alignment, 0);
        MPI_Win_free(&win);
        MPI_Info_free(&info);
    }
}

/* Peers map only the engine's memory, which tells the two kinds apart. */
TEST(the_host_gives_and_frees_memory_of_its_own_kinds)
{
    MPI_Info info = info_of((const char *[]){"mpi_page_size", "4096", NULL});
    char *base = NULL;
    char *mapped = NULL;
    MPI_Aint size = -1;
    int unit = 0;
    MPI_Win win;
    MPI_Alloc_mem(64, info, &base);
    MPI_Info_free(&info);
    MPI_Win_create(base, 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_shared_query(win, next, &size, &unit, &mapped);
    CHECK_EQUAL(size, 0);
    MPI_Win_free(&win);
    CHECK_CLASS(MPI_Free_mem(base), MPI_SUCCESS);
#ifdef OPEN_MPI
    CHECK_CLASS(MPI_Free_mem(malloc(64)), MPI_SUCCESS);
#endif
}

enum { LEVELS = 3000 };
#ifndef WRAPPINGS
#define WRAPPINGS 12000
#endif

static void move_whole(MPI_Datatype type, const int *places, int count)
{
    static int sent[3 * LEVELS];
    for (int i = 0; i < count; i++) sent[i] = i + 1;
    struct window w = window_open(CREATE, sizeof(int[4 * LEVELS]));
    MPI_Type_commit(&type);
    MPI_Win_lock_all(0, w.win);
    CHECK_CLASS(MPI_Accumulate(sent, count, MPI_INT, next, 0, 1, type, MPI_SUM, w.win), MPI_SUCCESS);
    MPI_Win_unlock_all(w.win);
    MPI_Type_free(&type);
    drain(&w);
    for (int i = 0; i < count; i++) CHECK_EQUAL(((int *)w.base)[places[i]], i + 1);
    window_close(&w);
}

TEST(a_datatype_may_be_grown_block_by_block)
{
    static int places[3 * LEVELS];
    int count = 1;
    MPI_Datatype type;
    MPI_Type_contiguous(1, MPI_INT, &type);
    for (int i = 1; i < LEVELS; i++) {
        MPI_Datatype shorter = type;
        MPI_Type_create_struct(2, (int[]){1, 1 + i % 3}, (MPI_Aint[]){0, 16L * i},
                               (MPI_Datatype[]){shorter, MPI_INT}, &type);
        MPI_Type_free(&shorter);
        for (int j = 0; j <= i % 3; j++) places[count++] = 4 * i + j;
    }
    move_whole(type, places, count);
}

TEST(a_datatype_may_be_wrapped_again_and_again)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 3, MPI_INT, &type);
    for (int i = 0; i < WRAPPINGS; i++) {
        MPI_Datatype inner = type;
        if (i % 3 == 0) MPI_Type_dup(inner, &type);
        if (i % 3 == 1) MPI_Type_contiguous(1, inner, &type);
        if (i % 3 == 2) MPI_Type_create_resized(inner, 0, 16 + i, &type);
        MPI_Type_free(&inner);
    }
    move_whole(type, (int[]){0, 3}, 2);
}

enum poll { WITH_FLUSH, WITH_SYNC, WITH_GET, WITH_FETCH, POLLS };

static void poll_once(enum poll poll, const struct window *w)
{
    static int got;
    if (poll == WITH_FLUSH) MPI_Win_flush(0, w->win);
    if (poll == WITH_SYNC) MPI_Win_sync(w->win);
    if (poll == WITH_GET) MPI_Get(&got, 1, MPI_INT, 0, 4, 1, MPI_INT, w->win);
    if (poll == WITH_FETCH) MPI_Fetch_and_op(NULL, &got, MPI_INT, 0, 4, MPI_NO_OP, w->win);
}

/* The receiver sets the flag once it has the message, for which it needs the sender's host to run. A fast
 * loop comes first, to which the slow one must not be held. */
TEST(a_slow_polling_loop_keeps_the_hosts_sends_moving)
{
    static char message[1 << 19];
    MPI_Datatype strided;
    MPI_Type_vector(sizeof message / 128, 64, 128, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    struct window w = window_open(ALLOCATE, 8);
    MPI_Win_lock_all(0, w.win);
    for (enum poll poll = 0; poll < POLLS; poll++) {
        int done = (int)poll + 1;
        if (rank == 0) {
            MPI_Request send;
            for (int i = 0; i < 5000; i++) poll_once(poll, &w);
            MPI_Isend(message, 1, strided, 1, 0, MPI_COMM_WORLD, &send);
            for (int polls = 0; *(volatile int *)w.base != done; polls++) {
                CHECK(polls < 1000);
                poll_once(poll, &w);
                usleep((useconds_t)(1000 + 100 * polls));
            }
            MPI_Wait(&send, MPI_STATUS_IGNORE);
        } else if (rank == 1) {
            MPI_Recv(message, 1, strided, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Accumulate(&done, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, w.win);
        }
        window_settle(&w);
    }
    MPI_Win_unlock_all(w.win);
    MPI_Type_free(&strided);
    window_close(&w);
}
