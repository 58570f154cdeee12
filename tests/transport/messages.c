/* Messages: order, wholeness, back-pressure and waking. */
#include "station.h"

#include <poll.h>

static station *const first = &stations[0], *const second = &stations[1], *const third = &stations[2];

static bool all_arrived(void)
{
    for (int from = 0; from < STATIONS; from++)
        for (int to = 0; to < STATIONS; to++)
            if (stations[from].sent[to] != stations[to].received[from]) return false;
    return true;
}

/* Everyone connects to everyone at once, and sends sizes of every magnitude. */
static void exchange(int messages)
{
    size_t most = first->transport->message_max;
    assert_true(most >= TRANSPORT_MESSAGE_MIN);
    for (int i = 0; i < messages; i++) {
        int from = i % STATIONS;
        int to = (from + 1 + i / STATIONS % (STATIONS - 1)) % STATIONS;
        size_t body =
            i % 50 == 7 ? most - STATION_HEADER : random_below((most - STATION_HEADER) >> random_below(12));
        size_t payload = random_below(2) ? random_below(body + 1) : 0;
        TURN_UNTIL(station_send(&stations[from], to, STATION_HEADER + body, payload));
    }
    TURN_UNTIL(all_arrived());
}

void messages_arrive_whole_and_in_order(void **state)
{
    (void)state;
    exchange(1500);
}

void a_busy_peer_blocks_nothing_and_bounds_use(void **state)
{
    (void)state;
    size_t most = first->transport->message_max;
    for (int round = 0; round < 2; round++) { /* before the connection is made, and after */
        second->busy = true;
        size_t taken = 0;
        for (int refusals = 0; refusals < 100; stations_turn(stations_deadline())) {
            if (station_send(first, 1, most, 0))
                taken += most;
            else
                refusals++;
            assert_true(taken < 64 << 20);
        }
        TURN_UNTIL(station_send(first, 2, STATION_HEADER, 0));
        TURN_UNTIL(third->received[0] == first->sent[2]);
        second->busy = false;
        TURN_UNTIL(station_send(first, 1, most, 0));
        TURN_UNTIL(all_arrived());
    }
}

void deliver_may_connect_and_answer(void **state)
{
    (void)state;
    second->echoes = true;
    for (uint32_t i = 1; i <= 200; i++) {
        TURN_UNTIL(station_send(first, 1, STATION_HEADER + i, 0));
        TURN_UNTIL(first->received[1] == i);
    }
}

static bool all_asleep(void)
{
    for (int i = 0; i < STATIONS; i++) {
        struct pollfd wake = {stations[i].transport->descriptor, POLLIN, 0};
        if (!stations[i].armed || poll(&wake, 1, 0) != 0) return false;
    }
    return true;
}

void sleepers_are_woken_by_all_work(void **state)
{
    (void)state;
    for (int i = 0; i < STATIONS; i++) stations[i].sleepy = true;
    for (int messages = 1; messages < 600; messages *= 8) {
        TURN_UNTIL(all_asleep());
        exchange(messages);
    }
    TURN_UNTIL(all_asleep());
}

void a_reservation_outlasts_other_traffic(void **state)
{
    (void)state;
    const transport_ops *ops = first->transport->ops;
    size_t most = first->transport->message_max;
    char *room = NULL;
    TURN_UNTIL((room = ops->reserve(station_endpoint(first, 1))));
    memset(room, 'r', most);
    for (int i = 0; i < 100; i++) {
        TURN_UNTIL(station_send(first, 2, TRANSPORT_MESSAGE_MIN, 0));
        TURN_UNTIL(station_send(second, 0, TRANSPORT_MESSAGE_MIN, 0));
    }
    TURN_UNTIL(all_arrived());
    for (size_t i = 0; i < most; i++) assert_true(room[i] == 'r');
}

/* UCX's emulated put lies below all messages, so there the stranger must not even keep its connection. */
void a_stranger_is_not_heard(void **state)
{
    (void)state;
    if (kind_under_test != TRANSPORT_UCX && kind_under_test != TRANSPORT_OFI) {
        print_message("this concerns the transports that have TCP\n");
        skip();
    }
    first->shuns_last = true;
    TURN_UNTIL(station_send(third, 0, STATION_HEADER, 0));
    if (kind_under_test == TRANSPORT_UCX) TURN_UNTIL(third->lost == first->host.self);
    for (uint32_t i = 1; i <= 100; i++) {
        TURN_UNTIL(station_send(second, 0, STATION_HEADER, 0));
        TURN_UNTIL(first->received[1] == i);
    }
    assert_int_equal(first->received[2], 0);
}

void an_adapter_gets_an_answer(void **state)
{
    (void)state;
    const transport_ops *ops = first->transport->ops;
    if (!ops->answers) {
        print_message("this concerns networks\n");
        skip();
    }
    assert_false(ops->answers(station_endpoint(first, 1)));
    TURN_UNTIL(ops->answers(station_endpoint(first, 1)));
    assert_int_equal(second->received[0], 0);
}
