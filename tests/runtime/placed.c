/* Prints how many CPUs a progress thread of this process would get. */
#include "runtime/topology.h"

#include <stdio.h>

int main(void)
{
    cpu_set_t cpus;
    topology_place_thread(pthread_self());
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return 1;
    printf("%d\n", CPU_COUNT(&cpus));
    return 0;
}
