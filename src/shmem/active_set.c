/* Makes a team for each active set at its first use. Threads may run collectives of one set at the same time
 * on different pSync arrays, so each array has its own. */
#include "active_set.h"

#include <pthread.h>

#include "segment.h"

#define uthash_fatal(text) job_fail(text)
#include <uthash.h>

typedef struct active_set {
    struct set_key {
        intptr_t sync, start, log_stride, size;
    } key;
    struct shmem_team *team;
    UT_hash_handle hh;
} active_set;

enum { RECENT = 16 };

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static active_set *sets;
static const active_set *_Atomic recent[RECENT]; /* in front of the table and its lock */

static struct shmem_team *make_team(int start, int log_stride, int size, const long *sync)
{
    if (start < 0 || size < 1 || log_stride < 0 || log_stride > 30 ||
        start + ((int64_t)(size - 1) << log_stride) >= job.size)
        job_fail("the active set (start %d, log stride %d, size %d) is not among the %d PEs", start,
                 log_stride, size, job.size);
    int me = (job.me - start) >> log_stride;
    if (job.me < start || me >= size || start + (me << log_stride) != job.me)
        job_fail("this PE is not in the active set (start %d, log stride %d, size %d)", start, log_stride,
                 size);
    uint64_t tag = segment_name_place(segment_of(sync, sizeof *sync), sync);
    struct shmem_team *team = team_allocate(me, size);
    for (int i = 0; i < size; i++) team->members[i] = start + (i << log_stride);
    must(rma_team_subset(job.world, team->members, size, tag, &team->team));
    return team;
}

static __attribute__((noinline)) const active_set *find_or_make(struct set_key key)
{
    active_set *found;
    pthread_mutex_lock(&table_lock);
    HASH_FIND(hh, sets, &key, sizeof key, found);
    pthread_mutex_unlock(&table_lock);
    if (found) return found;
    struct shmem_team *team =
        make_team((int)key.start, (int)key.log_stride, (int)key.size, (const long *)key.sync);
    if (!(found = malloc(sizeof *found))) job_fail("out of memory");
    *found = (active_set){.key = key, .team = team};
    pthread_mutex_lock(&table_lock);
    HASH_ADD(hh, sets, key, sizeof key, found);
    pthread_mutex_unlock(&table_lock);
    return found;
}

const struct shmem_team *active_set_team(int start, int log_stride, int size, const long *sync)
{
    if (UNLIKELY(!job.size)) job_require_running();
    if (size == 1) log_stride = 0;
    uint32_t hash = ((uint32_t)(uintptr_t)sync + (uint32_t)start + (uint32_t)size) * UINT32_C(0x9e3779b1);
    const active_set *_Atomic *slot = &recent[hash / (UINT32_MAX / RECENT + 1)];
    const active_set *set = atomic_load_explicit(slot, memory_order_acquire);
    if (UNLIKELY(!set || set->key.sync != (intptr_t)sync || set->key.start != start ||
                 set->key.log_stride != log_stride || set->key.size != size)) {
        set = find_or_make((struct set_key){(intptr_t)sync, start, log_stride, size});
        atomic_store_explicit(slot, set, memory_order_release);
    }
    return set->team;
}

void active_sets_forget(void)
{
    for (int i = 0; i < RECENT; i++) recent[i] = NULL;
    for (active_set *each; (each = sets); free(each)) {
        HASH_DEL(sets, each);
        free(each->team);
    }
}
