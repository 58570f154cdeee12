/* Kinds of memory: the host's, which the CPU reaches, and a device's, which only its driver does.
 *
 * Data moves between a device and the host through a lane. All of this is per process and thread-safe. */
#pragma once

#include "datatype/walk.h"
#include "memory/device.h"
#include "memory/loader.h"

/* Takes the dynamic loader's lock the first time that there is a driver. */
memory_region memory_region_at(const void *address);

static inline bool memory_is_host(const void *address)
{
    return memory_is_plainly_host(address) || memory_region_at(address).kind == MEMORY_HOST;
}

/* For memory of that kind which the program hands over: makes sure that its copies there have ended, and with
 * `equip` that a lane is ready. */
rma_status memory_admit(const void *address, memory_kind kind, bool equip);

/* The same for every allocation in which a block starts. */
rma_status memory_admit_blocks(walker *walk, int64_t bytes);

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
