/* What a kind of device implements, besides memory_watch() and memory_start_driver(). */
#ifndef MEMORY_DEVICE_H
#define MEMORY_DEVICE_H

#include "memory/memory.h"

/* The farthest apart that the rows of one copy may be. */
enum { DEVICE_PITCH_MAX = INT32_MAX };

/* Rows of `length` bytes, with the distance from each to the next at either end. */
typedef struct device_rows {
    char *to;
    const char *from;
    int64_t to_pitch, from_pitch, length, count;
} device_rows;

/* Leaves `region` as it is unless the address is in a device's memory. */
void device_find(const void *address, memory_region *region);

/* Makes the lane's device the calling thread's, until device_leave(). Equips a lane that has no buffers. */
rma_status device_enter(memory_lane *lane);
void device_leave(void);

rma_status device_copy(memory_lane *lane, const device_rows *rows);
rma_status device_wait(memory_lane *lane);

#endif
