/* The PEs of a collective, a team or an active set, and the signals and short letters between them.
 *
 * An algorithm works in rounds. Each round has a cache line in every member, and each channel in that line
 * has only one sender. A team has its own lines, in which counts only grow. An active set has those of a
 * pSync array, which it must leave as it found them. */
#pragma once

#include "segment.h"

enum { MOST_ROUNDS = 32, LETTER_BYTES = 40 };

typedef enum channel {
    RING, /* in round k, to the member 2^k places on */
    PAIR, /* to the round's partner, as pairing_partner() has it */
    CHANNELS
} channel;

typedef struct line {
    _Atomic uint64_t signals[CHANNELS];
    _Atomic uint64_t stamp; /* of the letter */
    char letter[LETTER_BYTES];
} line;

/* What a team has used of its lines. */
typedef struct tally {
    uint64_t sent[MOST_ROUNDS][CHANNELS], taken[MOST_ROUNDS][CHANNELS];
    uint64_t exchanges;
} tally;

typedef struct group {
    int me, size;
    const int *members; /* a team's PEs in the world */
    int start, stride;  /* an active set's */
    place lines;        /* this PE's */
    tally *used;        /* NULL in an active set */
} group;

/* A group folded to a power of two. In round 0, each of the first `extras` odd members hands its part to the
 * even one before it, and then waits for the result. The others are the players of rounds 1 to `last`. */
typedef struct pairing {
    int extras, last;
    int player;  /* this member's number among the players; -1 for an extra */
    bool paired; /* it takes part in round 0 */
} pairing;

static inline pairing pairing_of(const group *of)
{
    int last = 31 - __builtin_clz((unsigned)of->size), extras = of->size - (1 << last);
    bool paired = of->me < 2 * extras;
    return (pairing){extras, last, !paired ? of->me - extras : of->me % 2 ? -1 : of->me / 2, paired};
}

static inline int pairing_partner(pairing folded, int round)
{
    int player = folded.player ^ 1 << (round - 1);
    return player < folded.extras ? 2 * player : player + folded.extras;
}

static inline int group_pe(const group *of, int member)
{
    return of->members ? of->members[member] : of->start + member * of->stride;
}

/* The size of a team's lines. */
size_t group_team_bytes(int size);

/* Puts `bytes`, if any, at the symmetric `dest` of a member, and then signals it. */
void group_signal(const group *of, int member, int round, channel kind, void *dest, const void *source,
                  size_t bytes);

/* Waits for the next signal, which that member sends. */
void group_await(const group *of, int member, int round, channel kind);

/* Returns when all members have called it. */
void group_sync(const group *of);

/* Combines at most LETTER_BYTES of private `values` over all members, and synchronises them. */
void group_reduce_small(const group *of, void *values, size_t count, size_t size, rma_type type, rma_op op);

/* Where the members' blocks lie when they are joined in order. */
typedef struct extents {
    size_t offset, total;
    size_t mine[MOST_ROUNDS]; /* for each round, the bytes that this member has gathered before it */
    size_t from[MOST_ROUNDS]; /* and where those start */
} extents;

/* Adds up the sizes of the members' blocks, and synchronises them. */
void group_measure(const group *of, size_t bytes, extents *found);
