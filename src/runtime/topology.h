/* Placement by hwloc: where the progress thread runs, and which device is nearest. */
#pragma once

#include "base/base.h"

#include <pthread.h>
#include <sched.h>

/* Binds a progress thread that the caller has just made to the place where it disturbs the program
 * least. It stays where it is if there is no better one. The caller does this, not the new thread,
 * since it reads the environment and may load hwloc, which must not race with the program. */
void topology_place_thread(pthread_t thread);

/* Its choice for a process on the CPUs `bound`: those, and of the `unused` ones their cores' other
 * hardware threads, or else the nearest wholly unused cores in the same package. */
void topology_choose_cpus(const cpu_set_t *bound, const cpu_set_t *unused, cpu_set_t *chosen);

/* For each named network or RDMA device ("eth0", "mlx5_0"), how far it is from where the process is
 * bound. Smaller is nearer; devices that hwloc does not know are all equally far. */
void topology_device_distances(const char *const *names, int count, int *distances);

typedef struct node_identity {
    /* Equal for processes that can reach each other's abstract sockets, and so share memory: the same boot,
     * network namespace and user. 0 where /proc does not tell. */
    uint64_t id;
    uint64_t host_name; /* its hash */
} node_identity;

node_identity topology_node(void);
