/* Remote calls. */
#include "harness.h"

#include <string.h>

enum { REVERSE, COUNT, COPY, MISBEHAVE, FAIL, MISSING };

/* Answers with as much of the payload as fits, backwards. */
static rma_status reverse(rma_invocation *call)
{
    CHECK((uintptr_t)call->payload % _Alignof(max_align_t) == 0 &&
          (uintptr_t)call->reply % _Alignof(max_align_t) == 0);
    EQUAL(call->origin, job.previous);
    call->reply_bytes = call->payload_bytes < call->reply_room ? call->payload_bytes : call->reply_room;
    for (int64_t i = 0; i < call->reply_bytes; i++)
        ((char *)call->reply)[i] = ((const char *)call->payload)[call->payload_bytes - 1 - i];
    return RMA_OK;
}

/* Counts in plain memory, as only handlers that run one at a time can. */
static rma_status count(rma_invocation *call)
{
    uint64_t *counter = call->argument, old = __atomic_load_n(counter, __ATOMIC_RELAXED);
    __atomic_store_n(counter, old + 1, __ATOMIC_RELEASE);
    if (call->reply_room) memcpy(call->reply, &old, (size_t)(call->reply_bytes = WORD));
    return RMA_OK;
}

/* Adds word 0 to word 1, and clears it. */
static rma_status copy(rma_invocation *call)
{
    uint64_t *words = call->argument;
    words[1] += words[0];
    words[0] = 0;
    return RMA_OK;
}

static _Atomic rma_route origin_route;

static rma_status misbehave(rma_invocation *call)
{
    uint64_t word = 5;
    FAILS(RMA_ERR_SYNC, rma_call(call->win, call->origin, COUNT, NULL, 0, NULL, NULL));
    FAILS(RMA_ERR_SYNC, rma_barrier(job.world));
    FAILS(RMA_ERR_SYNC, rma_fence(call->win));
    FAILS(RMA_ERR_SYNC, rma_lock(call->win, call->origin, RMA_LOCK_SHARED));
    FAILS(RMA_ERR_SYNC, rma_win_free(call->win));
    FAILS(RMA_ERR_SYNC, rma_wait_signal(call->win, 0, RMA_EQ, 77, NULL));
    FAILS(RMA_ERR_SYNC, rma_win_set_handler(call->win, MISSING, count, NULL));
    if (job.size > 1 && origin_route != RMA_ROUTE_MAPPED)
        FAILS(RMA_ERR_SYNC, rma_put(call->win, call->origin, 0, &word, WORD));
    OK(rma_accumulate(call->win, job.rank, 0, &word, 0, RMA_UINT64, RMA_SUM));
    rma_status status = rma_accumulate(call->win, job.rank, 0, &word, 1, RMA_UINT64, RMA_SUM);
    if (!(rma_win_flags(call->win) & RMA_WIN_NIC_ATOMICS)) return status;
    FAILS(RMA_ERR_SYNC, status);
    return rma_put(call->win, job.rank, 0, &word, WORD);
}

/* With a payload, it claims too long a reply. */
static rma_status fail(rma_invocation *call)
{
    call->reply_bytes = call->reply_room + 1;
    return call->payload_bytes ? RMA_OK : RMA_ERR_RANGE;
}

static window with_handlers(window w)
{
    static const rma_handler handlers[] = {reverse, count, copy, misbehave, fail};
    for (int i = 0; i < COUNT_OF(handlers); i++) OK(rma_win_set_handler(w.win, i, handlers[i], w.base));
    barrier();
    return w;
}

static int64_t draw_length(uint64_t *state)
{
    static const int64_t limits[] = {2, 100, 5000, 600000};
    return draw_below(state, limits[draw_below(state, COUNT_OF(limits))]);
}

CASE(payloads_and_replies_of_any_size_arrive_whole, EACH_FLAVOUR)
{
    enum { AT_ONCE = 4 };
    window w = with_handlers(window_open(WORD));
    uint64_t state = seeded(job.rank);
    for (int round = 0; round < 2 + rounds(10); round++) {
        rma_reply replies[AT_ONCE];
        rma_request *requests[AT_ONCE];
        int64_t sent[AT_ONCE], got[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++) {
            char *payload = pattern(i, sent[i] = draw_length(&state));
            int64_t room = draw_length(&state);
            replies[i] = (rma_reply){zeroes(room + 1), room, &got[i]};
            OK(rma_call(w.win, job.next, REVERSE, payload, sent[i], &replies[i],
                        round % 2 ? &requests[i] : NULL));
            memset(payload, 0, (size_t)sent[i]);
        }
        for (int i = 0; i < AT_ONCE; i++) {
            const char *payload = pattern(i, sent[i]), *reply = replies[i].data;
            OK(round % 2 ? rma_request_wait(&requests[i]) : rma_flush_local(w.win, job.next));
            EQUAL(got[i], sent[i] < replies[i].room ? sent[i] : replies[i].room);
            for (int64_t byte = 0; byte < got[i]; byte++) EQUAL(reply[byte], payload[sent[i] - 1 - byte]);
            FILLED(reply + got[i], 0, replies[i].room + 1 - got[i]);
        }
    }
    window_close(&w);
}

static void call_from_thread(int thread, void *argument)
{
    const window *w = argument;
    rma_win *stream;
    OK(rma_win_stream(w->win, &stream));
    for (int i = 0; i < rounds(2000); i++)
        OK(rma_call(thread ? stream : w->win, 0, COUNT, NULL, 0, NULL, NULL));
    OK(rma_win_free(stream));
}

CASE(handlers_run_once_each_and_one_at_a_time, EACH_FLAVOUR)
{
    window w = with_handlers(window_open(WORD));
    on_threads(call_from_thread, &w);
    settle(&w);
    EQUAL(word_get(&w, 0, 0), THREADS * job.size * rounds(2000));
    window_close(&w);
}

CASE(a_call_keeps_its_place_among_other_operations, EACH_FLAVOUR)
{
    window w = with_handlers(window_open(100 * KIB));
    uint64_t *data = zeroes(w.bytes), *got = zeroes(w.bytes), sum = 0;
    for (int round = 1; round <= 10 + rounds(100); round++) {
        got[0] = got[1] = 1;
        data[0] = (uint64_t)round;
        data[1] = sum;
        if (round % 3)
            OK(rma_put(AT(w, job.next, 0), data, round % 3 == 1 ? WORD : w.bytes));
        else
            OK(rma_accumulate(AT(w, job.next, 0), data, 1, RMA_UINT64, RMA_SUM));
        OK(rma_call(w.win, job.next, COPY, NULL, 0, NULL, NULL));
        if (round % 2)
            OK(rma_get(AT(w, job.next, 0), got, round % 4 == 1 ? 2 * WORD : 8 * KIB));
        else
            OK(rma_get_accumulate(AT(w, job.next, 0), NULL, got, 2, RMA_UINT64, RMA_NO_OP));
        OK(rma_flush_local(w.win, job.next));
        EQUAL(got[0], 0);
        EQUAL(got[1], sum += (uint64_t)round);
    }
    window_close(&w);
}

CASE(a_handler_runs_while_its_rank_is_outside_the_library, EACH_FLAVOUR)
{
    enum { CALLS = 5 };
    window w = with_handlers(window_open(WORD));
    for (int i = 0; job.rank == 0 && i < CALLS * job.size; i++) {
        uint64_t old;
        OK(rma_call(w.win, i / CALLS, COUNT, NULL, 0, &(rma_reply){&old, WORD, NULL}, NULL));
        OK(rma_flush_local(w.win, i / CALLS));
        EQUAL(old, i % CALLS);
    }
    while (__atomic_load_n(w.words, __ATOMIC_ACQUIRE) != CALLS) pause_ms(1);
    window_close(&w);
}

CASE(a_handler_may_update_its_own_part_and_nothing_that_could_wait, ONCE)
{
    for (flavour kind = ALLOCATED; kind <= ON_MALLOC; kind += ON_MALLOC) {
        window w = with_handlers(window_open_on(job.world, kind, WORD, 0));
        rma_route route;
        OK(rma_win_route(w.win, job.previous, &route));
        origin_route = route;
        EQUAL(word_get(&w, job.previous, 0), 0); /* so that the fast path there is open */
        barrier();
        OK(rma_call(w.win, job.next, MISBEHAVE, NULL, 0, NULL, NULL));
        settle(&w);
        EQUAL(w.words[0], 5);
        window_close(&w);
    }
}

static rma_status call_and_flush(const window *w, int index, int64_t bytes, const rma_reply *reply)
{
    rma_status status = rma_call(w->win, job.next, index, zeroes(bytes), bytes, reply, NULL);
    return status == RMA_OK ? rma_flush(w->win, job.next) : status;
}

CASE(a_call_s_error_reaches_its_caller, EACH_FLAVOUR)
{
    window w = with_handlers(window_open(WORD));
    for (int64_t room = WORD; room < MIB; room *= 10000) {
        rma_reply reply = {zeroes(room), room, NULL};
        FAILS(RMA_ERR_RANGE, call_and_flush(&w, FAIL, 0, &reply));
        FAILS(RMA_ERR_COUNT, call_and_flush(&w, FAIL, room, &reply));
        FAILS(RMA_ERR_ARG, call_and_flush(&w, MISSING, room, NULL));
        FILLED(reply.data, 0, room);
    }
    FAILS(RMA_ERR_ARG, call_and_flush(&w, RMA_HANDLERS, 0, NULL));
    FAILS(RMA_ERR_LIMIT, rma_call(w.win, job.next, COUNT, &w, RMA_CALL_MAX + INT64_C(1), NULL, NULL));
    OK(call_and_flush(&w, COUNT, 0, NULL));
    EQUAL(word_get(&w, job.next, 0), 1);
    window_close(&w);
}

CASE(mutexes_locks_and_notifications_leave_a_call_s_error_to_the_caller, EACH_FLAVOUR)
{
    enum { MUTEX_LOCK, MUTEX_UNLOCK, LOCK, NOTIFY, STEPS };
    window signals = window_open_on(job.world, ALLOCATED, WORD, 0);
    window w = with_handlers(window_open(3 * WORD));
    rma_mutex mutex = {w.win, job.next, 0, WORD};
    int steps = rma_check_is_on() ? NOTIFY : STEPS; /* the checker flushes before a notification */
    for (int step = job.flavour < DYNAMIC ? 0 : LOCK; step < steps; step++) {
        uint64_t answer = 0;
        rma_request *request = NULL;
        rma_status status =
            rma_call(w.win, job.next, FAIL, NULL, 0, &(rma_reply){&answer, WORD, NULL}, &request);
        if (step < LOCK) OK(step == MUTEX_LOCK ? rma_mutex_lock(&mutex) : rma_mutex_unlock(&mutex));
        if (step == LOCK) OK(rma_lock(w.win, job.next, RMA_LOCK_SHARED));
        if (step == NOTIFY)
            OK(rma_put_notify(AT(w, job.next, 2 * WORD), &step, sizeof step, signals.win, 0, 1, RMA_SUM));
        FAILS(RMA_ERR_RANGE, status == RMA_OK ? rma_request_wait(&request) : status);
        if (step == LOCK) OK(rma_unlock(w.win, job.next));
        OK(rma_flush(w.win, job.next));
    }
    OK(rma_wait_signal(signals.win, 0, RMA_EQ, steps == STEPS, NULL));
    window_close(&signals);
    window_close(&w);
}
