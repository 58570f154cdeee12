/* Kinds of memory: the host's, which the CPU reaches, and a device's, which only its driver does.
 *
 * Data moves between a device and the host through a lane. All of this is per process and thread-safe. */
#ifndef MEMORY_MEMORY_H
#define MEMORY_MEMORY_H

#include "datatype/walk.h"

#include <stdatomic.h>

/* MEMORY_HOST, or one more than a device's number. */
typedef uint8_t memory_kind;
enum { MEMORY_HOST = 0 };

enum { LANE_BUFFERS = 3, LANE_BYTES = 1 << 20 };

/* Addresses of one kind, up to `high`, that one copy may span: a device's allocation or a host's page. */
typedef struct memory_region {
    memory_kind kind;
    uintptr_t low, high;
} memory_region;

/* Pinned host memory, and a queue of copies to and from it. It serves one thread at a time. */
typedef struct memory_lane {
    char *buffers[LANE_BUFFERS]; /* of LANE_BYTES each */
    memory_kind kind;
    bool pending;
    memory_region latest;
    void *context, *stream; /* the driver's */
    struct memory_lane *next;
} memory_lane;

extern __attribute__((visibility("hidden"))) atomic_bool memory_driver_seen;

/* False while the process has loaded no driver, so that all its memory is the host's. */
static inline bool memory_has_driver(void)
{
    return RMA_CUDA_AWARE_SUPPORT && atomic_load_explicit(&memory_driver_seen, memory_order_relaxed);
}

/* Brings memory_has_driver() up to date, and keeps it so: a thread that loads the driver later sets it and
 * calls `loaded`, the same in all calls or NULL, before its dlopen() returns. That thread may hold any lock.
 */
void memory_watch(void (*loaded)(void));

/* Loads the driver and starts it, or says why devices cannot be used. */
rma_status memory_start_driver(void);

/* Takes the dynamic loader's lock the first time that there is a driver. */
memory_region memory_region_at(const void *address);

/* The kind of some bytes; RMA_ERR_ARG, naming `role`, if they run off the end of a device's memory. */
rma_status memory_classify(const void *address, int64_t bytes, const char *role, memory_kind *kind);

/* The kind of the first of the next `bytes` of a walk that is a device's, if any is. Looks at every block. */
memory_kind memory_search(walker *walk, int64_t bytes);

/* Borrows a lane of a device. */
rma_status memory_lane_take(memory_kind kind, memory_lane **lane);

/* Waits for its copies and returns it. Passes on `status` if that is an error, else the copies' own. */
rma_status memory_lane_give(memory_lane *lane, rma_status status);

/* These start to copy the next `bytes` of a walk, over memory of any kinds, to or from one of the lane's
 * buffers. Neither end may be touched before memory_lane_wait(). */
rma_status memory_lane_load(memory_lane *lane, walker *from, char *packed, int64_t bytes);
rma_status memory_lane_store(memory_lane *lane, walker *to, char *packed, int64_t bytes);
rma_status memory_lane_wait(memory_lane *lane);

#endif
