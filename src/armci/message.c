/* The armci_msg_* calls: collectives on a group's teams, and messages through MPI. */
#include "group.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const scope *scope_of(const group *members, int which)
{
    if ((unsigned)which >= SCOPES) job_fail("%d is no scope", which);
    return &members->scopes[which];
}

static ARMCI_Group *world(void)
{
    return &group_world()->handle;
}

int armci_msg_me(void)
{
    int rank = job.rank;
    if (!job.context) MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

int armci_msg_nproc(void)
{
    int size = job.size;
    if (!job.context) MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

void armci_msg_abort(int code)
{
    job_abort(code);
}

double armci_timer(void)
{
    return MPI_Wtime();
}

/* Messages */

void armci_msg_snd(int tag, void *data, int bytes, int to)
{
    job_check_process(to);
    rma_push(job.context);
    MPI_Send(data, bytes, MPI_BYTE, to, tag, job.comm);
}

static int receive(int tag, void *data, int room, int *received, int from)
{
    MPI_Status status;
    job_check_running();
    rma_push(job.context);
    MPI_Recv(data, room, MPI_BYTE, from, tag, job.comm, &status);
    if (received) MPI_Get_count(&status, MPI_BYTE, received);
    return status.MPI_SOURCE;
}

void armci_msg_rcv(int tag, void *data, int room, int *received, int from)
{
    receive(tag, data, room, received, from);
}

int armci_msg_rcvany(int tag, void *data, int room, int *received)
{
    return receive(tag, data, room, received, MPI_ANY_SOURCE);
}

/* Barriers and broadcasts */

__attribute__((weak, alias("parmci_msg_group_barrier"))) void armci_msg_group_barrier(ARMCI_Group *handle);
void parmci_msg_group_barrier(ARMCI_Group *handle)
{
    /* Global Arrays fences only a group's own processes before this, also after a copy to others. */
    PARMCI_AllFence();
    must(rma_barrier(group_of(handle)->scopes[SCOPE_ALL].team));
}

__attribute__((weak, alias("parmci_msg_barrier"))) void armci_msg_barrier(void);
void parmci_msg_barrier(void)
{
    parmci_msg_group_barrier(world());
}

CALL(void, Barrier, void)
{
    parmci_msg_barrier();
}

void armci_msg_bintree(int which, int *root, int *up, int *left, int *right)
{
    const scope *in = scope_of(group_world(), which);
    int64_t rank = in->team ? rma_team_rank(in->team) : -1;
    *root = in->processes[0];
    *up = rank > 0 ? in->processes[(rank - 1) / 2] : -1;
    *left = rank >= 0 && 2 * rank + 1 < in->size ? in->processes[2 * rank + 1] : -1;
    *right = rank >= 0 && 2 * rank + 2 < in->size ? in->processes[2 * rank + 2] : -1;
}

void armci_msg_group_bcast_scope(int which, void *data, int bytes, int root, ARMCI_Group *handle)
{
    const scope *in = scope_of(group_of(handle), which);
    int rank = which == SCOPE_ALL ? group_rank_of(group_of(handle), root) : 0;
    while (rank < in->size && in->processes[rank] != root) rank++;
    if (rank == in->size) job_fail("the root of a broadcast, process %d, is not in its scope", root);
    if (in->team) must(rma_broadcast(in->team, data, bytes, rank));
}

void armci_msg_bcast_scope(int which, void *data, int bytes, int root)
{
    armci_msg_group_bcast_scope(which, data, bytes, root, world());
}

void armci_msg_bcast(void *data, int bytes, int root)
{
    armci_msg_bcast_scope(SCOPE_ALL, data, bytes, root);
}

void armci_msg_brdcst(void *data, int bytes, int root)
{
    armci_msg_bcast(data, bytes, root);
}

void armci_msg_clus_brdcst(void *data, int bytes)
{
    must(rma_broadcast(group_world()->scopes[SCOPE_NODE].team, data, bytes, 0));
}

void armci_exchange_address_grp(void **addresses, int count, ARMCI_Group *handle)
{
    rma_team *team = group_of(handle)->scopes[SCOPE_ALL].team;
    if (count != handle->size) job_fail("%d addresses are exchanged among %d processes", count, handle->size);
    must(rma_allgather(team, &(void *){addresses[handle->rank]}, addresses, sizeof *addresses));
}

void armci_exchange_address(void **addresses, int count)
{
    armci_exchange_address_grp(addresses, count, world());
}

/* Reductions */

static rma_type type_of(int type)
{
    static const rma_type types[] = {RMA_INT, RMA_LONG, RMA_INT64, RMA_FLOAT, RMA_DOUBLE};
    if ((unsigned)type > ARMCI_DOUBLE) job_fail("%d is none of the types of a reduction", type);
    return types[type];
}

/* Fortran's names end without a zero, so only the start is compared. */
static rma_op op_of(const char *name)
{
    static const struct {
        const char *name;
        rma_op op;
    } ops[] = {{"+", RMA_SUM},      {"*", RMA_PROD},     {"min", RMA_MIN}, {"max", RMA_MAX},
               {"absmin", RMA_MIN}, {"absmax", RMA_MAX}, {"&&", RMA_LAND}, {"land", RMA_LAND},
               {"||", RMA_LOR},     {"lor", RMA_LOR},    {"&", RMA_BAND},  {"band", RMA_BAND},
               {"|", RMA_BOR},      {"or", RMA_BOR},     {"bor", RMA_BOR}};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++)
        if (*name == *ops[i].name && !strncmp(name, ops[i].name, strlen(ops[i].name))) return ops[i].op;
    job_fail("\"%.8s\" is no reduction", name);
}

void armci_msg_group_gop_scope(int which, void *values, int count, char *op, int type, ARMCI_Group *handle)
{
    rma_team *team = scope_of(group_of(handle), which)->team;
    if (!team) return;
#define MAKE_ABSOLUTE(name, T, code) \
    for (int i = 0; type == (code) && i < count; i++) ((T *)values)[i] *= ((T *)values)[i] < 0 ? -1 : 1;
    if (!strncmp(op, "abs", 3)) {
        RMA_ARMCI_GOPS(MAKE_ABSOLUTE)
    }
    must(rma_allreduce(team, values, values, count, type_of(type), op_of(op)));
}

void armci_msg_gop_scope(int which, void *values, int count, char *op, int type)
{
    armci_msg_group_gop_scope(which, values, count, op, type, world());
}

void armci_msg_reduce_scope(int which, void *values, int count, char *op, int type)
{
    armci_msg_gop_scope(which, values, count, op, type);
}

void armci_msg_reduce(void *values, int count, char *op, int type)
{
    armci_msg_gop_scope(SCOPE_ALL, values, count, op, type);
}

#define DEFINE_GOPS(name, T, type)                                                    \
    void armci_msg_##name(T values[], int count, char *op)                            \
    {                                                                                 \
        armci_msg_gop_scope(SCOPE_ALL, values, count, op, type);                      \
    }                                                                                 \
    void armci_msg_group_##name(T values[], int count, char *op, ARMCI_Group *handle) \
    {                                                                                 \
        armci_msg_group_gop_scope(SCOPE_ALL, values, count, op, type, handle);        \
    }                                                                                 \
    void armci_msg_clus_##name(T values[], int count, char *op)                       \
    {                                                                                 \
        armci_msg_gop_scope(SCOPE_NODE, values, count, op, type);                     \
    }
RMA_ARMCI_GOPS(DEFINE_GOPS)

/* A process that does not contribute offers the worst value and the highest rank. */
void armci_msg_sel_scope(int which, void *data, int bytes, char *op, int type, int contribute)
{
    rma_team *team = scope_of(group_world(), which)->team;
    bool lowest = op_of(op) == RMA_MIN, is_real = type_of(type) == RMA_FLOAT || type == ARMCI_DOUBLE;
    if (strncmp(op, lowest ? "min" : "max", 3) != 0)
        job_fail("a selection takes \"min\" or \"max\", not \"%.8s\"", op);
    if (!team) return;
    struct {
        union {
            int64_t whole;
            double real;
        };
        int32_t rank;
    } best = {.whole = lowest ? INT64_MAX : INT64_MIN, .rank = contribute ? rma_team_rank(team) : INT_MAX};
    if (is_real)
        best.real = !contribute           ? (lowest ? INFINITY : -INFINITY)
                    : type == ARMCI_FLOAT ? *(float *)data
                                          : *(double *)data;
    if (!is_real && contribute) best.whole = type == ARMCI_INT ? *(int *)data : *(long *)data;
    must(rma_allreduce(team, &best, &best, 1, is_real ? RMA_PAIR_FLOAT64_INT32 : RMA_PAIR_INT64_INT32,
                       lowest ? RMA_MINLOC : RMA_MAXLOC));
    if (best.rank != INT_MAX) must(rma_broadcast(team, data, bytes, best.rank));
}

void armci_msg_sel(void *data, int bytes, char *op, int type, int contribute)
{
    armci_msg_sel_scope(SCOPE_ALL, data, bytes, op, type, contribute);
}
