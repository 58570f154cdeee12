/* The layouts that a target keeps for an origin, so that one that is used again is not sent again. All with
 * the worker's lock held. */
#pragma once

#include "protocol/wire.h"

/* Makes sure that the target has the layout, and says in which slot. `wait` has reserved the channel. */
rma_status layout_cache_send(channel *to, waiter *wait, const rma_layout *layout, uint8_t *slot);

/* Has the target drop all but a few small ones, as when a window ends. */
rma_status layout_cache_shrink(const target *to);

/* NULL if the slot is empty. */
static inline const rma_layout *layout_cache_at(const channel *from, int slot)
{
    return per_peer_of(from)->layouts.received[slot];
}

/* The handler of WIRE_LAYOUT. */
bool layout_cache_serve(channel *from, const record *head, const char *body, int64_t *progress);

void layout_cache_channel_ended(channel *from);
