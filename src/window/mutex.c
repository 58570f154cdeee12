/* Mutexes, as queue locks (Mellor-Crummey and Scott) on words of a window. Ranks are named by their number
 * plus one, so that all is 0 while a mutex is free. A rank's link says that it is in the queue, whether the
 * mutex has been passed to it, and who comes next. */
#include "protocol/completion.h"
#include "window/signal.h"

enum { QUEUED = 1, PASSED = 2, NEXT_SHIFT = 2 };

/* No array is ever combined into a mutex's words, so where they are mapped they need no accumulate lock. */
static ALWAYS_INLINE _Atomic uint32_t *mapped_word(const rma_mutex *mutex, int rank, int64_t offset)
{
    const target *to = target_if_known(mutex->win, rank);
    if (!to || to->monitor ||
        (uint64_t)offset >= atomic_load_explicit(&to->region.word_limit, memory_order_acquire))
        return NULL;
    char *word = to->region.area.base + offset;
    return (uintptr_t)word % sizeof(uint32_t) ? NULL : (_Atomic uint32_t *)(void *)word;
}

/* A flush would also take the error of an earlier operation of the program's. */
static rma_status await_old(rma_win *win, int rank)
{
    handle_lock(win);
    return handle_unlock(win, completion_await_local(target_if_known(win, rank)));
}

/* With RMA_REPLACE or RMA_BOR. */
static ALWAYS_INLINE rma_status update(const rma_mutex *mutex, int rank, int64_t offset, uint32_t operand,
                                       rma_op op, uint32_t *old)
{
    _Atomic uint32_t *word = mapped_word(mutex, rank, offset);
    if (word) {
        *old = op == RMA_BOR ? atomic_fetch_or(word, operand) : atomic_exchange(word, operand);
        return RMA_OK;
    }
    TRY(rma_fetch_op(mutex->win, rank, offset, &operand, old, RMA_UINT32, op));
    return await_old(mutex->win, rank);
}

static ALWAYS_INLINE rma_status swap_tail(const rma_mutex *mutex, uint32_t expected, uint32_t desired,
                                          uint32_t *old)
{
    _Atomic uint32_t *word = mapped_word(mutex, mutex->rank, mutex->offset);
    if (word) {
        *old = expected;
        atomic_compare_exchange_strong(word, old, desired);
        return RMA_OK;
    }
    TRY(rma_compare_swap(mutex->win, mutex->rank, mutex->offset, &expected, &desired, old, RMA_UINT32));
    return await_old(mutex->win, mutex->rank);
}

static NOINLINE rma_status find_link_slowly(const rma_mutex *mutex, _Atomic uint32_t **link)
{
    TRY(handle_check(mutex->win, mutex->rank));
    exposure *own = &mutex->win->window->exposure;
    if (own->flavour == FLAVOUR_DYNAMIC || own->kind)
        return FAIL(RMA_ERR_FLAVOUR, "a mutex needs a window on fixed memory of the host");
    TRY(signal_check_word(own, mutex->link, sizeof **link));
    *link = (_Atomic uint32_t *)(void *)address_at(own->base, mutex->link);
    return target_get(mutex->win, mutex->win->group->rank, &(target *){NULL}); /* for the next time */
}

/* Finds the caller's link, and checks that it `holds` the mutex or does not. */
static ALWAYS_INLINE rma_status find_link(const rma_mutex *mutex, bool holds, _Atomic uint32_t **link)
{
    if (!mutex) return FAIL(RMA_ERR_ARG, "the mutex is NULL");
    *link = mutex->win && !thread_in_handler && (unsigned)mutex->rank < (unsigned)mutex->win->ranks
                ? mapped_word(mutex, mutex->win->group->rank, mutex->link)
                : NULL;
    if (UNLIKELY(!*link)) TRY(find_link_slowly(mutex, link));
    channels_push(mutex->win->context);
    if ((atomic_load_explicit(*link, memory_order_relaxed) != 0) == holds) return RMA_OK;
    return FAIL(RMA_ERR_SYNC, "the caller %s the mutex at offset %" PRId64 " of rank %d",
                holds ? "does not hold" : "already holds", mutex->offset, mutex->rank);
}

static uint32_t own_name(const rma_mutex *mutex)
{
    return (uint32_t)mutex->win->group->rank + 1;
}

/* Waits until any of those bits is set. Pairs with the update that sets it. */
static rma_status await_link(const rma_mutex *mutex, const _Atomic uint32_t *link, uint32_t bits, int rank,
                             const char *what)
{
    waiter wait = handle_word_waiter(mutex->win, rank, what);
    while (!(atomic_load_explicit(link, memory_order_acquire) & bits)) TRY(wait_turn_unlocked(&wait));
    return RMA_OK;
}

/* Others wait for each step after the first, so a rank that cannot take it fails itself. */
static rma_status tell(const rma_mutex *mutex, uint32_t name, uint32_t bits)
{
    if (name > (uint32_t)mutex->win->ranks)
        return FAIL(RMA_ERR_SYNC, "the mutex at offset %" PRId64 " of rank %d was not 0 before its first use",
                    mutex->offset, mutex->rank);
    return group_fail_on_error(mutex->win->group,
                               update(mutex, (int)name - 1, mutex->link, bits, RMA_BOR, &(uint32_t){0}));
}

rma_status rma_mutex_lock(const rma_mutex *mutex)
{
    _Atomic uint32_t *link;
    uint32_t last;
    TRY(find_link(mutex, false, &link));
    atomic_store_explicit(link, QUEUED, memory_order_relaxed); /* the update releases it */
    rma_status status = update(mutex, mutex->rank, mutex->offset, own_name(mutex), RMA_REPLACE, &last);
    if (status != RMA_OK) atomic_store(link, 0);
    if (status != RMA_OK || !last) return status;
    TRY(tell(mutex, last, own_name(mutex) << NEXT_SHIFT));
    return await_link(mutex, link, PASSED, (int)last - 1, "a mutex to be passed on by");
}

rma_status rma_mutex_try_lock(const rma_mutex *mutex, bool *taken)
{
    _Atomic uint32_t *link;
    uint32_t last = 1;
    if (!taken) return FAIL(RMA_ERR_ARG, "rma_mutex_try_lock: a NULL argument");
    TRY(find_link(mutex, false, &link));
    /* Threads may poll for one mutex, and a failed try must not clear another's link. */
    if (!atomic_compare_exchange_strong(link, &(uint32_t){0}, QUEUED)) return *taken = false, RMA_OK;
    rma_status status = swap_tail(mutex, 0, own_name(mutex), &last);
    if (status != RMA_OK || last) atomic_store(link, 0);
    if (status == RMA_OK) *taken = !last;
    return status;
}

rma_status rma_mutex_unlock(const rma_mutex *mutex)
{
    _Atomic uint32_t *link;
    uint32_t last = 0;
    TRY(find_link(mutex, true, &link));
    if (!(atomic_load_explicit(link, memory_order_acquire) >> NEXT_SHIFT)) {
        TRY(swap_tail(mutex, own_name(mutex), 0, &last));
        if (last != own_name(mutex))
            TRY(await_link(mutex, link, ~0U << NEXT_SHIFT, -1, "the next rank in the queue of a mutex"));
    }
    /* Only the next rank writes the link from here on, and it has done so or does not exist. */
    uint32_t next = atomic_load_explicit(link, memory_order_relaxed) >> NEXT_SHIFT;
    atomic_store_explicit(link, 0, memory_order_release);
    return next ? tell(mutex, next, PASSED) : RMA_OK;
}
