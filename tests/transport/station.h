/* Stations: instances of the transport under test in one process, which check what they receive. */
#ifndef TESTS_TRANSPORT_STATION_H
#define TESTS_TRANSPORT_STATION_H

#include "memory/heap.h"
#include "transport/transport.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { STATIONS = 3 };

typedef struct station {
    transport_host host;
    heap heap;
    transport *transport;
    int index;
    bool busy;   /* does not poll */
    bool sleepy; /* polls only when its descriptor says so */
    bool armed;
    _Atomic bool shuns_last; /* takes the last station for a stranger */
    bool echoes;             /* answers each message from within deliver() */
    endpoint *to[STATIONS];
    uint32_t sent[STATIONS], received[STATIONS];
    uint64_t lost, left; /* the latest peer that died, and that closed in good order */
    char reason[64];     /* the start of the latest */
} station;

extern transport_kind kind_under_test;
extern settings station_settings;
extern station stations[STATIONS];

/* Sets a station up without opening it. */
void station_prepare(int index);
/* A test's set-up and tear-down. */
int stations_open(void **state);
int stations_close(void **state);

endpoint *station_endpoint(station *from, int to);
/* Sends a message of `bytes`, at least STATION_HEADER, whose last `payload` go as a zero-copy payload. False
 * without room. */
bool station_send(station *from, int to, size_t bytes, size_t payload);
enum { STATION_HEADER = 16 };

/* One turn of every station. Fails the test when `deadline` has passed. */
void stations_turn(int64_t deadline);
int64_t stations_deadline(void);

#define TURN_UNTIL(condition) \
    for (int64_t deadline = stations_deadline(); !(condition);) stations_turn(deadline)

/* A seeded number below `bound`. */
size_t random_below(size_t bound);

/* X(name): each runs between stations_open() and stations_close(). */
#define STATION_TESTS(X)                               \
    X(messages_arrive_whole_and_in_order)              \
    X(a_busy_peer_blocks_nothing_and_bounds_use)       \
    X(deliver_may_connect_and_answer)                  \
    X(sleepers_are_woken_by_all_work)                  \
    X(a_reservation_outlasts_other_traffic)            \
    X(a_stranger_is_not_heard)                         \
    X(an_adapter_gets_an_answer)                       \
    X(puts_and_gets_match_a_model)                     \
    X(a_long_transfer_goes_on_while_its_origin_sleeps) \
    X(a_transfer_exceeds_the_largest_message)          \
    X(memory_mapped_anew_is_not_stale)                 \
    X(atomics_return_what_a_model_does)                \
    X(a_transfer_outlasts_the_release_of_its_key)      \
    X(a_revoked_key_loses_the_peer)                    \
    X(many_silent_peers_are_lost_and_harm_no_other)    \
    X(no_memory_call_is_patched_and_no_variable_set)   \
    X(no_signal_is_taken)
/* These open their own. */
#define BARE_TESTS(X)                                            \
    X(a_host_that_takes_up_ucx_later_gets_its_hooks)             \
    X(the_hooks_of_a_host_that_came_first_stay)                  \
    X(the_kernel_tells_of_a_death_before_the_adapter_gives_up)   \
    X(a_peer_that_is_stopped_at_the_first_contact_is_waited_for) \
    X(the_time_before_a_first_message_is_no_silence)             \
    X(a_killed_peer_is_lost)                                     \
    X(messages_before_close_arrive)                              \
    X(a_wrong_device_names_its_setting)                          \
    X(a_low_memlock_limit_names_its_cure)

#define DECLARE_TEST(name) void name(void **state);
STATION_TESTS(DECLARE_TEST)
BARE_TESTS(DECLARE_TEST)

/* Remembers what no transport may change. */
void remember_process(void);

#endif
