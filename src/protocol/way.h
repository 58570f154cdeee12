/* Which way a put or get takes to memory that is not mapped. With the worker's lock held.
 *
 * To a neighbour that polls there are three, and which is quickest depends on the cores, the kernel, the
 * length of the blocks, and whether the program flushes after each call. So now and then a run of calls takes
 * each way, and the program's pace decides. */
#pragma once

#include "protocol/target.h"

typedef enum way { WAY_MESSAGES, WAY_DIRECT, WAY_ASSISTED, WAYS } way;

enum { WAY_BLOCK_MIN = 512, WAY_CLASSES = 13 /* by the logarithm of a block's length */ };

/* The choice for one class of calls. Starts zeroed. */
typedef struct way_trial {
    int32_t calls;  /* that are left of this step */
    uint8_t step;   /* 0 between trials; then two for each way: to warm the caches, and to be timed */
    uint8_t chosen; /* 1 more than the way, or 0 for the usual one */
    uint8_t rest;   /* the logarithm of the runs until the next trial, above the least */
    int64_t began, bytes;
    float costs[WAYS]; /* nanoseconds for each byte; 0 where not measured */
} way_trial;

/* The way for the next call of a class. `possible` has a bit for each way, and `usual` is one of them.
 * `clock` is read between runs, and other calls may come meanwhile. */
way way_next(way_trial *trial, unsigned possible, way usual, int64_t bytes, int64_t (*clock)(void *),
             void *argument);

/* Carries out an operation on a connected target and sets `done`, unless it is to go by messages. */
rma_status way_try_direct(target *to, const operation *what, bool *done);
