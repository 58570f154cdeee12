/* The verbs transport on a device: the adapter's asynchronous events and limits, and the path of its packets.
 */
#include "station.h"

#include "transport/verbs/verbs.h"

#include <fcntl.h>
#include <poll.h>
#include <rdma/ib_user_verbs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TRAFFIC_CLASS = 104 };

static station *const subject = &stations[0];
static char reasons[STATIONS][MODULE_REASON];

static void note_loss(void *argument, uint64_t peer, const char *reason)
{
    (void)argument;
    for (int i = 0; i < STATIONS; i++)
        if (peer == stations[i].host.self) snprintf(reasons[i], sizeof reasons[i], "%s", reason);
}

static void exchange(int peer)
{
    uint32_t before = subject->received[peer];
    stations[peer].echoes = true;
    TURN_UNTIL(station_send(subject, peer, STATION_HEADER, 0));
    TURN_UNTIL(subject->received[peer] > before);
}

static int connect_all(void **state)
{
    stations_open(state);
    memset(reasons, 0, sizeof reasons);
    subject->host.lost = note_loss;
    for (int peer = 1; peer < STATIONS; peer++) exchange(peer);
    *state = verbs_of(subject->transport);
    return 0;
}

/* No test can make an adapter fail, so a pipe stands in for the kernel until the event has been read. */
static void raise_event(const verbs_transport *verbs, enum ibv_event_type type, uintptr_t element)
{
    const struct ib_uverbs_async_event_desc event = {.element = element, .event_type = type};
    int *source = &verbs->device.context->async_fd, kernel = *source, ends[2], unread = 0;
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    assert_int_equal(write(ends[1], &event, sizeof event), sizeof event);
    *source = ends[0];
    TURN_UNTIL(ioctl(ends[0], FIONREAD, &unread) == 0 && !unread);
    *source = kernel;
    close(ends[0]);
    close(ends[1]);
}

static void a_port_that_is_down_ends_nothing_but_explains_a_loss(void **state)
{
    verbs_transport *verbs = *state;
    raise_event(verbs, IBV_EVENT_PORT_ERR, verbs->device.port_number);
    exchange(1);
    stations[1].transport->ops->close(stations[1].transport);
    stations[1].transport = NULL;
    TURN_UNTIL(*reasons[1]);
    assert_non_null(strstr(reasons[1], " is down"));

    raise_event(verbs, IBV_EVENT_PORT_ACTIVE, verbs->device.port_number);
    stations[2].transport->ops->close(stations[2].transport);
    stations[2].transport = NULL;
    TURN_UNTIL(*reasons[2]);
    assert_null(strstr(reasons[2], " is down"));
}

static void a_failed_queue_pair_loses_its_peer_and_a_failed_device_all(void **state)
{
    struct ibv_qp *pair = link_of(subject->to[1])->pair;
    raise_event(*state, IBV_EVENT_QP_FATAL, (uintptr_t)pair);
    /* Destroying the pair waits until this equals the kernel's count. */
    assert_int_equal(pair->events_completed--, 1);
    assert_non_null(strstr(reasons[1], ibv_event_type_str(IBV_EVENT_QP_FATAL)));
    exchange(2);
    assert_string_equal(reasons[0], "");

    raise_event(*state, IBV_EVENT_DEVICE_FATAL, 0);
    assert_non_null(strstr(reasons[0], ibv_event_type_str(IBV_EVENT_DEVICE_FATAL)));
    assert_string_equal(reasons[2], reasons[0]);
}

static void an_overrun_of_the_completion_queue_fails_the_process(void **state)
{
    verbs_transport *verbs = *state;
    TURN_UNTIL(ibv_resize_cq(verbs->completions[0], 1) == 0);
    if (verbs->completions[0]->cqe >= VERBS_CREDITS / 2) {
        print_message("this device has no completion queue so small\n");
        skip();
    }
    subject->busy = true;
    for (int i = 0; i < VERBS_CREDITS / 2; i++) TURN_UNTIL(station_send(&stations[1], 0, STATION_HEADER, 0));
    struct pollfd event = {verbs->device.context->async_fd, POLLIN, 0};
    TURN_UNTIL(poll(&event, 1, 0) > 0);
    subject->busy = false;
    TURN_UNTIL(*reasons[0]);
    assert_non_null(strstr(reasons[0], ibv_event_type_str(IBV_EVENT_CQ_ERR)));
}

static void a_connection_has_the_traffic_class(void **state)
{
    (void)state;
    struct ibv_qp_attr found;
    struct ibv_qp_init_attr shape;
    assert_int_equal(ibv_query_qp(link_of(subject->to[1])->pair, &found, IBV_QP_AV, &shape), 0);
    assert_int_equal(found.ah_attr.grh.traffic_class, found.ah_attr.is_global ? TRAFFIC_CLASS : 0);
}

static void a_completion_queue_that_cannot_grow_gets_company(void **state)
{
    (void)state;
    verbs_transport *verbs = verbs_of(subject->transport);
    verbs->device.limits.max_cqe = verbs->completions[0]->cqe;
    exchange(1);
    for (uint64_t id = 1; verbs->queues < 3; id++) {
        endpoint *silent = NULL;
        assert_int_equal(
            verbs->base.ops->connect(&verbs->base, id, &verbs->address, sizeof verbs->address, &silent),
            RMA_OK);
    }
    subject->sleepy = true;
    for (int peer = 1; peer < STATIONS;
         peer++) { /* more than a link's buffers, which only completions free */
        stations[peer].echoes = false;
        for (int i = 0; i < 2 * VERBS_CREDITS; i++)
            TURN_UNTIL(station_send(subject, peer, 2L * VERBS_INLINE, 0));
        TURN_UNTIL(stations[peer].received[0] == subject->sent[peer]);
    }
    assert_ptr_equal(link_of(subject->to[2])->pair->send_cq, verbs->completions[2]);
}

static void private_pages_are_not_registered_where_a_fork_would_move_them(void **state)
{
    (void)state;
    transport *own = subject->transport;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_equal(mmap(pages, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
                     pages);
    for (int moves = 0; moves < 2; moves++)
        for (size_t bytes = page; bytes <= page + 1; bytes++) {
            transport_memory *memory = NULL;
            char key[TRANSPORT_KEY_MAX];
            verbs_of(own)->fork_moves_pages = moves;
            bool registered =
                own->ops->register_memory(own, pages, bytes, &memory, key, &(size_t){0}) == RMA_OK;
            assert_int_equal(registered, !moves || bytes == page);
            if (registered) own->ops->release_memory(own, memory);
        }
    munmap(pages, 2 * page);
}

#define OPEN(name) cmocka_unit_test_setup_teardown(name, stations_open, stations_close)
#define CONNECTED(name) cmocka_unit_test_setup_teardown(name, connect_all, stations_close)

int main(void)
{
    kind_under_test = TRANSPORT_VERBS;
    station_settings.verbs_traffic_class = TRAFFIC_CLASS;
    const struct CMUnitTest tests[] = {OPEN(a_completion_queue_that_cannot_grow_gets_company),
                                       OPEN(private_pages_are_not_registered_where_a_fork_would_move_them),
                                       CONNECTED(a_connection_has_the_traffic_class),
                                       CONNECTED(a_port_that_is_down_ends_nothing_but_explains_a_loss),
                                       CONNECTED(a_failed_queue_pair_loses_its_peer_and_a_failed_device_all),
                                       CONNECTED(an_overrun_of_the_completion_queue_fails_the_process)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
