/* Making and querying windows, and the memory under them. */
#include "harness.h"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool same_node(int rank)
{
    return rma_team_node(job.world, rank) == rma_team_node(job.world, job.rank);
}

static void check_route(const window *w, int rank)
{
    rma_route route;
    OK(rma_win_route(w->win, rank, &route));
    bool private_memory = w->flavour == ON_MALLOC || w->flavour >= DYNAMIC;
    if (rank == job.rank || w->flavour == SHARED)
        EQUAL(route, RMA_ROUTE_MAPPED);
    else if (job.network_forced || !same_node(rank))
        CHECK(route == RMA_ROUTE_UCX || route == RMA_ROUTE_VERBS || route == RMA_ROUTE_OFI);
    else
        EQUAL(route, private_memory ? RMA_ROUTE_SHM : RMA_ROUTE_MAPPED);

    uint64_t *pointer = NULL;
    bool mapped = route == RMA_ROUTE_MAPPED && w->flavour < DYNAMIC;
    FAILS(mapped ? RMA_OK : RMA_ERR_NOT_MAPPED, rma_win_pointer(w->win, rank, &pointer));
    if (mapped)
        pointer[job.rank] = 1;
    else
        word_put(w, rank, job.rank, 1);
    CHECK(mapped || pointer == NULL);
}

CASE(each_target_has_the_fastest_route_and_a_pointer_if_mapped, EACH_FLAVOUR)
{
    window w = window_open(job.size * WORD);
    for (int rank = 0; rank < job.size; rank++) check_route(&w, rank);
    settle(&w);
    for (int rank = 0; rank < job.size; rank++) EQUAL(w.words[rank], 1);
    window_close(&w);
}

CASE(every_rank_reads_every_rank_s_note, ONCE)
{
    for (int spread = 0; spread <= 63; spread += 21) {
        rma_win *win;
        rma_win_options options = job.options;
        uint64_t word = 0, first = UINT64_MAX - 5, step = spread ? ((uint64_t)1 << spread) + 3 : 0;
        options.note = first + (uint64_t)job.rank * step;
        OK(rma_win_create_dynamic(job.world, &options, &win));
        for (int rank = 0; rank < job.size; rank++) {
            OK(rma_win_note(win, rank, &word));
            EQUAL(word, first + (uint64_t)rank * step);
        }
        FAILS(RMA_ERR_RANK, rma_win_note(win, job.size, &word));
        FAILS(RMA_ERR_ARG, rma_win_note(win, 0, NULL));
        OK(rma_win_free(win));
    }
}

CASE(parts_may_differ_in_size_and_be_empty, EACH_FLAVOUR)
{
    const int64_t step = 5001;
    window w = window_open(job.rank % 3 * step);
    for (int rank = 0; rank < job.size; rank++) {
        int64_t bytes = -1, end = rank % 3 * step;
        OK(rma_win_size(w.win, rank, &bytes));
        EQUAL(bytes, w.flavour >= DYNAMIC ? 0 : end);
        OK(rma_put(AT(w, rank, end), NULL, 0));
        OK(rma_get(AT(w, rank, end), NULL, 0));
        if (end) OK(rma_accumulate(AT(w, rank, end - 1), "\1", 1, RMA_UINT8, RMA_SUM));
    }
    settle(&w);
    if (w.bytes) {
        FILLED(w.base, 0, w.bytes - 1);
        EQUAL(w.base[w.bytes - 1], job.size);
    }
    window_close(&w);
}

CASE(allocated_memory_is_zeroed_and_aligned_even_when_reused, ONCE)
{
    uint64_t state = seeded(job.rank);
    for (int round = 0; round < 22; round++) {
        rma_win_options options = job.options;
        options.alignment = (int64_t)1 << round;
        int64_t bytes = draw_size(&state, 2 * MIB);
        char *base;
        rma_win *win;
        OK(rma_win_allocate(job.world, bytes, &options, &base, &win));
        EQUAL((intptr_t)base % (options.alignment < 64 ? 64 : options.alignment), 0);
        FILLED(base, 0, bytes);
        memset(base, 0xff, (size_t)bytes);
        OK(rma_win_free(win));
    }
}

/* A part this large has a mapping of its own. The sanitizers' mlock() does nothing. */
CASE(allocated_memory_is_zeroed_even_after_the_program_has_locked_it, ONCE)
{
    for (int round = 0; round < 2; round++) {
        uint64_t *base;
        rma_win *win;
        OK(rma_win_allocate(job.world, 17 * MIB, &job.options, &base, &win));
        EQUAL(*base, 0);
        *base = 1;
        bool may_lock = sum_over_ranks(syscall(SYS_mlock, base, WORD) != 0) == 0;
        OK(rma_win_free(win));
        NEEDS(may_lock);
    }
}

CASE(shared_parts_are_adjacent_unless_told_otherwise, ONCE)
{
    rma_team *node;
    OK(rma_team_split(job.world, rma_team_node(job.world, job.rank), 0, &node));
    int me = rma_team_rank(node);
    for (int separate = 0; separate < 2; separate++) {
        window w = window_open_on(node, SHARED, me == 1 ? 0 : 1001 + me, separate ? RMA_WIN_SEPARATE : 0);
        if (w.bytes) memset(w.base, me + 1, (size_t)w.bytes);
        settle(&w);
        const char *end = NULL, *part;
        for (int rank = 0; rank < rma_team_size(node); rank++) {
            int64_t bytes;
            OK(rma_win_size(w.win, rank, &bytes));
            OK(rma_win_pointer(w.win, rank, &part));
            if (bytes == 0) continue;
            CHECK(separate || !end || part == end);
            CHECK(rank != me || part == w.base);
            FILLED(part, rank + 1, bytes);
            end = part + bytes;
        }
        window_close(&w);
    }
    rma_team_free(node);
}

/* The first rank of each node holds the shared memory, and its own part of the second window lies elsewhere.
 */
static void borrow_shared_memory(uint64_t *elsewhere)
{
    rma_team *node;
    rma_win *win;
    rma_route route;
    *elsewhere = 0;
    OK(rma_team_split(job.world, rma_team_node(job.world, job.rank), 0, &node));
    window shared = window_open_on(node, SHARED, 2 * WORD, 0);
    uint64_t *own = rma_team_rank(node) ? shared.words + 1 : elsewhere;
    OK(rma_win_create(job.world, own, WORD, NULL, &win));
    for (int rank = 0; rank < job.size; rank++) {
        int first = rma_team_node(job.world, rank);
        OK(rma_accumulate(win, rank, 0, &(uint64_t){(uint64_t)rank + 1}, 1, RMA_UINT64, RMA_SUM));
        OK(rma_flush(win, rank));
        OK(rma_win_route(win, rank, &route));
        if (first != rank && first == rma_team_node(job.world, job.rank) && !job.network_forced)
            EQUAL(route, RMA_ROUTE_MAPPED);
    }
    OK(rma_win_free(win));
    EQUAL(*own, job.size * (job.rank + 1));
    EQUAL(shared.words[0], 0);
    window_close(&shared);
    rma_team_free(node);
}

CASE(a_window_on_a_shared_window_s_memory_is_mapped_too, ONCE)
{
    uint64_t *allocated;
    OK(rma_mem_alloc(job.context, 8 * MIB, 0, &allocated));
    borrow_shared_memory(zeroes(WORD));
    borrow_shared_memory(allocated);
    OK(rma_mem_free(job.context, allocated));
}

CASE(a_shared_window_cannot_span_nodes, ONCE)
{
    NEEDS(!job.one_node);
    void *base = NULL;
    rma_win *win = NULL;
    FAILS(RMA_ERR_NOT_MAPPED, rma_win_allocate_shared(job.world, WORD, NULL, &base, &win));
    CHECK(!base && !win);
}

CASE(a_flag_takes_effect_only_if_every_rank_sets_it, EACH_FLAVOUR)
{
    window all = window_open_on(job.world, job.flavour, WORD, RMA_WIN_UNORDERED);
    window most =
        window_open_on(job.world, job.flavour, WORD, job.rank == job.size - 1 ? 0 : RMA_WIN_UNORDERED);
    CHECK(rma_win_flags(all.win) & RMA_WIN_UNORDERED);
    CHECK(!(rma_win_flags(most.win) & RMA_WIN_UNORDERED));
    for (int i = 0; i < 100; i++) OK(rma_accumulate(AT(all, job.next, 0), "\1", 1, RMA_UINT8, RMA_SUM));
    settle(&all);
    EQUAL(all.words[0], 100);
    window_close(&most);
    window_close(&all);
}

/* Rank by rank, the memory is shareable, private, or none at all. */
CASE(one_window_may_mix_kinds_of_memory, ONCE)
{
    bool empty = job.rank == 2;
    window w = window_open_on(job.world, job.rank % 2 ? ON_MALLOC : ON_MEM_ALLOC, empty ? 0 : WORD, 0);
    for (int rank = 0; rank < job.size; rank++)
        if (rank != 2) word_update(&w, rank, 0, 1, RMA_SUM);
    barrier();
    if (!empty) EQUAL(w.words[0], job.size);
    window_close(&w);
}

CASE(windows_may_overlap_and_lie_on_any_memory, ONCE)
{
    static uint64_t in_data;
    uint64_t on_stack = 0;
    window outer = window_open(2 * WORD);
    uint64_t *places[] = {&in_data, &on_stack, &outer.words[1]};
    for (int i = 0; i < COUNT_OF(places); i++) {
        rma_win *win;
        OK(rma_win_create(job.world, places[i], WORD, &job.options, &win));
        OK(rma_put(win, job.next, 0, &(uint64_t){7}, WORD));
        OK(rma_win_free(win));
        EQUAL(*places[i], 7);
    }
    barrier();
    EQUAL(word_get(&outer, job.next, 1), 7);
    window_close(&outer);
}

static int descriptors_open(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

CASE(thousands_of_windows_take_no_descriptors, ONCE)
{
    /* Each takes several collectives, which are slow when ranks outnumber cores. */
    int count = rounds(job.size > 2 ? 400 : 2100), before = descriptors_open();
    window *windows = zeroes(count * (int64_t)sizeof *windows);
    static const flavour kinds[] = {ALLOCATED, ON_MALLOC, ON_MEM_ALLOC, ALLOCATED, DYNAMIC};
    for (int i = 0; i < count; i++) {
        windows[i] = window_open_on(job.world, kinds[i % COUNT_OF(kinds)], WORD, 0);
        word_put(&windows[i], job.next, 0, (uint64_t)i);
    }
    barrier();
    CHECK(descriptors_open() - before < 8 + 4 * job.size); /* a first contact may open some */
    for (int step = 0; step < count; step++) {
        int i = step * 11 % count;
        EQUAL(windows[i].words[0], i);
        window_close(&windows[i]);
    }
}

CASE(memory_blocks_are_aligned_and_apart, ONCE)
{
    enum { BLOCKS = 40 };
    char *blocks[BLOCKS] = {0};
    int64_t sizes[BLOCKS] = {0};
    uint64_t state = seeded(job.rank);
    for (int round = 0; round < rounds(400) + BLOCKS; round++) {
        int i = round < rounds(400) ? (int)draw_below(&state, BLOCKS) : round - rounds(400);
        if (blocks[i]) FILLED(blocks[i], i, sizes[i]);
        OK(rma_mem_free(job.context, blocks[i]));
        if (round >= rounds(400)) continue;
        int64_t alignment = (int64_t)1 << draw_below(&state, 22);
        sizes[i] = draw_size(&state, MIB) - 1;
        OK(rma_mem_alloc(job.context, sizes[i], alignment, (void **)&blocks[i]));
        EQUAL((intptr_t)blocks[i] % (alignment < 64 ? 64 : alignment), 0);
        if (sizes[i]) memset(blocks[i], i, (size_t)sizes[i]);
    }
}

CASE(a_closed_window_holds_its_final_contents, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    if (job.rank == 0) pause_ms(10);
    OK(rma_put(AT(w, job.next, 0), &(uint64_t){7}, WORD));
    OK(rma_win_close(w.win));
    EQUAL(w.words[0], 7);
    OK(rma_win_close(w.win));
    if (w.flavour != SHARED) FAILS(RMA_ERR_SYNC, rma_put(AT(w, job.next, 0), &(uint64_t){8}, WORD));
    window_close(&w);
}

CASE(a_window_from_null_takes_addresses_for_offsets, ONCE)
{
    uint64_t *word = zeroes(WORD);
    int64_t *addresses = zeroes(job.size * WORD);
    rma_win *win;
    OK(rma_allgather(job.world, &word, addresses, WORD));
    OK(rma_win_create(job.world, NULL, INT64_MAX, NULL, &win));
    OK(rma_put(win, job.next, addresses[job.next], &(uint64_t){2}, WORD));
    OK(rma_fence(win));
    OK(rma_accumulate(win, job.previous, addresses[job.previous], &(uint64_t){3}, 1, RMA_UINT64, RMA_SUM));
    OK(rma_win_free(win));
    EQUAL(*word, 5);
}
