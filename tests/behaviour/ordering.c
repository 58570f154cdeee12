/* Order across windows and routes: notification, the ordering fence, and updates of one location. */
#include "harness.h"

/* Flavours whose routes differ from each other on some job. */
static const flavour signal_flavours[] = {ALLOCATED, ON_MALLOC};

CASE(a_notification_follows_its_data_and_all_earlier_writes, EACH_FLAVOUR)
{
    window w = window_open(512 * KIB), earlier = window_open_on(job.world, ON_MALLOC, w.bytes, 0);
    uint64_t state = seeded(0);
    for (int f = 0; f < COUNT_OF(signal_flavours); f++) {
        window signal = window_open_on(job.world, signal_flavours[f], WORD, 0);
        for (int round = 1; round <= rounds(30); round++) {
            int64_t bytes = draw_size(&state, w.bytes) - 1, before = draw_size(&state, w.bytes);
            int64_t key = draw_below(&state, INT32_MAX), most = bytes > before ? bytes : before;
            char *mine = pattern(key + job.rank, most), *theirs = pattern(key + job.previous, most);
            note("signal flavour %d, %ld bytes after %ld", signal.flavour, bytes, before);
            if (round % 2)
                OK(rma_put(AT(earlier, job.next, 0), mine, before));
            else
                OK(rma_accumulate(AT(earlier, job.next, 0), mine, before, RMA_BYTE, RMA_REPLACE));
            bool add = round % 3;
            OK(rma_put_notify(AT(w, job.next, 0), mine, bytes, signal.win, 0, add ? 1 : (uint64_t)round,
                              add ? RMA_SUM : RMA_REPLACE));
            OK(rma_wait_signal(signal.win, 0, RMA_EQ, (uint64_t)round, NULL));
            SAME(w.base, theirs, bytes);
            SAME(earlier.base, theirs, before);
            barrier();
        }
        settle(&w);
        window_close(&signal);
    }
    window_close(&earlier);
    window_close(&w);
}

CASE(notifications_from_all_ranks_add_up_in_the_data_window, EACH_FLAVOUR)
{
    int count = rounds(200);
    window w = window_open((1 + job.size * count) * WORD);
    uint64_t *mine = pattern(job.rank, count * WORD), seen = 0;
    for (int i = 0; i < count; i++)
        OK(rma_put_notify(AT(w, 0, (1 + job.rank * count + i) * WORD), &mine[i], WORD, w.win, at(&w, 0, 0), 1,
                          RMA_SUM));
    if (job.rank == 0) {
        OK(rma_wait_signal(w.win, at(&w, 0, 0), RMA_GE, (uint64_t)job.size * (uint64_t)count, &seen));
        EQUAL(seen, job.size * count);
        for (int rank = 0; rank < job.size; rank++)
            SAME(&w.words[1 + rank * count], pattern(rank, count * WORD), count * WORD);
    }
    window_close(&w);
}

CASE(a_signal_wait_ends_only_when_its_comparison_holds, ONCE)
{
    static const struct {
        rma_compare compare;
        uint64_t before, after;
    } waits[] = {{RMA_EQ, 6, 5},          {RMA_NE, 5, 4},          {RMA_LT, 5, 4},
                 {RMA_LE, UINT64_MAX, 5}, {RMA_GT, 5, UINT64_MAX}, {RMA_GE, 4, 5}};
    window w = window_open(WORD);
    for (int i = 0; i < COUNT_OF(waits); i++) {
        w.words[0] = waits[i].before;
        settle(&w);
        if (job.rank == job.size - 1) {
            pause_ms(3);
            word_update(&w, 0, 0, waits[i].after, RMA_REPLACE);
        }
        if (job.rank == 0) {
            uint64_t seen = 0;
            OK(rma_wait_signal(w.win, 0, waits[i].compare, 5, &seen));
            EQUAL(seen, waits[i].after);
        }
        barrier();
    }
    window_close(&w);
}

CASE(the_ordering_fence_spans_windows, EACH_FLAVOUR)
{
    window w = window_open(512 * KIB);
    uint64_t state = seeded(0);
    for (int f = 0; f < COUNT_OF(signal_flavours); f++) {
        window flag = window_open_on(job.world, signal_flavours[f], WORD, 0);
        for (uint64_t round = 1; round <= (uint64_t)rounds(30); round++) {
            int64_t bytes = draw_size(&state, w.bytes), key = draw_below(&state, INT32_MAX);
            char *theirs = pattern(key + job.previous, bytes);
            note("flag flavour %d, %ld bytes", flag.flavour, bytes);
            OK(rma_put(AT(w, job.next, 0), pattern(key + job.rank, bytes), bytes));
            OK(rma_order(job.context));
            OK(rma_put(AT(flag, job.next, 0), &round, WORD));
            OK(rma_wait_signal(flag.win, 0, RMA_EQ, round, NULL));
            SAME(w.base, theirs, bytes);
            settle(&flag);
        }
        window_close(&flag);
    }
    window_close(&w);
}

/* Small and large writes tend to take different routes. The last of each slot is the one that stays. */
CASE(after_the_ordering_fence_a_later_write_wins, EACH_FLAVOUR)
{
    int slots = rounds(20);
    int64_t slot = 128 * KIB;
    window w = window_open(slots * slot);
    char *want = zeroes(w.bytes), *got = zeroes(w.bytes), *data = pattern(0, 2 * slot);
    uint64_t state = seeded(job.rank);
    for (int i = 0; i < 6 * slots; i++) {
        int64_t offset = i / 6 * slot, bytes = i % 2 ? slot : draw_size(&state, slot);
        const char *source = data + draw_below(&state, slot);
        if (draw_below(&state, 3))
            OK(rma_put(AT(w, job.next, offset), source, bytes));
        else
            OK(rma_accumulate(AT(w, job.next, offset), source, bytes, RMA_BYTE, RMA_REPLACE));
        OK(rma_order(job.context));
        memcpy(want + offset, source, (size_t)bytes);
        if (i % 6 == 5) {
            OK(rma_put(AT(w, job.next, offset), data, WORD));
            memcpy(want + offset, data, WORD);
        }
    }
    OK(rma_flush(w.win, job.next));
    OK(rma_get(AT(w, job.next, 0), got, w.bytes));
    OK(rma_flush(w.win, job.next));
    SAME(got, want, w.bytes);
    window_close(&w);
}

/* Products and sums do not commute, so any change of order shows in every later value. */
CASE(updates_of_one_location_apply_in_order, EACH_FLAVOUR)
{
    int steps = rounds(400);
    int64_t most = rounds(20000);
    window w = window_open(most * WORD);
    uint64_t *operands = pattern(job.rank, (most + steps) * WORD), *model = zeroes(w.bytes);
    uint64_t *got = zeroes(steps * WORD), *want = zeroes(steps * WORD), *last = zeroes(w.bytes);
    for (int64_t i = 0; i < most + steps; i++) operands[i] |= 1;
    uint64_t state = seeded(job.rank);
    for (int step = 0; step < steps; step++) {
        int64_t count = draw_size(&state, most);
        rma_op op = draw_below(&state, 2) ? RMA_SUM : RMA_PROD;
        if (draw_below(&state, 2)) {
            OK(rma_accumulate(AT(w, job.next, 0), &operands[step], count, RMA_UINT64, op));
        } else {
            count = 1;
            want[step] = model[0];
            OK(rma_fetch_op(AT(w, job.next, 0), &operands[step], &got[step], RMA_UINT64, op));
        }
        for (int64_t i = 0; i < count; i++)
            model[i] = op == RMA_SUM ? model[i] + operands[step + i] : model[i] * operands[step + i];
    }
    OK(rma_get_accumulate(AT(w, job.next, 0), NULL, last, most, RMA_UINT64, RMA_NO_OP));
    OK(rma_flush_local(w.win, job.next));
    SAME(got, want, steps * WORD);
    SAME(last, model, w.bytes);
    window_close(&w);
}

CASE(an_atomic_read_does_not_see_a_later_update, EACH_FLAVOUR)
{
    window w = window_open(job.quick ? 300 * KIB : 3 * MIB);
    int64_t count = w.bytes / WORD;
    char *got = pattern(0, w.bytes);
    uint64_t one = 1;
    OK(rma_get_accumulate(AT(w, job.next, 0), NULL, got, count, RMA_UINT64, RMA_NO_OP));
    OK(rma_accumulate(AT(w, job.next, w.bytes - WORD), &one, 1, RMA_UINT64, RMA_SUM));
    settle(&w);
    FILLED(got, 0, w.bytes);
    EQUAL(w.words[count - 1], 1);
    window_close(&w);
}

enum { WRITE_FORMS = 5, FLAG_WORDS = 16 };

static void raise_flag(const window *w, int form, int64_t offset, const uint64_t *pair)
{
    const rma_layout *word = rma_layout_of(RMA_UINT64);
    rma_request *request = NULL;
    switch (form) {
    case 0: OK(rma_put(AT(*w, 0, offset), pair, WORD)); break;
    case 1: OK(rma_rput(AT(*w, 0, offset), pair, WORD, &request)); break;
    case 2: OK(rma_accumulate(AT(*w, 0, offset), pair, 1, RMA_UINT64, RMA_REPLACE)); break;
    case 3: OK(rma_accumulate(AT(*w, 0, offset), pair, 2, RMA_UINT64, RMA_REPLACE)); break;
    default:
        OK(rma_put_layout(w->win, &(rma_remote){0, at(w, 0, offset), 1, word}, &(rma_local){pair, 1, word},
                          NULL));
    }
    rma_request_free(request);
}

/* Dekker's test: it fails if a flushed write can still be in its core's store buffer. */
CASE(of_two_ranks_that_write_flush_and_read_one_sees_the_other, EACH_FLAVOUR)
{
    NEEDS(job.size == 2);
    window w = window_open(2 * WORD * FLAG_WORDS);
    int count = rounds(job.one_node && !job.network_forced ? 10000 : 200);
    bool *saw = zeroes(count), *both = zeroes(2 * (int64_t)count);
    for (int round = 0; round < count; round++) {
        uint64_t flag[2] = {(uint64_t)round + 1}, other = 0;
        OK(rma_fence(w.win));
        raise_flag(&w, round % WRITE_FORMS, WORD * FLAG_WORDS * job.rank, flag);
        OK(rma_flush(w.win, 0));
        OK(rma_get(AT(w, 0, WORD * FLAG_WORDS * job.next), &other, WORD));
        OK(rma_flush(w.win, 0));
        saw[round] = other == flag[0];
    }
    OK(rma_allgather(job.world, saw, both, count));
    for (int round = 0; round < count; round++) {
        note("round %d, form %d", round, round % WRITE_FORMS);
        CHECK(both[round] || both[count + round]);
    }
    window_close(&w);
}
