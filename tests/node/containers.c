/* Ranks in namespaces of their own are still on their node. A child of each rank enters them. */
#include "node.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

enum { FORBIDDEN = 77 };

static bool write_file(const char *path, const char *text)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    bool written = write(file, text, strlen(text)) > 0;
    close(file);
    return written;
}

/* The user gets another number in each rank. */
static bool enter(int kinds)
{
    char name[32], users[32], groups[32];
    snprintf(name, sizeof name, "box%d", job.rank);
    snprintf(users, sizeof users, "%d %d 1", 1000 + job.rank, geteuid());
    snprintf(groups, sizeof groups, "0 %d 1", getegid());
    if (unshare(kinds)) return false;
    if ((kinds & CLONE_NEWUSER) &&
        !(write_file("/proc/self/uid_map", users) && write_file("/proc/self/setgroups", "deny") &&
          write_file("/proc/self/gid_map", groups)))
        return false;
    return !(kinds & CLONE_NEWUTS) || sethostname(name, strlen(name)) == 0;
}

static int status_of(pid_t child)
{
    int how;
    EQUAL(waitpid(child, &how, 0), child);
    CHECK(WIFEXITED(how));
    return WEXITSTATUS(how);
}

static rma_context *new_context(void)
{
    rma_context *context;
    OK(rma_context_create(NULL, &context));
    return context;
}

static void work(rma_context *context)
{
    rma_team *team, *node;
    OK(board_team(context, &team));
    for (int rank = 0; rank < job.size; rank++)
        EQUAL(rma_team_node(team, rank), rma_team_node(job.world, rank));
    OK(rma_team_split(team, rma_team_node(team, job.rank), 0, &node));
    check_traffic(node, SHARED, 0);
    check_traffic(team, ALLOCATED, 0);
    check_traffic(team, ON_MALLOC, 0);
    board_barrier();
    OK(rma_context_destroy(context));
}

/* Returns whether the machine allows it. A child cannot use a network library that its parent has started. */
static bool run_inside(int kinds)
{
    if (!job.one_node || job.network_forced) return false;
    board_open();
    pid_t child = fork();
    if (child == 0) {
        if (board_count(!enter(kinds))) _exit(FORBIDDEN);
        if ((child = fork())) _exit(status_of(child)); /* only a child gets the new process ids */
        work(new_context());
        _exit(0);
    }
    int status = status_of(child);
    if (status != FORBIDDEN) EQUAL(status, 0);
    return status != FORBIDDEN;
}

CASE(ipc_and_uts_namespaces_do_not_divide_a_node, ONCE)
{
    NEEDS(run_inside(CLONE_NEWIPC | CLONE_NEWUTS));
}

/* Every rank is process 1, so cross-memory attach by the owner's number would reach the origin itself. */
CASE(pid_namespaces_do_not_misdirect_a_put, ONCE)
{
    NEEDS(run_inside(CLONE_NEWPID));
}

CASE(user_namespaces_do_not_divide_a_node, ONCE)
{
    NEEDS(run_inside(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS));
}

CASE(ranks_find_their_node_without_proc, ONCE)
{
    board_open();
    NEEDS(!board_count(unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL)));
    for (int all = 0; all < 2; all++) {
        bool hides = all || job.rank % 2;
        if (hides) EQUAL(mount("none", "/proc", "tmpfs", 0, NULL), 0);
        rma_context *context = new_context();
        if (hides && !job.one_node) EQUAL(umount("/proc"), 0); /* UCX does not start without it */
        work(context);
        if (hides && job.one_node) EQUAL(umount("/proc"), 0);
    }
}
