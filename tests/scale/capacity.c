/* Very many windows and regions: they work, and ten times as many take ten times the memory. */
#include "scale.h"

typedef struct cost {
    int64_t nanoseconds, bytes;
} cost;

static void use_windows(int count, cost *spent)
{
    window *windows = zeroes(count * (int64_t)sizeof *windows);
    barrier();
    *spent = (cost){-clock_ns(), -inside_bytes_held(job.context)};
    for (int i = 0; i < count; i++) {
        windows[i] = window_open_on(job.world, i % 2 ? ON_MALLOC : ALLOCATED, WORD, 0);
        word_update(&windows[i], job.next, 0, (uint64_t)i, RMA_SUM);
    }
    spent->bytes += inside_bytes_held(job.context);
    for (int step = 0; step < count; step++) word_update(&windows[step * 7 % count], job.next, 0, 1, RMA_SUM);
    barrier();
    for (int step = 0; step < count; step++) {
        int i = step * 11 % count;
        EQUAL(windows[i].words[0], i + 1);
        window_close(&windows[i]);
    }
    spent->nanoseconds += clock_ns();
}

/* Every other word is a region, and they are attached, written and detached in three different orders. */
static void use_regions(int count, cost *spent)
{
    window w = window_open_on(job.world, DYNAMIC, 2 * WORD * count, 0);
    uint64_t *mine = pattern(job.rank, count * WORD), *theirs = pattern(job.previous, count * WORD);
    OK(rma_win_detach(w.win, w.base));
    barrier();
    *spent = (cost){-clock_ns(), -inside_bytes_held(job.context)};
    for (int64_t i = 0; i < count; i++) OK(rma_win_attach(w.win, &w.words[i * 7 % count * 2], WORD));
    spent->bytes += inside_bytes_held(job.context);
    barrier();
    for (int64_t step = 0; step < count; step++) {
        int64_t i = step * 11 % count;
        OK(rma_put(AT(w, job.next, 2 * i * WORD), &mine[i], WORD));
    }
    settle(&w);
    for (int64_t i = 0; i < count; i++) OK(rma_win_detach(w.win, &w.words[i * 13 % count * 2]));
    spent->nanoseconds += clock_ns();
    for (int64_t i = 0; i < 2 * (int64_t)count; i++) EQUAL(w.words[i], i % 2 ? 0 : theirs[i / 2]);
    window_close(&w);
}

static void compare_with_a_tenth(void (*use)(int count, cost *spent), int count, int64_t bytes_each)
{
    cost tenth, whole;
    use(10, &tenth); /* to pay for the first contact */
    use(count / 10, &tenth);
    use(count, &whole);
    figure("tenth_ns_each", (double)tenth.nanoseconds * 10 / count);
    figure("whole_ns_each", (double)whole.nanoseconds / count);
    figure("tenth_bytes_each", (double)tenth.bytes * 10 / count);
    figure("whole_bytes_each", (double)whole.bytes / count);
    if (!MEASURES_MEMORY) return;
    AT_MOST(whole.bytes, 11 * tenth.bytes + MIB);
    AT_MOST(whole.bytes, count * bytes_each + MIB);
}

CASE(ten_thousand_windows_live_at_once, ONCE)
{
    compare_with_a_tenth(use_windows, rounds(10000), 5 * KIB);
}

CASE(a_hundred_thousand_regions_are_attached_at_once, ONCE)
{
    compare_with_a_tenth(use_regions, rounds(100000), 80);
}
