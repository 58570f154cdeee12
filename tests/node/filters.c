/* Ranks whose seccomp filters refuse system calls that librma can do without. A filter stays, and the latest
 * one decides. */
#include "node.h"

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
