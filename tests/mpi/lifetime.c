/* Programs that each start or end MPI in a way of their own: PROGRAM WAY. They print "ok" if all is well. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static MPI_Win win;
static int *cell;
static int rank, ranks;

static void open_window(MPI_Comm comm)
{
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    MPI_Win_create(cell, sizeof *cell, 1, MPI_INFO_NULL, comm, &win);
}

static void pass_around(void)
{
    MPI_Request request;
    *cell = -1;
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock_all(0, win);
    MPI_Rput(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, 1, MPI_INT, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (*cell != (rank + ranks - 1) % ranks) exit(EXIT_FAILURE);
}

static int clean_up(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    pass_around();
    return MPI_Win_free(&win);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void in_a_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "lifetime", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    open_window(comm);
    pass_around();
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}
#else
static void in_a_session(void)
{
    puts("this MPI has no sessions");
    exit(77);
}
#endif

static void in_the_world(const char *way)
{
    int key = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(way, "callback") == 0) { /* as libraries tidy up, registered before the shim starts */
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, clean_up, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    if (strcmp(way, "leak") == 0) MPI_Alloc_mem(sizeof *cell, MPI_INFO_NULL, &cell);
    if (strcmp(way, "windowless") != 0) {
        open_window(MPI_COMM_WORLD);
        pass_around();
    }
    if (strcmp(way, "fatal") == 0) {
        MPI_Win_set_name(win, "cells");
        MPI_Win_fence(0, win);
        if (rank == 0) MPI_Put(cell, 1, MPI_INT, 1, 4096, 1, MPI_INT, win);
        MPI_Win_fence(0, win);
    }
    MPI_Finalize();
    if (strcmp(way, "leak") == 0 && *cell != (rank + ranks - 1) % ranks) exit(EXIT_FAILURE);
}

static void *leak_window(void *comm)
{
    MPI_Win leaked;
    MPI_Win_create(cell, sizeof *cell, 1, MPI_INFO_NULL, *(MPI_Comm *)comm, &leaked);
    return NULL;
}

/* Neighbouring ranks begin two windows in opposite orders, and free neither. */
static void in_two_threads(void)
{
    int provided = 0;
    MPI_Comm comms[2];
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        open_window(comms[i]);
        pass_around();
        MPI_Win_free(&win);
    }
    pthread_create(&thread, NULL, leak_window, &comms[rank % 2]);
    usleep(20000);
    leak_window(&comms[1 - rank % 2]);
    pthread_join(thread, NULL);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    static int private_cell;
    cell = &private_cell;
    if (argc != 2) return 2;
    if (strcmp(argv[1], "session") == 0)
        in_a_session();
    else if (strcmp(argv[1], "threads") == 0)
        in_two_threads();
    else
        in_the_world(argv[1]);
    if (rank == 0) puts("ok");
    return 0;
}
