/* Lists the ways that a copy can take, and holds the trials between them. */
#include "protocol/way.h"

#include "protocol/assist.h"
#include "protocol/completion.h"
#include "protocol/rdma.h"

enum {
    DIRECT_USUAL = 4 << 10,
    ASSISTED_USUAL = 256 << 10,
    RUN_BYTES = 1 << 20,
    RUN_MIN = 8,
    RUN_MAX = 64,  /* calls, which is enough to take in the flush of a burst */
    REST_MIN = 64, /* runs between trials, which doubles while they agree */
    REST_DOUBLINGS = 3,
    CALL_NS = 4000, /* with a nanosecond for each byte, more than any way takes */
};

/* Another way must win clearly, and only counts if the program's time goes into these calls. */
static void conclude(way_trial *trial, way usual, int64_t bytes)
{
    way best = usual;
    float least = trial->costs[usual] * 0.9F;
    bool matters = trial->costs[usual] * (float)bytes < (float)(CALL_NS + bytes);
    for (way each = 0; each < WAYS && matters; each++)
        if (trial->costs[each] > 0 && trial->costs[each] < least) least = trial->costs[best = each];
    uint8_t chosen = best == usual ? 0 : (uint8_t)(best + 1);
    *trial =
        (way_trial){.chosen = chosen,
                    .rest = chosen == trial->chosen ? (uint8_t)min64(trial->rest + 1, REST_DOUBLINGS) : 0};
}

static NOINLINE void end_step(way_trial *trial, unsigned possible, way usual, int64_t bytes, int64_t now)
{
    int32_t run = (int32_t)min64(max64(RUN_BYTES / bytes, RUN_MIN), RUN_MAX);
    if (trial->step && trial->step % 2 == 0)
        trial->costs[trial->step / 2 - 1] = (float)(now - trial->began) / (float)trial->bytes;
    trial->step++;
    while (trial->step <= 2 * WAYS && !(possible >> (trial->step - 1) / 2 & 1)) trial->step++;
    trial->calls = trial->step % 2 ? run / 2 : run;
    trial->began = now;
    trial->bytes = 0;
    if (trial->step <= 2 * WAYS) return;
    conclude(trial, usual, bytes);
    trial->calls = run * REST_MIN << trial->rest;
}

way way_next(way_trial *trial, unsigned possible, way usual, int64_t bytes, int64_t (*clock)(void *),
             void *argument)
{
    if (UNLIKELY(!trial->bytes && !trial->calls)) trial->calls = RUN_MAX; /* a few calls need no trial */
    if (UNLIKELY(!trial->calls)) {
        int64_t now = clock(argument);
        if (!trial->calls) end_step(trial, possible, usual, bytes, now);
    }
    trial->calls--;
    trial->bytes += bytes;
    way taken = trial->step ? (way)((trial->step - 1) / 2) : trial->chosen ? (way)(trial->chosen - 1) : usual;
    return possible >> taken & 1 ? taken : usual;
}

/* A run by messages is over only when they are complete. A failure shows at the next flush. */
static int64_t clock_when_complete(void *to)
{
    completion_await_messages(to);
    return clock_ns();
}

static way choose(target *to, const operation *what)
{
    const endpoint *link = channel_endpoint(to->channel);
    if (!link->transport->copies_at_once) return WAY_DIRECT;
    int64_t block = rdma_block_bytes(what);
    bool assisted = link->peer_polls && block >= ASSIST_MIN && !what->layout && !what->source.layout &&
                    !what->result.layout;
    way usual = assisted && block >= ASSISTED_USUAL ? WAY_ASSISTED
                : block >= DIRECT_USUAL             ? WAY_DIRECT
                                                    : WAY_MESSAGES;
    if (!link->peer_polls) return usual;
    int class = (int)min64(63 - __builtin_clzl((uint64_t)block / WAY_BLOCK_MIN | 1), WAY_CLASSES - 1);
    return way_next(&per_worker_of(channel_worker(to->channel))->trials[what->kind == ACCESS_GET][class],
                    1U << WAY_MESSAGES | 1U << WAY_DIRECT | (unsigned)assisted << WAY_ASSISTED, usual,
                    what->bytes, clock_when_complete, to);
}

rma_status way_try_direct(target *to, const operation *what, bool *done)
{
    catalogue *regions = to->region.private_regions;
    way taken =
        (to->region.route == ROUTE_RDMA || regions) && rdma_suits(to, what) ? choose(to, what) : WAY_MESSAGES;
    if (taken == WAY_MESSAGES) return RMA_OK;
    catalogue_entry *held = NULL;
    if (regions) { /* without a key, that endpoint takes offsets for the owner's addresses, as a dynamic
                      window does */
        TRY(channel_direct_endpoint(to->channel, to->handle->group, to->region.rank, TRANSPORT_NODE,
                                    &to->rdma.endpoint));
        if (!(held = catalogue_hold(regions, what->low, what->high - what->low))) return RMA_OK;
    }
    rma_status status = (taken == WAY_DIRECT ? rdma_transfer : assist_transfer)(to, what, done);
    if (held) catalogue_release(held);
    return status;
}
