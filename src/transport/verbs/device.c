/* Chooses the device, port and address to use, and says why when there is none. */
#include "transport/verbs/verbs.h"

#include <arpa/inet.h>

static bool is_ethernet(const verbs_device *device)
{
    return device->port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

/* RoCE v2 is routable, and IPv4 is what sites configure for it. */
static int gid_merit(const struct ibv_gid_entry *entry)
{
    struct in6_addr address;
    memcpy(&address, entry->gid.raw, sizeof address);
    if (entry->gid_type != IBV_GID_TYPE_ROCE_V2) return 1;
    if (IN6_IS_ADDR_V4MAPPED(&address)) return 4;
    return IN6_IS_ADDR_LINKLOCAL(&address) ? 2 : 3;
}

static rma_status choose_gid(const transport_host *host, verbs_device *device)
{
    int64_t wanted = host->settings->verbs_gid;
    int best = 0;
    for (int index = 0; index < device->port.gid_tbl_len && best < 4; index++) {
        struct ibv_gid_entry entry;
        if ((wanted >= 0 && index != wanted) ||
            ibv_query_gid_ex(device->context, device->port_number, (uint32_t)index, &entry, 0) != 0)
            continue;
        if (gid_merit(&entry) <= best) continue;
        best = gid_merit(&entry);
        device->gid = entry;
        if (entry.gid_type == IBV_GID_TYPE_IB && !is_ethernet(device)) break;
    }
    if (best) return RMA_OK;
    const char *name = ibv_get_device_name(device->context->device);
    if (wanted < 0)
        return HOST_FAIL(host, RMA_ERR_TRANSPORT,
                         "port %d of %s has no GID: give its interface an IP address", device->port_number,
                         name);
    return HOST_FAIL(host, RMA_ERR_TRANSPORT,
                     "RMA_VERBS_GID is %lld, but port %d of %s has no such GID: `ibv_devinfo -v` lists them",
                     (long long)wanted, device->port_number, name);
}

/* Two limited members of a partition cannot talk, and managed fabrics often make ports such in the first. */
static rma_status choose_partition(const transport_host *host, verbs_device *device)
{
    enum { FULL_MEMBER = 0x8000 };
    int wanted = (int)host->settings->verbs_pkey & ~FULL_MEMBER, chosen = -1;
    for (int index = 0; index < device->port.pkey_tbl_len && !is_ethernet(device); index++) {
        __be16 key = 0;
        ibv_query_pkey(device->context, device->port_number, index, &key);
        int partition = ntohs(key) & ~FULL_MEMBER;
        if (!partition || (wanted && partition != wanted)) continue;
        if (chosen < 0 || (ntohs(key) & FULL_MEMBER)) chosen = index;
        if (ntohs(key) & FULL_MEMBER) break;
    }
    device->partition = (uint16_t)max64(chosen, 0);
    if (chosen >= 0 || !wanted || is_ethernet(device)) return RMA_OK;
    return HOST_FAIL(host, RMA_ERR_TRANSPORT,
                     "RMA_VERBS_PKEY is %#x, but port %d of %s is in no such partition", wanted,
                     device->port_number, ibv_get_device_name(device->context->device));
}

static rma_status choose_port(const transport_host *host, verbs_device *device)
{
    const char *name = ibv_get_device_name(device->context->device);
    int64_t wanted = host->settings->verbs_port;
    int ports = device->limits.phys_port_cnt;
    if (wanted > ports)
        return HOST_FAIL(host, RMA_ERR_TRANSPORT, "RMA_VERBS_PORT is %lld, but the last port of %s is %d",
                         (long long)wanted, name, ports);
    for (int number = wanted ? (int)wanted : 1; number <= (wanted ? wanted : ports); number++) {
        device->port_number = (uint8_t)number;
        if (ibv_query_port(device->context, device->port_number, &device->port) == 0 &&
            device->port.state == IBV_PORT_ACTIVE) {
            TRY(choose_partition(host, device));
            return choose_gid(host, device);
        }
    }
    return HOST_FAIL(
        host, RMA_ERR_TRANSPORT,
        "port %d of %s is not active but %s: bring its link up (InfiniBand needs a subnet manager "
        "too), or choose another with RMA_VERBS_DEVICE and RMA_VERBS_PORT",
        device->port_number, name, ibv_port_state_str(device->port.state));
}

static rma_status try_device(const transport_host *host, struct ibv_device *listed, verbs_device *device)
{
    const char *name = ibv_get_device_name(listed);
    *device = (verbs_device){.context = ibv_open_device(listed),
                             .service_level = (uint8_t)host->settings->verbs_service_level,
                             .traffic_class = (uint8_t)host->settings->verbs_traffic_class};
    if (!device->context)
        return HOST_FAIL(host, RMA_ERR_TRANSPORT, "%s cannot be opened: %s; check access to /dev/infiniband",
                         name, strerror(errno));
    rma_status status = RMA_OK;
    if (listed->transport_type != IBV_TRANSPORT_IB ||
        ibv_query_device(device->context, &device->limits) != 0 || device->limits.max_srq == 0)
        status = HOST_FAIL(
            host, RMA_ERR_TRANSPORT,
            "%s is not an InfiniBand or RoCE device with shared receive queues: use RMA_TRANSPORT=ucx", name);
    else
        status = choose_port(host, device);
    if (status == RMA_OK) return RMA_OK;
    ibv_close_device(device->context);
    device->context = NULL;
    return status;
}

rma_status device_open(const transport_host *host, verbs_device *device)
{
    const char *wanted = host->settings->verbs_device;
    int listed = 0;
    struct ibv_device **list = ibv_get_device_list(&listed);
    struct ibv_device *matching[MODULE_DEVICES];
    const char *names[MODULE_DEVICES];
    int count = 0;
    for (int i = 0; list && i < listed && count < MODULE_DEVICES; i++) {
        matching[count] = list[i];
        names[count] = ibv_get_device_name(list[i]);
        count += !*wanted || strcmp(wanted, names[count]) == 0;
    }

    rma_status status = RMA_ERR_TRANSPORT;
    if (!list || !listed)
        host->describe_error("there is no RDMA device: load the adapter's driver and install its libibverbs "
                             "provider, or use RMA_TRANSPORT=ucx");
    else if (!count)
        host->describe_error(
            "RMA_VERBS_DEVICE is '%s', but there is no such device: the first of %d is %s, and "
            "`ibv_devices` lists them",
            wanted, listed, ibv_get_device_name(list[0]));
    /* Beside InfiniBand, Ethernet is for storage or management, and may be nearer to some ranks. */
    int usable = 0;
    bool infiniband = false;
    for (int i = 0; i < count; i++) {
        if (count > 1) {
            if (try_device(host, matching[i], device) != RMA_OK) continue;
            ibv_close_device(device->context);
            device->context = NULL;
            if (infiniband && is_ethernet(device)) continue;
            if (!infiniband && !is_ethernet(device)) usable = 0;
            infiniband |= !is_ethernet(device);
        }
        matching[usable] = matching[i];
        names[usable++] = names[i];
    }
    if (usable) status = try_device(host, matching[module_nearest(host, names, usable)], device);
    device->one_of_several = usable > 1;
    if (list) ibv_free_device_list(list);
    return status;
}

void device_describe(const verbs_device *device, transport_fact_fn fact, void *argument)
{
    static const char *const gid_types[] = {"InfiniBand", "RoCE v1", "RoCE v2"};
    char gid[INET6_ADDRSTRLEN];
    fact(argument, "device", ibv_get_device_name(device->context->device));
    module_number_fact(fact, argument, "port", device->port_number);
    fact(argument, "link", gid_types[is_ethernet(device) + (device->gid.gid_type == IBV_GID_TYPE_ROCE_V2)]);
    module_number_fact(fact, argument, "gid_index", device->gid.gid_index);
    fact(argument, "gid", inet_ntop(AF_INET6, device->gid.gid.raw, gid, sizeof gid));
    module_number_fact(fact, argument, "partition_index", device->partition);
    module_number_fact(fact, argument, "mtu", 128 << device->port.active_mtu);
    module_number_fact(fact, argument, "largest_transfer", device->port.max_msg_sz);
    module_number_fact(fact, argument, "reads_in_flight", device->limits.max_qp_init_rd_atom);
    fact(argument, "registers_private_memory", ibv_is_fork_initialized() == IBV_FORK_DISABLED ? "no" : "yes");

    struct ibv_device **list = ibv_get_device_list(NULL);
    char names[512] = "";
    for (struct ibv_device **next = list; next && *next; next++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", next == list ? "" : " ",
                 ibv_get_device_name(*next));
    if (list) ibv_free_device_list(list);
    fact(argument, "all_devices", names);
}

rma_status device_failure(const verbs_transport *verbs, const char *step)
{
    int error = errno;
    const char *name = ibv_get_device_name(verbs->device.context->device);
    int64_t limit = module_memlock_limit();
    if ((error == ENOMEM || error == EPERM) && limit != INT64_MAX)
        return HOST_FAIL(verbs->host, RMA_ERR_TRANSPORT,
                         "%s cannot %s within RLIMIT_MEMLOCK, which is %llu KiB: raise it with `ulimit -l "
                         "unlimited`, or as memlock in /etc/security/limits.conf",
                         name, step, (unsigned long long)limit / 1024);
    return HOST_FAIL(verbs->host, RMA_ERR_TRANSPORT, "%s cannot %s: %s", name, step, strerror(error));
}

struct ibv_ah_attr device_path(const verbs_device *device, const verbs_address *peer)
{
    struct ibv_ah_attr path = {
        .dlid = peer->lid, .sl = device->service_level, .port_num = device->port_number};
    bool other_subnet =
        memcmp(peer->gid, device->gid.gid.raw, sizeof device->gid.gid.global.subnet_prefix) != 0;
    if (is_ethernet(device) || other_subnet || (device->port.flags & IBV_QPF_GRH_REQUIRED)) {
        path.is_global = 1;
        path.grh.sgid_index = (uint8_t)device->gid.gid_index;
        path.grh.hop_limit = UINT8_MAX;
        path.grh.traffic_class = device->traffic_class;
        memcpy(path.grh.dgid.raw, peer->gid, sizeof peer->gid);
    }
    return path;
}
