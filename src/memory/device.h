/* A device's memory and copies, through CUDA's driver API. */
#pragma once

#include "base/base.h"

/* MEMORY_HOST, or one more than a device's number. */
typedef uint8_t memory_kind;
enum { MEMORY_HOST = 0 };

enum { LANE_BUFFERS = 3, LANE_BYTES = 1 << 20 };

/* Addresses of one kind, up to `high`, that one copy may span: a device's allocation or a host's page. */
typedef struct memory_region {
    memory_kind kind;
    uintptr_t low, high;
    bool unsettled; /* the program's blocking copies to it may return before they have ended */
} memory_region;

/* Pinned host memory, and a queue of copies to and from it. It serves one thread at a time. */
typedef struct memory_lane {
    char *buffers[LANE_BUFFERS]; /* of LANE_BYTES each */
    memory_kind kind;
    bool pending;
    unsigned capture_mode; /* that its thread had */
    memory_region latest;
    void *context, *stream; /* the driver's */
    struct memory_lane *next;
} memory_lane;

/* The farthest apart that the rows of one copy may be. */
enum { DEVICE_PITCH_MAX = INT32_MAX };

/* Rows of `length` bytes, with the distance from each to the next at either end. */
typedef struct device_rows {
    char *to;
    const char *from;
    int64_t to_pitch, from_pitch, length, count;
} device_rows;

/* Loads the driver and starts it, or says why devices cannot be used. */
rma_status memory_start_driver(void);

/* Whether anybody has started it. */
bool memory_driver_is_started(void);

/* Leaves `region` as it is unless the address is in a device's memory. */
void device_find(const void *address, memory_region *region);

/* Makes the lane's device the calling thread's, until device_leave(). Equips a lane that has no buffers. */
rma_status device_enter(memory_lane *lane);
void device_leave(memory_lane *lane);

/* Between those two: makes the program's blocking copies to an allocation end before they return, and waits
 * for those that have not. */
void device_settle(const void *address);

rma_status device_copy(memory_lane *lane, const device_rows *rows);
rma_status device_wait(memory_lane *lane);
