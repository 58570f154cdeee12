/* Configures and starts UCX, and finds out what its devices can really do. */
#include "transport/ucx/ucx.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TCP_MESSAGE = 256 * 1024,
    DESCRIPTORS = 32,
    RDMA_MEMLOCK = 128 << 20, /* UCX's buffers on RDMA grow to tens of MiB, and a refusal then is fatal */
};

typedef struct tuning {
    const char *group, *name, *value;
} tuning;

/* A TCP segment holds the largest message with every header, so that none is sent in fragments, which
 * the receiver would copy once more. */
static const tuning tcp_tunings[] = {
    {"TCP_", "TX_SEG_SIZE", "257k"},
    {"TCP_", "RX_SEG_SIZE", "257k"},
    {"TCP_", "CONN_NB", "y"},
    {"TCP_", "KEEPCNT", "3"},
};

/* Sets a default: the user's variables win. Some releases want a transport's prefix on the name and
 * some want none; each ignores the other form. */
static void tune(ucp_config_t *config, tuning setting)
{
    char variable[64];
    snprintf(variable, sizeof variable, "RMA_UCX_%s%s", setting.group, setting.name);
    if (getenv(variable) || getenv(variable + strlen("RMA_"))) return;
    ucp_config_modify(config, variable + strlen("RMA_UCX_"), setting.value);
    if (*setting.group) ucp_config_modify(config, setting.name, setting.value);
}

/* UCP tells which transports and devices it has only in print. Keeps the words of the form
 * "transport/device" from the lines that hold `label`, for the endpoint if given, else for the worker
 * if there is one yet, else for the context. */
static void list_resources(const ucx_transport *ucx, ucp_ep_h to, const char *label, char *list, size_t room)
{
    char *text = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&text, &bytes);
    *list = '\0';
    if (!stream) return;
    if (to)
        ucp_ep_print_info(to, stream);
    else if (ucx->worker)
        ucp_worker_print_info(ucx->worker, stream);
    else
        ucp_context_print_info(ucx->context, stream);
    fclose(stream);
    char *lines = NULL;
    for (char *line = strtok_r(text, "\n", &lines); line; line = strtok_r(NULL, "\n", &lines)) {
        if (!strstr(line, label)) continue;
        char *words = NULL;
        for (char *word = strtok_r(line, " ,", &words); word; word = strtok_r(NULL, " ,", &words)) {
            size_t used = strlen(list);
            word += strspn(word, "0123456789:");
            if (strchr(word, '/')) snprintf(list + used, room - used, "%s%s", used ? " " : "", word);
        }
    }
    free(text);
}

static ucs_status_t create_context(ucx_transport *ucx, const char *devices, bool rdma)
{
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read("RMA", NULL, &config);
    if (status != UCS_OK) return status;
    for (size_t i = 0; i < LENGTH(tcp_tunings); i++) tune(config, tcp_tunings[i]);
    char quarter[24];
    snprintf(quarter, sizeof quarter, "%ds", module_probe_seconds(ucx->host));
    tune(config, (tuning){"TCP_", "KEEPIDLE", quarter});
    tune(config, (tuning){"TCP_", "KEEPINTVL", quarter});
    /* The list for TCP comes from the user's, and must hold even if that names adapters too. */
    if (devices && !rdma) ucp_config_modify(config, "NET_DEVICES", devices);
    if (rdma) {
        tune(config, (tuning){"", "NET_DEVICES", devices});
        char try_time[24], retries[24];
        snprintf(try_time, sizeof try_time, "%lldns", 4096LL << module_ack_exponent(ucx->host));
        snprintf(retries, sizeof retries, "%d", MODULE_RETRIES);
        tune(config, (tuning){"", "RC_TIMEOUT", try_time});
        tune(config, (tuning){"", "RC_RETRY_COUNT", retries});
        tune(config, (tuning){"", "UD_TIMEOUT", "86400s"}); /* see probe_adapters() */
    } else {
        /* When a connection breaks, UCX completes a half-sent zero-copy message twice, and may abort.
         * A short message goes to the socket without a copy too, and below these limits all are short. */
        tune(config, (tuning){"", "ZCOPY_THRESH", "inf"});
        tune(config, (tuning){"", "RNDV_THRESH", "inf"});
    }
    /* Never the CPU's atomics in the adapter's name. */
    ucp_config_modify(config, "ATOMIC_MODE", "device");
    ucp_params_t wanted = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
        .estimated_num_eps =
            (size_t)max64(ucx->host->plan.peers, 1), /* with many it takes dynamic connections */
        .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
    };
    if (rdma) wanted.features |= UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64;
    ucx_complaint();
    status = ucp_init(&wanted, config, &ucx->context);
    ucp_config_release(config);
    if (status == UCS_OK) list_resources(ucx, NULL, " resource ", ucx->resources, sizeof ucx->resources);
    return status;
}

static bool is_infiniband(const char *device, const char *port)
{
    char path[128], layer[16] = "";
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/%s/link_layer", device, port);
    FILE *file = fopen(path, "re");
    if (file && !fgets(layer, sizeof layer, file)) *layer = '\0';
    if (file) fclose(file);
    return strcmp(layer, "InfiniBand\n") == 0;
}

/* Lists every TCP device, for peers without RDMA, and after the last comma the nearest RDMA port. Beside
 * InfiniBand, Ethernet is for storage or management. False if there is no such port. */
static bool choose_devices(const ucx_transport *ucx, char *list, size_t room)
{
    char resources[sizeof ucx->resources];
    const char *names[MODULE_DEVICES], *ports[MODULE_DEVICES];
    int count = 0;
    bool infiniband = false;
    char *words = NULL;
    memcpy(resources, ucx->resources, sizeof resources);
    *list = '\0';
    for (char *word = strtok_r(resources, " ", &words); word; word = strtok_r(NULL, " ", &words)) {
        char *device = strchr(word, '/') + 1, *port = strchr(device, ':');
        if (strncmp(word, "tcp/", 4) == 0) snprintf(list + strlen(list), room - strlen(list), "%s,", device);
        if (!ucx_is_rdma(word) || !port || count == MODULE_DEVICES) continue;
        *port++ = '\0';
        if (is_infiniband(device, port) != infiniband) {
            if (infiniband) continue;
            infiniband = true;
            count = 0;
        }
        /* A port is listed once for each of UCX's transports. */
        if (count && strcmp(names[count - 1], device) == 0 && strcmp(ports[count - 1], port) == 0) continue;
        names[count] = device;
        ports[count++] = port;
    }
    if (!count) return false;
    int nearest = module_nearest(ucx->host, names, count);
    snprintf(list + strlen(list), room - strlen(list), "%s:%s", names[nearest], ports[nearest]);
    return true;
}

/* UCX ends the process if it runs out of descriptors while it opens its devices. */
static rma_status check_descriptors(const ucx_transport *ucx)
{
    int taken[DESCRIPTORS], count = 0;
    while (count < DESCRIPTORS && (taken[count] = eventfd(0, EFD_CLOEXEC)) >= 0) count++;
    for (int i = 0; i < count; i++) close(taken[i]);
    if (count == DESCRIPTORS) return RMA_OK;
    return HOST_FAIL(ucx->host, RMA_ERR_SYSTEM,
                     "UCX needs %d free descriptors and there are %d; raise ulimit -n", DESCRIPTORS, count);
}

static void drop_context(ucx_transport *ucx)
{
    if (ucx->context) ucp_cleanup(ucx->context);
    ucx->context = NULL;
}

/* Makes the worker, and first the context unless there is one. */
static rma_status open_devices(ucx_transport *ucx, const char *devices, bool rdma)
{
    /* No zero-copy payloads on RDMA: UCX would register them, which fails for read-only memory. */
    ucx->base.capabilities = CAP_MESSAGES | CAP_REMOTE | (rdma ? CAP_DIRECT : CAP_ZERO_COPY);
    ucx->base.message_max = rdma ? TRANSPORT_MESSAGE_MIN : TCP_MESSAGE; /* one segment */
    ucs_status_t status = ucx->context ? UCS_OK : create_context(ucx, devices, rdma);
    if (status != UCS_OK) return ucx_failure(ucx, "start (see UCX_TLS and UCX_NET_DEVICES)", status);
    ucp_worker_params_t worker = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCS_THREAD_MODE_SERIALIZED,
    };
    status = ucp_worker_create(ucx->context, &worker, &ucx->worker);
    if (status != UCS_OK) return ucx_failure(ucx, "open its devices (is `ulimit -l` high enough?)", status);
    return RMA_OK;
}

/* RDMA if there is a port, enough locked memory and no failure; else TCP. */
static rma_status open_best_devices(ucx_transport *ucx)
{
    char list[sizeof ucx->resources];
    ucs_status_t first = create_context(ucx, NULL, false);
    if (first != UCS_OK) return ucx_failure(ucx, "start (see UCX_TLS and UCX_NET_DEVICES)", first);
    if (!choose_devices(ucx, list, sizeof list)) return open_devices(ucx, NULL, false);
    drop_context(ucx);
    char *tcp_end = strrchr(list, ',');
    if (!tcp_end) return open_devices(ucx, list, true);
    if (!ucx->host->plan.no_rdma && module_memlock_limit() >= RDMA_MEMLOCK &&
        open_devices(ucx, list, true) == RMA_OK)
        return RMA_OK;
    drop_context(ucx);
    *tcp_end = '\0';
    return open_devices(ucx, list, false);
}

rma_status ucx_start(ucx_transport *ucx)
{
    TRY(check_descriptors(ucx));
    TRY(open_best_devices(ucx));
    ucs_status_t status = ucx_messages_listen(ucx);
    if (status == UCS_OK) status = ucp_worker_get_efd(ucx->worker, &ucx->base.descriptor);
    if (status == UCS_OK)
        status = ucp_worker_get_address(ucx->worker, &ucx->address, &ucx->base.address_bytes);
    if (status != UCS_OK) return ucx_failure(ucx, "listen", status);
    ucx->base.address = ucx->address;

    /* UCP uses an adapter's atomics only if it has all of them, and emulates them otherwise. */
    if (ucx->base.capabilities & CAP_DIRECT) {
        char list[sizeof ucx->resources];
        list_resources(ucx, NULL, " atomics: ", list, sizeof list);
        if (ucx_is_rdma(list)) ucx->base.capabilities |= CAP_ATOMIC32 | CAP_ATOMIC64 | CAP_ATOMIC_BITS;
    }
    return RMA_OK;
}

bool ucx_has_rdma_lane(const ucx_transport *ucx, ucp_ep_h to)
{
    char lanes[sizeof ucx->resources] = " ";
    list_resources(ucx, to, " lane[", lanes + 1, sizeof lanes - 1);
    for (const char *lane = lanes; lane; lane = strchr(lane + 1, ' '))
        if (ucx_is_rdma(lane + 1)) return true;
    return false;
}
