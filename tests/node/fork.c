/* A forked child has its own copy of the rank's memory, and none of its connections. */
#include "node.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static void await_child(pid_t child)
{
    int how;
    EQUAL(waitpid(child, &how, 0), child);
    EQUAL(how, 0);
}

/* Between the fork and the child's first look, the parent and a peer store too. */
static void check_copy(int64_t bytes, bool has_descriptors)
{
    window w = window_open(bytes);
    memset(w.base, 1, (size_t)bytes);
    int go[2];
    struct rlimit usual;
    EQUAL(pipe(go), 0);
    EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    if (!has_descriptors) EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}), 0);
    pid_t child = fork();
    EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    if (child == 0) {
        EQUAL(read(go[0], &(char){0}, 1), 1);
        FILLED(w.base, 1, bytes);
        memset(w.base, 2, (size_t)bytes);
        _exit(0);
    }
    memset(w.base, 3, (size_t)bytes);
    barrier();
    word_put(&w, job.next, 0, 4);
    settle(&w);
    EQUAL(write(go[1], "", 1), 1);
    await_child(child);
    EQUAL(w.words[0], 4);
    FILLED(w.base + WORD, 3, bytes - WORD);
    close(go[0]);
    close(go[1]);
    window_close(&w);
}

CASE(a_child_keeps_the_memory_as_it_was_at_the_fork, EACH_FLAVOUR)
{
    NEEDS(job.flavour == ALLOCATED || job.flavour == ON_MEM_ALLOC);
    for (int64_t bytes = 2 * WORD; bytes < 8 * MIB; bytes = bytes * 70 + WORD) {
        check_copy(bytes, true);
        if (!job.network_forced) check_copy(bytes, false);
    }
}

CASE(a_child_shares_a_shared_window, ONCE)
{
    window w = window_open_on(job.world, SHARED, WORD, 0);
    pid_t child = fork();
    if (child == 0) _exit(!++w.words[0]);
    await_child(child);
    EQUAL(w.words[0], 1);
    window_close(&w);
}

CASE(a_fork_leaves_untouched_pages_alone, ONCE)
{
    const int64_t bytes = 512 * MIB, stride = 37 * MIB;
    char *block;
    OK(rma_mem_alloc(job.context, bytes, 0, &block));
    for (int64_t at = bytes - 1; at >= 0; at -= stride) block[at] = 1;
    pid_t child = fork();
    AT_MOST(resident(block, bytes), bytes / 8);
    if (child == 0) {
        for (int64_t at = bytes - 1; at >= 0; at -= stride) CHECK(block[at] == 1 && block[at - 1] == 0);
        _exit(0);
    }
    await_child(child);
    OK(rma_mem_free(job.context, block));
}

CASE(a_child_may_free_allocate_fork_and_finalize, ONCE)
{
    const int64_t sizes[] = {100, 600 * KIB, 3 * MIB};
    char *blocks[COUNT_OF(sizes)];
    window w = window_open_on(job.world, ALLOCATED, WORD, 0);
    word_put(&w, job.next, 0, 5);
    settle(&w);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        OK(rma_mem_alloc(job.context, sizes[i], 0, &blocks[i]));
        memset(blocks[i], 6, (size_t)sizes[i]);
    }
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < COUNT_OF(sizes); i++) {
            OK(rma_mem_free(job.context, blocks[i]));
            OK(rma_mem_alloc(job.context, 2 * sizes[i], 0, &blocks[i]));
            memset(blocks[i], 7, 2 * (size_t)sizes[i]);
        }
        if ((child = fork()) == 0) _exit(w.words[0]++ != 5);
        await_child(child);
        EQUAL(w.words[0], 5);
        for (int i = 0; i < 1000; i++) CHECK(!rma_progress(job.context));
        FAILS(RMA_ERR_PEER, rma_barrier(job.world));
        OK(rma_win_free(w.win));
        OK(rma_finalize(job.world));
        if (!MEASURES_MEMORY) _exit(0); /* the leak checker would look for the parent's threads */
        exit(0);
    }
    await_child(child);
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        FILLED(blocks[i], 6, sizes[i]);
        OK(rma_mem_free(job.context, blocks[i]));
    }
    EQUAL(word_get(&w, job.next, 0), 5);
    window_close(&w);
    check_traffic(job.world, ON_MALLOC, 0);
}

static void allocate_and_fork(int thread, void *argument)
{
    const window *w = argument;
    for (int round = 0; round < 10; round++) {
        char *block;
        int64_t bytes = (round + 1) * (200 * KIB);
        OK(rma_mem_alloc(job.context, bytes, 0, &block));
        memset(block, thread + round, (size_t)bytes);
        word_update(w, job.next, 0, 1, RMA_SUM);
        pid_t child = fork();
        if (child == 0) FILLED(block, thread + round, bytes);
        OK(rma_mem_free(job.context, block));
        if (child == 0) _exit(0);
        await_child(child);
    }
}

CASE(threads_may_fork_while_others_allocate_and_communicate, ONCE)
{
    NEEDS(MEASURES_MEMORY); /* a sanitizer's allocator stays locked in the child */
    window w = window_open_on(job.world, ON_MALLOC, WORD, 0);
    on_threads(allocate_and_fork, &w);
    settle(&w);
    EQUAL(w.words[0], 10 * THREADS);
    window_close(&w);
}

/* The open sockets, or those of them that a new program would inherit. */
static int sockets(bool inherited)
{
    int count = 0;
    struct stat file;
    for (int descriptor = 0; descriptor < 1024; descriptor++)
        count += fstat(descriptor, &file) == 0 && S_ISSOCK(file.st_mode) &&
                 !(inherited && (fcntl(descriptor, F_GETFD) & FD_CLOEXEC));
    return count;
}

static int sockets_of_child(void)
{
    int how;
    pid_t child = fork();
    if (child == 0) _exit(sockets(false));
    EQUAL(waitpid(child, &how, 0), child);
    CHECK(WIFEXITED(how));
    return WEXITSTATUS(how);
}

CASE(a_context_adds_no_socket_to_a_child, ONCE)
{
    check_traffic(job.world, ON_MALLOC, 0);
    int own = sockets(false), forked = sockets_of_child(), inherited = sockets(true);
    rma_context *context;
    rma_team *team;
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    check_traffic(team, ON_MALLOC, 0);
    CHECK(sockets(false) >= own + 2);
    EQUAL(sockets_of_child(), forked);
    AT_MOST(sockets(true), inherited);
    barrier();
    OK(rma_context_destroy(context));
}

/* The children live for as long as the survivor. */
CASE(living_children_do_not_hide_a_death, BY_NAME_ONLY)
{
    check_traffic(job.world, ON_MALLOC, 0);
    pid_t survivor = (pid_t)sum_over_ranks(job.rank == 0 ? (uint64_t)getpid() : 0);
    if (job.rank == 0) {
        LOST(1, rma_barrier(job.world));
        LOST(1, rma_finalize(job.world));
        survive();
    }
    char option[32];
    snprintf(option, sizeof option, "--pid=%d", survivor);
    char *const command[] = {"tail", option, "-s", "0.05", "-f", "/dev/null", NULL};
    EQUAL(posix_spawnp(&(pid_t){0}, command[0], NULL, NULL, command, environ), 0);
    if (fork() == 0) {
        while (kill(survivor, 0) == 0) pause_ms(10);
        _exit(0);
    }
    pause_ms(50); /* for the survivor to get its part of the sum */
    raise(SIGKILL);
}
