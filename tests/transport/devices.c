/* The choice among several verbs devices, and the path to a peer, on made-up machines. */
#include "base/error.h"
#include "transport/verbs/verbs.h"

#include <endian.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { DEVICES = 4 };

/* A letter for each device, nearest first: InfiniBand, Ethernet, or in lower case the same with its port
 * down. */
static const char *machine;
static struct ibv_device devices[DEVICES];
static struct ibv_context contexts[DEVICES];
static int open_contexts;
static uint16_t partitions[3];
static int equally_far = 1;
static transport_plan plan;

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    static struct ibv_device *list[DEVICES + 1];
    *num_devices = (int)strlen(machine);
    for (int i = 0; i < DEVICES; i++) {
        snprintf(devices[i].name, sizeof devices[i].name, "device%d", i);
        contexts[i].device = list[i] = &devices[i];
    }
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    open_contexts |= 1 << (device - devices);
    return &contexts[device - devices];
}

int ibv_close_device(struct ibv_context *context)
{
    open_contexts ^= 1 << (context - contexts);
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    *device_attr = (struct ibv_device_attr){.max_srq = 1, .phys_port_cnt = 1};
    return 0;
}

int(ibv_query_port)(struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr)
{
    (void)port_num;
    char letter = machine[context - contexts];
    struct ibv_port_attr *port = (void *)port_attr;
    port->state = strchr("IE", letter) ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
    port->link_layer = strchr("Ee", letter) ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
    port->gid_tbl_len = 1;
    port->pkey_tbl_len = LENGTH(partitions);
    return 0;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context, (void)port_num;
    *pkey = htobe16(partitions[index]);
    return 0;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    (void)context, (void)port_num, (void)gid_index, (void)flags;
    memset(entry, 0, entry_size);
    return 0;
}

static void in_order(const char *const *names, int count, int *distances)
{
    (void)names;
    for (int i = 0; i < count; i++) distances[i] = i / equally_far;
}

/* The index of the chosen device, or -1. */
static int choose(const char *letters, settings wanted, verbs_device *device)
{
    const transport_host host = {
        .settings = &wanted, .describe_error = error_describe, .device_distances = in_order, .plan = plan};
    machine = letters;
    open_contexts = 0;
    int chosen = device_open(&host, device) == RMA_OK ? (int)(device->context - contexts) : -1;
    assert_int_equal(open_contexts, chosen < 0 ? 0 : 1 << chosen);
    return chosen;
}

static void infiniband_comes_first_and_then_the_nearest(void **state)
{
    (void)state;
    static const struct {
        const char *machine;
        int chosen;
    } cases[] = {{"II", 0}, {"EE", 0}, {"EEII", 2}, {"iEI", 2}, {"eEEi", 1}, {"ie", -1}};
    verbs_device device;
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_int_equal(choose(cases[i].machine, (settings){0}, &device), cases[i].chosen);
    assert_int_equal(choose("IE", (settings){.verbs_device = "device1"}, &device), 1);
}

static void ranks_take_equal_adapters_in_turn(void **state)
{
    (void)state;
    verbs_device device;
    equally_far = 2;
    for (plan.spread = 0; plan.spread < 6; plan.spread++) {
        assert_int_equal(choose("IIII", (settings){0}, &device), plan.spread % 2);
        assert_int_equal(choose("iIEI", (settings){0}, &device), 1 + plan.spread % 2 * 2);
        assert_true(device.one_of_several);
    }
    plan = (transport_plan){.spread = 1, .alike = true};
    assert_int_equal(choose("IIII", (settings){0}, &device), 0);
    plan = (transport_plan){0};
    equally_far = 1;
}

static void a_path_has_a_global_header_on_roce_and_between_subnets(void **state)
{
    (void)state;
    const settings wanted = {.verbs_service_level = 3, .verbs_traffic_class = 106};
    for (int roce = 0; roce < 2; roce++)
        for (uint8_t subnet = 0; subnet < 2; subnet++) {
            verbs_device device;
            assert_int_equal(choose(roce ? "E" : "I", wanted, &device), 0);
            struct ibv_ah_attr path = device_path(&device, &(verbs_address){.gid = {subnet}, .lid = 7});
            assert_int_equal(path.dlid, 7);
            assert_int_equal(path.sl, 3);
            assert_int_equal(path.is_global, roce || subnet);
            assert_int_equal(path.grh.traffic_class, path.is_global ? 106 : 0);
        }
}

static void the_partition_is_the_first_with_full_membership(void **state)
{
    (void)state;
    static const struct {
        uint16_t keys[LENGTH(partitions)], chosen;
    } cases[] = {{{0xffff, 0x8002}, 0},
                 {{0x7fff, 0x8002, 0x8003}, 1},
                 {{0x8000, 0, 0x8003}, 2},
                 {{0, 0x0002, 0x7fff}, 1}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        verbs_device device;
        memcpy(partitions, cases[i].keys, sizeof partitions);
        assert_int_equal(choose("I", (settings){0}, &device), 0);
        assert_int_equal(device.partition, cases[i].chosen);
    }
    verbs_device device;
    assert_int_equal(choose("I", (settings){.verbs_pkey = 0xffff}, &device), 0);
    assert_int_equal(device.partition, 2);
    assert_int_equal(choose("I", (settings){.verbs_pkey = 0x8009}, &device), -1);
    assert_non_null(strstr(rma_last_error(), "RMA_VERBS_PKEY"));
}

static void an_adapter_tries_for_30_seconds_but_not_past_the_time_out(void **state)
{
    (void)state;
    for (int64_t timeout = 1; timeout < 200; timeout++) {
        const transport_host host = {.settings = &(settings){.timeout = timeout}};
        int64_t tries_ms = (4096LL << module_ack_exponent(&host)) * (MODULE_RETRIES + 1) / 1000000;
        assert_in_range(tries_ms, timeout > 30 ? 30000 : timeout * 500, min64(timeout, 31) * 1000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(infiniband_comes_first_and_then_the_nearest),
        cmocka_unit_test(ranks_take_equal_adapters_in_turn),
        cmocka_unit_test(the_partition_is_the_first_with_full_membership),
        cmocka_unit_test(an_adapter_tries_for_30_seconds_but_not_past_the_time_out),
        cmocka_unit_test(a_path_has_a_global_header_on_roce_and_between_subnets)};
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
