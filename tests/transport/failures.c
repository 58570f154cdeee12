/* Peers that die or leave, and devices that cannot be used. */
#include "station.h"

#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FAREWELLS = 40 };

static station *const parent = &stations[0], *const child = &stations[1];

typedef struct noticeboard {
    _Atomic size_t bytes[2];
    char address[2][8192];
} noticeboard;

/* Opens the parent's station here and the child's in a new process. Returns as fork() does. */
static pid_t open_in_two_processes(void)
{
    static transport stand_in;
    static char address[sizeof(noticeboard)];
    noticeboard *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(board != MAP_FAILED);
    station_prepare(0);
    station_prepare(1);
    pid_t made = fork();
    assert_true(made >= 0);
    if (!made) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    }
    station *self = made ? parent : child;
    station *other = made ? child : parent;
    if (transport_open(kind_under_test, &self->host, &self->transport) != RMA_OK)
        fail_msg("%s", rma_last_error());
    assert_true(self->transport->address_bytes <= sizeof board->address[0]);
    memcpy(board->address[self->index], self->transport->address, self->transport->address_bytes);
    board->bytes[self->index] = self->transport->address_bytes;
    TURN_UNTIL(board->bytes[other->index]);
    stand_in.address_bytes = board->bytes[other->index];
    stand_in.address = memcpy(address, board->address[other->index], stand_in.address_bytes);
    other->transport = &stand_in;
    station_endpoint(self, other->index);
    other->transport = NULL;
    munmap(board, sizeof *board);
    return made;
}

static void kill_an_idle_peer(void)
{
    pid_t other = open_in_two_processes();
    if (!other) {
        child->echoes = true;
        TURN_UNTIL(false);
    }
    TURN_UNTIL(station_send(parent, 1, STATION_HEADER, 0));
    TURN_UNTIL(parent->received[1] == 1);
    kill(other, SIGKILL);
    waitpid(other, NULL, 0);
    /* With nothing outstanding, as in a barrier. UCX's adapters are probed only by a process that polls. */
    parent->sleepy = kind_under_test != TRANSPORT_UCX || !(parent->transport->capabilities & CAP_DIRECT);
    TURN_UNTIL(parent->lost == child->host.self);
    station_send(parent, 1, STATION_HEADER, 0);
}

void a_killed_peer_is_lost(void **state)
{
    (void)state;
    kill_an_idle_peer();
}

void messages_before_close_arrive(void **state)
{
    (void)state;
    pid_t other = open_in_two_processes();
    if (!other) {
        TURN_UNTIL(child->received[0] == 1);
        for (int i = 0; i < FAREWELLS; i++) TURN_UNTIL(station_send(child, 0, TRANSPORT_MESSAGE_MIN, 0));
        child->transport->ops->close(child->transport);
        _exit(0);
    }
    TURN_UNTIL(station_send(parent, 1, STATION_HEADER, 0));
    TURN_UNTIL(parent->received[1] == FAREWELLS);
    int status = -1;
    TURN_UNTIL(waitpid(other, &status, WNOHANG) == other);
    assert_int_equal(status, 0);
    if (kind_under_test != TRANSPORT_NODE) return; /* which alone can tell a close from a death */
    TURN_UNTIL(parent->left || parent->lost);
    assert_int_equal(parent->left, child->host.self);
}

static bool open_fails_naming(settings changed, const char *words)
{
    station_prepare(0);
    parent->host.settings = &changed;
    if (transport_open(kind_under_test, &parent->host, &parent->transport) == RMA_OK) return false;
    print_message("%s\n", rma_last_error());
    return strstr(rma_last_error(), words);
}

static void need_verbs(void)
{
    if (kind_under_test == TRANSPORT_VERBS) return;
    print_message("this concerns verbs only\n");
    skip();
}

void a_wrong_device_names_its_setting(void **state)
{
    (void)state;
    need_verbs();
    settings wrong[] = {station_settings, station_settings, station_settings};
    snprintf(wrong[0].verbs_device, sizeof wrong[0].verbs_device, "absent0");
    wrong[1].verbs_port = 99;
    wrong[2].verbs_gid = 250;
    assert_true(open_fails_naming(wrong[0], "RMA_VERBS_DEVICE"));
    assert_true(open_fails_naming(wrong[1], "RMA_VERBS_PORT"));
    assert_true(open_fails_naming(wrong[2], "RMA_VERBS_GID"));
}

void a_low_memlock_limit_names_its_cure(void **state)
{
    (void)state;
    need_verbs();
    pid_t other = fork();
    if (!other) {
        const struct rlimit low = {64 << 10, 64 << 10};
        struct __user_cap_header_struct self = {_LINUX_CAPABILITY_VERSION_3, 0};
        struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3];
        if (setrlimit(RLIMIT_MEMLOCK, &low) || syscall(SYS_capget, &self, rights)) _exit(2);
        rights[0].effective &= ~(1U << CAP_IPC_LOCK); /* which lifts the limit for root */
        if (syscall(SYS_capset, &self, rights)) _exit(2);
        _exit(!open_fails_naming(station_settings, "ulimit -l"));
    }
    int status = -1;
    waitpid(other, &status, 0);
    assert_int_equal(status, 0);
}

static void note_roce(void *argument, const char *name, const char *value)
{
    if (strcmp(name, "link") == 0) *(bool *)argument = strcmp(value, "RoCE v2") == 0;
}

/* Skips unless a peer's kernel can be asked, and sets the time-out of the stations that open next. */
static void need_roce(int64_t timeout)
{
    need_verbs();
    bool roce = false;
    station_prepare(0);
    assert_int_equal(transport_open(kind_under_test, &parent->host, &parent->transport), RMA_OK);
    parent->transport->ops->describe(parent->transport, note_roce, &roce);
    stations_close(NULL);
    if (!roce) {
        print_message("this concerns RoCE only\n");
        skip();
    }
    station_settings.timeout = timeout;
}

void the_kernel_tells_of_a_death_before_the_adapter_gives_up(void **state)
{
    (void)state;
    need_roce(60);
    kill_an_idle_peer();
    assert_string_equal(parent->reason, "its process has ended");
}

void a_peer_that_is_stopped_at_the_first_contact_is_waited_for(void **state)
{
    need_roce(1);
    stations_open(state);
    child->busy = true;
    TURN_UNTIL(station_send(parent, 1, STATION_HEADER, 0));
    const int64_t until = clock_ns() + 3500000000;
    TURN_UNTIL(usleep(1000) == 0 && clock_ns() > until);
    child->busy = false;
    TURN_UNTIL(child->received[0] || parent->lost);
    assert_int_equal(parent->lost, 0);
}

/* Enough of them that the completion queue must grow. */
void many_silent_peers_are_lost_and_harm_no_other(void **state)
{
    (void)state;
    need_verbs();
    const uint64_t last_id = 40;
    transport *own = parent->transport;
    TURN_UNTIL(station_send(parent, 1, STATION_HEADER, 0));
    for (uint64_t id = 1; id <= last_id; id++) {
        endpoint *to = NULL;
        assert_int_equal(own->ops->connect(own, id, stations[2].transport->address, own->address_bytes, &to),
                         RMA_OK);
    }
    TURN_UNTIL(parent->lost == last_id);
    TURN_UNTIL(station_send(parent, 1, TRANSPORT_MESSAGE_MIN, 0));
    TURN_UNTIL(child->received[0] == 2);
}

/* Each has a message to take before its own leaves. */
void the_time_before_a_first_message_is_no_silence(void **state)
{
    if (kind_under_test != TRANSPORT_OFI) {
        print_message("this concerns libfabric only\n");
        skip();
    }
    station_settings.timeout = 1;
    assert_int_equal(stations_open(state), 0);
    usleep(1100000);
    for (int i = 0; i < 2; i++) TURN_UNTIL(station_send(&stations[i], 1 - i, STATION_HEADER, 0));
    TURN_UNTIL(stations[0].received[1] && stations[1].received[0]);
    const int64_t until = clock_ns() + 200000000;
    TURN_UNTIL(clock_ns() > until);
    assert_false(stations[0].lost || stations[1].lost);
}
