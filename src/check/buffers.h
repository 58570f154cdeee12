/* An operation's own buffers, from its start to its local completion. These calls need the session. */
#pragma once

#include "check/shadow.h"

/* Starts zeroed. */
typedef struct buffers {
    const site *site;
    checked_window *window;
    struct held {
        span *spans;
        int64_t count;
    } held[2];       /* the source and the result */
    uint64_t digest; /* of the source */
    bool poisoned;
    char *before; /* what the poison has replaced, if the target may yet refuse the operation */
} buffers;

/* Reports other operations that use them, and fills the result with poison. `has_source` is false if that has
 * been copied. */
void buffers_open(buffers *self, const operation *what, const target *to, bool has_source);

/* Before the engine gets the operation: reports a result that has been written to. */
void buffers_hand_over(buffers *self, const operation *what);

/* Reports a source that has been changed. Nothing is held afterwards. */
void buffers_close(buffers *self);
