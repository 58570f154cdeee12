/* shmem_endings CASE: does one thing that should end a job of two PEs in a certain way. See `endings`. */
#include <pshmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WHEN(text) if (strcmp(name, text) == 0)

static long word, work[SHMEM_SYNC_SIZE];
static int profiled;

/* A profiler sees the program's calls, and none of the library's own. */
void shmem_quiet(void)
{
    profiled++;
    pshmem_quiet();
}

static void misuse(const char *name, long *heap)
{
    static const long constant = 1;
    static long *const relocated = &word;
    long private = 0;
    WHEN("private") shmem_long_p(&private, 1, 1);
    WHEN("private-atomic") shmem_long_atomic_inc(&private, 1);
    WHEN("private-wait") shmem_long_wait_until(&private, SHMEM_CMP_EQ, 1);
    WHEN("constant") shmem_long_p((long *)&constant, 2, 1);
    WHEN("relocated") shmem_putmem((void *)&relocated, heap, sizeof *heap, 1);
    WHEN("overrun") shmem_getmem(&private, heap, (size_t)1 << 40, 1);
    WHEN("strided-underrun") shmem_long_iput(heap, work, -1, 1, 2, 1);
    WHEN("overflow") shmem_long_put(heap, heap, SIZE_MAX / 8 + 2, 1);
    WHEN("pe") shmem_long_p(heap, 1, 2);
    WHEN("negative-pe") shmem_long_atomic_inc(heap, -1);
    WHEN("misaligned") shmem_long_atomic_inc((long *)(void *)((char *)heap + 4), 1);
    WHEN("context") shmem_ctx_long_p(SHMEM_CTX_INVALID, heap, 1, 1);
    WHEN("team") shmem_team_sync(SHMEM_TEAM_INVALID);
    WHEN("root") shmem_long_broadcast(SHMEM_TEAM_WORLD, heap, heap, 1, 2);
    WHEN("active-set") shmem_barrier(0, 1, 2, work);
    WHEN("outsider") shmem_barrier(1, 0, 1, work);
    WHEN("quiet") shmem_pe_quiet(&(int){2}, 1);
    WHEN("block-overrun") shmem_long_ibget(work, heap, 1, 1, (size_t)1 << 40, 1, 1);
    WHEN("collective") shmem_long_sum_reduce(SHMEM_TEAM_WORLD, heap, heap, 1);
    WHEN("comparison") shmem_long_wait_until(heap, 99, 0);
    WHEN("signal") shmem_putmem_signal(heap, heap, 1, (uint64_t *)&word, 1, 99, 1);
    WHEN("free") shmem_free(heap + 2);
    WHEN("sizes") shmem_malloc(24);
    WHEN("relock") shmem_set_lock(&word), shmem_set_lock(&word);
    WHEN("unlock") shmem_clear_lock(&word);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    WHEN("early") shmem_long_p(&word, 1, 0);
    shmem_init();
    int me = shmem_my_pe();
    WHEN("allocate") printf("got %s\n", shmem_malloc(strtoul(argv[2], NULL, 10)) ? "it" : "NULL");
    long *heap = shmem_calloc(8, sizeof *heap);
    shmem_long_atomic_inc(heap + 7, me); /* for RMA_STATS to count */
    if (me == 0) misuse(name, heap);
    WHEN("sizes") shmem_malloc(8);
    shmem_barrier_all();
    shmem_quiet();
    shmem_finalize();
    WHEN("late") shmem_barrier_all();
    printf("PE %d of %d finished with %d profiled\n", shmem_my_pe(), shmem_n_pes(), profiled);
    return 0;
}
