/* Makes windows on the executable's global and static variables. */
#include "variables.h"

#include "executable.h"
#include "segment.h"

#include <errno.h>

/* Only at load can nothing have pinned the pages. Those that stay private are reached by messages. */
__attribute__((constructor)) static void share(void)
{
    int error = errno, count = executable_read();
    if (!executable_may_be_shared()) count = 0;
    for (int i = 0; i < count; i++) {
        span memory = executable_writable(i);
        (void)rma_mem_share((void *)memory.low, (int64_t)(memory.high - memory.low));
    }
    errno = error;
}

static rma_status expose(segment *made, span memory, uint64_t flags)
{
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = flags;
    rma_win *win;
    size_t bytes = memory.high - memory.low;
    rma_status status = rma_win_create(job.world, (void *)memory.low, (int64_t)bytes, &options, &win);
    if (status == RMA_OK) segment_adopt(made, win, (void *)memory.low, bytes);
    return status;
}

/* PEs may run different executables, so each segment takes as much as its largest part. Without a twin, locks
 * are only slower. */
static void make_twin(void)
{
    int64_t total = 0;
    for (segment *each = job.data; each < job.data + job.data_count; each++) {
        int64_t most = 0, bytes;
        for (int pe = 0; pe < rma_team_size(job.world); pe++) {
            must(rma_win_size(each->win, pe, &bytes));
            if (bytes > most) most = bytes;
        }
        each->twin_offset = total;
        total += (most + CACHE_LINE - 1) & -CACHE_LINE;
    }
    if (segment_allocate(&job.twin, job.world, (size_t)total, NULL) != RMA_OK)
        job_debug("locks among the variables stay private: %s", rma_last_error());
}

rma_status variables_open(int count)
{
    job.data = calloc((size_t)count, sizeof *job.data);
    job.ctx.data = calloc((size_t)count, sizeof(rma_win *));
    if (!job.data || !job.ctx.data) job_fail("out of memory");
    job.data_count = count;
    bool mapped = true;
    for (int i = 0; i < count; i++) {
        span memory = executable_writable(i);
        memory.low -= memory.low % CACHE_LINE; /* so that an offset is aligned as its address is */
        rma_status status = expose(&job.data[i], memory, RMA_WIN_NIC_ATOMICS);
        if (status != RMA_OK) return status;
        job.ctx.data[i] = job.data[i].win;
        mapped &= (rma_win_flags(job.data[i].win) & RMA_WIN_ALL_MAPPED) != 0;
        job_debug("variables: %zu bytes at %p", job.data[i].bytes, (void *)job.data[i].base);
        for (int pe = 0; pe < rma_team_size(job.world); pe++)
            job.data_lags |= job.heap.parts[pe] && !job.data[i].parts[pe];
    }
    /* By the flags that all PEs share, since it is collective. */
    uint64_t flags = rma_win_flags(job.heap.win) & (RMA_WIN_ALL_MAPPED | RMA_WIN_NIC_ATOMICS);
    if (job.shortcuts && flags == RMA_WIN_ALL_MAPPED && !mapped) make_twin();
    return expose(&job.relocated, executable_relocated(), 0);
}

void variables_close(void)
{
    for (int i = 0; i < job.data_count; i++) segment_forget(&job.data[i]);
    free(job.data);
    free(job.ctx.data);
    segment_forget(&job.relocated);
    segment_forget(&job.twin);
}
