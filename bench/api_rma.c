/* The benchmark's calls through librma's C API. */
#include "api.h"

#include <err.h>
#include <rma/rma.h>
#include <stdio.h>
#include <stdlib.h>

#define MUST(call) ((call) == RMA_OK ? (void)0 : errx(1, "%s: %s", #call, rma_last_error()))

static rma_team *world;
static rma_win *win, *streams[STREAMS];
static void *from_malloc;
static int64_t base;
static rma_local origin;
static rma_remote target;
static rma_layout *made[2];

void api_start(bench_job *job, bench_flavour flavour, int64_t bytes, bool threads)
{
    MUST(rma_init(&world));
    if (rma_team_size(world) != 2) errx(2, "needs 2 ranks");
    job->is_origin = rma_team_rank(world) == ORIGIN;
    job->is_target = !job->is_origin;
    snprintf(job->library, sizeof job->library, "librma %s", rma_version());

    void *memory = NULL;
    if (flavour == ALLOCMEM || flavour == DYNMEM)
        MUST(rma_mem_alloc(rma_team_context(world), bytes, 0, &memory));
    if (flavour == CREATE || flavour == DYNAMIC) memory = from_malloc = bench_allocate(bytes);
    if (flavour == ALLOCATE) {
        MUST(rma_win_allocate(world, bytes, NULL, &memory, &win));
    } else if (flavour >= DYNAMIC) {
        MUST(rma_win_create_dynamic(world, NULL, &win));
        MUST(rma_win_attach(win, memory, bytes));
        base = api_sum(job->is_target ? (intptr_t)memory : 0);
    } else {
        MUST(rma_win_create(world, memory, bytes, NULL, &win));
    }
    job->window = memory;
    streams[0] = win;
    for (int i = 0; i < STREAMS && threads; i++) MUST(rma_win_stream(win, &streams[i]));
}

void api_stop(void)
{
    for (int i = 0; i < STREAMS && streams[STREAMS - 1]; i++) MUST(rma_win_free(streams[i]));
    MUST(rma_win_free(win));
    MUST(rma_finalize(world));
    free(from_malloc);
}

int64_t api_sum(int64_t value)
{
    int64_t values[2];
    MUST(rma_allgather(world, &value, values, sizeof value));
    return values[0] + values[1];
}

static rma_layout *record_layout(void)
{
    const rma_layout *word = rma_layout_of(RMA_DOUBLE);
    rma_layout *part, *record;
    MUST(rma_layout_struct(2, (int64_t[]){1, 2}, (int64_t[]){0, offsetof(bench_part, position)},
                           (const rma_layout *[]){word, word}, &part));
    MUST(rma_layout_struct(3, (int64_t[]){1, 2, 1},
                           (int64_t[]){0, offsetof(bench_record, parts), offsetof(bench_record, tail)},
                           (const rma_layout *[]){word, part, word}, &record));
    rma_layout_free(part);
    return record;
}

static rma_local describe(bench_side side, int64_t words, rma_layout **layout)
{
    const rma_layout *word = rma_layout_of(RMA_DOUBLE);
    *layout = NULL;
    if (side.stride == side.length) return (rma_local){NULL, words, word};
    if (side.stride == RECORDS) {
        *layout = record_layout();
        return (rma_local){NULL, words / RECORD_DATA, *layout};
    }
    MUST(rma_layout_vector(words / side.length, side.length, 8 * side.stride, word, layout));
    return (rma_local){NULL, 1, *layout};
}

void api_prepare(const bench_transfer *transfer)
{
    origin = describe(transfer->origin, transfer->words, &made[ORIGIN]);
    rma_local there = describe(transfer->target, transfer->words, &made[TARGET]);
    target = (rma_remote){TARGET, base, there.count, there.layout};
}

void api_release(void)
{
    rma_layout_free(made[ORIGIN]);
    rma_layout_free(made[TARGET]);
}

void api_repeat(const bench_transfer *transfer, double *local, int64_t times)
{
    const bench_op op = transfer->op;
    const int64_t words = transfer->words;
    origin.address = local;
    while (times--) {
        if (transfer->shape == SHAPE_contiguous)
            MUST(op == OP_PUT   ? rma_put(win, TARGET, base, local, 8 * words)
                 : op == OP_GET ? rma_get(win, TARGET, base, local, 8 * words)
                                : rma_accumulate(win, TARGET, base, local, words, RMA_DOUBLE, RMA_SUM));
        else
            MUST(op == OP_PUT   ? rma_put_layout(win, &target, &origin, NULL)
                 : op == OP_GET ? rma_get_layout(win, &target, &origin, NULL)
                                : rma_accumulate_layout(win, &target, &origin, RMA_SUM, NULL));
        MUST(rma_flush(win, TARGET));
    }
}

void api_burst(bench_op op, int64_t index, int stream)
{
    const int64_t at = base + 8 * index, words = op == OP_ACC_ARRAY ? ARRAY_WORDS : 1;
    rma_win *handle = streams[stream];
    int64_t seen[BURST];
    for (int i = 0; i < BURST; i++)
        MUST(op == OP_PUT         ? rma_put(handle, TARGET, at, api_ones, 8)
             : op == OP_FETCH_ADD ? rma_fetch_op(handle, TARGET, at, api_ones, &seen[i], RMA_INT64, RMA_SUM)
                                  : rma_accumulate(handle, TARGET, at, api_ones, words, RMA_INT64, RMA_SUM));
    MUST(rma_flush(handle, TARGET));
}
