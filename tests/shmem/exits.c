/* shmem_exits WAY CALL [STATUS]: three PEs leave in some way, and an exit handler makes a call. See `exits`.
 * A PE prints WRONG where it should never get. */
#include <pthread.h>
#include <shmem.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAY(text) (strncmp(way, text, strlen(text)) == 0)
#define CALL(text) if (strcmp(call, text) == 0)

static const char *way = "", *call = "";
static int me, status;
static long lock, count, work[SHMEM_SYNC_SIZE];
static long *flag, *kept;
static shmem_ctx_t context;
static shmem_team_t team;
static pthread_t waiter;

static void wrong(const char *what)
{
    fprintf(stderr, "WRONG: PE %d %s\n", me, what);
}

static void *wait_for_ever(void *unused)
{
    shmem_long_wait_until(flag, SHMEM_CMP_NE, 0);
    wrong("has left its wait");
    return unused;
}

static void *sync_for_ever(void *unused)
{
    shmem_team_sync(team);
    wrong("has left its sync");
    return unused;
}

static void *end_job(void *unused)
{
    (void)unused;
    shmem_global_exit(status);
}

static void signal_others(void)
{
    shmem_long_atomic_set(flag, 1, 1);
    shmem_quiet();
}

static void make_call(void)
{
    CALL("release") shmem_ctx_destroy(context), shmem_team_destroy(team), shmem_free(flag), shmem_finalize();
    CALL("barrier") shmem_barrier_all(), shmem_barrier(0, 0, 3, work), shmem_team_sync(team), shmem_fence();
    CALL("unlock") shmem_clear_lock(&lock);
    CALL("signal") signal_others();
    CALL("put") shmem_ctx_long_p(context, flag, 1, 1);
    CALL("wait") wait_for_ever(NULL);
    CALL("poll") while (!shmem_long_atomic_fetch(flag, 1)) continue;
    CALL("reduce") shmem_long_sum_reduce(team, &count, &count, 1), wrong("has a sum");
    CALL("allocate") shmem_malloc(8), wrong("has a block");
    CALL("split") shmem_team_split_strided(team, 0, 1, 2, NULL, 0, &team), wrong("has a team");
    CALL("lock") shmem_set_lock(&count), wrong("has a lock");
    CALL("again") shmem_global_exit(status + 1);
    CALL("join") pthread_join(waiter, NULL);
    CALL("stall") pause(); /* as in a collective of MPI, or a join of a thread that waits */
    printf("PE %d finished %s\n", me, call);
}

/* As the destructor of a static C++ object, it is registered before shmem_init(). */
static void early_handler(void)
{
    if (strstr(way, "-early")) make_call();
    if (WAY("global")) usleep(20000); /* a PE that the call has set free gets time to say so */
    printf("PE %d ran its early handler\n", me);
}

__attribute__((destructor)) static void destructor(void)
{
    CALL("destructor") signal_others();
    CALL("nothing") printf("PE %d read %ld\n", me, *kept);
    printf("PE %d ran its destructor\n", me);
}

/* The children's handlers would take PE 0's part in the other PEs' barrier. */
static void fork_children(void)
{
    for (int child = 0, how; child < 3; child++) {
        fflush(stdout);
        if (fork() == 0) {
            if (child == 1) shmem_global_exit(4);
            if (child == 2) signal_others();
            exit(0);
        }
        wait(&how);
        printf("child ended with %d\n", WIFEXITED(how) ? WEXITSTATUS(how) : -1);
    }
    *kept = -10;
}

static int leave_together(void)
{
    if (WAY("fork") && me == 0) fork_children();
    shmem_barrier_all();
    if (WAY("fork") && shmem_long_g(kept, 0) != -10) wrong("has passed the barrier early");
    shmem_long_atomic_inc(&count, 0);
    if (me == 0) shmem_long_wait_until(&count, SHMEM_CMP_EQ, 3), printf("PE 0 has %ld\n", count);
    if (WAY("explicit")) shmem_finalize();
    if (WAY("implicit") && me == 1) {
        usleep(50000);
        if (shmem_long_g(kept, 0) != 10) wrong("cannot read from a PE that has returned");
    }
    return 0;
}

/* PE 0 leaves, while PE 1 waits for what only it could give, and PE 2 sleeps or is in a barrier. */
static int leave_alone(void)
{
    if (WAY("everyone")) shmem_global_exit(status + me);
    if (me == 0) {
        CALL("join") pthread_create(&waiter, NULL, sync_for_ever, NULL), usleep(50000);
        if (WAY("fail")) return status;
        if (!WAY("thread")) end_job(NULL);
        pthread_t other;
        pthread_create(&other, NULL, end_job, NULL);
        wait_for_ever(NULL);
    } else if (me == 1) {
        CALL("unlock") shmem_set_lock(&lock);
        else CALL("barrier") shmem_barrier_all();
        else wait_for_ever(NULL);
    } else {
        CALL("barrier") shmem_barrier_all();
        else pause();
    }
    wrong("has gone on");
    return 1;
}

int main(int argc, char **argv)
{
    static char buffer[BUFSIZ];
    if (argc < 3) return 2;
    way = argv[1];
    call = argv[2];
    status = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0;
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    atexit(early_handler);
    shmem_init();
    if (!strstr(way, "-early")) atexit(make_call);
    me = shmem_my_pe();
    flag = shmem_calloc(1, sizeof *flag);
    kept = shmem_malloc(sizeof *kept);
    *kept = 10 + me;
    shmem_ctx_create(0, &context);
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &team);
    if (me == 0) shmem_set_lock(&lock);
    printf("words of PE %d\n", me);
    shmem_barrier_all();
    return argc > 3 ? leave_alone() : leave_together();
}
