/* OpenSHMEM: every PE drops numbers into a histogram whose bins are spread over all PEs.
 *
 *     rma-oshcc histogram.c && rmarun -n 4 ./a.out
 */
#include <shmem.h>
#include <stdio.h>

enum { BINS_PER_PE = 100, DROPS_PER_BIN = 20 };

static long wrong, all_wrong; /* static variables are symmetric too */

int main(void)
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes(), bins = BINS_PER_PE * pes;
    long *counts = shmem_calloc(BINS_PER_PE, sizeof *counts);
    if (!counts) shmem_global_exit(1);

    for (int drop = 0; drop < bins * DROPS_PER_BIN; drop++) {
        int bin = (drop + me) % bins;
        shmem_atomic_inc(&counts[bin / pes], bin % pes);
    }
    shmem_barrier_all();

    for (int i = 0; i < BINS_PER_PE; i++) wrong += counts[i] != DROPS_PER_BIN * pes;
    shmem_sum_reduce(SHMEM_TEAM_WORLD, &all_wrong, &wrong, 1);
    if (me == 0) printf("%d bins on %d PEs, %ld wrong\n", bins, pes, all_wrong);
    shmem_free(counts);
    shmem_finalize();
    return all_wrong != 0;
}
