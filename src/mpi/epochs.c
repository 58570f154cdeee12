/* MPI's epochs and their rules, over the engine's windows, which are always open: MPI_Win_fence,
 * MPI_Win_lock, MPI_Win_unlock, MPI_Win_flush, MPI_Win_post, MPI_Win_start and their kin. */
#include "epochs.h"
#include "counters.h"
#include "deferred.h"
#include "groups.h"
#include "handlers.h"
#include "progress.h"

static void set_epoch(struct window *window, enum epoch epoch)
{
    atomic_store_explicit(&window->epoch, (unsigned char)epoch, memory_order_relaxed);
}

static ALWAYS_INLINE bool has_locks(const struct window *window)
{
    return atomic_load_explicit(&window->locks, memory_order_relaxed) != 0;
}

/* An atomic addition costs as much as the lock itself, so only programs with threads pay for one. */
static ALWAYS_INLINE void count_locks(struct window *window, int change)
{
    atomic_int *locks = &window->locks;
    if (window->threaded)
        atomic_fetch_add_explicit(locks, change, memory_order_relaxed);
    else
        atomic_store_explicit(locks, atomic_load_explicit(locks, memory_order_relaxed) + change,
                              memory_order_relaxed);
}

static ALWAYS_INLINE bool has_passive_epoch(const struct window *window)
{
    return window_epoch(window) >= EPOCH_LOCK_ALL || has_locks(window);
}

static ALWAYS_INLINE int check_asserts(int asserts, int allowed)
{
    return LIKELY(!(asserts & ~allowed))
               ? MPI_SUCCESS
               : FAIL(MPI_ERR_ASSERT, "the call takes no assertion %#x", asserts & ~allowed);
}

/* A fence opens an epoch only if accesses follow it, so any other epoch may take its place. */
static ALWAYS_INLINE int check_no_window_epoch(const struct window *window)
{
    enum epoch epoch = window_epoch(window);
    if (LIKELY(epoch == EPOCH_NONE || epoch == EPOCH_FENCE)) return MPI_SUCCESS;
    return FAIL(MPI_ERR_RMA_SYNC, "the epoch of %s is still open",
                epoch == EPOCH_START ? "MPI_Win_start" : "MPI_Win_lock_all");
}

int epochs_check_no_access(const struct window *window)
{
    if (has_locks(window)) return FAIL(MPI_ERR_RMA_SYNC, "an epoch of MPI_Win_lock is still open");
    return check_no_window_epoch(window);
}

static int check_not_posted(const struct window *window)
{
    return window->posted ? FAIL(MPI_ERR_RMA_SYNC, "the epoch of MPI_Win_post is still open") : MPI_SUCCESS;
}

static int check_idle(const struct window *window)
{
    TRY(epochs_check_no_access(window));
    return check_not_posted(window);
}

static int fence(struct window *window, int asserts)
{
    TRY(check_asserts(asserts, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                   MPI_MODE_NOSUCCEED));
    if (LIKELY(!has_passive_epoch(window)) || !window_tolerates(window, "is made in a passive epoch")) {
        TRY(check_idle(window));
        set_epoch(window, asserts & MPI_MODE_NOSUCCEED ? EPOCH_NONE : EPOCH_FENCE);
    }
    TRY(counters_flush(window, -1));
    return error_from_engine(rma_fence(window->engine));
}

WINDOW_CALL(Win_fence, (int asserts, MPI_Win win), fence(window, asserts))

/* Passive epochs. Under MPI_MODE_NOCHECK nobody competes, so no lock is taken and the unlock is a flush. */

static ALWAYS_INLINE int complete_locally(rma_status status)
{
    TRY(error_from_engine(status));
    progress_host_if_due();
    return MPI_SUCCESS;
}

/* After a flush of `rank`, or with -1 of all. Its acknowledgement has usually covered the notifications too.
 */
static ALWAYS_INLINE int complete_passive(const struct window *window, int rank, rma_status status)
{
    TRY(complete_locally(status));
    return counters_flush(window, rank);
}

static ALWAYS_INLINE void check_locks_allowed(const struct window *window)
{
    if (UNLIKELY(window->hints.value[HINT_NO_LOCKS]))
        rma_check_report(window->engine, false, "is made although the info key no_locks is true");
}

static ALWAYS_INLINE int lock(struct window *window, int type, int rank, int asserts)
{
    TRY(check_asserts(asserts, MPI_MODE_NOCHECK));
    if (type != MPI_LOCK_SHARED && type != MPI_LOCK_EXCLUSIVE)
        return FAIL(MPI_ERR_LOCKTYPE, "%d is no lock type", type);
    if (rank == MPI_PROC_NULL) return MPI_SUCCESS;
    TRY(window_check_rank(window, rank));
    TRY(check_no_window_epoch(window));
    if (window_target(window, rank) != TARGET_CLOSED)
        return FAIL(MPI_ERR_RMA_SYNC, "rank %d is locked already", rank);
    check_locks_allowed(window);
    if (asserts)
        atomic_thread_fence(memory_order_seq_cst);
    else
        TRY(error_from_engine(
            rma_lock(window->engine, rank, type == MPI_LOCK_SHARED ? RMA_LOCK_SHARED : RMA_LOCK_EXCLUSIVE)));
    if (window_epoch(window) == EPOCH_FENCE) set_epoch(window, EPOCH_NONE);
    window_set_target(window, rank, asserts ? TARGET_LOCKED_UNCHECKED : TARGET_LOCKED);
    count_locks(window, 1);
    return MPI_SUCCESS;
}

/* A lock on this node is released by a store, which would pass the notifications that go by message. Their
 * only error is a failed team, which the unlock reports too. */
static __attribute__((noinline)) void notify_before_unlock(const struct window *window, int rank)
{
    const rma_team *team = rma_win_team(window->engine);
    if (rank < 0 || rma_team_node(team, rank) == rma_team_node(team, window->rank))
        (void)counters_flush(window, rank);
}

static ALWAYS_INLINE int unlock(struct window *window, int rank)
{
    if (rank == MPI_PROC_NULL) return MPI_SUCCESS;
    TRY(window_check_rank(window, rank));
    enum target target = window_target(window, rank);
    if (target < TARGET_LOCKED) return FAIL(MPI_ERR_RMA_SYNC, "rank %d is not locked by MPI_Win_lock", rank);
    window_set_target(window, rank, TARGET_CLOSED);
    assert(has_locks(window) && window_epoch(window) == EPOCH_NONE);
    count_locks(window, -1);
    if (target == TARGET_LOCKED_UNCHECKED)
        atomic_thread_fence(memory_order_seq_cst); /* the program's stores */
    if (UNLIKELY(window->counters)) notify_before_unlock(window, rank);
    return complete_passive(window, rank,
                            target == TARGET_LOCKED ? rma_unlock(window->engine, rank)
                                                    : rma_flush(window->engine, rank));
}

static int lock_all(struct window *window, int asserts)
{
    TRY(check_asserts(asserts, MPI_MODE_NOCHECK));
    TRY(epochs_check_no_access(window));
    check_locks_allowed(window);
    if (asserts)
        atomic_thread_fence(memory_order_seq_cst);
    else
        TRY(error_from_engine(rma_lock_all(window->engine)));
    set_epoch(window, asserts ? EPOCH_LOCK_ALL_UNCHECKED : EPOCH_LOCK_ALL);
    return MPI_SUCCESS;
}

static int unlock_all(struct window *window)
{
    enum epoch epoch = window_epoch(window);
    if (epoch < EPOCH_LOCK_ALL) return FAIL(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_lock_all is open");
    set_epoch(window, EPOCH_NONE);
    if (epoch == EPOCH_LOCK_ALL_UNCHECKED) atomic_thread_fence(memory_order_seq_cst); /* as in unlock() */
    if (window->counters) notify_before_unlock(window, -1);
    return complete_passive(
        window, -1, epoch == EPOCH_LOCK_ALL ? rma_unlock_all(window->engine) : rma_flush_all(window->engine));
}

int epochs_end(struct window *window)
{
    if (check_idle(window) == MPI_SUCCESS) return MPI_SUCCESS;
    if (rma_win_size(window->engine, 0, &(int64_t){0}) == RMA_ERR_PEER) { /* the epochs have failed with it */
        (void)deferred_finish(window);
        return MPI_SUCCESS;
    }
    if (window_tolerates(window, "is made while an epoch is open")) {
        if (window_epoch(window) >= EPOCH_LOCK_ALL) TRY(unlock_all(window));
        for (int rank = 0; has_locks(window) && rank < (int)window->ranks; rank++)
            if (window_target(window, rank) >= TARGET_LOCKED) TRY(unlock(window, rank));
    }
    return check_idle(window);
}

/* A flush in another epoch, or in none, completes what there is. */
static __attribute__((cold, noinline)) int flush_unlocked(struct window *window, int rank)
{
    if (!window_tolerates(window, "is made outside a passive epoch"))
        return rank < 0 ? FAIL(MPI_ERR_RMA_SYNC, "no rank is locked")
                        : FAIL(MPI_ERR_RMA_SYNC, "rank %d is not locked", rank);
    TRY(deferred_finish(window));
    return complete_passive(window, rank,
                            rank < 0 ? rma_flush_all(window->engine) : rma_flush(window->engine, rank));
}

static ALWAYS_INLINE int flush(struct window *window, int rank, bool local)
{
    if (UNLIKELY((unsigned)rank >= window->ranks))
        return rank == MPI_PROC_NULL ? MPI_SUCCESS : window_check_rank(window, rank);
    if (!window_is_passive(window, rank)) return flush_unlocked(window, rank);
    return local ? complete_locally(rma_flush_local(window->engine, rank))
                 : complete_passive(window, rank, rma_flush(window->engine, rank));
}

static ALWAYS_INLINE int flush_all(struct window *window, bool local)
{
    if (UNLIKELY(!has_passive_epoch(window))) return flush_unlocked(window, -1);
    return local ? complete_locally(rma_flush_local_all(window->engine))
                 : complete_passive(window, -1, rma_flush_all(window->engine));
}

/* Programs spin on their own memory around this call, so it serves peers as any wait would. */
static int sync_memory(const struct window *window)
{
    if (UNLIKELY(!has_passive_epoch(window)))
        rma_check_report(window->engine, false, "is made outside a passive epoch");
    progress_engine();
    progress_host_if_due();
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}

WINDOW_CALL(Win_lock, (int type, int rank, int asserts, MPI_Win win), lock(window, type, rank, asserts))
WINDOW_CALL(Win_unlock, (int rank, MPI_Win win), unlock(window, rank))
WINDOW_CALL(Win_lock_all, (int asserts, MPI_Win win), lock_all(window, asserts))
WINDOW_CALL(Win_unlock_all, (MPI_Win win), unlock_all(window))
WINDOW_CALL(Win_flush, (int rank, MPI_Win win), flush(window, rank, false))
WINDOW_CALL(Win_flush_local, (int rank, MPI_Win win), flush(window, rank, true))
WINDOW_CALL(Win_flush_all, (MPI_Win win), flush_all(window, false))
WINDOW_CALL(Win_flush_local_all, (MPI_Win win), flush_all(window, true))
WINDOW_CALL(Win_sync, (MPI_Win win), sync_memory(window))

/* Post, start, complete and wait. */

static int translate_group(const struct window *window, MPI_Group group, struct translation *translation)
{
    uint64_t generation = groups_generation();
    if (translation->group == group && translation->generation == generation) return MPI_SUCCESS;
    int count = 0;
    if (!group || group == MPI_GROUP_NULL || host.Group_size(group, &count) != MPI_SUCCESS)
        return FAIL(MPI_ERR_GROUP, "the group is null or invalid");
    translation->generation = 0;
    int *ranks = realloc(translation->ranks, (2 * (size_t)count + 1) * sizeof *ranks);
    TRY(error_unless_allocated(ranks));
    translation->ranks = ranks;
    int *members = ranks + count;
    for (int i = 0; i < count; i++) members[i] = i;
    if (count) TRY(error_from_host(host.Group_translate_ranks(group, count, members, window->group, ranks)));
    for (int i = 0; i < count; i++)
        if (ranks[i] == MPI_UNDEFINED)
            return FAIL(MPI_ERR_GROUP, "rank %d of the group is not in the window", i);
    *translation = (struct translation){group, generation, count, ranks};
    return MPI_SUCCESS;
}

static int post(struct window *window, MPI_Group group, int asserts)
{
    TRY(check_asserts(asserts, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT));
    TRY(check_not_posted(window));
    struct translation *origins = &window->origins;
    TRY(translate_group(window, group, origins));
    TRY(error_from_engine(rma_post(window->engine, origins->ranks, origins->count,
                                   asserts & MPI_MODE_NOCHECK ? RMA_EPOCH_POSTED : 0)));
    window->posted = true;
    return MPI_SUCCESS;
}

static int start(struct window *window, MPI_Group group, int asserts)
{
    TRY(check_asserts(asserts, MPI_MODE_NOCHECK));
    TRY(epochs_check_no_access(window));
    TRY(translate_group(window, group, &window->targets));
    TRY(deferred_start(window, asserts & MPI_MODE_NOCHECK ? RMA_EPOCH_POSTED : 0));
    set_epoch(window, EPOCH_START);
    return MPI_SUCCESS;
}

static int complete(struct window *window)
{
    if (window_epoch(window) != EPOCH_START)
        return FAIL(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_start is open");
    int code = deferred_finish(window);
    if (code == MPI_SUCCESS) code = counters_flush(window, -1);
    window_set_targets(window, TARGET_CLOSED);
    set_epoch(window, EPOCH_NONE);
    rma_status status = rma_complete(window->engine);
    return code == MPI_SUCCESS ? error_from_engine(status) : code;
}

static int check_posted(const struct window *window)
{
    return window->posted ? MPI_SUCCESS : FAIL(MPI_ERR_RMA_SYNC, "no epoch of MPI_Win_post is open");
}

static int wait_for_origins(struct window *window)
{
    TRY(check_posted(window));
    window->posted = false;
    return error_from_engine(rma_post_wait(window->engine));
}

static int test_origins(struct window *window, int *flag)
{
    bool done = false;
    TRY(error_unless_given(flag, "flag"));
    TRY(check_posted(window));
    TRY(error_from_engine(rma_post_test(window->engine, &done)));
    if (!done) progress_host(NULL);
    window->posted = !done;
    *flag = done;
    return MPI_SUCCESS;
}

WINDOW_CALL(Win_post, (MPI_Group group, int asserts, MPI_Win win), post(window, group, asserts))
WINDOW_CALL(Win_start, (MPI_Group group, int asserts, MPI_Win win), start(window, group, asserts))
WINDOW_CALL(Win_complete, (MPI_Win win), complete(window))
WINDOW_CALL(Win_wait, (MPI_Win win), wait_for_origins(window))
WINDOW_CALL(Win_test, (MPI_Win win, int *flag), test_origins(window, flag))
