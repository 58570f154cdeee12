/* The statements of the programs that generate.py writes, in MPI or in the C API. They are macros, so that
 * the reports name the programs' lines. Each takes a rank, another, a first cell, a count, a stride and its
 * number. */
#pragma once

#include <stdint.h>

enum { LINES_MAX = 512, BYTES = 8 * (CELLS + LINES_MAX), COUNT_MAX = 6, STRIDE_MAX = 3 };
static int me;
static double source[COUNT_MAX], results[LINES_MAX][COUNT_MAX];
static int64_t one = 1, seen;

#define ON(rank) if (me == (rank))

// clang-format off
#ifdef FOR_MPI
#include <mpi.h>

#define WORLD MPI_COMM_WORLD
static MPI_Win win;
static MPI_Datatype types[COUNT_MAX + 1][STRIDE_MAX + 1];
static MPI_Request request;

static MPI_Group group_of(int mask)
{
    int ranks[32], count = 0;
    MPI_Group world, group;
    for (int rank = 0; mask >> rank; rank++) if (mask >> rank & 1) ranks[count++] = rank;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, count, ranks, &group);
    return group;
}

#define AT(t, f, c, s) t, f, 1, types[c][s]
#define PUT(r, t, f, c, s, n) ON(r) MPI_Put(source, c, MPI_DOUBLE, AT(t, f, c, s), win)
#define GET(r, t, f, c, s, n) ON(r) MPI_Get(results[n], c, MPI_DOUBLE, AT(t, f, c, s), win)
#define ADD(r, t, f, c, s, n) ON(r) MPI_Accumulate(source, c, MPI_DOUBLE, AT(t, f, c, s), MPI_SUM, win)
#define ADD_FLOAT(r, t, f, c, s, n) ON(r) MPI_Accumulate(source, 2 * c, MPI_FLOAT, t, f, 2 * c, MPI_FLOAT, MPI_SUM, win)
#define FETCH(op, r, t, f, c, s, n) \
    ON(r) MPI_Get_accumulate(source, c, MPI_DOUBLE, results[n], c, MPI_DOUBLE, AT(t, f, c, s), MPI_##op, win)
#define FLUSH(r, t, ...) ON(r) MPI_Win_flush(t, win)
#define FLUSH_LOCAL(r, t, ...) ON(r) MPI_Win_flush_local(t, win)
#define FLUSH_ALL(r, ...) ON(r) MPI_Win_flush_all(win)
#define LOCK_ALL(...) MPI_Win_lock_all(0, win)
#define UNLOCK_ALL(...) MPI_Win_unlock_all(win)
#define LOCK_SHARED(r, t, ...) ON(r) MPI_Win_lock(MPI_LOCK_SHARED, t, 0, win)
#define LOCK_EXCLUSIVE(r, t, ...) ON(r) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, t, 0, win)
#define UNLOCK(r, t, ...) ON(r) MPI_Win_unlock(t, win)
#define FENCE(...) MPI_Win_fence(0, win)
#define LAST_FENCE(...) MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
#define POST(r, mask, ...) ON(r) MPI_Win_post(group_of(mask), 0, win)
#define START(r, t, ...) ON(r) MPI_Win_start(group_of(1 << t), 0, win)
#define COMPLETE(r, ...) ON(r) MPI_Win_complete(win)
#define WAIT(r, ...) ON(r) MPI_Win_wait(win)
#define BARRIER(...) MPI_Barrier(WORLD)
#define ALLREDUCE(...) MPI_Iallreduce(&one, &seen, 1, MPI_INT64_T, MPI_SUM, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE)
#define BROADCAST(r, ...) MPI_Bcast(&seen, 1, MPI_INT64_T, r, WORLD)
#define REDUCE(r, ...) MPI_Reduce(&one, &seen, 1, MPI_INT64_T, MPI_SUM, r, WORLD)
#define MESSAGE(r, t, f, c, s, n) \
    ON(r) MPI_Send(NULL, 0, MPI_BYTE, t, n, WORLD); ON(t) MPI_Recv(NULL, 0, MPI_BYTE, r, n, WORLD, MPI_STATUS_IGNORE)
#define ANY_MESSAGE(r, t, f, c, s, n) \
    ON(r) MPI_Isend(NULL, 0, MPI_BYTE, t, n, WORLD, &request); ON(t) MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, n, WORLD, &request); \
    if (me == r || me == t) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE)
#define SET_FLAG(home, n) MPI_Accumulate(&one, 1, MPI_INT64_T, home, CELLS + n, 1, MPI_INT64_T, MPI_SUM, win)
#define READ_FLAG(home, n) MPI_Fetch_and_op(NULL, &seen, MPI_INT64_T, home, CELLS + n, MPI_NO_OP, win)

static void begin(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &me);
    for (int count = 1; count <= COUNT_MAX; count++)
        for (int stride = 1; stride <= STRIDE_MAX; stride++)
            MPI_Type_vector(count, 1, stride, MPI_DOUBLE, &types[count][stride]), MPI_Type_commit(&types[count][stride]);
}

static void run(void (*program)(void))
{
    static int64_t memory[BYTES / 8];
    for (int i = 0; i < BYTES / 8; i++) memory[i] = 0;
    MPI_Win_create(memory, BYTES, 8, MPI_INFO_NULL, WORLD, &win);
    program();
    MPI_Win_free(&win);
}

#define end() MPI_Finalize()
#else
#include <rma/rma.h>

static rma_team *world;
static rma_win *win;
static rma_layout *layouts[COUNT_MAX + 1][STRIDE_MAX + 1];

static void post(int mask)
{
    int ranks[32], count = 0;
    for (int rank = 0; mask >> rank; rank++) if (mask >> rank & 1) ranks[count++] = rank;
    rma_post(win, ranks, count, 0);
}

#define BOX(c, s) &(rma_strided){8, 1, (int64_t[]){c}, NULL, (int64_t[]){8 * s}}
#define HERE(buffer, c) &(rma_local){buffer, c, rma_layout_of(RMA_DOUBLE)}
#define PUT(r, t, f, c, s, n) ON(r) rma_put_strided(win, t, 8 * f, source, BOX(c, s), NULL)
#define GET(r, t, f, c, s, n) ON(r) rma_get_strided(win, t, 8 * f, results[n], BOX(c, s), NULL)
#define ADD(r, t, f, c, s, n) ON(r) rma_accumulate_strided(win, t, 8 * f, source, BOX(c, s), RMA_DOUBLE, RMA_SUM, NULL, NULL)
#define ADD_FLOAT(r, t, f, c, s, n) ON(r) rma_accumulate(win, t, 8 * f, source, 2 * c, RMA_FLOAT, RMA_SUM)
#define FETCH(op, r, t, f, c, s, n) \
    ON(r) rma_get_accumulate_layout(win, &(rma_remote){t, 8 * f, 1, layouts[c][s]}, HERE(source, c), HERE(results[n], c), RMA_##op, NULL)
#define FLUSH(r, t, ...) ON(r) rma_flush(win, t)
#define FLUSH_LOCAL(r, t, ...) ON(r) rma_flush_local(win, t)
#define FLUSH_ALL(r, ...) ON(r) rma_flush_all(win)
#define LOCK_ALL(...)
#define UNLOCK_ALL(...) rma_flush_all(win)
#define LOCK_SHARED(r, t, ...) ON(r) rma_lock(win, t, RMA_LOCK_SHARED)
#define LOCK_EXCLUSIVE(r, t, ...) ON(r) rma_lock(win, t, RMA_LOCK_EXCLUSIVE)
#define UNLOCK(r, t, ...) ON(r) rma_unlock(win, t)
#define FENCE(...) rma_fence(win)
#define LAST_FENCE FENCE
#define POST(r, mask, ...) ON(r) post(mask)
#define START(r, t, ...) ON(r) rma_start(win, &(int){t}, 1, 0)
#define COMPLETE(r, ...) ON(r) rma_complete(win)
#define WAIT(r, ...) ON(r) rma_post_wait(win)
#define BARRIER(...) rma_barrier(world)
#define ALLREDUCE(...) rma_allreduce(world, &one, &seen, 1, RMA_INT64, RMA_SUM)
#define BROADCAST(r, ...) rma_broadcast(world, &seen, 8, r)
#define REDUCE(r, ...) rma_reduce(world, &one, &seen, 1, RMA_INT64, RMA_SUM, r)
#define NOTIFY(r, t, f, c, s, n) \
    ON(r) rma_put_notify(win, t, 0, NULL, 0, win, 8 * (CELLS + n), 1, RMA_SUM), rma_flush(win, t); \
    ON(t) rma_wait_signal(win, 8 * (CELLS + n), RMA_EQ, 1, NULL)
#define SET_FLAG(home, n) rma_accumulate(win, home, 8 * (CELLS + n), &one, 1, RMA_INT64, RMA_SUM)
#define READ_FLAG(home, n) rma_fetch_op(win, home, 8 * (CELLS + n), NULL, &seen, RMA_INT64, RMA_NO_OP)

static void begin(void)
{
    rma_init(&world);
    me = rma_team_rank(world);
    for (int count = 1; count <= COUNT_MAX; count++)
        for (int stride = 1; stride <= STRIDE_MAX; stride++)
            rma_layout_vector(count, 1, 8 * stride, rma_layout_of(RMA_DOUBLE), &layouts[count][stride]);
}

static void run(void (*program)(void))
{
    rma_win_allocate(world, BYTES, NULL, &(void *){0}, &win);
    program();
    rma_win_free(win);
}

#define end() rma_finalize(world)
#endif

#define FETCH_ADD(...) FETCH(SUM, __VA_ARGS__)
#define PEEK(...) FETCH(NO_OP, __VA_ARGS__)
#define UNLOCK_EXCLUSIVE UNLOCK
#define FLAG(r, t, home, c, s, n) \
    ON(r) SET_FLAG(home, n); FLUSH(r, home); \
    ON(t) do { READ_FLAG(home, n); FLUSH(t, home); } while (!seen)
// clang-format on
