/* Fuzzes the receive path, from a transport's deliver() to the windows' memory and the replies.
 *
 * An input is a byte that chooses the windows, and steps: batches from the peer, and calls by the context,
 * which give replies something to answer and locks something to wait for. A call that waits takes the next
 * batches. The first inputs are recordings of real traffic, so they follow the protocol as it changes. */
#include "channel/poll.h"
#include "mirror.h"
#include "require.h"
#include "support/random.h"

typedef enum action {
    BATCH,
    STALL, /* or go on */
    TOGGLE_REGION,
    PUT,
    PUT_LONG,
    GET,
    GET_LONG,
    ACCUMULATE,
    FETCH,
    SWAP,
    PUT_LAYOUT,
    GET_LAYOUT,
    FETCH_LAYOUT,
    FLUSH,
    LOCK,
    UNLOCK,
    LOCK_OWN,
    UNLOCK_OWN,
    FENCE,
    COMPLETE,
    GATHER,
    ACTIONS
} action;

/* A batch's bytes follow its step. */
typedef struct step {
    uint8_t action, flavour;
    uint16_t bytes;
} step;

enum { INPUT_MAX = 8192, COUNT = 3 };

static const uint8_t *input;
static size_t input_left;
static bool in_call;

/* An access ends where its memory does, or across two regions, so that a small change makes a bad one. */
static int64_t place(flavour kind, int64_t bytes)
{
    if (kind != FLAVOUR_DYNAMIC) return (kind == FLAVOUR_CREATED ? MIRROR_LARGE : MIRROR_PART) - bytes;
    return bytes < 100 ? (intptr_t)mirror.regions[2] + MIRROR_PART - bytes : (intptr_t)mirror.regions[1] - 16;
}

static rma_status call_with_layout(action what, rma_win *win, flavour kind, const char *source)
{
    rma_type type = what == FETCH_LAYOUT ? RMA_PAIR_INT16_INT32 : RMA_INT32;
    const rma_layout *element = rma_layout_of(type);
    rma_layout *scattered;
    SUCCEEDS(rma_layout_indexed(2, (int64_t[]){1, COUNT - 1}, (int64_t[]){64, 0}, element, &scattered));
    rma_remote remote = {MIRROR_PEER, place(kind, 2 * rma_layout_bounds(scattered).extent), 2, scattered};
    rma_local from = {source, 2 * (int64_t)COUNT, element}, into = {mirror.result, 2, scattered};
    rma_status status = what == PUT_LAYOUT ? rma_put_layout(win, &remote, &from, NULL)
                        : what == GET_LAYOUT
                            ? rma_get_layout(win, &remote, &into, NULL)
                            : rma_get_accumulate_layout(win, &remote, &from, &into, RMA_MAXLOC, NULL);
    rma_layout_free(scattered);
    return status;
}

static rma_status call(action what, flavour kind)
{
    static const char source[5000] = "some data";
    /* The peer's part of the shared window is mapped, so calls on it would send nothing. */
    rma_win *win =
        kind != FLAVOUR_SHARED || what == LOCK_OWN || what == UNLOCK_OWN ? mirror.windows[kind] : NULL;
    if (!win) return RMA_ERR_ARG;
    const int rank = MIRROR_PEER;
    int64_t many = kind == FLAVOUR_CREATED ? sizeof source : 512;
    char *end = mirror.result + MIRROR_PART;
    switch (what) {
    case TOGGLE_REGION: mirror_toggle_region(); return RMA_OK;
    case PUT: return rma_put(win, rank, place(kind, 8), source, 8);
    case PUT_LONG: return rma_put(win, rank, place(kind, many), source, many);
    case GET: return rma_get(win, rank, place(kind, 8), end - 8, 8);
    case GET_LONG: return rma_get(win, rank, place(kind, 300), end - 300, 300);
    case ACCUMULATE: return rma_accumulate(win, rank, place(kind, 24), source, 3, RMA_FLOAT64, RMA_SUM);
    case FETCH: return rma_fetch_op(win, rank, place(kind, 8), source, end - 8, RMA_INT64, RMA_MAX);
    case SWAP: return rma_compare_swap(win, rank, place(kind, 4), source + 8, source, end - 4, RMA_INT32);
    case FLUSH: return rma_flush(win, rank);
    case LOCK: return rma_lock(win, rank, RMA_LOCK_EXCLUSIVE);
    case UNLOCK: return rma_unlock(win, rank);
    case LOCK_OWN: return rma_lock(win, 0, RMA_LOCK_SHARED);
    case UNLOCK_OWN: return rma_unlock(win, 0);
    case FENCE: return rma_fence(win);
    case COMPLETE: TRY(rma_start(win, &rank, 1, RMA_EPOCH_POSTED)); return rma_complete(win);
    case GATHER: return rma_allgather(mirror.team, source, end - 16, 8);
    default: return call_with_layout(what, win, kind, source);
    }
}

static bool peek(step *next)
{
    if (input_left < sizeof *next) return false;
    memcpy(next, input, sizeof *next);
    next->action %= ACTIONS;
    next->bytes =
        next->action == BATCH ? (uint16_t)min64(next->bytes, (int64_t)(input_left - sizeof *next)) : 0;
    return true;
}

static void pass(step done)
{
    input += sizeof done + done.bytes;
    input_left -= sizeof done + done.bytes;
}

/* The network's turn. A call that waits for more than the input holds is ended by the peer's death. */
static bool arrive(void)
{
    step next;
    if (!peek(&next)) {
        if (in_call) mirror_hang_up();
        return false;
    }
    if (next.action == BATCH) mirror_deliver(input + sizeof next, next.bytes);
    if (next.action == STALL) mirror.stalled = !mirror.stalled;
    if (next.action <= STALL || in_call) pass(next);
    return true;
}

static bool poll_once(void)
{
    worker_lock(mirror.worker);
    bool worked = worker_poll(mirror.worker);
    worker_unlock(mirror.worker);
    return worked;
}

extern char __start___sancov_cntrs[], __stop___sancov_cntrs[];

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (bytes == 0) return 0;
    mirror_open(data[0]);
    /* What the set-up covers would hide what the input does. */
    memset(__start___sancov_cntrs, 0, (size_t)(__stop___sancov_cntrs - __start___sancov_cntrs));
    mirror.reflecting = false;
    mirror.poll = arrive;
    input = data + 1;
    input_left = bytes - 1;
    for (step next; peek(&next);) {
        in_call = next.action > STALL;
        if (in_call) {
            pass(next);
            call(next.action, next.flavour % MIRROR_FOREIGN);
        } else {
            poll_once();
        }
    }
    in_call = mirror.stalled = false;
    poll_once();
    mirror_close();
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t bytes, size_t most);

/* Half of the time, moves one field of a batch a little. That finds the edge of a check, which changes to
 * random bytes seldom do. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t bytes, size_t most, unsigned seed)
{
    uint64_t state = seed;
    uint8_t *chosen = NULL;
    int64_t fields = 0;
    input = data + 1;
    input_left = bytes ? bytes - 1 : 0;
    for (step next; peek(&next); pass(next))
        for (size_t at = sizeof(batch_header); at + sizeof(uint64_t) <= next.bytes; at += sizeof(uint32_t))
            if (draw_below(&state, ++fields) == 0) chosen = data + (input - data) + sizeof next + at;
    if (!chosen || draw_below(&state, 2)) return LLVMFuzzerMutate(data, bytes, most);
    uint64_t field, distance = (uint64_t)draw_size(&state, 16);
    memcpy(&field, chosen, sizeof field);
    field += draw_below(&state, 2) ? distance : 0 - distance;
    memcpy(chosen, &field, sizeof field);
    return bytes;
}

static char recording[INPUT_MAX];
static size_t recorded;

static void record_step(step made, const char *batch)
{
    REQUIRE(recorded + sizeof made + made.bytes <= sizeof recording);
    memcpy(recording + recorded, &made, sizeof made);
    memcpy(recording + recorded + sizeof made, batch, made.bytes);
    recorded += sizeof made + made.bytes;
}

static void record_batch(const char *batch, size_t bytes)
{
    record_step((step){BATCH, 0, (uint16_t)bytes}, batch);
}

/* The script ends at BATCH. No honest peer names the shared or the foreign window, so copies do. */
static void record_script(const char *folder, const action *script, flavour kind)
{
    mirror_open(1U << kind);
    mirror.overhear = record_batch;
    recording[0] = (char)(1 << kind);
    recorded = 1;
    for (; *script != BATCH; script++) {
        record_step((step){(uint8_t)*script, (uint8_t)kind, 0}, "");
        rma_status status = call(*script, kind);
        REQUIRE(status == RMA_OK || (kind == FLAVOUR_DYNAMIC && status == RMA_ERR_RANGE));
        while (poll_once()) {
        }
    }
    corpus_add(folder, recording, recorded);
    if (kind == FLAVOUR_ALLOCATED) {
        recording[0] = 1 << FLAVOUR_SHARED;
        corpus_add(folder, recording, recorded);
        recording[0] = 1 << MIRROR_FOREIGN;
        corpus_add(folder, recording, recorded);
    }
    mirror_close();
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    static const action scripts[][10] = {
        {LOCK, PUT, UNLOCK},
        {LOCK_OWN, LOCK, FETCH, PUT, UNLOCK_OWN, UNLOCK},
        {TOGGLE_REGION, GET, TOGGLE_REGION, FENCE},
        {PUT, COMPLETE, GATHER},
    };
    const char *folder = corpus_of(*argc, *argv);
    for (flavour kind = 0; folder && kind <= FLAVOUR_DYNAMIC; kind++) {
        if (kind == FLAVOUR_SHARED) continue;
        for (action what = PUT; what < FLUSH; what++)
            record_script(folder, (action[]){what, FLUSH, BATCH}, kind);
        for (size_t i = 0; i < LENGTH(scripts); i++) record_script(folder, scripts[i], kind);
    }
    return 0;
}
