/* Initialisations nest, the library starts again after the last shmem_finalize(), and an exit ends any depth.
 */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: not so: %s\n", __LINE__, #condition), exit(1)))

static long count, total, lock, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE], psync[SHMEM_REDUCE_SYNC_SIZE];

static int is_initialized(void)
{
    int initialized = -1;
    shmem_query_initialized(&initialized);
    return initialized;
}

static void live_once(long life)
{
    int level = -1;
    CHECK(!is_initialized());
    CHECK(shmem_init_thread(SHMEM_THREAD_SINGLE, &level) == 0 && level == SHMEM_THREAD_SINGLE);
    const int pes = shmem_n_pes(), right = (shmem_my_pe() + 1) % pes;
    long *block = shmem_calloc(1, sizeof *block);
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0 && level == SHMEM_THREAD_MULTIPLE);
    shmem_long_p(block, life, right);
    shmem_finalize(); /* a barrier that frees nothing */
    CHECK(is_initialized() && *block == life);
    shmem_set_lock(&lock);
    shmem_long_atomic_inc(&count, right);
    shmem_clear_lock(&lock);
    shmem_long_sum_to_all(&total, block, 1, 0, 0, pes, work, psync);
    CHECK(total == life * pes);
    shmem_finalize();
    CHECK(!is_initialized() && count == life);
}

int main(void)
{
    int major, minor;
    for (long life = 1; life <= 2; life++) live_once(life);
    shmem_init();
    shmem_init();
    shmem_info_get_version(&major, &minor);
    CHECK(major == 1 && minor == 6 && SHMEM_MINOR_VERSION == 6);
    return 0;
}
