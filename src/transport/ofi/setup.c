/* Chooses libfabric's provider and adapter, and opens them. */
#include "transport/ofi/ofi.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

enum {
    TCP_MESSAGE = 65 << 10, /* a packed piece and its headers */
    ADAPTER_MESSAGE = 16 << 10,
    EFA_EMULATED_READ = -(0xefa << 16) + 1, /* options of that provider, which older headers lack */
    EFA_EMULATED_WRITE,
    RMA_OFF = 2, /* positions among the words of RMA_OFI_RMA */
    RMA_ON = 1,
};

/* Best first. One that is not listed is taken only if FI_PROVIDER leaves no other. */
static const struct provider {
    const char *name;
    bool adapter, has_rdma, loses_wakeups;
} providers[] = {
    {"cxi", true, true, true},    {"efa", true, true, false},   {"opx", true, false, false},
    {"psm2", true, false, false}, {"verbs", true, true, false}, {"tcp", false, false, false},
    {"net", false, false, false}, {"", false, false, false},
};

/* A name such as "verbs;ofi_rxm" starts with the provider that drives the device. */
static const struct provider *provider_of(const struct fi_info *info)
{
    const char *name = info->fabric_attr->prov_name;
    const struct provider *each = providers;
    while (*each->name &&
           (strncmp(name, each->name, strlen(each->name)) != 0 || strcspn(name, ";") != strlen(each->name)))
        each++;
    return each;
}

static bool is_usable(const transport_host *host, const struct fi_info *info)
{
    /* efa-direct takes messages only from senders that it has been told of, and the others use datagrams. */
    return !(host->plan.no_rdma && provider_of(info)->adapter) &&
           strcmp(info->fabric_attr->name, "efa-direct") != 0 &&
           !strstr(info->fabric_attr->prov_name, "ofi_rxd") &&
           info->ep_attr->max_msg_size >= TRANSPORT_MESSAGE_MIN + sizeof(envelope) &&
           (*provider_of(info)->name || getenv("FI_PROVIDER"));
}

/* The best provider's nearest adapter. Among IP interfaces, libfabric lists the best first. */
static const struct fi_info *choose(const transport_host *host, const struct fi_info *list, bool *had_choice)
{
    const struct fi_info *found[MODULE_DEVICES];
    char texts[MODULE_DEVICES][32];
    const char *names[MODULE_DEVICES];
    int count = 0;
    for (; list && count < MODULE_DEVICES; list = list->next) {
        if (!is_usable(host, list) || (count && provider_of(list) > provider_of(found[0]))) continue;
        if (count && provider_of(list) < provider_of(found[0])) count = 0;
        const char *domain = list->domain_attr->name;
        snprintf(texts[count], sizeof texts[count], "%.*s", (int)strcspn(domain, "-"), domain);
        names[count] = texts[count];
        bool fresh = !count || provider_of(list)->adapter;
        for (int i = 0; i < count; i++) fresh &= strcmp(names[i], names[count]) != 0;
        if (fresh) found[count++] = list;
    }
    *had_choice = count > 1;
    return count ? found[module_nearest(host, names, count)] : NULL;
}

/* Every mode that the hints allow is honoured: by ofi_op's context, by ofi_register(), and by the keys. */
static int find(ofi_transport *ofi, const char *provider, uint64_t more)
{
    struct fi_info *hints = fi_allocinfo(), *list = NULL;
    if (!hints) return -FI_ENOMEM;
    hints->caps = FI_MSG | more;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = more ? FI_DELIVERY_COMPLETE : 0;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;
    int error = fi_getinfo(FI_VERSION(1, 11), NULL, NULL, 0, hints, &list);
    const struct fi_info *best = error ? NULL : choose(ofi->host, list, &ofi->base.had_choice);
    struct fi_info *copy = best ? fi_dupinfo(best) : NULL;
    fi_freeinfo(hints);
    fi_freeinfo(list);
    if (!copy) return error ? error : -FI_ENODATA;
    fi_freeinfo(ofi->info);
    ofi->info = copy;
    return 0;
}

rma_status ofi_failure(const ofi_transport *ofi, const char *step, ssize_t error)
{
    return HOST_FAIL(ofi->host, RMA_ERR_TRANSPORT, "libfabric%s%s cannot %s: %s",
                     ofi->info ? "'s provider " : "", ofi->info ? ofi->info->fabric_attr->prov_name : "",
                     step, fi_strerror((int)-error));
}

static int open_completions(ofi_transport *ofi)
{
    struct fi_cq_attr shape = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    if (fi_cq_open(ofi->domain, &shape, &ofi->completions, NULL) == 0) {
        if (fi_control(&ofi->completions->fid, FI_GETWAIT, &ofi->wait_descriptor) != 0)
            ofi->wait_descriptor = -1;
        return 0;
    }
    shape.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(ofi->domain, &shape, &ofi->completions, NULL);
}

static int open_port(ofi_transport *ofi)
{
    size_t bytes = sizeof ofi->address.name;
    int error;
    ofi->info->tx_attr->op_flags = 0; /* each operation names its own */
    if ((error = fi_fabric(ofi->info->fabric_attr, &ofi->fabric, NULL)) ||
        (error = fi_domain(ofi->fabric, ofi->info, &ofi->domain, NULL)) ||
        (error = fi_av_open(ofi->domain, &(struct fi_av_attr){.type = ofi->info->domain_attr->av_type},
                            &ofi->addresses, NULL)) ||
        (error = open_completions(ofi)) || (error = fi_endpoint(ofi->domain, ofi->info, &ofi->port, NULL)) ||
        (error = fi_ep_bind(ofi->port, &ofi->addresses->fid, 0)) ||
        (error = fi_ep_bind(ofi->port, &ofi->completions->fid, FI_TRANSMIT | FI_RECV)) ||
        (error = fi_enable(ofi->port)) || (error = fi_getname(&ofi->port->fid, ofi->address.name, &bytes)))
        return error;
    ofi->address.name_bytes = (uint16_t)bytes;
    ofi->address.protocol = ofi->info->ep_attr->protocol;
    return 0;
}

/* Only the newer EFA devices read and write by themselves. */
static bool emulates(const ofi_transport *ofi, int option)
{
    bool emulated = true;
    fi_getopt(&ofi->port->fid, FI_OPT_ENDPOINT, option, &emulated, &(size_t){sizeof emulated});
    return emulated;
}

rma_status ofi_start(ofi_transport *ofi)
{
    int wish = ofi->host->settings->ofi_rma, error = find(ofi, NULL, 0);
    if (error)
        return ofi_failure(ofi, "find a provider (see FI_PROVIDER, and `fi_info -t FI_EP_RDM`)", error);
    const struct provider *kind = provider_of(ofi->info);
    bool direct = wish != RMA_OFF && (wish == RMA_ON || kind->has_rdma);
    if (direct && (error = find(ofi, ofi->info->fabric_attr->prov_name, FI_RMA))) {
        if (wish == RMA_ON) return ofi_failure(ofi, "put and get, as RMA_OFI_RMA asks", error);
        direct = false;
    }
    if ((error = open_port(ofi)))
        return ofi_failure(
            ofi, strcmp(kind->name, "cxi") == 0 ? "open (has the launcher set SLINGSHOT_VNIS?)" : "open",
            error);
    if (wish != RMA_ON && strcmp(kind->name, "efa") == 0)
        direct = direct && !emulates(ofi, EFA_EMULATED_READ) && !emulates(ofi, EFA_EMULATED_WRITE);

    ofi->over_tcp = *kind->name && !kind->adapter;
    ofi->nap_max = ofi->wait_descriptor < 0 ? SECOND / 2000 : kind->loses_wakeups ? SECOND / 100 : SECOND / 2;
    ofi->next_key = ofi->host->self >> 4;
    ofi->base.capabilities = CAP_MESSAGES | CAP_REMOTE | (direct ? CAP_DIRECT : 0);
    size_t most = ofi->over_tcp ? TCP_MESSAGE : ADAPTER_MESSAGE;
    ofi->base.message_max =
        (most < ofi->info->ep_attr->max_msg_size ? most : ofi->info->ep_attr->max_msg_size) -
        sizeof(envelope);
    ofi->base.address = &ofi->address;
    ofi->base.address_bytes = offsetof(ofi_address, name) + ofi->address.name_bytes;
    return RMA_OK;
}

int ofi_register(ofi_transport *ofi, void *base, size_t bytes, uint64_t access, struct fid_mr **region)
{
    size_t key_bytes = ofi->info->domain_attr->mr_key_size;
    uint64_t key = ++ofi->next_key;
    if (key_bytes && key_bytes < sizeof key) key %= UINT64_C(1) << 8 * key_bytes;
    struct fid_mr *made;
    int error = fi_mr_reg(ofi->domain, base, bytes, access, 0, ofi_has_mode(ofi, FI_MR_PROV_KEY) ? 0 : key, 0,
                          &made, NULL);
    if (error) return error;
    if (ofi_has_mode(ofi, FI_MR_ENDPOINT) &&
        ((error = fi_mr_bind(made, &ofi->port->fid, 0)) || (error = fi_mr_enable(made))))
        fi_close(&made->fid);
    else
        *region = made;
    return error;
}

void ofi_stop(ofi_transport *ofi)
{
    if (ofi->completions) fi_close(&ofi->completions->fid);
    if (ofi->addresses) fi_close(&ofi->addresses->fid);
    if (ofi->domain) fi_close(&ofi->domain->fid);
    if (ofi->fabric) fi_close(&ofi->fabric->fid);
    fi_freeinfo(ofi->info);
}
