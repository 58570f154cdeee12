/* How a long message gets into a ring or a board's slot: through the caches, or by stores that stream to
 * memory.
 *
 * Between cores that share no cache, each line of the first way is taken from the reader and then fetched
 * back, which can be five times as slow as the second. Between close cores the first is quicker for short
 * messages. No constant tells the two cases apart, so a writer times both now and then. */
#pragma once

#include "base/base.h"

enum { STREAM_MIN = 1024, STREAM_CLASSES = 5 /* by the size's logarithm */ };

/* Starts zeroed. */
typedef struct stream_costs {
    struct {
        uint16_t nanoseconds[2]; /* for a message of the class's least size: cached, and streamed */
        uint8_t messages;
    } classes[STREAM_CLASSES];
} stream_costs;

/* Copies `bytes` >= STREAM_MIN to a place that starts at a line. Later stores follow it. Returns whether the
 * next message of that size is likely to be streamed. */
bool stream_copy(stream_costs *costs, char *to, const char *from, size_t bytes);
