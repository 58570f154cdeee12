/* faults_shmem late|killed: PE 0 holds a lock and comes late or never, while each other PE waits its own way.
 */
#include <shmem.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static long lock;

int main(int argc, char **argv)
{
    shmem_init();
    int me = shmem_my_pe();
    long *flag = shmem_calloc(1, sizeof *flag);
    if (me == 0) shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me == 0) {
        /* The others need not have begun to wait: the end must be the same. */
        if (argc > 1 && strcmp(argv[1], "killed") == 0) usleep(100000), raise(SIGKILL);
        for (char word; read(STDIN_FILENO, &word, 1) > 0;) continue;
        for (int pe = 1; pe < shmem_n_pes(); pe++) shmem_long_atomic_set(flag, 1, pe);
        shmem_clear_lock(&lock);
    }
    if (me == 2) shmem_set_lock(&lock), shmem_clear_lock(&lock);
    if (me == 3) shmem_long_wait_until(flag, SHMEM_CMP_EQ, 1);
    while (me == 4 && !shmem_long_test(flag, SHMEM_CMP_EQ, 1)) continue;
    shmem_barrier_all();
    shmem_finalize();
    return 0;
}
