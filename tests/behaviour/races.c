/* Atomicity: all ranks update the same elements at once, by every path, and nothing is lost or torn.
 * The target is rank 0, so it has local, mapped and remote origins as the job allows. */
#include "harness.h"

/* X(type, C type): widths with and without an atomic instruction, on a CPU and on an adapter. */
#define COUNTERS(X)                   \
    X(RMA_UINT8, uint8_t)             \
    X(RMA_UINT16, uint16_t)           \
    X(RMA_UINT32, uint32_t)           \
    X(RMA_UINT64, uint64_t)           \
    X(RMA_UINT128, unsigned __int128) \
    X(RMA_FLOAT64, double)

static void store_number(rma_type type, void *to, uint64_t number)
{
#define STORE(name, ctype) \
    if (type == (name)) memcpy(to, &(ctype){(ctype)number}, sizeof(ctype));
    COUNTERS(STORE)
#undef STORE
}

/* Mapped updates are so quick that they need many more rounds to meet each other. */
static int racing_rounds(const window *w, int by_message)
{
    rma_route route;
    OK(rma_win_route(w->win, 0, &route));
    return rounds(by_message * (sum_over_ranks(route != RMA_ROUTE_MAPPED) ? 1 : 10));
}

static void race_on_one_element(rma_type type, int64_t misalignment)
{
    enum { COUNT = 600, SINGLES = 8 };
    int64_t width = rma_layout_bounds(rma_layout_of(type)).extent;
    window w = window_open((COUNT + 16) * width + 64 - (COUNT + 16) * width % 64);
    char *ones = zeroes(COUNT * width), *old = zeroes(COUNT * width), *want = zeroes(w.bytes);
    for (int i = 0; i < COUNT; i++) store_number(type, ones + i * width, 1);
    /* With misalignment, this element lies across a page, and so across any smaller boundary too. */
    int64_t hot = (width >= 8 ? 4 * KIB : 512) / width - 1, hot_offset = misalignment + hot * width;
    int count = racing_rounds(&w, 100);
    uint64_t bulks = 0, singles = 0;
    note("%s, misaligned by %ld", rma_type_name(type), misalignment);
    for (int round = 0; round < count; round++) {
        int turn = (round + job.rank) % 4;
        if (turn == 0) OK(rma_accumulate(AT(w, 0, misalignment), ones, COUNT, type, RMA_SUM));
        if (turn == 2) OK(rma_get_accumulate(AT(w, 0, misalignment), ones, old, COUNT, type, RMA_SUM));
        for (int i = 0; turn == 1 && i < SINGLES; i++)
            OK(rma_accumulate(AT(w, 0, hot_offset), ones, 1, type, RMA_SUM));
        for (int i = 0; turn == 3 && i < SINGLES; i++)
            OK(rma_fetch_op(AT(w, 0, hot_offset), ones, old + i * width, type, RMA_SUM));
        if (turn >= 2) OK(rma_flush_local(w.win, 0));
        bulks += turn % 2 == 0;
        singles += turn % 2 ? SINGLES : 0;
    }
    settle(&w);
    bulks = sum_over_ranks(bulks);
    singles = sum_over_ranks(singles);
    for (int i = 0; i < COUNT; i++)
        store_number(type, want + misalignment + i * width, bulks + (i == hot ? singles : 0));
    if (job.rank == 0) SAME(w.base, want, w.bytes);
    window_close(&w);
}

CASE(bulk_and_single_updates_of_one_element_lose_nothing, EACH_FLAVOUR)
{
#define RACE(name, ctype) race_on_one_element(name, 0);
    COUNTERS(RACE)
#undef RACE
    race_on_one_element(RMA_UINT64, 3);
    race_on_one_element(RMA_UINT128, 8);
}

/* The target has no message to wait for, so it keeps at its own word until all others have done. */
CASE(the_target_and_its_peers_share_one_atomicity_domain, EACH_FLAVOUR)
{
    enum { COUNT = 64, FINISHED = COUNT };
    window w = window_open((COUNT + 1) * WORD);
    uint64_t ones[COUNT], added = 0;
    for (int i = 0; i < COUNT; i++) ones[i] = 1;
    int count = racing_rounds(&w, 300);
    for (bool more = true; more; added++) {
        if (added % 2) {
            word_update(&w, 0, 0, 1, RMA_SUM);
        } else {
            OK(rma_accumulate(AT(w, 0, 0), ones, COUNT, RMA_UINT64, RMA_SUM));
            OK(rma_flush(w.win, 0));
        }
        if (added + 1 == (uint64_t)count) word_update(&w, 0, FINISHED, 1, RMA_SUM);
        more = job.rank == 0 ? word_update(&w, 0, FINISHED, 0, RMA_NO_OP) < (uint64_t)job.size
                             : added + 1 < (uint64_t)count;
        if (job.rank == 0 && added % 1024 == 1023) pause_ms(1);
    }
    added = sum_over_ranks(added);
    if (job.rank == 0) EQUAL(w.words[0], added);
    window_close(&w);
}

CASE(fetch_and_add_hands_out_each_ticket_once, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    int count = racing_rounds(&w, 2000);
    int64_t total = (int64_t)count * job.size;
    uint64_t *mine = zeroes(count * WORD), *all = zeroes(total * WORD), one;
    for (int i = 0; i < count; i++) {
        one = 1;
        OK(rma_fetch_op(AT(w, 0, 0), &one, &mine[i], RMA_UINT64, RMA_SUM));
        *(volatile uint64_t *)&one = 1000; /* the operand was copied at once */
    }
    OK(rma_flush_local(w.win, 0));
    for (int i = 1; i < count; i++) CHECK(mine[i] > mine[i - 1]);
    OK(rma_allgather(job.world, mine, all, count * WORD));
    char *seen = zeroes(total);
    for (int64_t i = 0; i < total; i++) {
        CHECK(all[i] < (uint64_t)total);
        seen[all[i]]++;
    }
    FILLED(seen, 1, total);
    window_close(&w);
}

CASE(different_ops_on_one_word_exclude_each_other, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    int count = racing_rounds(&w, 60);
    uint64_t taken = 0;
    for (int round = 0; round < count; round++) {
        uint64_t old = word_update(&w, 0, 0, 1, RMA_SUM), expected;
        do {
            expected = old;
            OK(rma_compare_swap(AT(w, 0, 0), &expected, &(uint64_t){expected + 1}, &old, RMA_UINT64));
            OK(rma_flush_local(w.win, 0));
        } while (old != expected);
        word_update(&w, 0, 0, 1, RMA_PROD);
        word_update(&w, 0, 0, 0, RMA_MAX);
        if (round % 4 == 0) taken += word_update(&w, 0, 0, 0, RMA_REPLACE);
    }
    taken = sum_over_ranks(taken);
    if (job.rank == 0) EQUAL(w.words[0] + taken, 2 * count * job.size);
    window_close(&w);
}

CASE(wide_elements_are_never_torn, EACH_FLAVOUR)
{
    enum { WIDTH = 32, COUNT = 5 };
    const rma_type type = RMA_COMPLEX_FLOAT128;
    const int64_t start = 4 * KIB - WIDTH - 8;
    window w = window_open(8 * KIB);
    unsigned char mine[COUNT * WIDTH], got[COUNT * WIDTH];
    int count = racing_rounds(&w, 200);
    for (int round = 0; round < count; round++) {
        int64_t elements = round % 3 ? COUNT : 1, offset = start + (elements == 1 ? WIDTH : 0);
        memset(mine, round * job.size + job.rank, sizeof mine);
        OK(rma_get_accumulate(AT(w, 0, offset), mine, got, elements, type,
                              round % 2 ? RMA_REPLACE : RMA_NO_OP));
        OK(rma_flush_local(w.win, 0));
        for (int64_t i = 0; i < elements; i++) FILLED(&got[i * WIDTH], got[i * WIDTH], WIDTH);
    }
    window_close(&w);
}

/* Plain stores beside the elements would be undone by an update that rewrote a wider word. */
CASE(updates_leave_neighbours_and_padding_alone, EACH_FLAVOUR)
{
    enum { BYTE = 0, BESIDE_BYTE = 1, PAIR = 8, HOLE_IN_PAIR = 10, FINISHED = 2 };
    window w = window_open(3 * WORD);
    int count = racing_rounds(&w, 200);
    for (int round = 0; round < count && (job.rank > 0 || job.size == 1); round++) {
        struct {
            int16_t value;
            int32_t index;
        } pair = {(int16_t)round, job.rank};
        OK(rma_accumulate(AT(w, 0, BYTE), &(uint8_t){1}, 1, RMA_UINT8, RMA_SUM));
        OK(rma_accumulate(AT(w, 0, PAIR), &pair, 1, RMA_PAIR_INT16_INT32,
                          round % 2 ? RMA_MAXLOC : RMA_REPLACE));
        OK(rma_flush(w.win, 0));
    }
    word_update(&w, 0, FINISHED, 1, RMA_SUM);
    volatile unsigned char *bytes = (unsigned char *)w.base;
    for (unsigned n = 0; job.rank == 0; n++) {
        EQUAL(bytes[BESIDE_BYTE], n % 256);
        EQUAL(bytes[HOLE_IN_PAIR], n % 256);
        bytes[BESIDE_BYTE] = bytes[HOLE_IN_PAIR] = (unsigned char)(n + 1);
        if (__atomic_load_n(&w.words[FINISHED], __ATOMIC_ACQUIRE) == (uint64_t)job.size) break;
        if (n % 65536 == 65535) pause_ms(1);
    }
    if (job.rank == 0) EQUAL(bytes[BYTE], count * (job.size > 1 ? job.size - 1 : 1) % 256);
    window_close(&w);
}
