/* A hash table spread over all ranks, with no locks and no server. Compare-and-swap claims a slot for a
 * key, and accumulate adds to its value. All ranks insert the same keys at once, then look them up.
 *
 *     rmarun -n 4 hash_table
 */
#include "must.h"

enum { KEYS = 1000, SLOTS = 4 * KEYS };

typedef struct slot {
    uint64_t key; /* 0 while the slot is free */
    uint64_t value;
} slot;

typedef struct table {
    rma_win *win;
    int ranks;
} table;

typedef struct place {
    int rank;
    int64_t offset;
} place;

/* Where the `probe`th choice of `key` lies. Slots are dealt to the ranks in turn. */
static place locate(const table *t, uint64_t key, int probe)
{
    uint64_t hash = key * key * 0x9e3779b97f4a7c15U >> 32;
    int index = (int)((hash + (uint64_t)probe) % SLOTS);
    return (place){index % t->ranks, index / t->ranks * (int64_t)sizeof(slot)};
}

/* The table has more slots than there are keys, so every search meets its key or a free slot. */
static void add(const table *t, uint64_t key, uint64_t amount)
{
    for (int probe = 0;; probe++) {
        place p = locate(t, key, probe);
        uint64_t none = 0, found;
        MUST(rma_compare_swap(t->win, p.rank, p.offset, &none, &key, &found, RMA_UINT64));
        MUST(rma_flush_local(t->win, p.rank));
        if (found != none && found != key) continue;
        p.offset += (int64_t)offsetof(slot, value);
        MUST(rma_accumulate(t->win, p.rank, p.offset, &amount, 1, RMA_UINT64, RMA_SUM));
        MUST(rma_flush_local(t->win, p.rank));
        return;
    }
}

/* The value of `key`; 0 if it is absent. */
static uint64_t look_up(const table *t, uint64_t key)
{
    for (int probe = 0;; probe++) {
        place p = locate(t, key, probe);
        slot found;
        MUST(rma_get(t->win, p.rank, p.offset, &found, sizeof found));
        MUST(rma_flush_local(t->win, p.rank));
        if (found.key == key || found.key == 0) return found.value;
    }
}

int main(void)
{
    rma_team *world;
    MUST(rma_init(&world));
    int rank = rma_team_rank(world), size = rma_team_size(world);
    table t = {.ranks = size};
    slot *slots;
    MUST(rma_win_allocate(world, (SLOTS / size + 1) * (int64_t)sizeof *slots, NULL, &slots, &t.win));

    for (uint64_t key = 1; key <= KEYS; key++) add(&t, key, key);
    MUST(rma_fence(t.win));

    /* The ranks share out the keys, and as many that were never inserted. */
    int wrong = 0;
    for (uint64_t key = 1 + (uint64_t)rank; key <= 2 * (uint64_t)KEYS; key += (uint64_t)size)
        wrong += look_up(&t, key) != (key <= KEYS ? key * (uint64_t)size : 0);
    if (rank == 0 || wrong)
        printf("hash_table: %d ranks each added to %d keys; %d look-ups of rank %d were wrong\n", size, KEYS,
               wrong, rank);
    MUST(rma_win_free(t.win));
    MUST(rma_finalize(world));
    return wrong != 0;
}
