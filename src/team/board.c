/* A board's memory and its meetings. */
#include "team/board.h"

enum {
    NODE_BYTES = 2 << 20, /* of one slot for each seat, as far as the two limits allow */
    ROOM_MIN = 4 << 10,
    ROOM_MAX = 128 << 10,
    LOOKS =
        256, /* at a line, before a wait that serves others too: a store comes sooner than a poll returns */
};

static int64_t measure(board *table)
{
    for (table->room = ROOM_MAX; table->room > ROOM_MIN && table->room * table->size > NODE_BYTES;)
        table->room /= 2;
    table->pitch = (int64_t)sizeof(board_slot) + table->room;
    return 2 * table->size * table->pitch;
}

rma_status board_allocate(board *table, heap_place *place)
{
    heap *own = &table->members->context->heap;
    int64_t bytes = measure(table);
    void *memory;
    if (table->size > table->room)
        return FAIL(RMA_ERR_LIMIT, "a board has no room for %d ranks", table->size);
    TRY(heap_alloc(own, bytes, 2 * CACHE_LINE, false, &memory));
    table->memory = memory;
    for (int slot = 0; slot < 2 * table->size; slot++)
        memset(table->memory + slot * table->pitch, 0, sizeof(board_slot));
    return heap_locate(own, memory, bytes, place) ? RMA_OK
                                                  : FAIL(RMA_ERR_NOT_MAPPED, "a board cannot be shared");
}

rma_status board_map(board *table, const heap_place *place)
{
    worker *self = context_main(table->members->context);
    void *memory;
    measure(table);
    worker_lock(self);
    TRY(worker_leave(self, wait_to_map(table->members, *table->ranks, place, &table->mapping, &memory)));
    table->memory = memory;
    return RMA_OK;
}

static NOINLINE rma_status await_count(const board *table, int seat, const _Atomic uint64_t *count,
                                       uint64_t goal)
{
    waiter wait = waiter_for(context_main(table->members->context), table->members, table->ranks[seat],
                             "a barrier or collective call to hear from");
    wait.pace.collective = true;
    while (atomic_load_explicit(count, memory_order_acquire) < goal) TRY(wait_turn_unlocked(&wait));
    return RMA_OK;
}

/* False after a failure, when another rank may still read the board. */
static bool drain(const board *table)
{
    for (int seat = 1; seat < table->size; seat++)
        if (await_count(table, seat, &board_slot_of(table, seat, 0)->finished, table->meetings) != RMA_OK)
            return false;
    return !group_has_failed(table->members);
}

void board_release(board *table)
{
    rma_context *context = table->members->context;
    if (table->memory && table->me == 0 && drain(table)) heap_free(&context->heap, table->memory);
    if (table->mapping) {
        worker_lock(context_main(context));
        node_unmap(table->mapping);
        worker_unlock(context_main(context));
    }
    table->memory = NULL;
    table->mapping = NULL;
}

/* Dissemination: after round k, a rank has heard of the BOARD_RADIX^(k + 1) - 1 before it. Each store
 * releases what its rank has written and heard, and each load acquires that. */
rma_status board_meet(board *table, uint64_t signature)
{
    uint64_t meeting = ++table->meetings;
    board_slot *own = board_slot_of(table, table->me, meeting);
    for (int distance = 1, round = 0; distance < table->size; distance *= BOARD_RADIX, round++) {
        own->lines[round].signature = signature;
        atomic_store_explicit(&own->lines[round].meeting, meeting, memory_order_release);
        for (int back = distance; back < table->size && back < BOARD_RADIX * distance; back += distance) {
            int seat = table->me - back + (table->me < back ? table->size : 0), looks = LOOKS;
            const board_line *line = &board_slot_of(table, seat, meeting)->lines[round];
            while (atomic_load_explicit(&line->meeting, memory_order_acquire) < meeting && --looks) continue;
            if (!looks) TRY(await_count(table, seat, &line->meeting, meeting));
            if (UNLIKELY(line->signature != signature)) signature = 0;
        }
    }
    return LIKELY(signature)
               ? RMA_OK
               : FAIL(RMA_ERR_COUNT, "the collective calls of the ranks on rank %d's node differ",
                      table->members->rank);
}
