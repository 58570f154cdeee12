/* The collective algorithms between nodes, made of letters. All with the main worker's lock held. */
#pragma once

#include "team/mail.h"
#include "team/work.h"

/* The ranks that take part in a step. */
typedef struct circle {
    postmark call;
    const int *ranks; /* NULL for all of the group */
    int me, size;
} circle;

static inline circle circle_of_all(const group *members, uint64_t step, uint64_t signature)
{
    return (circle){{members, step, signature}, NULL, members->rank, members->size};
}

/* Without the lock: takes it for one of the calls below. No letter carries another worker's batch. */
#define BY_LETTERS(members, algorithm)                        \
    __extension__({                                           \
        worker *held = context_main((members)->context);      \
        if (thread_use.unpushed > 1) rma_push(held->context); \
        worker_lock(held);                                    \
        worker_leave_pushing(held, algorithm);                \
    })

/* The caller's block is in its place already. With blocks of 0 bytes it is a barrier. If the ranks' calls
 * differ, all get RMA_ERR_COUNT. After any other call's error, some may still wait. */
rma_status circle_allgather(const circle *ring, char *all, const blocks *sizes);

rma_status circle_broadcast(const circle *ring, char *data, int64_t bytes, int root);

/* Only the root needs a `result`. */
rma_status circle_reduce(const circle *ring, const char *source, char *result, int64_t bytes,
                         const reduction *how, int root);

/* In place. */
rma_status circle_allreduce(const circle *ring, char *data, int64_t bytes, const reduction *how);

rma_status circle_scan(const circle *ring, const char *source, char *result, int64_t bytes,
                       const reduction *how, bool inclusive);
rma_status circle_gather(const circle *ring, const char *mine, char *all, int64_t bytes, int root);
rma_status circle_alltoall(const circle *ring, const char *source, char *result, int64_t bytes);
