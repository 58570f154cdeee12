/* MPI programs on two ranks unless they say otherwise, as those of faults.c: mpi_faults NAME. */
#include <mpi.h>
#include <rma/mpix.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static MPI_Win win;
static MPI_Group other;
static int me;
static double *own, data[4] = {1, 2, 3, 4}, got[4];

#define PUT(rank) MPI_Put(data, 4, MPI_DOUBLE, rank, 0, 4, MPI_DOUBLE, win)
#define GET(rank) MPI_Get(got, 4, MPI_DOUBLE, rank, 0, 4, MPI_DOUBLE, win)

static void assertions(void)
{
    MPI_Win_fence(0, win);
    own[9] = me;
    MPI_Win_fence(MPI_MODE_NOSTORE, win);                        /* no_store */
    MPI_Win_fence(MPI_MODE_NOPUT, win);                          /* no_put */
    if (me == 0) PUT(1);                                         /* put */
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, win); /* no_precede */

    if (me == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win), MPI_Win_unlock(1, win); /* taken */
    if (me == 1) MPI_Win_lock_all(MPI_MODE_NOCHECK, win), MPI_Win_unlock_all(win);    /* untaken */
    MPI_Barrier(MPI_COMM_WORLD);

    if (me == 1) MPI_Win_post(other, MPI_MODE_NOCHECK, win), MPI_Win_wait(win);
    if (me == 0) MPI_Win_start(other, MPI_MODE_NOCHECK, win), MPI_Win_complete(win); /* unposted */
}

static void true_assertions(void)
{
    own[9] = me;
    MPI_Win_fence(MPI_MODE_NOPRECEDE | (me == 0 ? MPI_MODE_NOPUT : 0), win);
    if (me == 0) PUT(1);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOPUT, win);
    GET(!me);
    MPI_Win_fence(MPI_MODE_NOSTORE | MPI_MODE_NOSUCCEED, win);
    for (int turn = 0; turn < 2; turn++) {
        if (me == turn)
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, MPI_MODE_NOCHECK, win), PUT(1), MPI_Win_unlock(1, win);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (me == 1) MPI_Win_post(other, MPI_MODE_NOCHECK | MPI_MODE_NOPUT, win);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 0) MPI_Win_start(other, MPI_MODE_NOCHECK, win), GET(1), MPI_Win_complete(win);
    if (me == 1) MPI_Win_wait(win);
}

static void leftovers(void)
{
    MPI_Win leaked, freed, copy;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){0}, &freed);
    copy = freed;
    MPI_Win_free(&freed);
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &(void *){0}, &leaked);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (me == 0) MPI_Win_sync(copy); /* stale */
    MPI_Win_fence(0, win);
    if (me == 0) PUT(1); /* open */
}

static void tolerated(void)
{
    if (me == 0) PUT(1); /* no_epoch */
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 1) printf("%g\n", own[3]);
    if (me == 1) MPI_Win_flush(0, win); /* no_lock */
    if (me == 1) MPI_Win_sync(win);     /* sync */

    MPI_Request request;
    MPI_Win_fence(0, win);
    if (me == 0) MPI_Rget(got, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, win, &request); /* active */
    if (me == 0) MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 1);
    if (me == 0) MPIX_Put_notify(data, 1, MPI_DOUBLE, 1, 9, 1, MPI_DOUBLE, 0, win); /* notify */
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "no_locks", "true");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    if (me == 0) MPI_Win_lock_all(0, win), MPI_Win_unlock_all(win); /* no_locks */
}

static void freed_block(void)
{
    char *block;
    MPI_Win inner;
    MPI_Alloc_mem(256, MPI_INFO_NULL, &block);
    MPI_Win_create(block + 64, 64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &inner);
    if (me == 0) MPI_Free_mem(block); /* block */
    MPI_Win_free(&inner);
}

static void unflushed(void)
{
    MPI_Win_lock_all(0, win);
    if (me == 0) PUT(1); /* unflushed */
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 1) GET(1); /* early */
    MPI_Win_unlock_all(win);
}

/* The ranks take turns to put to the same bytes, with another of the host's calls between each two. */
static void messages(void)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Comm reversed, alone, between;
    int done = 0, index;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &reversed);
    MPI_Comm_split(MPI_COMM_WORLD, me, 0, &alone);
    MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, !me, 0, &between);
    MPI_Win_lock_all(0, win);
#define TURN(rank) if (me == (rank) && (PUT(0), MPI_Win_flush(0, win), 1))
#define NOTHING NULL, 0, MPI_BYTE
    TURN(0) MPI_Send(NOTHING, 0, 1, reversed);
    else MPI_Recv(NOTHING, MPI_ANY_SOURCE, MPI_ANY_TAG, reversed, MPI_STATUS_IGNORE);
    TURN(1) MPI_Recv(NOTHING, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Ssend(NOTHING, 1, 2, MPI_COMM_WORLD);
    TURN(0) MPI_Send_init(NOTHING, 0, 3, between, &request);
    else MPI_Recv_init(NOTHING, 0, 3, between, &request);
    MPI_Start(&request);
    while (!done) MPI_Testsome(1, &request, &done, &index, MPI_STATUSES_IGNORE);
    MPI_Request_free(&request);
    TURN(1) MPI_Send(NOTHING, 0, 4, MPI_COMM_WORLD);
    else MPI_Mprobe(1, 4, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE),
        MPI_Mrecv(NOTHING, &message, MPI_STATUS_IGNORE);
    TURN(0) done = 0;
    MPI_Ibarrier(reversed, &request);
    MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
    TURN(1) done = 0;
    MPI_Bcast(&done, 1, MPI_INT, me == 1 ? MPI_ROOT : 0, between);
    TURN(0) done = 0;
    MPI_Sendrecv(NOTHING, !me, 5, NOTHING, !me, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#if MPI_VERSION >= 4
    TURN(1) done = 0;
    MPI_Isendrecv(NOTHING, !me, 6, NOTHING, !me, 6, MPI_COMM_WORLD, &request);
    MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
    TURN(0) done = 0;
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    /* This request outlives its communicator, whose handle the next one may get. */
    MPI_Comm gone;
    MPI_Comm_dup(MPI_COMM_WORLD, &gone);
    MPI_Recv_init(NOTHING, !me, 7, gone, &request);
    MPI_Request sending;
    MPI_Send_init(NOTHING, !me, 7, gone, &sending);
    MPI_Comm_free(&gone);
    MPI_Request both[] = {request, sending};
    MPI_Startall(2, both);
    for (int i = 0; i < 2; i++) MPI_Waitany(2, both, &index, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) MPI_Request_free(&both[i]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -me, &gone);
    TURN(1) MPI_Send(NOTHING, 1, 8, gone);
    else MPI_Recv(NOTHING, 0, 8, gone, MPI_STATUS_IGNORE);
    TURN(0) done = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    TURN(1) MPI_Accumulate(data, 1, MPI_DOUBLE, 0, 8, 1, MPI_DOUBLE, MPI_REPLACE, win);
    else do MPI_Win_sync(win);
    while (((volatile double *)own)[8] == 0)
        ;
    TURN(0) done = 0;
    MPI_Win_unlock_all(win);
}

/* On three ranks: the last to draw from a counter resets it. */
static void last_resets(void)
{
    double drawn;
    MPI_Win_lock_all(0, win);
    if (me == 0) own[0] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(50000U * (unsigned)me);
    MPI_Fetch_and_op(data, &drawn, MPI_DOUBLE, 0, 0, MPI_SUM, win);
    MPI_Win_flush(0, win);
    if (drawn == 2) PUT(0);
    MPI_Win_unlock_all(win);
}

/* Prints what its own timer shows around the calls on the window. */
static void timed(void)
{
    static double block[1024];
    double start = MPI_Wtime();
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < 3000; i++) {
        MPI_Put(block, 1024, MPI_DOUBLE, !me, 0, 1024, MPI_DOUBLE, win);
        MPI_Win_flush(!me, win);
    }
    MPI_Win_unlock_all(win);
    printf("rank %d took %f\n", me, MPI_Wtime() - start);
}

static void failing(void)
{
    char text[MPI_MAX_ERROR_STRING];
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    int code = PUT(1);
    MPI_Error_string(code, text, &(int){0});
    if (me == 0) printf("%s: %s\n", code == MPI_ERR_RMA_SYNC ? "a class" : "another code", text);
}

static void slow(void)
{
    if (me == 0) sleep(3);
}

static void slow_counter(void)
{
    MPI_Request request;
    MPIX_Win_set_num_notify(win, MPI_INFO_NULL, 2);
    MPI_Win_lock_all(0, win);
    if (me == 0) sleep(3), MPIX_Put_notify(data, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, 1, win);
    if (me == 1) MPIX_Win_get_notify_request(win, 1, 1, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

int main(int argc, char **argv)
{
#define PROGRAM(name) \
    {                 \
#name, name   \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {PROGRAM(assertions),  PROGRAM(true_assertions), PROGRAM(leftovers),
                    PROGRAM(tolerated),   PROGRAM(unflushed),       PROGRAM(messages),
                    PROGRAM(timed),       PROGRAM(failing),         PROGRAM(slow),
                    PROGRAM(last_resets), PROGRAM(freed_block),     PROGRAM(slow_counter)};
    MPI_Group world;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_excl(world, 1, &me, &other);
    MPI_Win_allocate(8192, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    MPI_Win_set_name(win, "cells");
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++)
        if (argc > 1 && strcmp(argv[1], programs[i].name) == 0) programs[i].run();
    MPI_Win_free(&win);    /* free */
    return MPI_Finalize(); /* finalize */
}
