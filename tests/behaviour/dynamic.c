/* Dynamic windows: regions that touch, have gaps between them, come and go. */
#include "harness.h"

/* A case that runs on both kinds of memory. */
#define DYNAMIC_CASE(name)             \
    static void name##_body(void);     \
    CASE(name, EACH_FLAVOUR)           \
    {                                  \
        NEEDS(job.flavour >= DYNAMIC); \
        name##_body();                 \
    }                                  \
    static void name##_body(void)

/* Memory in four zones. All but the third are attached, one by one. */
enum { ZONES = 4, GAP = 2 };

static window open_zones(int64_t zone)
{
    window w = window_open(ZONES * zone);
    OK(rma_win_detach(w.win, w.base));
    for (int i = ZONES - 1; i >= 0; i--)
        if (i != GAP) OK(rma_win_attach(w.win, w.base + i * zone, zone));
    barrier();
    return w;
}

static const int64_t zone_sizes[] = {2 * WORD, 4 * KIB, 200 * KIB};

/* The origin may find the error at once, as when it is its own target. */
#define OUT_OF_RANGE(call, finish)                        \
    do {                                                  \
        rma_status issued = (call), finished = (finish);  \
        FAILS(RMA_ERR_RANGE, issued ? issued : finished); \
    } while (0)

DYNAMIC_CASE(one_access_may_span_adjacent_regions)
{
    for (int i = 0; i < COUNT_OF(zone_sizes); i++) {
        int64_t both = 2 * zone_sizes[i];
        window w = open_zones(zone_sizes[i]);
        char *mine = pattern(job.rank, both), *got = zeroes(both);
        OK(rma_put(AT(w, job.next, 0), mine, both));
        OK(rma_flush(w.win, job.next));
        OK(rma_get_accumulate(AT(w, job.next, 0), mine, got, both / WORD, RMA_UINT64, RMA_BOR));
        settle(&w);
        SAME(got, mine, both);
        SAME(w.base, pattern(job.previous, both), both);
        window_close(&w);
    }
}

DYNAMIC_CASE(a_layout_may_step_over_a_gap)
{
    for (int i = 0; i < COUNT_OF(zone_sizes); i++) {
        int64_t zone = zone_sizes[i];
        window w = open_zones(zone);
        /* Based at 0 and holding absolute addresses, as MPI programs have it. */
        int64_t places[] = {at(&w, job.next, 3 * zone), at(&w, job.next, zone)};
        rma_layout *layout;
        OK(rma_layout_indexed_block(2, zone, places, rma_layout_of(RMA_BYTE), &layout));
        char *mine = pattern(job.rank, 2 * zone), *theirs = pattern(job.previous, 2 * zone),
             *got = zeroes(2 * zone);
        rma_remote target = {job.next, 0, 1, layout};
        OK(rma_put_layout(w.win, &target, &(rma_local){mine, 2 * zone, rma_layout_of(RMA_BYTE)}, NULL));
        OK(rma_flush(w.win, job.next));
        OK(rma_get_layout(w.win, &target, &(rma_local){got, 2 * zone, rma_layout_of(RMA_BYTE)}, NULL));
        settle(&w);
        SAME(got, mine, 2 * zone);
        SAME(w.base + 3 * zone, theirs, zone);
        SAME(w.base + zone, theirs + zone, zone);
        FILLED(w.base + GAP * zone, 0, zone);
        rma_layout_free(layout);
        window_close(&w);
    }
}

/* Each access is good until its last word. */
static void stray_into_the_gap(const window *w, int64_t zone)
{
    int64_t bytes = GAP * zone + WORD, count = bytes / WORD, gap = GAP * zone;
    char *data = pattern(0, bytes), *result = memset(zeroes(bytes), 1, (size_t)bytes);
    int to = job.next;
    OUT_OF_RANGE(rma_put(AT(*w, to, 0), data, bytes), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_get(AT(*w, to, 0), result, bytes), rma_flush_all(w->win));
    OUT_OF_RANGE(rma_accumulate(AT(*w, to, 0), data, count, RMA_UINT64, RMA_SUM), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_get_accumulate(AT(*w, to, 0), data, result, count, RMA_UINT64, RMA_SUM),
                 rma_flush(w->win, to));
    OUT_OF_RANGE(rma_fetch_op(AT(*w, to, gap - 1), data, result, RMA_UINT64, RMA_SUM), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_compare_swap(AT(*w, to, gap), w->base, data, result, RMA_UINT64), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_put(w->win, to, 0, data, WORD), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_put(w->win, to, INT64_MAX - 3, data, WORD), rma_flush(w->win, to));

    rma_layout *halves;
    OK(rma_layout_vector(count, 1, WORD, rma_layout_of(RMA_UINT32), &halves));
    rma_remote target = {to, at(w, to, 0), 1, halves};
    rma_local source = {data, count, rma_layout_of(RMA_UINT32)}, fetched = {result, count, source.layout};
    OUT_OF_RANGE(rma_put_layout(w->win, &target, &source, NULL), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_get_layout(w->win, &target, &fetched, NULL), rma_flush(w->win, to));
    OUT_OF_RANGE(rma_accumulate_layout(w->win, &target, &source, RMA_SUM, NULL), rma_flush(w->win, to));
    rma_layout_free(halves);

    OK(rma_lock(w->win, to, RMA_LOCK_EXCLUSIVE));
    OUT_OF_RANGE(rma_put(AT(*w, to, 0), data, bytes), rma_unlock(w->win, to));
    OK(rma_lock_all(w->win));
    OUT_OF_RANGE(rma_put(AT(*w, to, 0), data, bytes), rma_unlock_all(w->win));
    FILLED(result, 1, bytes);
}

DYNAMIC_CASE(an_access_that_strays_writes_nothing_and_fails_at_the_flush)
{
    for (int i = 0; i < COUNT_OF(zone_sizes); i++) {
        note("zones of %ld bytes", zone_sizes[i]);
        window w = open_zones(zone_sizes[i]);
        stray_into_the_gap(&w, zone_sizes[i]);
        settle(&w); /* each error was reported once */
        FILLED(w.base, 0, w.bytes);
        window_close(&w);
    }
}

DYNAMIC_CASE(an_error_spares_the_operations_around_it)
{
    window w = open_zones(WORD);
    uint64_t one = 1, got = 0;
    OK(rma_accumulate(AT(w, job.next, 0), &one, 1, RMA_UINT64, RMA_SUM));
    rma_status stray = rma_get(AT(w, job.next, GAP * WORD), &got, WORD);
    OK(rma_fetch_op(AT(w, job.next, 0), &one, &got, RMA_UINT64, RMA_SUM));
    OUT_OF_RANGE(stray, rma_flush(w.win, job.next));
    EQUAL(got, 1);
    settle(&w);
    EQUAL(w.words[0], 2);
    window_close(&w);
}

DYNAMIC_CASE(an_error_reaches_the_request_and_only_its_own_stream)
{
    window w = open_zones(WORD), stream = w;
    OK(rma_win_stream(w.win, &stream.win));
    uint64_t word = 1;
    rma_request *request = NULL;
    OUT_OF_RANGE(rma_rget(AT(stream, job.next, GAP * WORD), &word, WORD, &request),
                 rma_request_wait(&request));
    CHECK(request == NULL);
    rma_status stray = rma_put(AT(stream, job.next, GAP * WORD), &word, WORD);
    word_put(&w, job.next, 0, 1);
    OUT_OF_RANGE(stray, rma_win_free(stream.win));
    window_close(&w);
}

DYNAMIC_CASE(a_request_s_error_does_not_hide_that_of_a_put)
{
    NEEDS(job.size > 1);
    window w = open_zones(WORD);
    uint64_t word = 1, got[2];
    rma_request *request, *later;
    OK(rma_rget(AT(w, job.next, GAP * WORD), &got[0], WORD, &request));
    OK(rma_put(AT(w, job.next, GAP * WORD), &word, WORD));
    OK(rma_rget(AT(w, job.next, 0), &got[1], WORD, &later));
    OK(rma_request_wait(&later));
    FAILS(RMA_ERR_RANGE, rma_request_wait(&request));
    FAILS(RMA_ERR_RANGE, rma_flush(w.win, job.next));
    window_close(&w);
}

DYNAMIC_CASE(a_refused_read_fails_its_local_completion)
{
    window w = open_zones(WORD);
    uint64_t word = 1, got;
    int64_t gap = GAP * WORD;
    OUT_OF_RANGE(rma_get(AT(w, job.next, gap), &got, WORD), rma_flush_local(w.win, job.next));
    rma_status stray = rma_fetch_op(AT(w, job.next, gap), &word, &got, RMA_UINT64, RMA_SUM);
    OK(rma_order(job.context));
    OUT_OF_RANGE(stray, rma_flush_local_all(w.win));
    OK(rma_flush_all(w.win));

    /* A write's error is left for the flush, even if it has come. */
    stray = rma_put(AT(w, job.next, gap), &word, WORD);
    OK(rma_get(AT(w, job.next, 0), &got, WORD));
    OK(rma_flush_local(w.win, job.next));
    OUT_OF_RANGE(stray, rma_flush(w.win, job.next));

    /* The targets still hear that the epoch is over. */
    for (int count = 1; count <= (job.size > 2 ? 2 : 1); count++) {
        OK(rma_post(w.win, (int[]){job.previous, job.next}, count, 0));
        OK(rma_start(w.win, (int[]){job.next, job.previous}, count, 0));
        OUT_OF_RANGE(rma_get(AT(w, job.next, gap), &got, WORD), rma_complete(w.win));
        OK(rma_post_wait(w.win));
    }
    window_close(&w);
}

/* The pause only makes it likely that the stray operation has to wait for the lock. */
DYNAMIC_CASE(an_error_that_waited_for_a_lock_is_not_blamed_on_a_later_request)
{
    NEEDS(job.size > 1);
    window w = open_zones(WORD);
    for (int reads = 0; reads < 2; reads++) {
        if (job.rank == 1) OK(rma_lock(w.win, 1, RMA_LOCK_EXCLUSIVE));
        barrier();
        if (job.rank == 0) {
            uint64_t word = 1, got;
            rma_request *request;
            OK(rma_lock(w.win, 1, RMA_LOCK_EXCLUSIVE));
            OK(reads ? rma_get(AT(w, 1, GAP * WORD), &word, WORD)
                     : rma_put(AT(w, 1, GAP * WORD), &word, WORD));
            OK(rma_rget(AT(w, 1, 0), &got, WORD, &request));
            OK(rma_request_wait(&request));
            FAILS(RMA_ERR_RANGE, rma_unlock(w.win, 1));
        } else if (job.rank == 1) {
            pause_ms(10);
            OK(rma_unlock(w.win, 1));
        }
        barrier();
    }
    window_close(&w);
}

DYNAMIC_CASE(a_notification_is_withheld_when_its_data_strays)
{
    window w = open_zones(WORD);
    uint64_t word = 1;
    OUT_OF_RANGE(
        rma_put_notify(AT(w, job.next, GAP * WORD), &word, WORD, w.win, at(&w, job.next, 0), 1, RMA_SUM),
        rma_flush(w.win, job.next));
    barrier();
    FILLED(w.base, 0, w.bytes);
    barrier();
    OK(rma_put_notify(AT(w, job.next, 0), &word, WORD, w.win, at(&w, job.next, 0), 1, RMA_SUM));
    OK(rma_wait_signal(w.win, at(&w, job.rank, 0), RMA_EQ, 2, NULL)); /* the next one is not withheld */
    window_close(&w);
}

/* The origins keep writing until they are refused; whatever lands after the detach would show. */
CASE(no_peer_touches_a_private_region_after_its_detach, ONCE)
{
    NEEDS(job.size > 1);
    window w = window_open_on(job.world, DYNAMIC, 600 * KIB, 0);
    char *ones = memset(zeroes(w.bytes), 1, (size_t)w.bytes);
    uint64_t state = seeded(job.rank);
    for (int round = 0; round < rounds(10); round++) {
        if (job.rank == 0) {
            OK(rma_wait_signal(w.win, at(&w, 0, 0), RMA_NE, 0, NULL));
            OK(rma_win_detach(w.win, w.base));
            memset(w.base, 0, (size_t)w.bytes);
        }
        for (rma_status status = RMA_OK; job.rank > 0 && status != RMA_ERR_RANGE;) {
            OK(status);
            status = rma_put(AT(w, 0, 0), ones, round % 2 ? w.bytes : draw_size(&state, w.bytes));
            if (status == RMA_OK) status = rma_flush(w.win, 0);
        }
        barrier();
        if (job.rank == 0) {
            FILLED(w.base, 0, w.bytes);
            OK(rma_win_attach(w.win, w.base, w.bytes));
        }
        barrier();
    }
    window_close(&w);
}

/* There are enough calls of each length for a trial of every way that a neighbour's copy can take. */
CASE(long_runs_of_copies_of_one_length_all_arrive, EACH_FLAVOUR)
{
    NEEDS(job.one_node && !job.network_forced && job.size == 2);
    window w = window_open(100 * KIB);
    char *data = pattern(job.rank, w.bytes + KIB), *got = zeroes(w.bytes);
    for (int64_t bytes = 600; job.rank == 0 && bytes <= w.bytes; bytes *= 12)
        for (int call = 0; call < 500; call++) {
            OK(rma_put(AT(w, 1, w.bytes - bytes), data + call, bytes));
            OK(rma_flush(w.win, 1));
            OK(rma_get(AT(w, 1, w.bytes - bytes), got, bytes));
            OK(rma_flush_local(w.win, 1));
            SAME(got, data + call, bytes);
        }
    window_close(&w);
}

DYNAMIC_CASE(thousands_of_regions_come_and_go)
{
    int count = rounds(5000);
    window w = window_open(2 * WORD * count);
    uint64_t *mine = pattern(job.rank, w.bytes), *theirs = pattern(job.previous, w.bytes);
    OK(rma_win_detach(w.win, w.base));
    for (int64_t i = 0; i < count; i++) OK(rma_win_attach(w.win, &w.words[i * 7 % count * 2], WORD));
    for (int64_t i = 0; i < count; i += 3) OK(rma_win_detach(w.win, &w.words[2 * i]));
    barrier();
    for (int64_t i = 0; i < count; i++)
        if (i % 3) OK(rma_put(AT(w, job.next, 2 * i * WORD), &mine[i], WORD));
    settle(&w);
    OUT_OF_RANGE(rma_put(AT(w, job.next, 6 * WORD), mine, WORD), rma_flush(w.win, job.next));
    for (int64_t i = 0; i < 2 * (int64_t)count; i++)
        EQUAL(w.words[i], i % 2 || i / 2 % 3 == 0 ? 0 : theirs[i / 2]);
    window_close(&w);
}

DYNAMIC_CASE(regions_may_not_overlap_and_are_detached_by_their_start)
{
    window w = open_zones(2 * WORD), fixed = window_open_on(job.world, ALLOCATED, WORD, 0);
    char *gap = w.base + GAP * (2 * WORD);
    FAILS(RMA_ERR_ATTACH, rma_win_attach(w.win, w.base, 2 * WORD));
    FAILS(RMA_ERR_ATTACH, rma_win_attach(w.win, w.base + 1, 1));
    FAILS(RMA_ERR_ATTACH, rma_win_attach(w.win, gap - 1, 2));
    FAILS(RMA_ERR_ATTACH, rma_win_attach(w.win, gap, 2 * WORD + 1));
    FAILS(RMA_ERR_ATTACH, rma_win_attach(w.win, w.base - 1, w.bytes + 2));
    FAILS(RMA_ERR_COUNT, rma_win_attach(w.win, gap, -1));
    FAILS(RMA_ERR_ATTACH, rma_win_detach(w.win, w.base + 1));
    FAILS(RMA_ERR_ATTACH, rma_win_detach(w.win, gap));
    FAILS(RMA_ERR_FLAVOUR, rma_win_attach(fixed.win, gap, WORD));
    FAILS(RMA_ERR_FLAVOUR, rma_win_detach(fixed.win, fixed.base));
    OK(rma_win_attach(w.win, gap, 2 * WORD));
    barrier();
    OK(rma_put(AT(w, job.next, 0), pattern(0, w.bytes), w.bytes));
    settle(&w);
    SAME(w.base, pattern(0, w.bytes), w.bytes);
    window_close(&fixed);
    window_close(&w);
}

DYNAMIC_CASE(a_gather_may_repeat_elements_of_several_regions)
{
    enum { ENTRIES = 16, LOOKUPS = 40000 };
    window w = open_zones(ENTRIES * WORD);
    for (int i = 0; i < ZONES * ENTRIES; i++) w.words[i] = (uint64_t)i;
    barrier();
    int64_t *places = zeroes(LOOKUPS * WORD);
    uint64_t *got = zeroes(LOOKUPS * WORD), state = seeded(job.rank);
    for (int i = 0; i < LOOKUPS; i++) places[i] = (i % 2 * 3L * ENTRIES + draw_below(&state, ENTRIES)) * WORD;
    for (int strays = 0; strays < 2; strays++) {
        rma_layout *gather;
        if (strays) places[LOOKUPS - 1] = WORD * GAP * ENTRIES;
        OK(rma_layout_indexed_block(LOOKUPS, 1, places, rma_layout_of(RMA_UINT64), &gather));
        rma_status status = rma_get_layout(w.win, &(rma_remote){job.next, at(&w, job.next, 0), 1, gather},
                                           &(rma_local){got, LOOKUPS, rma_layout_of(RMA_UINT64)}, NULL);
        FAILS(strays ? RMA_ERR_RANGE : RMA_OK, status ? status : rma_flush(w.win, job.next));
        for (int i = 0; i < LOOKUPS && !strays; i++) EQUAL(got[i], places[i] / WORD);
        rma_layout_free(gather);
    }
    window_close(&w);
}

DYNAMIC_CASE(each_empty_region_at_an_address_is_detached_by_itself)
{
    window w = window_open(2 * WORD);
    for (int i = 0; i < 3; i++) OK(rma_win_attach(w.win, w.base, 0));
    for (int i = 0; i < 3; i++) OK(rma_win_detach(w.win, w.base));
    barrier();
    word_put(&w, job.next, 0, 5);
    barrier();
    EQUAL(w.words[0], 5);
    OK(rma_win_detach(w.win, w.base));
    FAILS(RMA_ERR_ATTACH, rma_win_detach(w.win, w.base));

    /* The program means the region with data, and attaches another in its place. */
    OK(rma_win_attach(w.win, w.base, 0));
    OK(rma_win_attach(w.win, w.base, 2 * WORD));
    OK(rma_win_detach(w.win, w.base));
    OK(rma_win_attach(w.win, w.base + WORD, WORD));
    FAILS(RMA_ERR_ATTACH, rma_win_attach(w.win, w.base, 2 * WORD));
    OK(rma_win_detach(w.win, w.base));
    FAILS(RMA_ERR_ATTACH, rma_win_detach(w.win, w.base));
    window_close(&w);
}
