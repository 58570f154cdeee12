/* The segments of a heap: mapped ranges of one anonymous file, or private memory where the file has no room.
 * The file has no name, so nothing is left behind however the process ends. Not thread-safe. */
#pragma once

#include "base/intervals.h"
#include "base/ranges.h"

enum {
    SEGMENT_GRAIN = 64 << 10, /* a multiple of every page size */
    SEGMENT_PRIVATE = -1,     /* in the place of an offset */
};

/* Whose memory it is. */
typedef enum segment_use {
    SEGMENT_COMMON, /* the node's: queues, control words and shared windows. It is never private */
    SEGMENT_OWN,    /* the process's, as if from malloc(): a forked child gets a copy */
    SEGMENT_USES,
} segment_use;

typedef struct segment {
    interval addresses;
    int64_t offset, length, alignment;
    segment_use use;
    char *copy; /* made before a fork, or NULL */
    struct segment *prev, *next;

    /* The heap's books. */
    bool pool;
    int64_t blocks, kept; /* of a pool; the freed bytes that still have their pages */
    struct segment *spare_prev, *spare_next;
} segment;

typedef struct segments {
    int file; /* -1 in a forked child */
    int64_t file_bytes;
    ranges file_space;
    intervals by_address;
    segment *all;
    const struct segments *before; /* those at the start of the same file, which outlive these; or NULL */
} segments;

rma_status segments_open(segments *set, const segments *before);
void segments_close(segments *set);

static inline char *segment_base(const segment *part)
{
    return address_at(NULL, (int64_t)part->addresses.low);
}

/* Maps a range of any process's file, or private memory, at a multiple of `alignment`. */
rma_status segment_map(int file, int64_t offset, int64_t length, int64_t alignment, char **address);

/* Makes a segment with the length, alignment and use in `wanted`, and the offset SEGMENT_PRIVATE or 0 for
 * any. A pool's offset is a multiple of its length, and its bytes need segment_commit(). */
rma_status segment_create(segments *set, const segment *wanted, segment **made);
void segment_destroy(segments *set, segment *part);

/* Makes a segment of the process's own out of private pages, which no other thread or driver may be using. */
rma_status segment_adopt(segments *set, char *base, int64_t length);

/* Makes sure that touching these bytes of a segment raises no signal. */
rma_status segment_commit(segments *set, const segment *part, int64_t start, int64_t bytes);

/* Zeroes bytes, and leaves the pages that are untouched so. */
void segment_zero(const segments *set, const segment *part, int64_t start, int64_t bytes);

/* Gives the whole pages among these bytes back to the system. They need segment_commit() again. */
void segment_release(const segments *set, const segment *part, int64_t start, int64_t bytes);

/* Gives the whole pages among these bytes of any segment back, if they stay usable after that. */
void heap_drop_pages(void *start, int64_t bytes);

/* In a forked child: replaces the process's own segments by copies, and lets go of the file. Either the
 * parent leaves them alone meanwhile, or it has made the copies before the fork and discards them after. */
void segments_copy_ahead(segments *set);
void segments_discard_copies(segments *set);
void segments_make_private(segments *set);
