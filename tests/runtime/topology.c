/* Placement, on machines that hwloc makes up. */
#include "runtime/topology.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static cpu_set_t from_mask(unsigned mask)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (size_t cpu = 0; cpu < 32; cpu++)
        if (mask >> cpu & 1) CPU_SET(cpu, &cpus);
    return cpus;
}

static unsigned choose(const char *machine, unsigned bound, unsigned unused)
{
    setenv("HWLOC_SYNTHETIC", machine, 1);
    cpu_set_t own = from_mask(bound), others = from_mask(unused), chosen;
    topology_choose_cpus(&own, &others, &chosen);
    unsetenv("HWLOC_SYNTHETIC");
    unsigned mask = 0;
    for (size_t cpu = 0; cpu < 32; cpu++) mask |= (unsigned)!!CPU_ISSET(cpu, &chosen) << cpu;
    return mask;
}

/* Each hexadecimal digit of a mask is one cache: two cores of two threads. */
static const char large[] = "package:2 l3:2 core:2 pu:2";

static void a_free_sibling_thread_comes_first(void **state)
{
    (void)state;
    assert_int_equal(choose(large, 0x0001, 0xfffe), 0x0003);
    assert_int_equal(choose("package:1 core:4 pu:2(indexes=0,4,1,5,2,6,3,7)", 0x02, 0xf0), 0x22);
}

static void then_the_nearest_wholly_free_cores(void **state)
{
    (void)state;
    assert_int_equal(choose(large, 0x0003, 0xfffc), 0x000f);
    assert_int_equal(choose(large, 0x0003, 0xfff0), 0x00f3);
    assert_int_equal(choose(large, 0x0300, 0xd4ff), 0xc300);
    assert_int_equal(choose("package:1 core:4 pu:1", 0x4, 0xa), 0xe);
}

static void never_a_busy_core_or_another_package(void **state)
{
    (void)state;
    assert_int_equal(choose(large, 0x0003, 0xff00), 0x0003);
    assert_int_equal(choose(large, 0x0003, 0x00a8), 0x0003);
    assert_int_equal(choose(large, 0x0001, 0x0000), 0x0001);
}

/* The test's first two CPUs. */
static void two_cpus(int cpus[2])
{
    cpu_set_t own;
    assert_int_equal(sched_getaffinity(0, sizeof own, &own), 0);
    if (CPU_COUNT(&own) < 2) {
        print_message("this needs two CPUs\n");
        skip();
    }
    for (int cpu = 0, found = 0; found < 2; cpu++)
        if (CPU_ISSET((size_t)cpu, &own)) cpus[found++] = cpu;
}

static void bind_to(int cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)cpu, &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
}

/* One package for each of two CPUs, with one adapter in each. */
static void write_machine(FILE *xml, const int cpus[2])
{
#define SETS "cpuset='%#x' complete_cpuset='%#x' nodeset='0x1' complete_nodeset='0x1'"
    char text[2048];
    unsigned both = 1U << cpus[0] | 1U << cpus[1];
    int length = snprintf(
        text, sizeof text,
        "<topology version='2.0'>\n<object type='Machine' " SETS
        " allowed_cpuset='%#x' allowed_nodeset='0x1'>\n<object type='NUMANode' os_index='0' " SETS "/>\n",
        both, both, both, both, both);
    for (int i = 0; i < 2; i++) {
        unsigned own = 1U << cpus[i];
        length += snprintf(text + length, sizeof text - (size_t)length,
                           "<object type='Package' " SETS ">\n<object type='PU' os_index='%d' " SETS "/>\n"
                           "<object type='OSDev' name='mlx5_%d' osdev_type='3'/>\n</object>\n",
                           own, own, cpus[i], own, own, i);
    }
    /* hwloc's own parser takes only double quotes. */
    for (int i = 0; i < length; i++) fputc(text[i] == '\'' ? '"' : text[i], xml);
    fputs("</object>\n</topology>\n", xml);
    fflush(xml);
}

static void the_adapter_in_the_same_package_is_nearest(void **state)
{
    (void)state;
    int cpus[2] = {0};
    two_cpus(cpus);
    if (cpus[1] >= 32) skip();
    FILE *xml = tmpfile();
    write_machine(xml, cpus);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(xml));
    setenv("HWLOC_XMLFILE", path, 1);

    cpu_set_t before;
    sched_getaffinity(0, sizeof before, &before);
    for (int near = 0; near < 2; near++) {
        bind_to(cpus[near]);
        int distances[4];
        topology_device_distances((const char *[]){"mlx5_0", "mlx5_1", "absent0", "absent1"}, 4, distances);
        assert_true(distances[near] < distances[!near]);
        assert_true(distances[!near] < distances[2]);
        assert_int_equal(distances[2], distances[3]);
    }
    sched_setaffinity(0, sizeof before, &before);
    unsetenv("HWLOC_XMLFILE");
    fclose(xml);
}

static void only_a_network_namespace_is_another_node(void **state)
{
    (void)state;
    static const int kinds[] = {0, CLONE_NEWNET, CLONE_NEWIPC, CLONE_NEWUTS, CLONE_NEWNS};
    uint64_t own = topology_node().id;
    assert_int_not_equal(own, 0);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        enum { SAME, DIFFERENT, FORBIDDEN, FAILED };
        pid_t child = fork();
        if (child == 0) {
            if (unshare(kinds[i]) != 0 || (kinds[i] == CLONE_NEWUTS && sethostname("elsewhere", 9) != 0))
                _exit(FORBIDDEN);
            uint64_t other = topology_node().id;
            _exit(!other ? FAILED : other == own ? SAME : DIFFERENT);
        }
        int how;
        assert_int_equal(waitpid(child, &how, 0), child);
        assert_true(WIFEXITED(how));
        if (WEXITSTATUS(how) == FORBIDDEN) {
            print_message("this user cannot make namespaces\n");
            skip();
        }
        assert_int_equal(WEXITSTATUS(how), kinds[i] == CLONE_NEWNET ? DIFFERENT : SAME);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_sibling_thread_comes_first),
        cmocka_unit_test(then_the_nearest_wholly_free_cores),
        cmocka_unit_test(never_a_busy_core_or_another_package),
        cmocka_unit_test(the_adapter_in_the_same_package_is_nearest),
        cmocka_unit_test(only_a_network_namespace_is_another_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
