/* Very many windows, regions, requests, layouts and blocks: they work, in memory that grows in proportion. */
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

/* The requests are all outstanding at once, and are finished in another order. */
static void use_requests(int count, cost *spent)
{
    window w = window_open_on(job.world, ON_MALLOC, count * WORD, 0);
    rma_request **requests = zeroes(count * (int64_t)sizeof(rma_request *));
    uint64_t *got = zeroes(count * WORD);
    memcpy(w.base, pattern(job.rank, w.bytes), (size_t)w.bytes);
    barrier();
    *spent = (cost){-clock_ns(), -inside_bytes_held(job.context)};
    for (int i = 0; i < count; i++) OK(rma_rget(AT(w, job.next, i * WORD), &got[i], WORD, &requests[i]));
    spent->bytes += inside_bytes_held(job.context);
    for (int i = 0; i < count; i++) OK(rma_request_wait(&requests[i * 7 % count]));
    spent->nanoseconds += clock_ns();
    SAME(got, pattern(job.next, w.bytes), w.bytes);
    window_close(&w);
}

/* Adds one to `blocks` scattered words of the next rank, through a layout that is made and freed for that. */
static void add_scattered(const window *w, int blocks, const int64_t *places, const uint64_t *ones)
{
    const rma_layout *word = rma_layout_of(RMA_UINT64);
    rma_layout *scattered;
    OK(rma_layout_indexed_block(blocks, 1, places, word, &scattered));
    OK(rma_accumulate_layout(w->win, &(rma_remote){job.next, 0, 1, scattered},
                             &(rma_local){ones, blocks, word}, RMA_SUM, NULL));
    rma_layout_free(scattered);
}

/* Every other word gets `each` ones, by layouts of `blocks` blocks. */
static void use_scattered(int count, int blocks, int each, cost *spent)
{
    window w = window_open_on(job.world, ON_MALLOC, 2 * WORD * count, 0);
    int64_t *places = zeroes(2 * WORD * count);
    uint64_t *ones = zeroes(blocks * WORD);
    for (int i = 0; i < 2 * count; i++) places[i] = 2 * WORD * (i * 7 % count);
    for (int i = 0; i < blocks; i++) ones[i] = 1;
    barrier();
    *spent = (cost){-clock_ns(), -inside_bytes_held(job.context)};
    for (int first = 0; first < count; first += blocks / each)
        add_scattered(&w, blocks, places + first, ones);
    settle(&w);
    spent->nanoseconds += clock_ns();
    spent->bytes += inside_bytes_held(job.context);
    for (int i = 0; i < 2 * count; i++) EQUAL(w.words[i], i % 2 ? 0 : each);
    window_close(&w);
}

static void use_layouts(int count, cost *spent)
{
    use_scattered(count, 8, 8, spent);
}

static void use_blocks(int count, cost *spent)
{
    use_scattered(count, count, 1, spent);
}

static void check_growth(void (*use)(int count, cost *spent), int most, int64_t bytes_each)
{
    cost spent;
    use(10, &spent); /* to pay for the first contact */
    for (int count = most / 100; count <= most; count *= 10) {
        char name[48];
        use(count, &spent);
        snprintf(name, sizeof name, "ns_each_of_%d", count);
        figure(name, (double)spent.nanoseconds / count);
        snprintf(name, sizeof name, "bytes_each_of_%d", count);
        figure(name, (double)spent.bytes / count);
        if (MEASURES_MEMORY) AT_MOST(spent.bytes, count * bytes_each + MIB);
    }
}

CASE(ten_thousand_windows_live_at_once, ONCE)
{
    check_growth(use_windows, rounds(10000), 6 * KIB);
}

CASE(a_hundred_thousand_regions_are_attached_at_once, ONCE)
{
    check_growth(use_regions, rounds(100000), 96);
}

CASE(a_hundred_thousand_requests_are_outstanding_at_once, ONCE)
{
    check_growth(use_requests, rounds(100000), 200);
}

CASE(a_hundred_thousand_layouts_are_made_used_and_freed, ONCE)
{
    check_growth(use_layouts, rounds(100000), 0);
}

CASE(a_layout_has_a_hundred_thousand_blocks, ONCE)
{
    check_growth(use_blocks, rounds(100000), 64);
}

CASE(a_target_lets_go_of_large_layouts, ONCE)
{
    enum { BLOCKS = 20000, LAYOUTS = 40 };
    NEEDS(MEASURES_MEMORY);
    int64_t *places = zeroes(BLOCKS * WORD), one = 0;
    uint64_t *ones = zeroes(BLOCKS * WORD);
    for (int i = 0; i < BLOCKS; i++) places[i] = 2 * WORD * (i * 7919 % BLOCKS);
    use_layouts(8, &(cost){0}); /* to pay for the first contact */
    int64_t before = inside_bytes_held(job.context);
    window w = window_open_on(job.world, ON_MALLOC, 2 * WORD * BLOCKS, 0);
    for (int i = 0; i < LAYOUTS; i++) {
        add_scattered(&w, BLOCKS, places, ones);
        settle(&w);
        barrier();
        if (i == 0) one = inside_bytes_held(job.context) - before;
        barrier();
    }
    AT_MOST(inside_bytes_held(job.context) - before, 4 * one + MIB);
    window_close(&w);
    barrier();
    AT_MOST(inside_bytes_held(job.context) - before, MIB);
}

/* Each part is too large to share a mapping. The last quarter of the windows would pass Linux's limit. */
CASE(more_large_parts_are_touched_than_a_process_may_map, BY_NAME_ONLY)
{
    int count = 80000 / job.size;
    rma_win **windows = zeroes(count * (int64_t)sizeof *windows);
    uint64_t **bases = zeroes(count * (int64_t)sizeof *bases), one = 1;
    for (int i = 0; i < count; i++) {
        OK(rma_win_allocate(job.world, 600 * KIB, NULL, &bases[i], &windows[i]));
        for (int rank = 0; rank < job.size; rank++)
            OK(rma_accumulate(windows[i], rank, 0, &one, 1, RMA_UINT64, RMA_SUM));
    }
    for (int i = 0; i < count; i++) {
        OK(rma_fence(windows[i]));
        EQUAL(*bases[i], job.size);
        OK(rma_win_free(windows[i]));
    }
}

/* As a job's first window, it is mapped while the rank gets to know its peers. */
CASE(the_small_parts_of_a_first_shared_window_are_adjacent, BY_NAME_ONLY)
{
    char *base, *part;
    rma_win *win;
    OK(rma_win_allocate_shared(job.world, KIB, NULL, &base, &win));
    for (int rank = 0; rank < job.size; rank++) {
        OK(rma_win_pointer(win, rank, &part));
        EQUAL((intptr_t)part - (intptr_t)base, (rank - job.rank) * KIB);
    }
    OK(rma_win_free(win));
}
