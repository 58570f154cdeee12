/* Draining a failed group, and a worker's goodbye. */
#include "channel/closing.h"

#include "channel/failure.h"
#include "channel/private.h"
#include "channel/receive.h"
#include "channel/wait.h"

/* A peer that is only stopped must lose nothing, and the transports end any other wait. So only a process
 * that has itself failed has a deadline: it has nothing left to deliver, and may be unable to hear. Draining
 * has none even then, since a stopped survivor could write to the memory once it is freed. */
enum { FAILED_PATIENCE_NS = 2000000000 };

/* Sends a request without a body, behind the news of all deaths. */
static void send_plain(channel *to, uint8_t kind)
{
    waiter wait = waiter_for(channel_worker(to), NULL, -1, "room in the channel to a peer");
    while (channel_peer_is_alive(to) && !(failure_tell(to) && channel_request_room(to, NULL, 1)))
        wait_turn(&wait);
    if (!channel_peer_is_alive(to)) return;
    channel_append(to, (record){.kind = kind});
    channel_request_ack(to, channel_written(to));
}

static void await_served(channel *with, int64_t deadline, const char *what)
{
    waiter wait = waiter_for(channel_worker(with), NULL, -1, what);
    for (uint64_t goal = channel_written(with);
         channel_peer_is_alive(with) && channel_acknowledged(with) < goal &&
         !(wait.worker->context->directory.self_failed && clock_ns() > deadline);)
        wait_turn(&wait);
}

void closing_drain_if_failed(const group *members)
{
    worker *self = context_main(members->context);
    if (!group_has_failed(members)) return;
    worker_lock(self);
    for (int rank = 0; rank < members->size; rank++) {
        const peer *member = members->members[rank];
        channel *with;
        /* One on this node needs no channel to reach mapped memory. */
        if (rank != members->rank && member->state == PEER_PRESENT &&
            (member->contacted || member->route == TRANSPORT_NODE) &&
            channel_to_member(self, members, rank, &with) == RMA_OK) {
            send_plain(with, RECORD_DRAIN);
            await_served(with, INT64_MAX, "a survivor to learn of a failure");
        }
        /* One that counts as dead may live, so its transfers go on until they end or it is lost. */
        waiter wait = waiter_for(self, NULL, -1, "the last transfers of a failed window");
        while (!failure_is_drained(self, member)) wait_turn(&wait);
    }
    worker_unlock(self);
}

void closing_take_leave(worker *self)
{
    int64_t deadline = clock_ns() + FAILED_PATIENCE_NS;
    if (failure_is_news(self)) failure_notice(self);
    receive_advance(self); /* a peer that only counts as dead hears so before its link closes */
    for (channel *each = self->channels; each; each = each->next) send_plain(each, RECORD_GOODBYE);
    for (channel *each = self->channels; each; each = each->next)
        await_served(each, deadline, "a peer to take its last messages");
}
