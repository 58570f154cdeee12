/* The active sets of the deprecated collectives. */
#include "active_set.h"

#include <pthread.h>

#define uthash_fatal(text) job_fail(text)
#include <uthash.h>

/* A pSync holds nothing between calls, so what must outlast one is kept here. */
typedef struct history {
    struct history_key {
        intptr_t lines, start, stride, size;
    } key;
    uint64_t exchanges;
    UT_hash_handle hh;
} history;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static history *histories;

group active_set_group(int start, int log_stride, int size, long *sync)
{
    job_require_running();
    if (size == 1) log_stride = 0;
    if (start < 0 || size < 1 || log_stride < 0 || log_stride > 30 ||
        start + ((int64_t)(size - 1) << log_stride) >= job.size)
        job_fail("the active set (start %d, log stride %d, size %d) is not among the %d PEs", start,
                 log_stride, size, job.size);
    int me = (job.me - start) >> log_stride;
    if (job.me < start || me >= size || start + (me << log_stride) != job.me)
        job_fail("this PE is not in the active set (start %d, log stride %d, size %d)", start, log_stride,
                 size);
    place lines = place_of_state(sync, SHMEM_SYNC_SIZE * sizeof *sync);
    lines.offset = (lines.offset + CACHE_LINE - 1) & -CACHE_LINE;
    return (group){me, size, NULL, start, 1 << log_stride, lines, NULL};
}

uint64_t active_set_count_exchange(const group *set)
{
    struct history_key key = {(intptr_t)set->lines.in->base + set->lines.offset, set->start, set->stride,
                              set->size};
    history *found;
    pthread_mutex_lock(&table_lock);
    HASH_FIND(hh, histories, &key, sizeof key, found);
    if (!found) {
        found = calloc(1, sizeof *found);
        if (!found) job_fail("out of memory");
        found->key = key;
        HASH_ADD(hh, histories, key, sizeof key, found);
    }
    uint64_t count = ++found->exchanges;
    pthread_mutex_unlock(&table_lock);
    return count;
}

void active_sets_forget(void)
{
    for (history *each; (each = histories); free(each)) HASH_DEL(histories, each);
}
