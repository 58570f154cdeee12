/* Opens and drives the stations, and makes and checks their messages. */
#include "station.h"

#include "base/error.h"

#include <fenv.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATTERN = 1 << 21, SHIFTS = 4093, PATIENCE_S = 40, TIMEOUT_S = 4 };

typedef struct header {
    uint32_t from, number;
    uint64_t bytes;
} header;

transport_kind kind_under_test;
settings station_settings = {.flow_window = 2 << 20, .timeout = TIMEOUT_S, .verbs_gid = -1};
station stations[STATIONS];

static char pattern[TRANSPORT_LEAD + PATTERN + SHIFTS];
static uint64_t first_id;

size_t random_below(size_t bound)
{
    static unsigned short seed[3] = {1, 2, 3};
    return (size_t)nrand48(seed) % bound;
}

static const char *body_of(header message)
{
    return pattern + TRANSPORT_LEAD + (message.from * 1000 + message.number * 7) % SHIFTS;
}

static void deliver(void *argument, const void *message, size_t bytes)
{
    station *self = argument;
    header got;
    assert_true(bytes >= sizeof got);
    memcpy(&got, message, sizeof got);
    assert_in_range(got.from, 0, STATIONS - 1);
    assert_int_equal(got.number, self->received[got.from]++);
    assert_int_equal(got.bytes, bytes);
    assert_true(memcmp((const char *)message + sizeof got, body_of(got), bytes - sizeof got) == 0);
    if (self->echoes) assert_true(station_send(self, (int)got.from, bytes, 0));
}

static void lost(void *argument, uint64_t peer, const char *reason)
{
    station *self = argument;
    if (reason) assert_true(strlen(reason) > 0);
    if (reason) snprintf(self->reason, sizeof self->reason, "%s", reason);
    *(reason ? &self->lost : &self->left) = peer;
}

static bool knows(void *argument, uint64_t id)
{
    return id - first_id - 1 < (uint64_t)STATIONS - ((station *)argument)->shuns_last;
}

static void equal_distances(const char *const *names, int count, int *distances)
{
    (void)names;
    memset(distances, 0, (size_t)count * sizeof *distances);
}

void station_prepare(int index)
{
    if (!first_id) {
        for (size_t i = 0; i < sizeof pattern; i++) pattern[i] = (char)(i * i / 251 + i);
        first_id = (uint64_t)getpid() << 32 | (uint32_t)clock_ns();
    }
    station *self = &stations[index];
    uint64_t id = first_id + (uint64_t)index + 1;
    *self = (station){.host = transport_host_for(&station_settings, &self->heap, id, self)};
    self->host.deliver = deliver;
    self->host.lost = lost;
    self->host.knows = knows;
    self->host.device_distances = equal_distances;
    assert_int_equal(heap_open(&self->heap), RMA_OK);
    self->index = index;
}

int stations_open(void **state)
{
    (void)state;
    feclearexcept(FE_INEXACT);
    for (int i = 0; i < STATIONS; i++) {
        station_prepare(i);
        if (transport_open(kind_under_test, &stations[i].host, &stations[i].transport) != RMA_OK)
            fail_msg("%s", rma_last_error());
    }
    assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
    return 0;
}

static void *close_one(void *argument)
{
    transport *open = argument;
    if (open) open->ops->close(open);
    return NULL;
}

/* All at once, as processes would. */
int stations_close(void **state)
{
    (void)state;
    pthread_t closers[STATIONS];
    for (int i = 0; i < STATIONS; i++)
        assert_int_equal(pthread_create(&closers[i], NULL, close_one, stations[i].transport), 0);
    for (int i = 0; i < STATIONS; i++) pthread_join(closers[i], NULL);
    for (int i = 0; i < STATIONS; i++)
        if (stations[i].host.heap) heap_close(&stations[i].heap);
    memset(stations, 0, sizeof stations);
    first_id += STATIONS;
    station_settings.timeout = TIMEOUT_S;
    return 0;
}

endpoint *station_endpoint(station *from, int to)
{
    transport *own = from->transport;
    const transport *peer = stations[to].transport;
    if (!from->to[to] && own->ops->connect(own, stations[to].host.self, peer->address, peer->address_bytes,
                                           &from->to[to]) != RMA_OK)
        fail_msg("%s", rma_last_error());
    return from->to[to];
}

bool station_send(station *from, int to, size_t bytes, size_t payload)
{
    const transport_ops *ops = from->transport->ops;
    endpoint *link = station_endpoint(from, to);
    char *room = ops->reserve(link);
    if (!room) return false;
    assert_int_equal((uintptr_t)room % 8, 0);
    assert_true(bytes <= PATTERN);
    if (!(from->transport->capabilities & CAP_ZERO_COPY)) payload = 0;
    if (payload && bytes - payload > TRANSPORT_LEAD / 2) payload = bytes - TRANSPORT_LEAD / 2;
    header message = {(uint32_t)from->index, from->sent[to]++, bytes};
    size_t copied = bytes - payload - sizeof message;
    memcpy(room, &message, sizeof message);
    memcpy(room + sizeof message, body_of(message), copied);
    ops->commit(link, bytes - payload, payload ? body_of(message) + copied : NULL, payload);
    return true;
}

static bool turn(station *self)
{
    transport *own = self->transport;
    struct pollfd wake = {own->descriptor, POLLIN, 0};
    if (self->armed && poll(&wake, 1, 0) == 0) return false;
    bool moved = own->ops->poll(own);
    self->armed = self->sleepy && !moved && own->descriptor >= 0 && own->ops->arm(own);
    return moved;
}

void stations_turn(int64_t deadline)
{
    bool moved = false;
    for (int i = 0; i < STATIONS; i++)
        if (stations[i].transport && !stations[i].busy) moved |= turn(&stations[i]);
    if (!moved) sched_yield();
    if (clock_ns() > deadline) fail_msg("no end after %d s", PATIENCE_S);
}

int64_t stations_deadline(void)
{
    return clock_ns() + PATIENCE_S * 1000000000LL;
}
