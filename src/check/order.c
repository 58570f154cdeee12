/* Moves the process's clock. */
#include "check/order.h"

static vclock *now;

vclock *order_now(void)
{
    return now;
}

stamp order_next(void)
{
    return (stamp){check_process, vclock_time(now, check_process) + 1};
}

void order_tick(void)
{
    stamp next = order_next();
    vclock_join(&now, &next, 1);
}

/* Takes the window off the list once its watch has stopped. */
static bool find_stores(checked_window *self, const site *here)
{
    STATE_LOCKED;
    bool found = ledger_find_stores(&self->book, here->text->id, now, order_next());
    if (self->book.memory.bytes) return found;
    ledger_settle(&self->book, now, true);
    DL_DELETE2(watched_windows, self, prev_watched, next_watched);
    self->prev_watched = NULL;
    return found;
}

void order_find_stores(checked_window *only)
{
    checked_window *each, *next;
    if (only ? !only->prev_watched : !watched_windows) return;
    const site *here = site_here();
    bool found = only && find_stores(only, here);
    if (!only)
        DL_FOREACH_SAFE2 (watched_windows, each, next, next_watched) found |= find_stores(each, here);
    if (found) order_tick();
}

void order_forget_stores(checked_window *self)
{
    STATE_LOCKED;
    self->book.stored = false;
}

void order_settle(bool chance)
{
    STATE_LOCKED;
    for (checked_window *each = watched_windows; each; each = each->next_watched)
        ledger_settle(&each->book, now, chance);
}

static vclock *publish_to(const checked_window *self, int rank)
{
    order_find_stores(NULL);
    shadow_deliver_before(self, rank);
    order_tick();
    return now;
}

vclock *order_publish(void)
{
    return publish_to(NULL, -1);
}

static void learn(vclock *clock, bool chance)
{
    bool news = clock && !vclock_knows_all(now, clock->stamps, clock->count);
    if (news) vclock_join(&now, clock->stamps, clock->count);
    if (news) order_settle(chance);
    vclock_drop(clock);
}

void order_learn(vclock *clock)
{
    learn(clock, false);
}

void order_release(checked_window *self, int rank, uint64_t key)
{
    const vclock *clock = publish_to(self, rank);
    for (int each = rank < 0 ? 0 : rank; each < (rank < 0 ? self->size : rank + 1); each++)
        shadow_deposit(self, each, key, clock);
    shadow_deliver();
}

/* Stores are looked for only if there is news, which a loop that polls seldom brings. */
static void learn_after_stores(vclock *clock)
{
    if (clock && !vclock_knows_all(now, clock->stamps, clock->count)) order_find_stores(NULL);
    order_learn(clock);
}

void order_acquire(checked_window *self, int rank, uint64_t key)
{
    vclock *all = NULL;
    for (int each = rank < 0 ? 0 : rank; each < (rank < 0 ? self->size : rank + 1); each++) {
        vclock *clock = shadow_collect(self, each, key);
        if (clock) vclock_join(&all, clock->stamps, clock->count);
        vclock_drop(clock);
    }
    learn_after_stores(all);
}

void order_read_flags(checked_window *self, int rank, block range)
{
    vclock *clock = shadow_read_flags(self, rank, range, order_next());
    order_tick();
    learn_after_stores(clock);
}

void order_poll_flags(void)
{
    vclock *clock = NULL;
    pthread_mutex_lock(&check_state_lock);
    ledger_poll_flags(order_next(), &clock);
    pthread_mutex_unlock(&check_state_lock);
    if (clock) order_tick();
    learn(clock, true);
}
