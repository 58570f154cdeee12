/* What the network transports share. They are modules, and reach the library only through their host. */
#pragma once

#include "transport/transport.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

/* FAIL() for a module. */
#define HOST_FAIL(host, status, ...) ((host)->describe_error(__VA_ARGS__), (status))

enum {
    MODULE_DEVICES = 64,          /* the most devices that a module chooses from */
    MODULE_CLOSE_NS = 2000000000, /* how long close() lets the last messages leave */
    MODULE_REASON = 256,          /* the longest reason for lost(), with its terminator */
    MODULE_RETRIES = 6,           /* of an adapter's; some take 7 for "without end" */
    MODULE_PROBES =
        3, /* of TCP's, unanswered in a row: a kernel that lives may leave out one or two answers */
};

extern RMA_API const transport_ops rma_transport_ops;

/* The index of one of the nearest among 1 to MODULE_DEVICES devices. A node's ranks take those in turn. */
static inline int module_nearest(const transport_host *host, const char *const *names, int count)
{
    int distances[MODULE_DEVICES], nearest[MODULE_DEVICES] = {0}, ties = 1;
    if (count == 1 || host->plan.alike) return 0;
    host->device_distances(names, count, distances);
    for (int i = 1; i < count; i++) {
        if (distances[i] < distances[nearest[0]]) ties = 0;
        if (!ties || distances[i] == distances[nearest[0]]) nearest[ties++] = i;
    }
    return nearest[host->plan.spread % ties];
}

/* A quarter of the time-out: for the silence of an idle TCP connection, and after each of three probes. */
static inline int module_probe_seconds(const transport_host *host)
{
    return (int)max64(1, min64(host->settings->timeout / (MODULE_PROBES + 1), INT16_MAX));
}

static inline void module_keep_alive(int connection, int seconds)
{
    setsockopt(connection, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(connection, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    setsockopt(connection, IPPROTO_TCP, TCP_KEEPCNT, &(int){MODULE_PROBES}, sizeof(int));
    setsockopt(connection, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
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

/* import_key() and release_key() for keys that are `wanted` plain bytes. */
static inline rma_status module_copy_key(const transport_host *host, const void *packed, size_t bytes,
                                         size_t wanted, transport_key **key)
{
    if (bytes != wanted)
        return HOST_FAIL(host, RMA_ERR_TRANSPORT, "a key of %zu bytes is another transport's", bytes);
    if (!(*key = malloc(bytes))) return HOST_FAIL(host, RMA_ERR_NO_MEMORY, "no memory for a key");
    memcpy(*key, packed, bytes);
    return RMA_OK;
}

static inline void module_free_key(endpoint *to, transport_key *key)
{
    (void)to;
    free(key);
}
