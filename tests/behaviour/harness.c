/* The checks, windows and scratch memory of the behaviour cases. */
#include "harness.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { GUARD_BYTE = 0xa5 };

void check_equal(const char *file, int line, const char *text, int64_t got, int64_t want)
{
    if (got != want) fail_at(file, line, text, "%" PRId64 ", but should be %" PRId64, got, want);
}

void check_same(const char *file, int line, const char *text, const void *got, const void *want,
                int64_t bytes)
{
    if (memcmp(got, want, (size_t)bytes) == 0) return;
    const unsigned char *a = got, *b = want;
    int64_t first = 0, last = 0, count = 0;
    for (int64_t i = 0; i < bytes; i++) {
        if (a[i] == b[i]) continue;
        if (!count++) first = i;
        last = i;
    }
    fail_at(file, line, text,
            "%" PRId64 " of %" PRId64 " bytes differ, from %" PRId64
            " (%02x, but should be %02x) to %" PRId64,
            count, bytes, first, a[first], b[first], last);
}

void check_filled(const char *file, int line, const char *text, const void *got, int byte, int64_t bytes)
{
    const unsigned char *a = got;
    if (bytes == 0 || (a[0] == byte && memcmp(a, a + 1, (size_t)bytes - 1) == 0)) return;
    check_same(file, line, text, got, memset(zeroes(bytes), byte, (size_t)bytes), bytes);
}

void check_status(const char *file, int line, const char *text, rma_status got, rma_status want)
{
    if (got != want)
        fail_at(file, line, text, "\"%s\" (%s), but should be \"%s\"", rma_status_string(got),
                got ? rma_last_error() : "", rma_status_string(want));
    if (got != RMA_OK && !*rma_last_error()) fail_at(file, line, text, "the error has no details");
}

/* The caller's own memory for a window, between guards. */
static void provide_memory(window *w, rma_team *team)
{
    int64_t total = GUARD + w->bytes + GUARD;
    if (w->flavour == ON_MEM_ALLOC || w->flavour == DYNAMIC_MEM)
        OK(rma_mem_alloc(rma_team_context(team), total, 0, (void **)&w->base));
    else
        w->base = malloc((size_t)total);
    CHECK(w->base);
    memset(w->base, GUARD_BYTE, (size_t)total);
    w->base += GUARD;
    memset(w->base, 0, (size_t)w->bytes);
}

window window_open_on(rma_team *team, flavour kind, int64_t bytes, uint64_t flags)
{
    window w = {.bytes = bytes, .flavour = kind, .starts = zeroes(rma_team_size(team) * WORD)};
    rma_win_options options = job.options;
    options.flags |= flags;
    if (kind == ALLOCATED) {
        OK(rma_win_allocate(team, bytes, &options, &w.base, &w.win));
    } else if (kind == SHARED) {
        OK(rma_win_allocate_shared(team, bytes, &options, &w.base, &w.win));
    } else if (kind >= DYNAMIC) {
        provide_memory(&w, team);
        OK(rma_win_create_dynamic(team, &options, &w.win));
        OK(rma_win_attach(w.win, w.base, bytes));
        OK(rma_allgather(team, &(int64_t){(intptr_t)w.base}, w.starts, WORD));
    } else {
        provide_memory(&w, team);
        OK(rma_win_create(team, w.base, bytes, &options, &w.win));
    }
    return w;
}

window window_open(int64_t bytes)
{
    return window_open_on(job.world, job.flavour, bytes, 0);
}

void window_close(window *w)
{
    rma_context *context = rma_team_context(rma_win_team(w->win));
    OK(rma_win_free(w->win));
    if (w->flavour == ALLOCATED || w->flavour == SHARED) return;
    FILLED(w->base - GUARD, GUARD_BYTE, GUARD);
    FILLED(w->base + w->bytes, GUARD_BYTE, GUARD);
    if (w->flavour == ON_MEM_ALLOC || w->flavour == DYNAMIC_MEM)
        OK(rma_mem_free(context, w->base - GUARD));
    else
        free(w->base - GUARD);
}

void settle(const window *w)
{
    OK(rma_flush_all(w->win));
    OK(rma_barrier(rma_win_team(w->win)));
}

uint64_t word_get(const window *w, int rank, int64_t index)
{
    uint64_t value = UINT64_MAX;
    OK(rma_get(AT(*w, rank, index * WORD), &value, WORD));
    OK(rma_flush_local(w->win, rank));
    return value;
}

void word_put(const window *w, int rank, int64_t index, uint64_t value)
{
    OK(rma_put(AT(*w, rank, index * WORD), &value, WORD));
    OK(rma_flush(w->win, rank));
}

uint64_t word_update(const window *w, int rank, int64_t index, uint64_t operand, rma_op op)
{
    uint64_t old = UINT64_MAX;
    OK(rma_fetch_op(AT(*w, rank, index * WORD), &operand, &old, RMA_UINT64, op));
    OK(rma_flush(w->win, rank));
    return old;
}

int rounds(int full)
{
    return job.quick ? (full + 9) / 10 : full;
}

typedef struct scratch {
    struct scratch *next;
    max_align_t data[];
} scratch;

static _Atomic(scratch *) scratches;

void *zeroes(int64_t bytes)
{
    scratch *block = calloc(1, sizeof *block + (size_t)bytes);
    CHECK(block);
    block->next = atomic_exchange_explicit(&scratches, block, memory_order_relaxed);
    return block->data;
}

void *copy_of(const void *memory, int64_t bytes)
{
    return memcpy(zeroes(bytes), memory, (size_t)bytes);
}

void *pattern(int64_t key, int64_t bytes)
{
    void *memory = zeroes(bytes);
    draw_bytes(&(uint64_t){seeded(key)}, memory, bytes);
    return memory;
}

void scratch_release(void)
{
    for (scratch *block = atomic_exchange_explicit(&scratches, NULL, memory_order_relaxed), *next; block;
         block = next) {
        next = block->next;
        free(block);
    }
}

uint64_t seeded(int64_t key)
{
    uint64_t state = draw_word(&(uint64_t){job.seed}) + (uint64_t)key;
    return draw_word(&state);
}

void barrier(void)
{
    OK(rma_barrier(job.world));
}

uint64_t sum_over_ranks(uint64_t mine)
{
    uint64_t *all = zeroes(job.size * WORD), sum = 0;
    OK(rma_allgather(job.world, &mine, all, WORD));
    for (int rank = 0; rank < job.size; rank++) sum += all[rank];
    return sum;
}

void pause_ms(int milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

static int gather_in_team(const void *mine, void *all, size_t bytes, void *team)
{
    return (int)rma_allgather(team, mine, all, (int64_t)bytes);
}

rma_status team_like(rma_team *model, rma_context *context, rma_team **team)
{
    return rma_team_create(context, rma_team_rank(model), rma_team_size(model), gather_in_team, model, team);
}

rma_status context_with(const char *variable, const char *value, rma_context **context)
{
    const char *old = getenv(variable);
    if (old) old = copy_of(old, (int64_t)strlen(old) + 1);
    EQUAL(setenv(variable, value, 1), 0);
    rma_status status = rma_context_create(NULL, context);
    EQUAL(old ? setenv(variable, old, 1) : unsetenv(variable), 0);
    return status;
}

typedef struct thread_call {
    pthread_t id;
    int index;
    void (*body)(int thread, void *argument);
    void *argument;
} thread_call;

static void *thread_main(void *opaque)
{
    thread_call *call = opaque;
    note("thread %d", call->index);
    call->body(call->index, call->argument);
    return NULL;
}

void on_threads(void (*body)(int thread, void *argument), void *argument)
{
    thread_call calls[THREADS];
    for (int i = 0; i < THREADS; i++) {
        calls[i] = (thread_call){.index = i, .body = body, .argument = argument};
        EQUAL(pthread_create(&calls[i].id, NULL, thread_main, &calls[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) EQUAL(pthread_join(calls[i].id, NULL), 0);
}
