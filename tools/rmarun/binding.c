/* Chooses each rank's CPUs, among those that rmarun itself may use. */
#include "rmarun.h"

#include <err.h>
#include <stdio.h>

static void load_machine(job *plan)
{
    /* The plug-ins find GPUs and displays, and take longer than all the rest of a launch. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    if (hwloc_topology_init(&plan->machine) != 0) err(EXIT_LAUNCHER, "cannot start hwloc");
    hwloc_topology_set_components(plan->machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(plan->machine) != 0) err(EXIT_LAUNCHER, "cannot read the machine's topology");
    hwloc_cpuset_t own = hwloc_bitmap_alloc();
    if (hwloc_get_cpubind(plan->machine, own, HWLOC_CPUBIND_THREAD) != 0 ||
        hwloc_topology_restrict(plan->machine, own, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS) != 0)
        err(EXIT_LAUNCHER, "cannot find the CPUs that the job may use");
    hwloc_bitmap_free(own);
}

static void choose_cpus(job *plan)
{
    int depth = hwloc_get_type_or_below_depth(plan->machine,
                                              plan->binding == BIND_THREAD ? HWLOC_OBJ_PU : HWLOC_OBJ_CORE);
    int places = (int)hwloc_get_nbobjs_by_depth(plan->machine, depth);
    if (plan->binding == BIND_NONE || (plan->binding == BIND_AUTO && plan->size > places)) return;
    if (plan->size > places)
        errx(EXIT_LAUNCHER, "cannot bind %d ranks to %d %s; use --bind-to none", plan->size, places,
             plan->binding == BIND_THREAD ? "hardware threads" : "cores");

    plan->cpus = calloc((size_t)plan->size, sizeof(hwloc_cpuset_t));
    if (!plan->cpus) err(EXIT_LAUNCHER, "cannot plan the binding");
    /* Neighbours in hwloc's order share caches and packages, so each rank takes a run of them. */
    for (int rank = 0; rank < plan->size; rank++) {
        int first = rank * places / plan->size;
        int end = plan->binding == BIND_AUTO ? (rank + 1) * places / plan->size : first + 1;
        hwloc_cpuset_t cpus = plan->cpus[rank] = hwloc_bitmap_alloc();
        for (int place = first; place < end; place++)
            hwloc_bitmap_or(cpus, cpus,
                            hwloc_get_obj_by_depth(plan->machine, depth, (unsigned)place)->cpuset);
    }
}

void binding_plan(job *plan)
{
    load_machine(plan);
    choose_cpus(plan);
    for (int rank = 0; plan->report_bindings && rank < plan->size; rank++) {
        char list[256] = "";
        if (plan->cpus) hwloc_bitmap_list_snprintf(list, sizeof list, plan->cpus[rank]);
        warnx("rank %d is %s%s", rank, plan->cpus ? "bound to CPUs " : "not bound", list);
    }
}
