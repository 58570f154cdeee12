/* This process's mappings of its peers' heaps. */
#pragma once

#include "base/hash.h"
#include "transport/node.h"

enum { MAPPINGS_AMPLE = 1 << 15 /* Linux allows a process 65,530 */ };

/* Those of all peers. Starts zeroed. */
typedef struct mappings {
    int64_t count;
    /* The latest small ones to fall unused, oldest first. They stay for the next window's control words and
     * data, which then cost no system call and no page faults. */
    node_mapping *idle;
    int64_t idle_bytes;
} mappings;

/* Those of one peer. */
typedef struct peer_mappings {
    mappings *all;
    node_mapping *table;
    bool abandoned;
} peer_mappings;

/* Whole pages of a heap's file. */
typedef struct extent {
    int64_t start, length, alignment;
} extent;

/* What to map for a block, if the process has that many peers. */
extent mapping_extent(const mappings *all, const heap_place *place, int64_t peers);

/* Each gives a mapping with one more user, for node_unmap(). The first gives NULL if there is none yet. */
node_mapping *mapping_find(peer_mappings *of, extent range);
rma_status mapping_create(peer_mappings *of, int file, extent range, node_mapping **made);

/* The address of an offset in the file. */
void *mapping_address(const node_mapping *mapping, int64_t offset);

/* Puts private zeroes in a mapping's place. The file of a peer lasts as long as any mapping of it. */
void mapping_blank(const node_mapping *mapping);

/* Unmaps what is unused, from now on. */
void mappings_abandon(peer_mappings *of);
void mappings_destroy(peer_mappings *of);
