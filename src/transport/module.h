/* What the network transports share. They are modules, and reach the library only through their host. */
#ifndef TRANSPORT_MODULE_H
#define TRANSPORT_MODULE_H

#include "transport/transport.h"

#include <stdio.h>

/* FAIL() for a module. */
#define HOST_FAIL(host, status, ...) ((host)->describe_error(__VA_ARGS__), (status))

enum {
    MODULE_DEVICES = 64,          /* the most devices that a module chooses from */
    MODULE_CLOSE_NS = 2000000000, /* how long close() lets the last messages leave */
    MODULE_REASON = 256,          /* the longest reason for lost(), with its terminator */
};

extern RMA_API const transport_ops rma_transport_ops;

/* The index of the first of the nearest among 1 to MODULE_DEVICES devices. */
static inline int module_nearest(const transport_host *host, const char *const *names, int count)
{
    int distances[MODULE_DEVICES];
    int nearest = 0;
    if (count > 1) host->device_distances(names, count, distances);
    for (int i = 1; i < count; i++)
        if (distances[i] < distances[nearest]) nearest = i;
    return nearest;
}

static inline void module_number_fact(transport_fact_fn fact, void *argument, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    fact(argument, name, text);
}

#endif
