/* What a rank holds when every rank of a node has touched every other. */
#include "faults/support.h"
#include "scale.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

/* The least of many series, in CPU time, since the other ranks share the core. */
static double empty_poll_ns(rma_context *context)
{
    enum { SERIES = 50, POLLS = 20000 };
    double least = 1e9;
    for (int series = 0; series < SERIES; series++) {
        clock_t began = clock();
        for (int i = 0; i < POLLS; i++) rma_progress(context);
        double each = (double)(clock() - began) * 1e9 / CLOCKS_PER_SEC / POLLS;
        if (each < least) least = each;
    }
    return least;
}

/* By messages, and in mapped memory. The context is new, so that all of its costs count. */
CASE(all_touching_all_stays_within_fixed_bounds, BY_NAME_ONLY)
{
    struct rlimit files;
    EQUAL(getrlimit(RLIMIT_NOFILE, &files), 0);
    EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, files.rlim_max}), 0);
    mallopt(M_ARENA_MAX, 1); /* glibc reserves 64 MiB for each thread that allocates, where there is room */
    board_open();
    int64_t addresses = -status_bytes("VmSize:"), held = -descriptors();

    rma_context *context;
    rma_team *team;
    OK(rma_context_create(NULL, &context));
    OK(board_team(context, &team));
    window windows[] = {window_open_on(team, ON_MALLOC, WORD, 0), window_open_on(team, ALLOCATED, WORD, 0)};
    for (window *w = windows; w < windows + COUNT_OF(windows); w++) {
        for (int step = 0; step < job.size; step++)
            OK(rma_accumulate(AT(*w, (job.rank + step) % job.size, 0), &(uint64_t){1}, 1, RMA_UINT64,
                              RMA_SUM));
        OK(rma_flush_all(w->win));
        OK(rma_barrier(team));
        EQUAL(w->words[0], job.size);
        watchdog_reset();
    }
    addresses += status_bytes("VmSize:") - (int64_t)job.size * getpagesize(); /* less the parts */
    held += descriptors();
    figure("descriptors", (double)held);
    figure("queue_bytes", (double)inside_queue_bytes(context));
    figure("address_space_bytes", (double)addresses);
    AT_MOST(held, 16);
    AT_MOST(inside_queue_bytes(context), 8 * MIB);
    AT_MOST(addresses, 32 * MIB);

    if (job.rank == 0) figure("empty_poll_ns", empty_poll_ns(context));
    if (job.rank) board_sleep();
    if (job.next) board_wake(job.next);
    for (int i = 0; i < COUNT_OF(windows); i++) window_close(&windows[i]);
    board_barrier();
    OK(rma_context_destroy(context));
}
