/* That only a process of the same user gets at a heap. A child of the test plays the other user. */
#include "base/error.h"
#include "transport/shm/link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { NOBODY = 65534, EXIT_SKIPPED = 77 };

typedef enum outcome { MAPPED = 10, IGNORED, FORBIDDEN, BROKEN } outcome;

static const settings defaults;
static heap owners_heap;
static transport *owner;
static bool unscrupulous;

/* A stranger need not run the check that would keep it from taking an answer. */
uid_t __real_geteuid(void);
uid_t __wrap_geteuid(void)
{
    return unscrupulous ? 0 : __real_geteuid();
}

static void note_loss(void *argument, uint64_t peer, const char *reason)
{
    (void)argument, (void)peer, (void)reason;
}

/* By a note, as where /proc does not give the heap. It waits until the owner has taken the request. */
static outcome call_owner(void)
{
    heap memory;
    const transport_host host = {
        .settings = &defaults, .heap = &memory, .self = (uint64_t)getpid(), .lost = note_loss};
    transport *own;
    endpoint *link;
    shm_address address = ((shm_transport *)owner)->address;
    address.pid = 0;
    if (heap_open(&memory) != RMA_OK || node_transport_ops.open(&host, &own) != RMA_OK ||
        own->ops->connect(own, 1, &address, sizeof address, &link) != RMA_OK)
        return BROKEN;
    for (int unread = 1; unread; usleep(1000))
        if (ioctl(((shm_transport *)own)->sockets.named, SIOCOUTQ, &unread)) return BROKEN;
    for (int64_t end = clock_ns() + (getuid() ? 200000000 : 20000000000); clock_ns() < end;
         own->ops->poll(own))
        if (own->ops->reserve(link)) return MAPPED;
    return IGNORED;
}

static outcome open_owners_file(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getppid(), owners_heap.segments.file);
    return open(path, O_RDONLY) >= 0 ? MAPPED : errno == EACCES || errno == ENOENT ? FORBIDDEN : BROKEN;
}

/* The owner takes calls until the child is done. */
static int as_user(uid_t user, bool without_scruples, outcome (*attempt)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        unscrupulous = without_scruples;
        _exit(setresuid(user, user, user) ? EXIT_SKIPPED : (int)attempt());
    }
    while (waitpid(child, &status, WNOHANG) == 0) owner->ops->poll(owner);
    return WIFEXITED(status) ? WEXITSTATUS(status) : BROKEN;
}

static void the_same_user_gets_the_heap(void **state)
{
    (void)state;
    assert_int_equal(as_user(0, false, call_owner), MAPPED);
}

static void a_caller_of_another_user_is_turned_away(void **state)
{
    (void)state;
    assert_int_equal(as_user(NOBODY, true, call_owner), IGNORED);
}

static void another_user_cannot_open_the_heap_by_a_path(void **state)
{
    (void)state;
    assert_int_equal(as_user(NOBODY, false, open_owners_file), FORBIDDEN);
}

int main(void)
{
    static const transport_host host = {
        .settings = &defaults, .heap = &owners_heap, .self = 1, .lost = note_loss};
    if (heap_open(&owners_heap) != RMA_OK || node_transport_ops.open(&host, &owner) != RMA_OK)
        return EXIT_FAILURE;
    if (getuid() != 0 || as_user(NOBODY, false, open_owners_file) == EXIT_SKIPPED) {
        puts("skipped: only root can become another user");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_same_user_gets_the_heap),
        cmocka_unit_test(a_caller_of_another_user_is_turned_away),
        cmocka_unit_test(another_user_cannot_open_the_heap_by_a_path),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    owner->ops->close(owner);
    heap_close(&owners_heap);
    return failed;
}
