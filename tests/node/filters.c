/* Ranks whose seccomp filters refuse system calls that librma can do without. A filter stays, and the latest
 * one decides. */
#include "node.h"

#include "atomics/acc_lock.h"
#include "base/remote_fence.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* For the calling thread and those that it starts. Returns whether the machine allows it. */
static bool refuse(unsigned call, unsigned error)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(filter), filter});
}

static bool may_filter(void)
{
    return refuse(SYS_acct, EPERM);
}

/* Rank 0's single updates drop their fences, and then race with the others' array updates. */
static void race(void)
{
    enum { CELLS = 64, SINGLES = 2 * ACC_STREAK, ARRAYS = 200 };
    uint64_t ones[CELLS];
    for (int i = 0; i < CELLS; i++) ones[i] = 1;
    window w = window_open_on(job.world, ALLOCATED, sizeof ones, 0);
    for (int i = 0; job.rank == 0 && i < SINGLES; i++) word_update(&w, 0, 0, 1, RMA_SUM);
    barrier();
    for (int i = 0; job.rank == 0 && i < SINGLES; i++) word_update(&w, 0, 0, 1, RMA_SUM);
    for (int i = 0; job.rank != 0 && i < ARRAYS; i++)
        OK(rma_accumulate(AT(w, 0, 0), ones, CELLS, RMA_UINT64, RMA_SUM));
    settle(&w);
    EQUAL(word_get(&w, 0, 0), 2 * SINGLES + (job.size - 1) * ARRAYS);
    EQUAL(word_get(&w, 0, CELLS - 1), (job.size - 1) * ARRAYS);
    window_close(&w);
}

CASE(no_update_is_lost_where_membarrier_is_refused, ONCE)
{
    NEEDS(may_filter());
    for (int i = 0; i < 1000 && !remote_fence_reaches_here(); i++) pause_ms(1);
    const unsigned errors[] = {EPERM, ENOSYS, 0};
    for (int first = 1; first >= 0; first--)
        for (int i = 0; i < COUNT_OF(errors); i++) {
            if (job.rank >= first) CHECK(refuse(SYS_membarrier, errors[i]) && !remote_fence());
            race();
        }
}

CASE(windows_work_without_the_optional_system_calls, ONCE)
{
    NEEDS(may_filter());
    const unsigned calls[] = {SYS_process_vm_writev, SYS_process_vm_readv, SYS_sched_setattr,
                              SYS_sysinfo,           SYS_madvise,          SYS_memfd_create};
    for (int i = 0; i < COUNT_OF(calls); i++) {
        note("system call %u", calls[i]);
        if (job.rank % 2) CHECK(refuse(calls[i], i % 2 ? ENOSYS : EPERM));
        rma_context *context;
        rma_team *team;
        OK(rma_context_create(NULL, &context));
        OK(team_like(job.world, context, &team));
        for (flavour kind = ALLOCATED; kind < FLAVOURS; kind++) check_traffic(team, kind, i % 2 * (2 * MIB));
        barrier();
        OK(rma_context_destroy(context));
    }
}
