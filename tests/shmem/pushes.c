/* Buffered operations leave at every wait, test and synchronisation, even one that is satisfied already.
 * After each, PE 0 stops its whole process, so that no timer can send them. PE 1 runs on the same machine. */
#include <shmem.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

static long arrived, sender;
static uint64_t signalled;

/* clang-format off */
#define CALLS(X) \
    X(shmem_uint64_wait_until(zero, SHMEM_CMP_EQ, 0)) \
    X(shmem_long_wait_until(&arrived, SHMEM_CMP_EQ, 0)) \
    X(shmem_uint64_wait_until_all(zero, 0, NULL, SHMEM_CMP_EQ, 0)) \
    X(shmem_uint64_wait_until_any(zero, 1, NULL, SHMEM_CMP_EQ, 0)) \
    X(shmem_uint64_test(zero, SHMEM_CMP_EQ, 0)) \
    X(shmem_uint64_test(zero, SHMEM_CMP_EQ, 1)) \
    X(shmem_signal_wait_until(zero, SHMEM_CMP_EQ, 0)) \
    X(shmem_signal_fetch(zero)) \
    X(shmem_atomic_fetch(&sender, 0)) \
    X(shmem_set_lock(locks)) \
    X(shmem_test_lock(locks + 1)) \
    X(shmem_team_sync(alone))
/* clang-format on */

static bool is_stopped(long process)
{
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%ld/stat", process);
    FILE *file = fopen(path, "r");
    if (!file || !fgets(text, sizeof text, file)) shmem_global_exit(1);
    fclose(file);
    return strstr(text, ") T ");
}

static void send(long turn)
{
    if (turn % 2)
        shmem_long_atomic_set(&arrived, turn, 1);
    else
        shmem_long_put_signal(&arrived, &turn, 1, &signalled, 1, SHMEM_SIGNAL_ADD, 1);
}

static void receive(long turn, const char *call)
{
    while (!is_stopped(sender)) usleep(1000);
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    while (!shmem_long_test(&arrived, SHMEM_CMP_EQ, turn) && time(NULL) < deadline) usleep(100);
    bool sent = shmem_long_test(&arrived, SHMEM_CMP_EQ, turn);
    kill((pid_t)sender, SIGCONT);
    if (sent) return;
    fprintf(stderr, "an operation has stayed behind in %s\n", call);
    shmem_global_exit(1);
}

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    uint64_t *zero = shmem_calloc(1, sizeof *zero);
    long *locks = shmem_calloc(2, sizeof *locks), turn = 0;
    shmem_team_t alone;
    shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &alone);
    if (me == 0) shmem_long_p(&sender, getpid(), 1);
#define TRY(CALL)                                  \
    shmem_barrier_all();                           \
    turn++;                                        \
    if (me == 0) send(turn), CALL, raise(SIGSTOP); \
    if (me == 1) receive(turn, #CALL);
    CALLS(TRY)
    shmem_finalize();
    return 0;
}
