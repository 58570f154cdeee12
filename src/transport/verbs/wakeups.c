/* What wakes a thread that sleeps on the transport, besides messages: the timer of the ticks, and the
 * completion of requests. */
#include "transport/verbs/verbs.h"

#include <sys/timerfd.h>

void verbs_tick_at(verbs_transport *verbs, int64_t when)
{
    struct itimerspec once = {0};
    if (when != INT64_MAX) once.it_value = (struct timespec){when / SECOND, when % SECOND};
    verbs->tick_at = when;
    timerfd_settime(verbs->timer, TFD_TIMER_ABSTIME, &once, NULL);
}

void verbs_tick_by(verbs_transport *verbs, int64_t when)
{
    if (when < verbs->tick_at) verbs_tick_at(verbs, when);
}

void verbs_watch(verbs_link *link)
{
    verbs_transport *verbs = link_owner(link);
    if (link->state < LINK_UP) {
        verbs_tick_by(verbs, max64(link->wireup_at, 1)); /* 0 would stop the timer */
    } else if (link->state == LINK_UP && (link->peer != verbs->host->self || verbs->listener >= 0)) {
        verbs_tick_by(verbs, verbs->keepalive_at);
    }
}

void verbs_watch_sends(verbs_link *link)
{
    verbs_transport *verbs = link_owner(link);
    link->watched = link->signalled;
    if (verbs->watching_sends) return;
    verbs->watching_sends = true;
    completions_notify(verbs);
    verbs_tick_by(verbs, clock_ns()); /* for those that came before the request */
}
