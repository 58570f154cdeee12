/* The request forms of the data calls. */
#include "harness.h"

static void finish_by_waiting(rma_request **request)
{
    OK(rma_request_wait(request));
    CHECK(*request == NULL);
}

static void finish_by_testing(rma_request **request)
{
    for (bool done = false; !done;) OK(rma_request_test(request, &done));
    CHECK(*request == NULL);
}

static void use_each_form(void (*finish)(rma_request **), int64_t count)
{
    window w = window_open(count * WORD);
    uint64_t *mine = pattern(job.rank, w.bytes), *buffer = copy_of(mine, w.bytes), *twice = zeroes(w.bytes);
    for (int64_t i = 0; i < count; i++) twice[i] = 2 * mine[i];
    rma_request *request;

    OK(rma_rput(AT(w, job.next, 0), buffer, w.bytes, &request));
    finish(&request);
    memset(buffer, 0, (size_t)w.bytes);
    OK(rma_flush(w.win, job.next));
    OK(rma_rget(AT(w, job.next, 0), buffer, w.bytes, &request));
    finish(&request);
    SAME(buffer, mine, w.bytes);

    OK(rma_raccumulate(AT(w, job.next, 0), buffer, count, RMA_UINT64, RMA_SUM, &request));
    finish(&request);
    memset(buffer, 0, (size_t)w.bytes);
    OK(rma_rget_accumulate(AT(w, job.next, 0), mine, buffer, count, RMA_UINT64, RMA_REPLACE, &request));
    finish(&request);
    SAME(buffer, twice, w.bytes);

    uint64_t old = 0, seven = 7, nine = 9;
    OK(rma_rfetch_op(AT(w, job.next, 0), &seven, &old, RMA_UINT64, RMA_REPLACE, &request));
    finish(&request);
    EQUAL(old, mine[0]);
    OK(rma_rcompare_swap(AT(w, job.next, 0), &seven, &nine, &old, RMA_UINT64, &request));
    finish(&request);
    EQUAL(old, seven);
    settle(&w);
    EQUAL(w.words[0], nine);
    window_close(&w);
}

CASE(a_finished_request_frees_its_source_and_has_its_result, EACH_FLAVOUR)
{
    use_each_form(finish_by_waiting, 1);
    use_each_form(finish_by_testing, 3);
    use_each_form(finish_by_waiting, rounds(40000));
    use_each_form(finish_by_testing, rounds(20000));
}

CASE(many_requests_finish_in_any_order, EACH_FLAVOUR)
{
    int count = rounds(3000);
    window w = window_open(count * WORD);
    for (int i = 0; i < count; i++) w.words[i] = (uint64_t)i * 100 + (uint64_t)job.rank;
    settle(&w);
    uint64_t *got = zeroes(w.bytes);
    rma_request **requests = zeroes(count * (int64_t)sizeof(rma_request *));
    for (int i = 0; i < count; i++) OK(rma_rget(AT(w, i % job.size, i * WORD), &got[i], WORD, &requests[i]));
    for (int i = count - 1; i >= 0; i--) {
        finish_by_waiting(&requests[i]);
        EQUAL(got[i], i * 100 + i % job.size);
    }
    window_close(&w);
}

CASE(a_request_may_be_given_up_or_outlive_its_window, EACH_FLAVOUR)
{
    int64_t half = 100 * KIB;
    window w = window_open(2 * half);
    memcpy(w.base + half, pattern(job.rank, half), (size_t)half);
    settle(&w);
    char *abandoned = zeroes(half), *late = zeroes(half);
    rma_request *request;
    OK(rma_rput(AT(w, job.next, 0), pattern(job.rank, half), half, &request));
    rma_request_free(request);
    OK(rma_rget(AT(w, job.next, half), abandoned, half, &request));
    rma_request_free(request);
    settle(&w);
    SAME(w.base, pattern(job.previous, half), half);
    SAME(abandoned, pattern(job.next, half), half);

    OK(rma_rget(AT(w, job.next, half), late, half, &request));
    window_close(&w);
    finish_by_waiting(&request);
    SAME(late, abandoned, half);
}

CASE(a_null_request_is_complete_and_mapped_memory_gives_no_other, ONCE)
{
    NEEDS(!rma_check_is_on()); /* which holds operations back */
    window w = window_open(WORD);
    rma_request *request = (rma_request *)&w;
    OK(rma_rput(AT(w, job.rank, 0), &(uint64_t){3}, WORD, &request));
    CHECK(request == NULL);
    EQUAL(w.words[0], 3);
    bool done = false;
    OK(rma_request_test(&request, &done));
    CHECK(done);
    finish_by_waiting(&request);
    rma_request_free(NULL);
    window_close(&w);
}

CASE(a_request_becomes_ready_with_its_result, EACH_FLAVOUR)
{
    window w = window_open(WORD);
    uint64_t got = 0;
    rma_request *request;
    w.words[0] = 9;
    settle(&w);
    OK(rma_rget(AT(w, job.next, 0), &got, WORD, &request));
    while (!rma_request_is_ready(request)) rma_progress(job.context);
    EQUAL(got, 9);
    OK(rma_request_wait(&request));
    window_close(&w);
}
