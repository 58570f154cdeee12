/* Coarrays share windows, so most allocations need no communication. There is no fixed heap, since a network
 * adapter would pin all of it. */
#include "pool.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/sysinfo.h>

enum { POOL_MIN = 4 << 20, SPARE_MAX = 64 << 20, ALIGNMENT = 64, PAGE = 4096, SEVERAL_IMAGES = -2 };

rma_handler pool_handlers[HANDLER_COUNT];
atomic_bool pools_await_neighbour;

static struct {
    pthread_mutex_t lock;
    pool *_Atomic pools;
    int image; /* the initial rank of the only one that they concern, on another node; or SEVERAL_IMAGES */
    pthread_t thread; /* that has started them, unless they concern SEVERAL_IMAGES */
} pending = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool pool_take(team *owner, coarray *made)
{
    for (pool *each = owner->pools; each; each = each->next) {
        int64_t offset;
        if (made->bytes > each->bytes) continue;
        rma_status status = rma_heap_alloc(each->heap, made->bytes ? made->bytes : 1, ALIGNMENT, &offset);
        if (status == RMA_ERR_NO_MEMORY) continue;
        must(status);
        each->coarrays++;
        made->pool = each;
        made->memory = each->base + offset;
        return true;
    }
    return false;
}

/* Shared memory of any size can be mapped, and would fail only when it is touched. */
static bool could_fit(int64_t bytes)
{
    struct sysinfo machine;
    return sysinfo(&machine) != 0 ||
           (uint64_t)bytes / machine.mem_unit <= machine.totalram + machine.totalswap;
}

bool pool_add(team *owner, int64_t bytes)
{
    pool *made = must_allocate_zeroed(1, sizeof *made + (size_t)owner->size * sizeof(part));
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_HOST_BUFFERS;
    made->bytes = bytes < POOL_MIN ? POOL_MIN : could_fit(bytes) ? (bytes + PAGE - 1) / PAGE * PAGE : -1;
    /* One image's refusal makes this fail on all. */
    rma_status status =
        rma_win_allocate(owner->ranks, made->bytes, &options, (void *)&made->base, &made->win);
    if (status != RMA_OK) {
        if (status == RMA_ERR_PEER) must(status);
        free(made);
        return fault(STAT_NO_MEMORY, "cannot allocate a coarray of %" PRId64 " bytes: %s", bytes,
                     status == RMA_ERR_COUNT ? "that is more than a node's memory" : rma_last_error());
    }
    must(rma_heap_create(made->win, &made->heap));
    for (int i = 0; i < HANDLER_COUNT; i++) must(rma_win_set_handler(made->win, i, pool_handlers[i], NULL));
    made->pending_ranks = must_allocate_zeroed(owner->size, sizeof(int));
    made->owner = owner;
    made->takes_instructions = window_takes_instructions(made->win);
    made->next = owner->pools;
    owner->pools = made;
    return true;
}

/* A team keeps one empty pool of moderate size, the latest to have become so. */
void pool_give_back(coarray *old, bool all_active)
{
    pool *own = old->pool;
    must(rma_heap_free(own->heap, old->memory - own->base));
    if (--own->coarrays || !all_active) return;
    bool keeps = own->bytes <= SPARE_MAX;
    for (pool **link = &own->owner->pools, *each; (each = *link);) {
        if (each->coarrays || (each == own) == keeps) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        pools_complete(NO_IMAGE);
        rma_heap_destroy(each->heap);
        must(rma_win_free(each->win));
        free(each->pending_ranks);
        free(each);
        if (!keeps) return;
    }
}

const pool *pool_holding(const void *address)
{
    for (const team *owner = job.current; owner; owner = owner->parent)
        for (const pool *each = owner->pools; each; each = each->next)
            if ((uintptr_t)address - (uintptr_t)each->base < (uintptr_t)each->bytes) return each;
    return NULL;
}

static void examine(pool *in, int rank)
{
    part *its = &in->parts[rank];
    char *base;
    pthread_mutex_lock(&pending.lock);
    const rma_team *images = rma_win_team(in->win);
    its->on_node = rma_team_node(images, rank) == rma_team_node(images, in->owner->me);

    /* Statistics and traces see only calls. */
    if (rma_win_pointer(in->win, rank, (void *)&base) == RMA_OK &&
        !(rma_win_flags(in->win) & RMA_WIN_OBSERVED))
        its->mapped = base;
    if (rank == in->owner->me) its->mapped = in->base;
    its->examined = true;
    pthread_mutex_unlock(&pending.lock);
}

bool place_find_slowly(place *found, coarray *of, const team *in, int image)
{
    if (!of) return fault(STAT_INVALID, "a coarray that is not allocated is accessed on image %d", image);
    if (!image_check(in, image)) return false;
    int rank = image - 1;
    for (; in != of->pool->owner; in = in->parent) {
        if (!in->parent)
            return fault(STAT_INVALID, "image %d is named in a team that does not have the coarray", image);
        rank = in->in_parent[rank];
    }
    if (!of->pool->parts[rank].examined) examine(of->pool, rank);
    char *mapped = of->pool->parts[rank].mapped;
    *found = (place){of, of->pool->win, image, rank, mapped ? mapped + (of->memory - of->pool->base) : NULL};
    return true;
}

bool place_fault_outside(int image, range touched, range object, const char *kind)
{
    return fault(STAT_INVALID,
                 "an access to image %d is out of bounds: bytes %td to %td of a %s of %td bytes", image,
                 touched.low - object.low, touched.high - 1 - object.low, kind, object.high - object.low);
}

static void note_write(pool *in, int rank, int64_t low, int64_t high)
{
    part *its = &in->parts[rank];
    if (low < high) {
        bool first = its->low == its->high;
        if (first || low < its->low) its->low = low;
        if (first || high > its->high) its->high = high;
    }
    if (pending.pools && !pthread_equal(pending.thread, pthread_self())) pending.image = SEVERAL_IMAGES;
    pending.thread = pthread_self();
    if (its->pending) return;
    its->pending = true;
    int image = its->on_node ? SEVERAL_IMAGES : image_initial_rank(in->owner, rank);
    pending.image = !pending.pools || pending.image == image ? image : SEVERAL_IMAGES;
    in->pending_ranks[in->pending_count] = rank;
    if (in->pending_count++) return;
    in->next_pending = pending.pools;
    pending.pools = in;
}

/* Through a pointer component, a call can reach the memory of any pool. */
static void await_other_pools(const place *at, access_kind kind)
{
    const pool *own = at->of->pool;
    for (const pool *each = pending.pools; each; each = each->next_pending)
        if (each != own && (kind == ACCESS_CALL ? each->has_accesses : each->has_calls))
            must(each->owner == own->owner ? rma_flush(each->win, at->rank) : rma_flush_all(each->win));
}

void place_announce_question(const place *at)
{
    if (LIKELY(!pending.pools) || place_is_own(at)) return;
    pthread_mutex_lock(&pending.lock);
    await_other_pools(at, ACCESS_CALL);
    pthread_mutex_unlock(&pending.lock);
}

/* Updates keep their order among themselves, and calls keep theirs with everything in their pool. */
void place_announce(const place *at, access_kind kind, range touched)
{
    part *its = &at->of->pool->parts[at->rank];
    if (place_is_own(at) || (at->mapped && kind != ACCESS_CALL)) return;
    int64_t low = kind == ACCESS_CALL ? 0 : place_offset(at, touched.low),
            high = low + (touched.high - touched.low);
    pthread_mutex_lock(&pending.lock);
    bool notifies = kind == ACCESS_UPDATE && low == high; /* that follows all writes by itself */
    if (!notifies) await_other_pools(at, kind);
    bool follows = low < its->high && its->low < high && (kind <= ACCESS_PUT || its->has_puts);
    if (follows && (kind == ACCESS_GET || kind == ACCESS_FETCH)) {
        must(rma_flush(at->win, at->rank));
        its->low = its->high = 0;
        its->has_puts = false;
    } else if (follows) {
        must(rma_order(job.context));
    }
    if (kind != ACCESS_GET && kind != ACCESS_FETCH) note_write(at->of->pool, at->rank, low, high);
    its->has_puts |= kind == ACCESS_PUT;
    at->of->pool->has_calls |= kind == ACCESS_CALL;
    at->of->pool->has_accesses |= kind == ACCESS_PUT || (kind == ACCESS_UPDATE && !notifies);
    if (its->on_node && kind == ACCESS_CALL) pools_await_neighbour = true;
    pthread_mutex_unlock(&pending.lock);
}

void pools_complete(int signalled)
{
    if (LIKELY(!pending.pools)) return;
    pthread_mutex_lock(&pending.lock);
    /* A notification follows only its own thread's writes. */
    if (!pthread_equal(pending.thread, pthread_self())) signalled = NO_IMAGE;
    pools_await_neighbour = false;
    for (pool *each; pending.image != signalled && (each = pending.pools);
         pending.pools = each->next_pending) {
        must(rma_flush_all(each->win));
        each->has_calls = each->has_accesses = false;
        while (each->pending_count) {
            part *its = &each->parts[each->pending_ranks[--each->pending_count]];
            its->low = its->high = 0;
            its->pending = its->has_puts = false;
        }
    }
    pthread_mutex_unlock(&pending.lock);
}
