/* What the cases on the node share, beside the behaviour harness. */
#ifndef NODE_NODE_H
#define NODE_NODE_H

#include "faults/support.h"
#include "scale/scale.h"

#include <sys/mman.h>
#include <unistd.h>

/* How many bytes of a range have pages. */
static inline int64_t resident(char *start, int64_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE), skipped = -(intptr_t)start & (page - 1);
    int64_t pages = (bytes - skipped) / page, count = 0;
    unsigned char *states = zeroes(pages);
    EQUAL(mincore(start + skipped, (size_t)(pages * page), states), 0);
    for (int64_t i = 0; i < pages; i++) count += states[i] & 1;
    return count * page;
}

/* Each rank of a team puts a block to the next, large enough for cross-memory attach, and adds to a word of
 * every rank. Collective. */
static inline void check_traffic(rma_team *team, flavour kind, int64_t bytes)
{
    enum { BLOCK = 64 << 10 };
    int rank = rma_team_rank(team), size = rma_team_size(team);
    window w = window_open_on(team, kind, WORD + BLOCK + bytes, 0);
    OK(rma_barrier(team));
    for (int round = 0; round < 3; round++) { /* the first asks for a key */
        OK(rma_put(AT(w, (rank + 1) % size, w.bytes - BLOCK), pattern(rank + round, BLOCK), BLOCK));
        for (int other = 0; other < size; other++) word_update(&w, other, 0, 1, RMA_SUM);
    }
    settle(&w);
    EQUAL(w.words[0], 3 * size);
    SAME(w.base + w.bytes - BLOCK, pattern((rank + size - 1) % size + 2, BLOCK), BLOCK);
    window_close(&w);
}

#endif
