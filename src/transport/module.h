/* What the network transports share. They are modules, and reach the library only through their host. */
#pragma once

#include "transport/transport.h"

#include <sys/resource.h>

/* FAIL() for a module. */
#define HOST_FAIL(host, status, ...) ((host)->describe_error(__VA_ARGS__), (status))

enum {
    MODULE_DEVICES = 64,          /* the most devices that a module chooses from */
    MODULE_CLOSE_NS = 2000000000, /* how long close() lets the last messages leave */
    MODULE_REASON = 256,          /* the longest reason for lost(), with its terminator */
    MODULE_RETRIES = 6,           /* of an adapter's; some take 7 for "without end" */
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

/* An adapter's try lasts 4.096 us times two to this power. All tries last 30 s, since a fabric takes many
 * seconds to reroute, but less than RMA_TIMEOUT. */
static inline uint8_t module_ack_exponent(const transport_host *host)
{
    uint8_t exponent = 20;
    while (exponent > 1 &&
           (4096LL << exponent) * (MODULE_RETRIES + 1) / 1000000000 >= host->settings->timeout)
        exponent--;
    return exponent;
}

/* RLIMIT_MEMLOCK in bytes, or INT64_MAX. */
static inline int64_t module_memlock_limit(void)
{
    struct rlimit locked;
    return getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur < INT64_MAX ? (int64_t)locked.rlim_cur
                                                                                  : INT64_MAX;
}

/* Whether the latest registration must be undone. Messages can serve the program's memory, but later
 * connections and the host MPI need locked memory: half of the limit stays free, up to 64 MiB. */
static inline bool module_memlock_is_short(void)
{
    int64_t limit = module_memlock_limit(), pinned = 0;
    FILE *status = limit == INT64_MAX ? NULL : fopen("/proc/self/status", "re");
    if (!status) return false;
    for (char line[128]; !pinned && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmPin:", 6) == 0) pinned = strtoll(line + 6, NULL, 10) * 1024;
    fclose(status);
    return pinned <= limit && limit - pinned < min64(limit / 2, 64 << 20); /* one that is past it is exempt */
}

static inline void module_number_fact(transport_fact_fn fact, void *argument, const char *name, int64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%lld", (long long)value);
    fact(argument, name, text);
}
