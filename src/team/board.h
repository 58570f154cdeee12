/* A board: the shared memory through which a team's ranks on one node run their collective calls.
 *
 * Each rank has a seat there with two slots, which it uses in turn. In a meeting, every rank writes its slot
 * and waits for all others; it may then read their slots until its next meeting. No rank can be two meetings
 * ahead of another, so nothing more is needed to keep a slot from being overwritten. All without a lock. */
#pragma once

#include "base/stream.h"
#include "channel/wait.h"
#include "memory/heap.h"

enum {
    BOARD_RADIX = 8,  /* a rank hears from so many at a time, less one */
    BOARD_ROUNDS = 5, /* which suffice for 32,768 ranks on a node */
};

/* What a rank says in one round of a meeting. A few bytes of data share the first round's cache line. */
typedef struct board_line {
    _Alignas(CACHE_LINE) _Atomic uint64_t meeting;
    uint64_t signature; /* of its call, or 0 once it has heard of two that differ */
    char data[CACHE_LINE - 16];
} board_line;

typedef struct board_slot {
    _Alignas(2 *
             CACHE_LINE) _Atomic uint64_t finished; /* the meeting after which its rank has stopped reading */
    _Alignas(2 * CACHE_LINE) board_line lines[BOARD_ROUNDS];
    _Alignas(2 * CACHE_LINE) char data[];
} board_slot;

typedef struct board {
    const group *members;
    char *memory;            /* in the heap of the first seat's rank; NULL on a node with one rank */
    node_mapping *mapping;   /* on the others */
    int64_t room, pitch;     /* of a slot's data, which is a power of two, and from slot to slot */
    uint64_t meetings, left; /* so far, and as board_leave() has last told */
    int me, size;            /* the caller's seat, and their number */
    int *ranks;              /* by seat */
    int resting;             /* attach.c: calls until it tries again */
    stream_costs streaming;
} board;

/* For a board whose members, seats and ranks are set. The first seat's rank makes the memory and finds its
 * place, and the others then map that. */
rma_status board_allocate(board *table, heap_place *place);
rma_status board_map(board *table, const heap_place *place);

/* The first seat's rank waits until the others have finished their latest call. A second call does nothing.
 */
void board_release(board *table);

static inline board_slot *board_slot_of(const board *table, int seat, uint64_t meeting)
{
    return (board_slot *)(void *)(table->memory + (2 * seat + (int64_t)(meeting % 2)) * table->pitch);
}

static inline char *board_data(board_slot *slot, int64_t bytes)
{
    return bytes <= (int64_t)sizeof slot->lines->data ? slot->lines->data : slot->data;
}

/* Where the caller writes for the next meeting, and what a seat has written for the latest. `bytes` is the
 * most that any rank writes for it, up to `room`. */
static inline char *board_mine(const board *table, int64_t bytes)
{
    return board_data(board_slot_of(table, table->me, table->meetings + 1), bytes);
}

static inline const char *board_theirs(const board *table, int seat, int64_t bytes)
{
    return board_data(board_slot_of(table, seat, table->meetings), bytes);
}

/* RMA_ERR_COUNT on all ranks if their signatures, which are not 0, differ. */
rma_status board_meet(board *table, uint64_t signature);

/* At the end of each call. After one without a meeting, the board may have been freed already. */
static inline void board_leave(board *table)
{
    if (table->left == table->meetings) return;
    table->left = table->meetings;
    atomic_store_explicit(&board_slot_of(table, table->me, 0)->finished, table->meetings,
                          memory_order_release);
}
