/* Operations that follow each other share messages. The job has a network of its own, so the kernel's count
 * of packets on the loopback device is the job's. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BURST = 20000, LEAST_PER_PACKET = 8 };

#define CALLS(X)                                                                \
    X(shmem_put_signal_nbi(cells + i, &one, 1, signal, 1, SHMEM_SIGNAL_ADD, 1)) \
    X(shmem_put_signal(cells + i, &one, 1, signal, 1, SHMEM_SIGNAL_ADD, 1))     \
    X((shmem_p(cells + i, one, 1), shmem_fence(), shmem_atomic_inc(signal, 1)))

static long packets(void)
{
    char text[512], *field = NULL;
    FILE *file = fopen("/proc/net/dev", "r");
    while (file && !field && fgets(text, sizeof text, file)) field = strstr(text, " lo:");
    if (!field) shmem_global_exit(1);
    fclose(file);
    (void)strtol(field + strlen(" lo:"), &field, 10); /* the bytes */
    return strtol(field, NULL, 10);
}

static void judge(const char *call, long used, uint64_t *cells)
{
    int arrived = 0;
    for (int i = 0; i < BURST; i++) arrived += cells[i] == 1;
    if (arrived != BURST || cells[BURST] != BURST || used < 1 || used > BURST / LEAST_PER_PACKET) {
        fprintf(stderr, "%s: %d of %d have arrived, in %ld packets\n", call, arrived, BURST, used);
        shmem_global_exit(1);
    }
    memset(cells, 0, (BURST + 1) * sizeof *cells);
}

int main(void)
{
    shmem_init();
    const uint64_t one = 1;
    uint64_t *cells = shmem_calloc(BURST + 1, sizeof *cells), *signal = cells + BURST;
    long before;
#define TRY(CALL)                                               \
    before = packets();                                         \
    shmem_barrier_all();                                        \
    for (int i = 0; i < BURST && shmem_my_pe() == 0; i++) CALL; \
    shmem_barrier_all();                                        \
    if (shmem_my_pe() == 1) judge(#CALL, packets() - before, cells);
    CALLS(TRY)
    shmem_finalize();
    return 0;
}
