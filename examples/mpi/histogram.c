/* A plain MPI program that knows nothing of librma: a histogram spread over all ranks.
 *
 * Ranks draw batches of samples from a shared counter and add each sample to its bin, wherever that lies.
 * Then each rank counts its own bins again, alone, and compares. Run it both ways:
 *
 *     mpirun -n 2 ./histogram [SAMPLES]
 *     mpirun -n 2 rma-mpi ./histogram [SAMPLES]
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BINS_PER_RANK = 4096, BATCH = 256, COUNTER = BINS_PER_RANK /* on rank 0, after its bins */ };

static int64_t bin_of(int64_t sample, int ranks)
{
    uint64_t mixed = (uint64_t)sample * 0x9e3779b97f4a7c15U;
    return (int64_t)((mixed ^ mixed >> 29) % ((uint64_t)ranks * BINS_PER_RANK));
}

static void fill(MPI_Win win, int64_t samples, int ranks)
{
    const int64_t one = 1;
    const int64_t batch = BATCH;
    MPI_Win_lock_all(0, win);
    for (;;) {
        int64_t first = 0;
        MPI_Fetch_and_op(&batch, &first, MPI_INT64_T, 0, COUNTER, MPI_SUM, win);
        MPI_Win_flush(0, win);
        if (first >= samples) break;
        for (int64_t sample = first; sample < first + BATCH && sample < samples; sample++) {
            int64_t bin = bin_of(sample, ranks);
            MPI_Accumulate(&one, 1, MPI_INT64_T, (int)(bin / BINS_PER_RANK), bin % BINS_PER_RANK, 1,
                           MPI_INT64_T, MPI_SUM, win);
        }
    }
    MPI_Win_unlock_all(win);
}

static int count_wrong_bins(const int64_t *bins, int64_t samples, int rank, int ranks)
{
    static int64_t expected[BINS_PER_RANK];
    int wrong = 0;
    for (int64_t sample = 0; sample < samples; sample++) {
        int64_t bin = bin_of(sample, ranks);
        if (bin / BINS_PER_RANK == rank) expected[bin % BINS_PER_RANK]++;
    }
    for (int i = 0; i < BINS_PER_RANK; i++) wrong += bins[i] != expected[i];
    return wrong;
}

int main(int argc, char **argv)
{
    char *end = "";
    int64_t samples = argc > 1 ? strtoll(argv[1], &end, 10) : 4000000;
    if (argc > 2 || *end || samples <= 0 || samples > INT64_MAX / 2) {
        fprintf(stderr, "usage: %s [SAMPLES], a positive number\n", argv[0]);
        return 2;
    }

    int rank = 0;
    int ranks = 0;
    int64_t *bins = NULL;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Win_allocate((BINS_PER_RANK + 1) * sizeof *bins, sizeof *bins, MPI_INFO_NULL, MPI_COMM_WORLD, &bins,
                     &win);
    memset(bins, 0, (BINS_PER_RANK + 1) * sizeof *bins);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);

    double start = MPI_Wtime();
    fill(win, samples, ranks);
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    int wrong = count_wrong_bins(bins, samples, rank, ranks);
    MPI_Win_unlock(rank, win);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("histogram: %lld samples on %d ranks in %.3f s, %.1f million a second: %s\n",
               (long long)samples, ranks, seconds, (double)samples / seconds / 1e6, wrong ? "WRONG" : "ok");
    MPI_Win_free(&win);
    MPI_Finalize();
    return wrong != 0;
}
