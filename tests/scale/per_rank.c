/* What a rank holds and sends, as the number of ranks grows. These cases count first contacts, so they
 * come first in their job. */
#include "scale.h"

enum { WINDOWS = 16 };

static int64_t log_rounds(void)
{
    int64_t count = 0;
    while ((1 << count) < job.size) count++;
    return count;
}

static double mean_over_ranks(int64_t mine, int times)
{
    return (double)(int64_t)sum_over_ranks((uint64_t)mine) / job.size / times;
}

/* While it is locked in no other way, that is, or has been so only once by each rank. */
CASE(lock_all_asks_only_rank_0, EACH_FLAVOUR)
{
    enum { PAIR = 56 /* the bytes of a lock and an unlock */ };
    window w = window_open(WORD);
    OK(rma_lock(w.win, job.rank, RMA_LOCK_EXCLUSIVE));
    OK(rma_unlock(w.win, job.rank));
    settle(&w);
    channel_totals before = inside_channels(job.context);
    for (int i = 0; i < 3; i++) {
        OK(rma_lock_all(w.win));
        OK(rma_flush_local_all(w.win));
        OK(rma_flush_all(w.win));
        OK(rma_unlock_all(w.win));
    }
    channel_totals idle = inside_channels(job.context);
    EQUAL(idle.request_bytes - before.request_bytes, rma_team_node(job.world, job.rank) ? 3 * PAIR : 0);

    /* An epoch with one put adds at most that and a key, to one peer. */
    OK(rma_lock_all(w.win));
    OK(rma_put(AT(w, job.next, 0), &(uint64_t){1}, WORD));
    OK(rma_unlock_all(w.win));
    channel_totals after = inside_channels(job.context);
    AT_MOST(after.request_bytes - idle.request_bytes, PAIR + 64);
    if (job.rank) AT_MOST(after.count, 2 * log_rounds() + 1); /* with the partners of collective calls */
    barrier();
    EQUAL(w.words[0], 1);
    window_close(&w);
}

/* Returns the bytes that each of some windows takes, which it leaves untouched or touches at every rank. */
static int64_t window_bytes(bool sizes_differ, bool touched)
{
    rma_win *windows[WINDOWS];
    void *base;
    int count = touched ? 2 : WINDOWS;
    int64_t before = inside_bytes_held(job.context);
    for (int i = 0; i < count; i++) {
        OK(rma_win_allocate(job.world, sizes_differ ? WORD * (1 + job.rank) : WORD, NULL, &base,
                            &windows[i]));
        for (int rank = 0; rank < job.size && touched; rank++)
            OK(rma_put(windows[i], rank, 0, &(char){0}, 1));
        OK(rma_flush_all(windows[i]));
    }
    int64_t bytes = inside_bytes_held(job.context) - before;
    for (int i = 0; i < count; i++) OK(rma_win_free(windows[i]));
    return bytes / count;
}

static void make_and_free(window *w)
{
    (void)w;
    window other = window_open_on(job.world, ALLOCATED, WORD, 0);
    window_close(&other);
}

static void meet(window *w)
{
    (void)w;
    barrier();
}

static void fence(window *w)
{
    OK(rma_fence(w->win));
}

static void put_under_lock_all(window *w)
{
    OK(rma_lock_all(w->win));
    OK(rma_put(AT(*w, job.next, 0), &(uint64_t){1}, WORD));
    OK(rma_unlock_all(w->win));
}

/* The difference between a long and a short series leaves out the barriers around them. */
static double messages_for(void (*step)(window *w), window *w)
{
    enum { STEPS = 10 };
    int64_t counts[3];
    step(w);
    for (int series = 0; series < 3; series++) {
        for (int i = 0; i < STEPS && series == 2; i++) step(w);
        barrier();
        counts[series] = inside_messages(job.context);
    }
    return mean_over_ranks(counts[2] - 2 * counts[1] + counts[0], STEPS);
}

/* Figures for the manual, which depend on the C library and on timing. */
CASE(figures_for_one_rank, BY_NAME_ONLY)
{
    inside_messages(job.context);
    window w = window_open_on(job.world, ON_MALLOC, WORD, 0);
    figure("barrier_messages", messages_for(meet, &w));
    figure("window_messages", messages_for(make_and_free, &w));
    figure("fence_messages", messages_for(fence, &w));
    figure("lock_all_messages", messages_for(put_under_lock_all, &w));
    figure("channels", mean_over_ranks(inside_channels(job.context).count, 1));
    figure("window_bytes", mean_over_ranks(window_bytes(false, false), 1));
    figure("uneven_window_bytes", mean_over_ranks(window_bytes(true, false), 1));

    rma_context *context;
    rma_team *teams[1 + 4];
    int64_t held[3];
    OK(rma_context_create(NULL, &context));
    held[0] = inside_bytes_held(job.context);
    OK(team_like(job.world, context, &teams[0]));
    held[1] = inside_bytes_held(job.context);
    for (int i = 1; i < COUNT_OF(teams); i++) OK(team_like(job.world, context, &teams[i]));
    held[2] = inside_bytes_held(job.context);
    figure("first_team_bytes", mean_over_ranks(held[1] - held[0], 1));
    figure("team_bytes", mean_over_ranks(held[2] - held[1], COUNT_OF(teams) - 1));
    OK(rma_context_destroy(context));

    window_bytes(false, true); /* to pay for the first contacts */
    figure("touched_window_bytes", mean_over_ranks(window_bytes(false, true), 1));
    window_close(&w);
}
