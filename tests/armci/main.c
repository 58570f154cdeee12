/* ARMCI's groups, domains, mutexes and collectives. With an argument, the program makes that mistake instead.
 */
#include "check.h"

#include <pthread.h>
#include <string.h>

int me, processes, next;
static int profiled, threads = 1;

void ARMCI_Fence(int process)
{
    profiled++;
    PARMCI_Fence(process);
}

static void a_domain_s_parts_lie_in_order_and_take_stores(void)
{
    void *parts[PROCESSES_MAX];
    int first = armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, -1, 0),
        count = armci_domain_nprocs(ARMCI_DOMAIN_SMP, -1);
    const char *place = getenv("LAUNCH_PLACE");
    CHECK(armci_domain_count(ARMCI_DOMAIN_SMP) == (!strcmp(place, "node") ? 1
                                                   : !strcmp(place, "hosts") && processes % 2 == 0
                                                       ? 2
                                                       : processes));
    CHECK(count * armci_domain_count(ARMCI_DOMAIN_SMP) == processes);
    ARMCI_Malloc(parts, PROCESSES_MAX * sizeof(int));
    for (int process = 0; process < processes; process++) {
        CHECK(ARMCI_Same_node(process) == (process >= first && process < first + count));
        if (!ARMCI_Same_node(process)) continue;
        CHECK((int *)parts[process] - (int *)parts[first] == (long)(process - first) * PROCESSES_MAX);
        ((int *)parts[process])[me] = me + 1;
    }
    ARMCI_Barrier();
    for (int process = first; process < first + count; process++)
        CHECK(((int *)parts[me])[process] == process + 1);
    /* The owner's own address serves too. */
    armci_exchange_address(parts, processes);
    CHECK(ARMCI_GetValueInt((int *)parts[next] + next, next) == next + 1);
    ARMCI_Free(parts[me]);
    ARMCI_Malloc(parts, 0);
    CHECK(!parts[next]);
    ARMCI_Free(NULL);
}

/* One of the odd processes and one of the even, each with its last first. */
static void a_group_has_its_own_memory_and_collectives(void)
{
    int ranks[PROCESSES_MAX], count = 0, rank, root = me;
    for (int process = processes - 1; process >= 0; process--)
        if (process % 2 == me % 2) ranks[count++] = process;
    ARMCI_Group half, child;
    void *parts[PROCESSES_MAX];
    MPI_Request request;
    int heard;
    ARMCI_Group_get_world(&child);
    MPI_Irecv(&heard, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, child.comm, &request);
    ARMCI_Group_create(count, ranks, &half);
    MPI_Send(&me, 1, MPI_INT, me, 0, child.comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(heard == me);
    ARMCI_Group_rank(&half, &rank);
    CHECK(ranks[rank] == me && ARMCI_Absolute_id(&half, 0) == ranks[0]);
    ARMCI_Malloc_group(parts, rank ? 0 : sizeof(int), &half);
    ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &(int){0}, parts[0], 2, ranks[0]);
    armci_msg_group_bcast_scope(SCOPE_ALL, &root, sizeof root, ranks[count - 1], &half);
    armci_msg_group_barrier(&half);
    CHECK(root == me % 2 && ARMCI_GetValueInt(parts[0], ranks[0]) == 2 * count);
    /* Its barrier completes puts to a process outside it too. */
    void *anywhere[PROCESSES_MAX];
    ARMCI_Malloc(anywhere, PROCESSES_MAX * sizeof(int));
    int outsider = (ranks[0] + processes - 1) % processes, *cells = anywhere[outsider];
    for (int round = 1; round <= 20; round++) {
        ARMCI_PutValueInt(round, cells + me, outsider);
        armci_msg_group_barrier(&half);
        CHECK(ARMCI_GetValueInt(cells + ranks[(rank + 1) % count], outsider) == round);
        armci_msg_group_barrier(&half);
    }
    ARMCI_Free(anywhere[me]);
    ARMCI_Group_set_default(&half);
    ARMCI_Group_create(1, &(int){count - 1}, &child);
    CHECK((child.comm != MPI_COMM_NULL) == (me == me % 2));
    ARMCI_Group_free(&child);
    ARMCI_Free_group(parts[rank], &half);
    ARMCI_Malloc_group(parts, 1, &half);
    ARMCI_Group_free(&half);
    ARMCI_Free_group(parts[rank], &half);
}

static void *count_under_mutexes(void *argument)
{
    void **parts = argument;
    for (int round = 0; round < 50; round++) {
        ARMCI_Lock(processes - 1, processes - 1);
        ARMCI_Lock(processes - 1, processes - 1);
        ARMCI_Unlock(processes - 1, processes - 1);
        if (processes > 1) ARMCI_Lock(0, 0);
        ARMCI_PutValueLong(ARMCI_GetValueLong(parts[0], 0) + 1, parts[0], 0);
        ARMCI_Unlock(processes - 1, processes - 1);
        if (processes > 1) ARMCI_Unlock(0, 0);
    }
    return NULL;
}

static void mutexes_guard_a_counter(void)
{
    void *parts[PROCESSES_MAX];
    pthread_t other;
    ARMCI_Malloc(parts, sizeof(long));
    ARMCI_Create_mutexes(me + 1);
    if (threads > 1) CHECK(pthread_create(&other, NULL, count_under_mutexes, parts) == 0);
    count_under_mutexes(parts);
    if (threads > 1) CHECK(pthread_join(other, NULL) == 0);
    ARMCI_Fence(0);
    ARMCI_Destroy_mutexes();
    CHECK(profiled == 1 && ARMCI_GetValueLong(parts[0], 0) == 50L * threads * processes);
    ARMCI_Free(parts[me]);
}

static void reductions_take_every_op_and_scope(void)
{
    double real[] = {-me - 1.0, 1};
    armci_msg_dgop(real, 1, "absmax");
    armci_msg_gop_scope(SCOPE_NODE, real + 1, 1, "+", ARMCI_DOUBLE);
    CHECK(real[0] == processes && real[1] == armci_domain_nprocs(ARMCI_DOMAIN_SMP, -1));
    armci_msg_gop_scope(SCOPE_MASTERS, real + 1, 1, "+", ARMCI_DOUBLE);
    if (me == armci_domain_glob_proc_id(ARMCI_DOMAIN_SMP, -1, 0)) CHECK(real[1] == processes);
    long bits[] = {1L << me, 1L << me, 1L << me};
    armci_msg_lgop(bits, 1, "or");
    armci_msg_lgop(bits + 1, 1, "&&");
    armci_msg_lgop(bits + 2, 1, "&");
    CHECK(bits[0] == (1L << processes) - 1 && bits[1] == 1 && bits[2] == (processes == 1));
    float chosen[] = {(float)-me, (float)me};
    armci_msg_sel(chosen, sizeof chosen, "min", ARMCI_FLOAT, me < processes - 1 || !me);
    CHECK(chosen[1] == (float)(processes > 1 ? processes - 2 : 0));

    int root, up, children[2], sum = 1, part, bytes;
    armci_msg_bintree(SCOPE_ALL, &root, &up, children, children + 1);
    for (int i = 0; i < 2 && children[i] >= 0; i++, sum += part) {
        armci_msg_rcv(7, &part, sizeof part, &bytes, children[i]);
        CHECK(bytes == sizeof part);
    }
    if (up >= 0) armci_msg_snd(7, &sum, sizeof sum, up);
    armci_msg_bcast(&sum, sizeof sum, root);
    CHECK(sum == processes);
}

static void err(const char *mistake)
{
    void *parts[PROCESSES_MAX];
    char bytes[128] = "";
    ARMCI_Malloc(parts, 64);
    if (!strcmp(mistake, "address")) ARMCI_Put(bytes, bytes, 1, next);
    if (!strcmp(mistake, "overrun")) ARMCI_Put(bytes, parts[next], 65, next);
    if (!strcmp(mistake, "process")) ARMCI_Get(parts[0], bytes, 1, processes);
    if (!strcmp(mistake, "mutex")) ARMCI_Lock(0, 0);
    if (!strcmp(mistake, "op")) armci_msg_igop(&(int){0}, 1, "mean");
    if (!strcmp(mistake, "error")) ARMCI_Error("no convergence", 7);
    /* No mistake: MPI ends first, and the memory stays. */
    MPI_Finalize();
    printf("it holds %d\n", *(int *)parts[me]);
    exit(0);
}

int main(int argc, char **argv)
{
    if (getenv("TWO_THREADS")) threads = 2;
    if (threads > 1)
        ARMCI_Init_thread(MPI_THREAD_MULTIPLE);
    else
        ARMCI_Init_args(&argc, &argv);
    ARMCI_Init();
    ARMCI_Finalize();
    me = armci_msg_me();
    processes = armci_msg_nproc();
    next = (me + 1) % processes;
    CHECK(ARMCI_Initialized() && processes <= PROCESSES_MAX);
    if (argc > 1) err(argv[1]);
    transfers_agree_with_a_model_without_any_fence();
    every_type_accumulates_with_its_scale();
    a_flag_follows_its_data();
    more_requests_than_are_kept_all_complete();
    strided_copies_go_both_ways();
    a_write_does_not_overtake_a_get();
    a_get_may_overlap_its_source();
    a_domain_s_parts_lie_in_order_and_take_stores();
    a_group_has_its_own_memory_and_collectives();
    mutexes_guard_a_counter();
    reductions_take_every_op_and_scope();
    ARMCI_Finalize();
    return ARMCI_Initialized();
}
