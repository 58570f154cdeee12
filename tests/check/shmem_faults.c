/* An OpenSHMEM program on two PEs. With an argument it lacks a fence (see faults.c), and is late if that is
 * "slow". With two it ends by a global exit. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static long flag, data[4] = {1, 2, 3, 4};

int main(int argc, char **argv)
{
    shmem_init();
    long *cells = shmem_calloc(4, sizeof *cells), got[4];
    double *real = shmem_calloc(1, sizeof *real);
    if (shmem_my_pe() == 0) {
        if (argc == 2 && strcmp(argv[1], "slow") == 0) sleep(3);
        shmem_double_p(real, 2.5, 1);
        shmem_long_put(cells, data, 4, 1); /* unfenced */
        if (argc == 1) shmem_fence();
        shmem_long_p(&flag, 1, 1);
    } else {
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        shmem_long_get(got, cells, 4, 1); /* early */
        flag = 0;
    }
    shmem_barrier_all();
    if (shmem_my_pe() == 0) printf("%g\n", shmem_double_g(real, 1));
    if (argc > 2 && shmem_my_pe() == 1) shmem_global_exit(0);
    shmem_finalize();
    return 0;
}
