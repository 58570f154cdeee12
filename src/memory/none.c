/* The devices of a build without CUDA: there are none. */
#include "memory/device.h"

#include "base/error.h"

void memory_watch(void (*loaded)(void))
{
    (void)loaded;
}

rma_status memory_start_driver(void)
{
    return FAIL(RMA_ERR_SYSTEM, "this librma was built without CUDA (RMA_WITH_CUDA)");
}

void device_find(const void *address, memory_region *region)
{
    (void)address, (void)region;
}

rma_status device_enter(memory_lane *lane)
{
    (void)lane;
    return memory_start_driver();
}

void device_leave(void)
{
}

rma_status device_copy(memory_lane *lane, const device_rows *rows)
{
    (void)rows;
    return device_enter(lane);
}

rma_status device_wait(memory_lane *lane)
{
    return device_enter(lane);
}
