/* Placement by hwloc, which is loaded only when there is a choice to make. */
#include "runtime/topology.h"

#include "base/fp.h"
#include "runtime/library.h"
#include "runtime/settings.h"

#include <dirent.h>
#include <fcntl.h>
#include <hwloc.h>
#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define HWLOC_FUNCTIONS(X)                \
    X(hwloc_topology_init)                \
    X(hwloc_topology_set_components)      \
    X(hwloc_topology_set_flags)           \
    X(hwloc_topology_set_io_types_filter) \
    X(hwloc_topology_load)                \
    X(hwloc_topology_destroy)             \
    X(hwloc_get_type_depth)               \
    X(hwloc_get_obj_by_depth)             \
    X(hwloc_bitmap_next)

static struct {
    HWLOC_FUNCTIONS(LIBRARY_POINTER)
} api;
static bool api_loaded;

static void load_api(void)
{
    static const char *const names[] = {HWLOC_FUNCTIONS(LIBRARY_NAME) NULL};
    api_loaded = library_load(HWLOC_SONAME, names, &api) == RMA_OK;
}

/* NULL if hwloc fails: placement is an optimisation. */
static hwloc_topology_t load_topology(bool devices)
{
    /* The first visits every CPU; the others start drivers or call X servers. Linux tells enough. */
    static const char *const unwanted[] = {"x86", "pci", "gl", "opencl", "cuda", "nvml", "rsmi", "levelzero"};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    FP_SCOPE;
    pthread_once(&once, load_api);
    hwloc_topology_t machine;
    if (!api_loaded || api.hwloc_topology_init(&machine) != 0) return NULL;
    for (size_t i = 0; i < LENGTH(unwanted); i++)
        api.hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, unwanted[i]);
    /* A cgroup's view lacks the packages that it has no CPU in, so their adapters would seem near to all. */
    api.hwloc_topology_set_flags(
        machine, (devices ? HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED : 0) | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                     HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
    if (devices) api.hwloc_topology_set_io_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (api.hwloc_topology_load(machine) == 0) return machine;
    api.hwloc_topology_destroy(machine);
    return NULL;
}

static hwloc_obj_t first_object(hwloc_topology_t machine, hwloc_obj_type_t type)
{
    return api.hwloc_get_obj_by_depth(machine, api.hwloc_get_type_depth(machine, type), 0);
}

static cpu_set_t cpus_of(hwloc_obj_t object)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (int cpu = -1; (cpu = api.hwloc_bitmap_next(object->cpuset, cpu)) >= 0 && cpu < CPU_SETSIZE;)
        CPU_SET((size_t)cpu, &cpus);
    return cpus;
}

static int common_cpus(const cpu_set_t *a, const cpu_set_t *b)
{
    cpu_set_t both;
    CPU_AND(&both, a, b);
    return CPU_COUNT(&both);
}

static bool covers(const cpu_set_t *whole, const cpu_set_t *part)
{
    return common_cpus(whole, part) == CPU_COUNT(part);
}

void topology_choose_cpus(const cpu_set_t *bound, const cpu_set_t *unused, cpu_set_t *chosen)
{
    *chosen = *bound;
    hwloc_topology_t machine = load_topology(false);
    if (!machine) return;

    cpu_set_t spare, found;
    CPU_ZERO(&spare);
    hwloc_obj_t home = NULL;
    for (hwloc_obj_t core = first_object(machine, HWLOC_OBJ_CORE); core; core = core->next_cousin) {
        cpu_set_t threads = cpus_of(core);
        if (common_cpus(&threads, bound)) {
            home = core;
            CPU_AND(&found, &threads, unused);
            CPU_OR(chosen, chosen, &found);
        } else if (covers(unused, &threads)) {
            CPU_OR(&spare, &spare, &threads);
        }
    }
    while (home && home->type != HWLOC_OBJ_PACKAGE && CPU_EQUAL(chosen, bound) && (home = home->parent)) {
        cpu_set_t nearby = cpus_of(home);
        CPU_AND(&found, &nearby, &spare);
        CPU_OR(chosen, chosen, &found);
    }
    api.hwloc_topology_destroy(machine);
}

/* Takes away the CPUs that this user's processes are bound to, whichever job they belong to. */
static void remove_claimed_cpus(cpu_set_t *cpus)
{
    const cpu_set_t offered = *cpus;
    DIR *processes = opendir("/proc");
    if (!processes) {
        CPU_ZERO(cpus);
        return;
    }
    for (struct dirent *entry; CPU_COUNT(cpus) && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        cpu_set_t claim;
        if (pid <= 0 || sched_getaffinity(pid, sizeof claim, &claim) != 0 || covers(&claim, &offered))
            continue;
        /* The kernel's threads are bound to every CPU in turn, and have no program. */
        char path[32], first;
        snprintf(path, sizeof path, "%d/exe", pid);
        if (readlinkat(dirfd(processes), path, &first, 1) < 0) continue;
        CPU_AND(&claim, &claim, cpus);
        CPU_XOR(cpus, cpus, &claim);
    }
    closedir(processes);
}

void topology_place_thread(pthread_t thread)
{
    /* The launcher's own CPUs are what the job was given. The thread keeps its creator's too, so the
     * scheduler has a way out when a rank that starts later takes one that looked free. */
    settings values;
    cpu_set_t bound, unused, chosen;
    if (settings_read(&values) != RMA_OK || !values.place_progress ||
        sched_getaffinity(0, sizeof bound, &bound) != 0 ||
        sched_getaffinity(getppid(), sizeof unused, &unused) != 0 || covers(&bound, &unused))
        return;
    remove_claimed_cpus(&unused);
    if (covers(&bound, &unused)) return;
    topology_choose_cpus(&bound, &unused, &chosen);
    pthread_setaffinity_np(thread, sizeof chosen, &chosen);
}

/* The number of CPUs in the smallest part of the machine that holds the device and one of `bound`. */
static int device_distance(hwloc_obj_t device, const cpu_set_t *bound)
{
    for (hwloc_obj_t part = device; part; part = part->parent) {
        if (!part->cpuset) continue;
        cpu_set_t cpus = cpus_of(part);
        if (common_cpus(&cpus, bound)) return CPU_COUNT(&cpus);
    }
    return INT_MAX;
}

void topology_device_distances(const char *const *names, int count, int *distances)
{
    for (int i = 0; i < count; i++) distances[i] = INT_MAX;
    cpu_set_t bound;
    if (count < 2 || sched_getaffinity(getpid(), sizeof bound, &bound) != 0) return;
    hwloc_topology_t machine = load_topology(true);
    if (!machine) return;
    for (hwloc_obj_t device = first_object(machine, HWLOC_OBJ_OS_DEVICE); device;
         device = device->next_cousin)
        for (int i = 0; i < count; i++)
            if (device->name && strcmp(device->name, names[i]) == 0)
                distances[i] = device_distance(device, &bound);
    api.hwloc_topology_destroy(machine);
}

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    return hash;
}

/* The user's id outside its user namespace, in which a container may call it anything. */
static uint64_t outer_user(void)
{
    uint64_t user = geteuid();
    FILE *map = fopen("/proc/self/uid_map", "re");
    if (!map) return user;
    for (char line[64], *rest; fgets(line, sizeof line, map);) {
        uint64_t inside = strtoull(line, &rest, 10), outside = strtoull(rest, &rest, 10);
        if (user - inside >= strtoull(rest, NULL, 10)) continue;
        user += outside - inside;
        break;
    }
    fclose(map);
    return user;
}

node_identity topology_node(void)
{
    const uint64_t basis = 0xcbf29ce484222325;
    struct utsname system = {0};
    uname(&system);
    node_identity node = {.host_name = hash_bytes(basis, system.nodename, strlen(system.nodename))};
    char boot[64];
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, boot, sizeof boot);
    if (file >= 0) close(file);
    struct stat network;
    if (length <= 0 || stat("/proc/self/ns/net", &network) != 0) return node;
    const uint64_t numbers[] = {network.st_ino, outer_user()};
    node.id = hash_bytes(hash_bytes(basis, boot, (size_t)length), numbers, sizeof numbers) | 1;
    return node;
}
