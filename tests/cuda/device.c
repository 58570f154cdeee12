/* Device memory as source, result and window, compared with models in host memory. */
#include "behaviour/sides.h"
#include "gpu.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Memory of either kind. */
typedef struct buffer {
    char *at;
    int64_t bytes;
    bool on_device;
} buffer;

static buffer buffer_of(bool on_device, const void *content, int64_t bytes)
{
    return (buffer){on_device ? gpu_clone_on(job.rank % 2, content, bytes) : copy_of(content, bytes), bytes,
                    on_device};
}

/* Frees the buffer, and returns what it held. */
static void *buffer_end(buffer memory)
{
    if (!memory.on_device) return memory.at;
    char *content = zeroes(memory.bytes);
    gpu_copy(content, memory.at, memory.bytes);
    gpu_free(memory.at);
    return content;
}

static buffer word_of(bool on_device, int64_t value)
{
    return buffer_of(on_device, &value, WORD);
}

static int64_t word_end(buffer memory)
{
    return *(int64_t *)buffer_end(memory);
}

/* The windows of a case: the host's of the case's flavour, or, where that can be, a device's. */
typedef struct part {
    window w;
    buffer memory;
} part;

static bool can_be_on_device(void)
{
    return job.flavour == ON_MALLOC || job.flavour == DYNAMIC;
}

#define FOR_EACH_KIND(on_device) for (int on_device = 0; on_device <= can_be_on_device(); on_device++)

static part part_open(bool on_device, const void *content, int64_t bytes)
{
    if (!on_device) {
        window w = window_open(bytes);
        memcpy(w.base, content, (size_t)bytes);
        settle(&w);
        return (part){w, {w.base, bytes, false}};
    }
    part p = {{.bytes = bytes, .starts = zeroes(job.size * WORD)}, buffer_of(true, content, bytes)};
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_NIC_ATOMICS;
    if (job.flavour == DYNAMIC) {
        OK(rma_win_create_dynamic(job.world, &options, &p.w.win));
        OK(rma_win_attach(p.w.win, p.memory.at, bytes));
        OK(rma_allgather(job.world, &(int64_t){(intptr_t)p.memory.at}, p.w.starts, WORD));
    } else {
        OK(rma_win_create(job.world, p.memory.at, bytes, &options, &p.w.win));
    }
    EQUAL(rma_win_flags(p.w.win), 0);
    return p;
}

/* Returns what the caller's part held. */
static void *part_close(part *p)
{
    settle(&p->w);
    if (p->memory.on_device) {
        OK(rma_win_free(p->w.win));
        return buffer_end(p->memory);
    }
    void *content = copy_of(p->w.base, p->w.bytes);
    window_close(&p->w);
    return content;
}

/* The first case, since a driver is loaded only once. */
CASE(a_driver_may_be_loaded_after_the_fast_paths_have_opened, ONCE)
{
    window w = window_open_on(job.world, ALLOCATED, 8 * WORD, 0);
    for (int i = 0; i < 3; i++) word_update(&w, job.next, 0, 1, RMA_SUM);
    if (sum_over_ranks(rma_cuda_loaded())) {
        window_close(&w);
        case_skip("a process that has not loaded the driver");
        return;
    }
    buffer five = word_of(true, 5), three = word_of(true, 3), got[5];
    for (int i = 0; i < COUNT_OF(got); i++) got[i] = word_of(true, -1);
    rma_request *request;
    OK(rma_get(AT(w, job.next, 0), got[0].at, WORD));
    OK(rma_flush(w.win, job.next));
    OK(rma_compare_swap(AT(w, job.next, 0), three.at, five.at, got[1].at, RMA_INT64));
    OK(rma_fetch_op(AT(w, job.next, 0), three.at, got[2].at, RMA_INT64, RMA_SUM));
    OK(rma_accumulate(AT(w, job.next, 0), five.at, 1, RMA_INT64, RMA_SUM));
    OK(rma_get_accumulate(AT(w, job.next, 0), three.at, got[3].at, 1, RMA_INT64, RMA_PROD));
    OK(rma_put(AT(w, job.next, WORD), five.at, WORD));
    OK(rma_put_notify(AT(w, job.next, 2 * WORD), three.at, WORD, w.win, 3 * WORD, 1, RMA_SUM));
    OK(rma_flush(w.win, job.next));
    OK(rma_rget(AT(w, job.next, 0), got[4].at, WORD, &request));
    OK(rma_request_wait(&request));
    settle(&w);
    const int64_t results[] = {3, 3, 5, 13, 39}, words[] = {39, 5, 3, 1};
    for (int i = 0; i < COUNT_OF(got); i++) EQUAL(word_end(got[i]), results[i]);
    SAME(w.base, words, sizeof words);
    EQUAL(word_end(five) + word_end(three), 8);
    CHECK(rma_cuda_loaded());
    OK(rma_cuda_usable());
    window_close(&w);
}

CASE(the_cpu_cannot_touch_a_device_pointer, ONCE)
{
    NEEDS(gpu_stand_in());
    buffer word = word_of(true, 1);
    int status;
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, _exit);
        _exit(*(volatile char *)word.at);
    }
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(WEXITSTATUS(status), SIGSEGV);
    buffer_end(word);
}

/* `kinds` has a bit for a source on the device, and one for such a result. */
static void one_transfer(const window *w, int rank, char *model, uint64_t *state, verb v, int kinds)
{
    bool any = v <= GET && draw_below(state, 2);
    rma_type type = any ? RMA_TYPE_MIXED : update_types[draw_below(state, COUNT_OF(update_types))];
    rma_op op = v == PUT ? RMA_REPLACE : v == GET ? RMA_NO_OP : draw_op(state, type);
    bool reads = v == GET || v == GET_ACCUMULATE;
    side there = draw_side(state, type, v != GET, 0, INT64_MAX);
    side source = draw_side(state, type, false, 0, there.bytes);
    int64_t moved = reads && op == RMA_NO_OP ? there.bytes : source.bytes;
    side result = draw_side(state, type, true, moved, INT64_MAX);
    int64_t place = draw_below(state, 2) * (w->bytes - there.span);
    char *data = pattern(draw_below(state, INT32_MAX), source.span), *want = pattern(1, result.span);
    buffer from = buffer_of(kinds & 1, data, source.span), to = buffer_of(kinds & 2, want, result.span);

    rma_remote remote = {rank, at(w, rank, place - there.low), there.repeats, there.map.layout};
    rma_local in = local_in(&source, from.at), out = local_in(&result, to.at);
    rma_request *request = NULL, **maybe = draw_below(state, 2) ? &request : NULL;
    OK(v == PUT          ? rma_put_layout(w->win, &remote, &in, maybe)
       : v == GET        ? rma_get_layout(w->win, &remote, &out, maybe)
       : v == ACCUMULATE ? rma_accumulate_layout(w->win, &remote, &in, op, maybe)
                         : rma_get_accumulate_layout(w->win, &remote, &in, &out, op, maybe));
    OK(maybe ? rma_request_wait(maybe) : rma_flush_local(w->win, rank));

    if (reads) copy_stream(&result, want, &there, model + place, moved);
    if (v == PUT) copy_stream(&there, model + place, &source, data, moved);
    if (v > GET)
        for (int64_t i = 0; i < source.bytes; i += rma_layout_bounds(rma_layout_of(type)).size)
            model_apply(op, type, model + place + there.offsets[i], data + source.offsets[i]);
    SAME(buffer_end(to), want, result.span);
    SAME(buffer_end(from), data, source.span);
    char *image = zeroes(there.span);
    OK(rma_flush(w->win, rank));
    OK(rma_get(AT(*w, rank, place), image, there.span));
    OK(rma_flush(w->win, rank));
    SAME(image, model + place, there.span);
    side *sides[] = {&there, &source, &result};
    for (int i = 0; i < COUNT_OF(sides); i++) side_free(sides[i]);
}

CASE(random_layouts_and_ops_agree_with_their_type_maps, EACH_FLAVOUR)
{
    FOR_EACH_KIND(on_device)
    {
        for (int own = 0; own < 2; own++) {
            int rank = own ? job.rank : job.next;
            char *model = pattern(0, SPAN_MAX), *image = zeroes(SPAN_MAX);
            part p = part_open(on_device, model, SPAN_MAX);
            uint64_t state = seeded((job.rank * FLAVOURS + (int)job.flavour) * 4 + 2 * on_device + own);
            for (int round = 0; round < (on_device ? 64 : 16); round++) {
                note("round %d, window on device %d, own %d", round, on_device, own);
                one_transfer(&p.w, rank, model, &state, (verb)(round % VERBS), round / VERBS % 4);
            }
            OK(rma_get(AT(p.w, rank, 0), image, SPAN_MAX));
            part_close(&p);
            SAME(image, model, SPAN_MAX);
        }
    }
}

/* Over twice the size of a lane's buffer, with elements that do not divide it. */
CASE(long_transfers_pass_in_pieces, EACH_FLAVOUR)
{
    NEEDS(job.flavour != SHARED && job.flavour != ON_MEM_ALLOC); /* they go the way of an allocated one */
    const rma_type type = RMA_PAIR_INT64_INT32;
    const int64_t extent = 16, count = 140003, bytes = count * extent;
    char *first = pattern(1, bytes), *second = pattern(2, bytes), *best = copy_of(first, bytes);
    char *fetched = copy_of(first, bytes), *blank = zeroes(bytes);
    for (int64_t i = 0; i < bytes; i += extent) {
        model_apply(RMA_MAXLOC, type, best + i, second + i);
        memset(fetched + i + 12, 0, 4);
    }
    FOR_EACH_KIND(on_device)
    {
        for (int round = 0; round < (on_device ? 4 : 1); round++) {
            bool local = !(round & 1);
            int rank = round & 2 ? job.rank : job.next;
            note("round %d, window on device %d", round, on_device);
            part p = part_open(on_device, blank, bytes);
            buffer put = buffer_of(local, first, bytes), operand = buffer_of(local, second, bytes);
            buffer old = buffer_of(local, blank, bytes), got = buffer_of(local, blank, bytes);
            for (int again = 0; again < 2; again++) { /* the first fetches the key for direct access */
                OK(rma_put(AT(p.w, rank, 0), again ? put.at : blank, bytes));
                OK(rma_flush(p.w.win, rank));
            }
            OK(rma_get_accumulate(AT(p.w, rank, 0), operand.at, old.at, count, type, RMA_MAXLOC));
            OK(rma_flush(p.w.win, rank));
            OK(rma_get(AT(p.w, rank, 0), got.at, bytes));
            SAME(part_close(&p), best, bytes);
            SAME(buffer_end(old), fetched, bytes);
            SAME(buffer_end(got), best, bytes);
            buffer_end(put);
            buffer_end(operand);
        }
    }
}

CASE(a_swap_takes_each_operand_from_either_kind, EACH_FLAVOUR)
{
    FOR_EACH_KIND(on_device)
    {
        part p = part_open(on_device, zeroes(WORD), WORD);
        for (int round = 0; round < 16; round++) {
            int now = round / 2;
            bool hits = round % 2;
            buffer expected = word_of(now & 1, hits ? now : -1),
                   desired = word_of(now & 2, hits ? now + 1 : 99);
            buffer old = word_of(now & 4, -1);
            rma_request *request;
            OK(rma_rcompare_swap(AT(p.w, job.next, 0), expected.at, desired.at, old.at, RMA_INT64, &request));
            OK(rma_request_wait(&request));
            EQUAL(word_end(old), now);
            buffer_end(expected);
            buffer_end(desired);
        }
        EQUAL(*(int64_t *)part_close(&p), 8);
    }
}

enum { CELLS = 600, ADDS = 40 };

static void add_in_every_way(int thread, void *argument)
{
    const window *w = argument;
    int64_t ones[CELLS], latest = -1;
    for (int i = 0; i < CELLS; i++) ones[i] = 1;
    buffer operands = buffer_of(thread != 0, ones, sizeof ones), old = word_of(thread != 1, 0);
    for (int i = 0; i < ADDS; i++) {
        int64_t seen;
        OK(rma_accumulate(AT(*w, 0, 0), operands.at, CELLS, RMA_INT64, RMA_SUM));
        OK(rma_fetch_op(AT(*w, 0, 0), operands.at, old.at, RMA_INT64, RMA_SUM));
        OK(rma_flush(w->win, 0));
        gpu_copy(&seen, old.at, WORD);
        CHECK(seen > latest + 1);
        latest = seen;
    }
    buffer_end(operands);
    buffer_end(old);
}

CASE(no_update_is_lost_among_ranks_and_threads, EACH_FLAVOUR)
{
    FOR_EACH_KIND(on_device)
    {
        part p = part_open(on_device, zeroes(CELLS * WORD), CELLS * WORD);
        on_threads(add_in_every_way, &p.w);
        const int64_t *cells = part_close(&p);
        for (int i = 0; i < CELLS && job.rank == 0; i++)
            EQUAL(cells[i], (i ? 1 : 2) * job.size * THREADS * ADDS);
    }
}

CASE(locks_fences_and_signals_work_where_only_some_parts_are_on_a_device, ONCE)
{
    buffer memory = buffer_of(job.rank % 2 == 0, zeroes(3 * WORD), 3 * WORD),
           mine = word_of(true, job.rank + 1);
    driver_context context = gpu_context();
    rma_win *win;
    void *base;
    int64_t seen = 0;
    OK(rma_win_create(job.world, memory.at, memory.bytes, NULL, &win));
    FAILS(memory.on_device ? RMA_ERR_NOT_MAPPED : RMA_OK, rma_win_pointer(win, job.rank, &base));
    OK(rma_lock(win, 0, RMA_LOCK_EXCLUSIVE));
    OK(rma_accumulate(win, 0, 0, mine.at, 1, RMA_INT64, RMA_SUM));
    OK(rma_unlock(win, 0));
    OK(rma_fence(win));
    OK(rma_get(win, 0, 0, &seen, WORD));
    OK(rma_fence(win));
    EQUAL(seen, job.size * (job.size + 1) / 2);
    OK(rma_put_notify(win, job.next, WORD, mine.at, WORD, win, 2 * WORD, 7, RMA_REPLACE));
    OK(rma_wait_signal(win, 2 * WORD, RMA_EQ, 7, NULL));
    gpu_copy(&seen, memory.at + WORD, WORD);
    EQUAL(seen, job.previous + 1);
    CHECK(gpu_context() == context);
    OK(rma_win_free(win));
    buffer_end(memory);
    buffer_end(mine);
}

enum { REGIONS = 5, REGION = 512 };

/* Host, device, device (which may touch), the other device, and host. */
static void scatter(buffer *regions, int64_t *addresses, const char *content)
{
    for (int i = 0; i < REGIONS; i++) {
        const char *from = content + i * REGION;
        regions[i] = i % 4 ? (buffer){gpu_clone_on(i == 3, from, REGION), REGION, true}
                           : buffer_of(false, from, REGION);
        addresses[i] = (intptr_t)regions[i].at;
    }
}

CASE(one_operation_may_span_memory_of_several_kinds, ONCE)
{
    const int64_t bytes = REGIONS * REGION;
    char *data = pattern(1, bytes), *before = pattern(2, bytes), *after = zeroes(bytes);
    for (int64_t i = 0; i < bytes; i++) after[i] = (char)(data[i] ^ before[i]);
    buffer attached[REGIONS], local[REGIONS];
    int64_t mine[REGIONS], here[REGIONS], *all = zeroes(job.size * (int64_t)sizeof mine);
    scatter(attached, mine, before);
    scatter(local, here, data);
    rma_win *win;
    OK(rma_win_create_dynamic(job.world, NULL, &win));
    for (int i = 0; i < REGIONS; i++) OK(rma_win_attach(win, attached[i].at, REGION));
    OK(rma_allgather(job.world, mine, all, sizeof mine));

    rma_layout *far, *near;
    OK(rma_layout_indexed_block(REGIONS, REGION, all + job.next * REGIONS, rma_layout_of(RMA_UINT8), &far));
    OK(rma_layout_indexed_block(REGIONS, REGION, here, rma_layout_of(RMA_UINT8), &near));
    rma_remote remote = {job.next, 0, 1, far};
    OK(rma_accumulate_layout(win, &remote, &(rma_local){NULL, 1, near}, RMA_BXOR, NULL));
    OK(rma_flush(win, job.next));
    OK(rma_get_layout(win, &remote, &(rma_local){NULL, 1, near}, NULL));
    OK(rma_win_free(win));
    for (int i = 0; i < REGIONS; i++) {
        SAME(buffer_end(attached[i]), after + i * REGION, REGION);
        SAME(buffer_end(local[i]), after + i * REGION, REGION);
    }
    rma_layout_free(far);
    rma_layout_free(near);
}

CASE(a_column_takes_one_copy, ONCE)
{
    NEEDS(gpu_stand_in());
    enum { ROWS = 1000 };
    window w = window_open_on(job.world, ALLOCATED, ROWS * WORD, 0);
    const int64_t *cells = pattern(0, 3 * ROWS * WORD);
    buffer matrix = buffer_of(true, cells, 3 * ROWS * WORD);
    rma_layout *column;
    OK(rma_layout_vector(ROWS, 1, 3 * WORD, rma_layout_of(RMA_INT64), &column));
    int64_t before = gpu_stand_in()->copies;
    OK(rma_put_layout(w.win, &(rma_remote){job.rank, 0, ROWS, rma_layout_of(RMA_INT64)},
                      &(rma_local){matrix.at, 1, column}, NULL));
    EQUAL(gpu_stand_in()->copies - before, 1);
    for (int i = 0; i < ROWS; i++) EQUAL(w.words[i], cells[3 * i]);
    rma_layout_free(column);
    buffer_end(matrix);
    window_close(&w);
}

static bool asks_the_driver(rma_team *team, uint64_t flags)
{
    window w = window_open_on(team, ALLOCATED, 2 * WORD, flags);
    int64_t before = gpu_stand_in()->questions;
    OK(rma_put(AT(w, job.rank, 0), w.base + WORD, WORD)); /* from neither the stack nor the heap */
    window_close(&w);
    return gpu_stand_in()->questions != before;
}

CASE(the_flag_and_the_setting_keep_the_driver_out, ONCE)
{
    NEEDS(gpu_stand_in());
    rma_context *context;
    rma_team *team;
    OK(context_with("RMA_CUDA", "off", &context));
    OK(team_like(job.world, context, &team));
    CHECK(asks_the_driver(job.world, 0));
    CHECK(!asks_the_driver(job.world, RMA_WIN_HOST_BUFFERS));
    CHECK(!asks_the_driver(team, 0));
    barrier();
    OK(rma_context_destroy(context));
}

CASE(the_program_need_not_wait_for_its_blocking_copies, ONCE)
{
    window w = window_open_on(job.world, ALLOCATED, WORD, 0);
    buffer word = word_of(true, 0);
    for (int64_t round = 1; round < 4; round++) {
        gpu_copy_only(word.at, &round, WORD);
        OK(rma_put(AT(w, job.next, 0), word.at, WORD));
        EQUAL(rma_flush(w.win, job.next), RMA_OK);
        EQUAL(word_get(&w, job.next, 0), round);
    }
    buffer_end(word);
    window_close(&w);
}

CASE(nor_for_those_to_any_allocation_of_a_layout_of_addresses, ONCE)
{
    enum { PARTS = 3 };
    window w = window_open_on(job.world, ALLOCATED, PARTS * WORD, 0);
    for (int late = 1; late < PARTS; late++) {
        buffer words[PARTS];
        int64_t addresses[PARTS];
        rma_layout *all;
        for (int i = 0; i < PARTS; i++) addresses[i] = (intptr_t)(words[i] = word_of(i > 0, 0)).at;
        OK(rma_layout_indexed_block(PARTS, 1, addresses, rma_layout_of(RMA_INT64), &all));
        gpu_copy_only(words[late].at, &(int64_t){7}, WORD);
        OK(rma_put_layout(w.win, &(rma_remote){job.next, 0, PARTS, rma_layout_of(RMA_INT64)},
                          &(rma_local){NULL, 1, all}, NULL));
        OK(rma_flush(w.win, job.next));
        EQUAL(word_get(&w, job.next, late), 7);
        rma_layout_free(all);
        for (int i = 0; i < PARTS; i++) buffer_end(words[i]);
    }
    window_close(&w);
}

CASE(another_threads_capture_of_a_graph_goes_on, ONCE)
{
    NEEDS(gpu_stand_in());
    part p = part_open(true, &(int64_t){1}, WORD);
    buffer word = word_of(true, 2);
    gpu_stand_in()->capturing = true;
    barrier();
    OK(rma_accumulate(AT(p.w, job.next, 0), word.at, 1, RMA_INT64, RMA_SUM));
    settle(&p.w);
    gpu_stand_in()->capturing = false;
    CHECK(!gpu_stand_in()->capture_broken);
    EQUAL(*(int64_t *)part_close(&p), 3);
    buffer_end(word);
}

CASE(buffers_on_the_stack_or_in_static_data_need_no_question, ONCE)
{
    NEEDS(gpu_stand_in());
    static uint64_t fixed = 7;
    window w = window_open_on(job.world, ALLOCATED, WORD, 0);
    int64_t before = gpu_stand_in()->questions;
    OK(rma_put(AT(w, job.next, 0), &fixed, WORD));
    OK(rma_flush(w.win, job.next));
    EQUAL(word_update(&w, job.next, 0, 1, RMA_SUM), 7);
    EQUAL(gpu_stand_in()->questions, before);
    window_close(&w);
}

CASE(memory_that_runs_off_the_device_is_refused, ONCE)
{
    NEEDS(gpu_stand_in());
    window w = window_open_on(job.world, DYNAMIC, KIB, 0);
    buffer word = word_of(true, 1);
    rma_win *win;
    FAILS(RMA_ERR_ARG, rma_put(AT(w, job.next, 0), word.at, KIB));
    FAILS(RMA_ERR_ARG, rma_get(AT(w, job.next, 0), word.at, KIB));
    FAILS(RMA_ERR_ARG, rma_win_attach(w.win, word.at, KIB));
    FAILS(RMA_ERR_ARG, rma_win_create(job.world, word.at, KIB, NULL, &win));
    buffer_end(word);
    window_close(&w);
}

/* The error comes from the call or from its flush. */
static void check_driver_error(const window *w, rma_status status)
{
    FAILS(RMA_ERR_SYSTEM, status == RMA_OK ? rma_flush(w->win, job.next) : status);
    CHECK(strstr(rma_last_error(), "CUDA error 719"));
}

CASE(a_failed_copy_is_reported_and_the_window_lives_on, EACH_FLAVOUR)
{
    NEEDS(gpu_stand_in());
    FOR_EACH_KIND(on_device)
    {
        part p = part_open(on_device, &(int64_t){1}, WORD);
        buffer word = word_of(!on_device, 2);
        gpu_stand_in()->failing = true;
        barrier();
        check_driver_error(&p.w, rma_put(AT(p.w, job.next, 0), word.at, WORD));
        check_driver_error(&p.w, rma_get(AT(p.w, job.next, 0), word.at, WORD));
        check_driver_error(&p.w, rma_accumulate(AT(p.w, job.next, 0), word.at, 1, RMA_INT64, RMA_SUM));
        rma_request *request;
        rma_status status = rma_rget(AT(p.w, job.next, 0), word.at, WORD, &request);
        FAILS(RMA_ERR_SYSTEM, status == RMA_OK ? rma_request_wait(&request) : status);
        barrier();
        gpu_stand_in()->failing = false;
        barrier();
        OK(rma_accumulate(AT(p.w, job.next, 0), word.at, 1, RMA_INT64, RMA_SUM));
        EQUAL(*(int64_t *)part_close(&p), 3);
        buffer_end(word);
    }
}
