/* Tells the kinds of memory apart, lends lanes, and cuts layouts into copies that a driver takes. */
#include "memory/memory.h"

#include "base/error.h"
#include "base/hash.h"

#include <pthread.h>

enum { PAGE_MIN = 4096 };

static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static memory_lane *idle_lanes; /* kept until exit, since pinning memory is slow */

memory_region memory_region_at(const void *address)
{
    uintptr_t page = (uintptr_t)address & ~(uintptr_t)(PAGE_MIN - 1);
    memory_region region = {.low = page, .high = page + PAGE_MIN};
    if (memory_has_driver() && !memory_is_plainly_host(address)) device_find(address, &region);
    return region;
}

/* Makes `latest` the region of an address, and returns how many bytes it has from there on. */
static int64_t look_up(memory_region *latest, const char *address)
{
    if ((uintptr_t)address - latest->low >= latest->high - latest->low) *latest = memory_region_at(address);
    return (int64_t)(latest->high - (uintptr_t)address);
}

rma_status memory_classify(const void *address, int64_t bytes, const char *role, memory_kind *kind)
{
    memory_region region = bytes ? memory_region_at(address) : (memory_region){0};
    *kind = region.kind;
    for (int64_t done = 0; *kind != MEMORY_HOST && done < bytes;) {
        int64_t room = look_up(&region, address_at(address, done));
        if (region.kind == MEMORY_HOST)
            return FAIL(RMA_ERR_ARG, "the %s has %" PRId64 " bytes at %p, where the device has only %" PRId64,
                        role, bytes, address, done);
        done += room;
    }
    return RMA_OK;
}

memory_kind memory_search(walker *walk, int64_t bytes)
{
    memory_region region = {0};
    while (bytes > 0 && region.kind == MEMORY_HOST) {
        walk_run run = walk_next(walk, bytes);
        bytes -= run.length * run.count;
        for (int64_t i = 0; i < run.count && region.kind == MEMORY_HOST; i++) {
            const char *block = address_at(run.address, i * run.stride);
            look_up(&region, block);
            if (region.kind == MEMORY_HOST) look_up(&region, address_at(block, run.length - 1));
        }
    }
    return region.kind;
}

static void put_by(memory_lane *lane)
{
    pthread_mutex_lock(&idle_lock);
    LL_PREPEND(idle_lanes, lane);
    pthread_mutex_unlock(&idle_lock);
}

rma_status memory_lane_take(memory_kind kind, memory_lane **lane)
{
    if (!RMA_CUDA_AWARE_SUPPORT)
        return FAIL(RMA_ERR_ARG,
                    "a buffer is a device's, and this librma was built without CUDA (RMA_WITH_CUDA)");
    pthread_mutex_lock(&idle_lock);
    memory_lane **link = &idle_lanes;
    while (*link && (*link)->kind != kind) link = &(*link)->next;
    memory_lane *found = *link;
    if (found) *link = found->next;
    pthread_mutex_unlock(&idle_lock);

    if (!found && !(found = calloc(1, sizeof *found)))
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for copies from a device");
    found->kind = kind;
    found->latest = (memory_region){0}; /* it may have been freed since */
    rma_status status = device_enter(found);
    if (status == RMA_OK)
        *lane = found;
    else
        put_by(found);
    return status;
}

rma_status memory_lane_wait(memory_lane *lane)
{
    if (!lane->pending) return RMA_OK;
    lane->pending = false;
    return device_wait(lane);
}

rma_status memory_lane_give(memory_lane *lane, rma_status status)
{
    rma_status waited = memory_lane_wait(lane);
    device_leave(lane);
    put_by(lane);
    return status == RMA_OK ? waited : status;
}

rma_status memory_admit(const void *address, memory_kind kind, bool equip)
{
    memory_lane *lane;
    bool unsettled = kind && memory_region_at(address).unsettled;
    if (!kind || !(unsettled || equip || !RMA_CUDA_AWARE_SUPPORT)) return RMA_OK;
    TRY(memory_lane_take(kind, &lane));
    if (unsettled) device_settle(address);
    return memory_lane_give(lane, RMA_OK);
}

rma_status memory_admit_blocks(walker *walk, int64_t bytes)
{
    for (memory_region region = {0}; bytes > 0;) {
        walk_run run = walk_next(walk, bytes);
        bytes -= run.length * run.count;
        for (int64_t i = 0; i < run.count; i++) {
            const char *block = address_at(run.address, i * run.stride);
            uintptr_t before = region.low;
            look_up(&region, block);
            if (region.low != before) TRY(memory_admit(block, region.kind, false));
        }
    }
    return RMA_OK;
}

/* Copies rows that lie in the lane's latest region. */
static rma_status copy_rows(memory_lane *lane, walk_run run, char *packed, bool loading)
{
    device_rows rows =
        loading ? (device_rows){packed, run.address, run.length, run.stride, run.length, run.count}
                : (device_rows){run.address, packed, run.stride, run.length, run.length, run.count};
    if (lane->latest.kind != MEMORY_HOST) {
        lane->pending = true;
        return device_copy(lane, &rows);
    }
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(rows.to + i * rows.to_pitch, rows.from + i * rows.from_pitch, (size_t)rows.length);
    return RMA_OK;
}

/* A driver refuses a copy that leaves its allocation, even for the next one, and rows that run backwards. */
static rma_status copy_device_run(memory_lane *lane, walk_run run, char *packed, bool loading)
{
    bool pitched = run.stride >= run.length && run.stride <= DEVICE_PITCH_MAX;
    for (int64_t row = 0, done = 0; row < run.count;) {
        char *address = address_at(run.address, row * run.stride + done);
        int64_t room = look_up(&lane->latest, address), length = min64(run.length - done, room), count = 1;
        if (pitched && length == run.length) count = min64(run.count - row, 1 + (room - length) / run.stride);
        TRY(copy_rows(lane, (walk_run){address, length, count, run.stride}, packed, loading));
        packed += length * count;
        done = (done + length) % run.length;
        if (done == 0) row += count;
    }
    return RMA_OK;
}

static rma_status copy_walk(memory_lane *lane, walker *walk, char *packed, int64_t bytes, bool loading)
{
    for (int64_t done = 0; done < bytes;) {
        walk_run run = walk_next(walk, bytes - done);
        TRY(copy_device_run(lane, run, packed + done, loading));
        done += run.length * run.count;
    }
    return RMA_OK;
}

rma_status memory_lane_load(memory_lane *lane, walker *from, char *packed, int64_t bytes)
{
    return copy_walk(lane, from, packed, bytes, true);
}

rma_status memory_lane_store(memory_lane *lane, walker *to, char *packed, int64_t bytes)
{
    return copy_walk(lane, to, packed, bytes, false);
}
