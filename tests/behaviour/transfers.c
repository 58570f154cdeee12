/* Contiguous transfers of every size, and what a flush promises about them. */
#include "harness.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

CASE(put_and_get_reach_every_rank, EACH_FLAVOUR)
{
    window w = window_open(job.size * WORD);
    uint64_t *mine = pattern(job.rank, w.bytes), *got = zeroes(w.bytes);
    for (int rank = 0; rank < job.size; rank++) OK(rma_put(AT(w, rank, job.rank * WORD), &mine[rank], WORD));
    settle(&w);
    for (int rank = 0; rank < job.size; rank++) {
        EQUAL(w.words[rank], ((uint64_t *)pattern(rank, w.bytes))[job.rank]);
        OK(rma_get(AT(w, rank, job.rank * WORD), &got[rank], WORD));
    }
    OK(rma_flush_local_all(w.win));
    SAME(got, mine, w.bytes);
    window_close(&w);
}

typedef struct piece {
    int64_t offset, bytes;
} piece;

/* Sizes from 0, then around each power of two, less what a header might take, with gaps between them. */
static int cut_pieces(piece *pieces)
{
    static const int64_t nearby[] = {-65, -48, -40, -32, -24, -9, -1, 0, 1};
    int count = 0;
    for (; count < 70; count++) pieces[count].bytes = count;
    for (int64_t power = 128; power <= (job.quick ? 16 : 128) * KIB; power *= 2)
        for (int i = 0; i < COUNT_OF(nearby); i++) pieces[count++].bytes = power + nearby[i];
    for (int i = 1; i < count; i++) pieces[i].offset = pieces[i - 1].offset + pieces[i - 1].bytes + 1 + i % 5;
    return count;
}

CASE(every_size_moves_exactly_its_bytes, EACH_FLAVOUR)
{
    piece pieces[256] = {0};
    int count = cut_pieces(pieces);
    window w = window_open(pieces[count - 1].offset + pieces[count - 1].bytes);
    unsigned char *mine = pattern(job.rank, w.bytes), *theirs = pattern(job.previous, w.bytes);
    unsigned char *sent = zeroes(w.bytes), *arrived = zeroes(w.bytes);
    unsigned char *got = zeroes(w.bytes), *fetched = zeroes(w.bytes);
    for (const piece *p = pieces; p < pieces + count; p++) {
        OK(rma_put(AT(w, job.next, p->offset), mine + p->offset, p->bytes));
        memcpy(sent + p->offset, mine + p->offset, (size_t)p->bytes);
        memcpy(arrived + p->offset, theirs + p->offset, (size_t)p->bytes);
    }
    settle(&w);
    SAME(w.base, arrived, w.bytes);
    for (const piece *p = pieces; p < pieces + count; p++)
        OK(rma_get(AT(w, job.next, p->offset), got + p->offset, p->bytes));
    settle(&w);
    SAME(got, sent, w.bytes);
    for (const piece *p = pieces; p < pieces + count; p++)
        OK(rma_get_accumulate(AT(w, job.next, p->offset), mine + p->offset, fetched + p->offset, p->bytes,
                              RMA_UINT8, RMA_BXOR));
    settle(&w);
    SAME(fetched, sent, w.bytes);
    FILLED(w.base, 0, w.bytes);
    window_close(&w);
}

/* Some CPUs get other code where the destination starts just past the source within a page. */
CASE(long_runs_arrive_wherever_they_start_in_a_page, EACH_FLAVOUR)
{
    enum { PAGE = 4096, BYTES = 50 * PAGE + 8 };
    window w = window_open(BYTES);
    word_put(&w, job.previous, 0, (uintptr_t)w.base);
    settle(&w);
    uint64_t theirs = w.words[0];
    unsigned char *room = zeroes(BYTES + 2 * PAGE);
    for (int shift = -16; shift <= 16; shift += 32) {
        unsigned char *local = room + PAGE / 2 + (theirs - (uintptr_t)room - PAGE / 2) % PAGE + shift;
        unsigned char *mine = pattern(job.rank + 16 + shift, BYTES);
        memcpy(local, mine, BYTES);
        settle(&w);
        OK(rma_put(AT(w, job.next, 0), local, BYTES));
        settle(&w);
        SAME(w.base, pattern(job.previous + 16 + shift, BYTES), BYTES);
        memset(local - 1, 0, BYTES + 2);
        OK(rma_get(AT(w, job.next, 0), local, BYTES));
        settle(&w);
        SAME(local, mine, BYTES);
        EQUAL(local[-1] | local[BYTES], 0);

        /* The rows drift apart, so that only some have that distance. */
        enum { ROWS = 20, ROW = 2 * PAGE - 100, HERE_PITCH = 2 * PAGE + 1, THERE_PITCH = 2 * PAGE };
        memset(local, 0, BYTES);
        const rma_strided rows = {ROW, 1, &(int64_t){ROWS}, &(int64_t){HERE_PITCH}, &(int64_t){THERE_PITCH}};
        OK(rma_get_strided(AT(w, job.next, 0), local, &rows, NULL));
        settle(&w);
        for (int64_t row = 0; row < ROWS; row++) {
            SAME(local + row * HERE_PITCH, mine + row * THERE_PITCH, ROW);
            FILLED(local + row * HERE_PITCH + ROW, 0, HERE_PITCH - ROW);
        }
    }
    window_close(&w);
}

/* Each rank puts to the next and gets from both neighbours, all at once. */
static void exchange(const window *w, int64_t key)
{
    int64_t half = w->bytes / 2;
    char *from_next = zeroes(half), *from_previous = zeroes(half), *mine = pattern(key + job.rank, half);
    memcpy(w->base + half, mine, (size_t)half);
    settle(w);
    OK(rma_get(AT(*w, job.next, half), from_next, half));
    OK(rma_put(AT(*w, job.next, 0), mine, half));
    OK(rma_get(AT(*w, job.previous, half), from_previous, half));
    settle(w);
    SAME(from_next, pattern(key + job.next, half), half);
    SAME(from_previous, pattern(key + job.previous, half), half);
    SAME(w->base, from_previous, half);
}

CASE(megabytes_flow_both_ways_at_once, EACH_FLAVOUR)
{
    window w = window_open(2 * ((job.quick ? 600 * KIB : 5 * MIB) + 3));
    exchange(&w, 0);
    window_close(&w);
}

CASE(megabytes_of_updates_flow_both_ways_at_once, EACH_FLAVOUR)
{
    int64_t count = (job.quick ? 600 * KIB : 5 * MIB) / WORD + 1;
    window w = window_open(count * WORD);
    uint64_t *mine = pattern(job.rank, w.bytes), *theirs = pattern(job.previous, w.bytes);
    uint64_t *fetched = zeroes(w.bytes);
    OK(rma_accumulate(AT(w, job.next, 0), mine, count, RMA_UINT64, RMA_SUM));
    OK(rma_get_accumulate(AT(w, job.next, 0), mine, fetched, count, RMA_UINT64, RMA_SUM));
    settle(&w);
    SAME(fetched, mine, w.bytes);
    for (int64_t i = 0; i < count; i++) theirs[i] *= 2;
    SAME(w.base, theirs, w.bytes);
    window_close(&w);
}

CASE(transfers_go_on_when_the_kernel_starts_to_refuse_attach, ONCE)
{
    NEEDS(job.size > 1 && job.one_node && !job.network_forced);
    window w = window_open_on(job.world, ON_MALLOC, 2 * MIB, 0);
    exchange(&w, 0);
    int dumpable = prctl(PR_GET_DUMPABLE);
    EQUAL(prctl(PR_SET_DUMPABLE, 0), 0);
    pid_t *pids = zeroes(job.size * (int64_t)sizeof *pids);
    OK(rma_allgather(job.world, &(pid_t){getpid()}, pids, sizeof *pids));
    struct iovec byte = {zeroes(1), 1};
    CHECK(process_vm_readv(pids[job.next], &byte, 1, &byte, 1, 0) < 0 && errno != EFAULT);
    exchange(&w, 100);
    window_close(&w);
    EQUAL(prctl(PR_SET_DUMPABLE, dumpable), 0);
}

/* The others wait in a barrier, where they take a share of each copy, until they may no longer attach to rank
 * 0. */
CASE(large_copies_are_right_whether_or_not_a_waiting_target_can_help, EACH_FLAVOUR)
{
    NEEDS(job.one_node && !job.network_forced);
    window w = window_open(3 * MIB);
    uint64_t state = seeded(0);
    int dumpable = prctl(PR_GET_DUMPABLE);
    char *want = zeroes(w.bytes), *got = zeroes(w.bytes), *data = pattern(0, w.bytes);
    for (int round = 0; job.rank == 0 && round < 24; round++) {
        int64_t bytes = 30 * KIB + draw_below(&state, round % 4 ? 100 * KIB : w.bytes - 30 * KIB),
                offset = draw_below(&state, w.bytes - bytes + 1);
        if (round == 16) EQUAL(prctl(PR_SET_DUMPABLE, 0), 0);
        OK(rma_put(AT(w, job.next, offset), memcpy(want + offset, data, (size_t)bytes), bytes));
        rma_status status = round % 8 ? RMA_ERR_RANGE : rma_put(AT(w, job.next, 1), data, w.bytes);
        FAILS(RMA_ERR_RANGE, status ? status : rma_flush(w.win, job.next));
        OK(rma_flush(w.win, job.next));
        OK(rma_get(AT(w, job.next, 0), got, w.bytes));
        OK(rma_flush(w.win, job.next));
        SAME(got, want, w.bytes);
    }
    window_close(&w);
    EQUAL(prctl(PR_SET_DUMPABLE, dumpable), 0);
}

CASE(floods_of_small_operations_need_no_flush, EACH_FLAVOUR)
{
    int count = rounds(100000);
    window w = window_open(count * WORD);
    uint64_t *mine = pattern(job.rank, w.bytes), *got = zeroes(w.bytes);
    for (int i = 0; i < count; i++) OK(rma_put(AT(w, job.next, i * WORD), &mine[i], WORD));
    settle(&w);
    SAME(w.base, pattern(job.previous, w.bytes), w.bytes);
    for (int i = 0; i < count; i++) OK(rma_get(AT(w, job.next, i * WORD), &got[i], WORD));
    OK(rma_flush_local(w.win, job.next));
    SAME(got, mine, w.bytes);
    window_close(&w);
}

CASE(a_local_flush_frees_the_source, EACH_FLAVOUR)
{
    window w = window_open(2 * MIB);
    char *mine = pattern(job.rank, w.bytes);
    int64_t done = 0;
    for (int64_t bytes = 1, step = 0; done + 2 * bytes <= w.bytes; bytes *= 3, step++) {
        for (int update = 0; update < 2; update++, done += bytes) {
            if (update)
                OK(rma_accumulate(AT(w, job.next, done), mine + done, bytes, RMA_UINT8, RMA_SUM));
            else
                OK(rma_put(AT(w, job.next, done), mine + done, bytes));
            OK(step % 2 ? rma_flush_local_all(w.win) : rma_flush_local(w.win, job.next));
            memset(mine + done, 0xee, (size_t)bytes);
        }
    }
    settle(&w);
    SAME(w.base, pattern(job.previous, w.bytes), done);
    window_close(&w);
}

/* The news travels by another path than the data, so it cannot push the data along. */
CASE(after_a_flush_a_third_rank_sees_the_data, EACH_FLAVOUR)
{
    window w = window_open(256 * KIB), news = window_open_on(job.world, ALLOCATED, WORD, 0);
    int written_by_next = (job.next + 1) % job.size;
    char *got = zeroes(w.bytes);
    uint64_t state = seeded(0);
    for (int round = 1; round <= rounds(30); round++) {
        int64_t bytes = draw_size(&state, w.bytes), key = (int64_t)round * job.size;
        OK(rma_put(AT(w, job.next, 0), pattern(key + job.rank, bytes), bytes));
        OK(round % 2 ? rma_flush(w.win, job.next) : rma_flush_all(w.win));
        word_update(&news, job.previous, 0, 1, RMA_SUM);
        OK(rma_wait_signal(news.win, 0, RMA_EQ, (uint64_t)round, NULL));
        OK(rma_get(AT(w, written_by_next, 0), got, bytes));
        OK(rma_flush(w.win, written_by_next));
        SAME(got, pattern(key + job.next, bytes), bytes);
        barrier();
    }
    window_close(&news);
    window_close(&w);
}

CASE(freeing_a_window_completes_its_operations, ONCE)
{
    int64_t half = 300 * KIB;
    char *memory = pattern(job.rank, 2 * half), *got = zeroes(half);
    rma_win *win;
    OK(rma_win_create(job.world, memory, 2 * half, &job.options, &win));
    OK(rma_put(win, job.next, 0, pattern(100 + job.rank, half), half));
    OK(rma_get(win, job.next, half, got, half));
    OK(rma_win_free(win));
    SAME(memory, pattern(100 + job.previous, half), half);
    SAME(got, (char *)pattern(job.next, 2 * half) + half, half);
}

CASE(offsets_reach_past_four_gigabytes, ONCE)
{
    NEEDS(!job.quick); /* a network may pin the whole window */
    const int64_t far = 4 * KIB * MIB + 4 * KIB;
    window w = window_open_on(job.world, ALLOCATED, job.rank == 0 ? far + job.size * WORD : 0, 0);
    word_put(&w, 0, far / WORD + job.rank, 5);
    EQUAL(word_update(&w, 0, far / WORD + job.rank, 2, RMA_SUM), 5);
    EQUAL(word_get(&w, 0, far / WORD + job.rank), 7);
    settle(&w);
    if (job.rank == 0) {
        EQUAL(w.words[far / WORD + job.size - 1], 7);
        FILLED(w.base, 0, 8 * KIB);
    }
    window_close(&w);
}
