/* The UCX transport's life: its configuration, what its devices can really do, endpoints and progress. */
#include "transport/ucx/ucx.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    TCP_MESSAGE = 256 * 1024,
    /* How long a failed endpoint's requests get to come back before lost() is told all the same. */
    PURGE_NS = 1000000000,
    DESCRIPTORS = 32,
    POLLS_PER_CLOCK = 64, /* even a wait that sleeps polls each millisecond */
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

rma_status ucx_failure(const ucx_transport *ucx, const char *step, ucs_status_t status)
{
    const char *detail = ucx_complaint();
    return HOST_FAIL(ucx->host, RMA_ERR_TRANSPORT, "UCX cannot %s: %s%s%s", step, ucs_status_string(status),
                     *detail ? ": " : "", detail);
}

void ucx_wake(ucx_transport *ucx)
{
    if (ucx->armed) ucp_worker_signal(ucx->worker);
    ucx->armed = false;
    ucx->stirred = true;
}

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

static ucs_status_t create_context(ucx_transport *ucx, const char *devices)
{
    ucp_config_t *config = NULL;
    ucs_status_t status = ucp_config_read("RMA", NULL, &config);
    if (status != UCS_OK) return status;
    for (size_t i = 0; i < LENGTH(tcp_tunings); i++) tune(config, tcp_tunings[i]);
    char quarter[24];
    snprintf(quarter, sizeof quarter, "%ds", ucx_probe_seconds(ucx));
    tune(config, (tuning){"TCP_", "KEEPIDLE", quarter});
    tune(config, (tuning){"TCP_", "KEEPINTVL", quarter});
    if (devices) {
        /* An adapter learns of a death only by sending, and some take 7 tries for "without end". */
        tune(config, (tuning){"", "KEEPALIVE_INTERVAL", "1s"});
        tune(config, (tuning){"", "RC_TIMEOUT", "500ms"});
        tune(config, (tuning){"", "RC_RETRY_COUNT", "6"});
        tune(config, (tuning){"", "NET_DEVICES", devices});
    } else {
        /* TCP registers nothing, so sending from where data lies pays early. */
        tune(config, (tuning){"", "ZCOPY_THRESH", "8k"});
    }
    /* Never the CPU's atomics in the adapter's name. */
    ucp_config_modify(config, "ATOMIC_MODE", "device");
    ucp_params_t wanted = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_AM | UCP_FEATURE_WAKEUP,
    };
    if (devices) wanted.features |= UCP_FEATURE_RMA | UCP_FEATURE_AMO32 | UCP_FEATURE_AMO64;
    ucx_complaint();
    status = ucp_init(&wanted, config, &ucx->context);
    ucp_config_release(config);
    if (status == UCS_OK) list_resources(ucx, NULL, " resource ", ucx->resources, sizeof ucx->resources);
    return status;
}

/* Lists the nearest RDMA port and, for peers that have none, every TCP device. False without RDMA. */
static bool choose_devices(const ucx_transport *ucx, char *list, size_t room)
{
    char resources[sizeof ucx->resources];
    const char *names[MODULE_DEVICES];
    const char *ports[MODULE_DEVICES];
    int count = 0;
    char *words = NULL;
    memcpy(resources, ucx->resources, sizeof resources);
    *list = '\0';
    for (char *word = strtok_r(resources, " ", &words); word; word = strtok_r(NULL, " ", &words)) {
        char *device = strchr(word, '/');
        char *port = strchr(word, ':');
        if (strncmp(word, "tcp/", 4) == 0) {
            snprintf(list + strlen(list), room - strlen(list), "%s,", device + 1);
        } else if (ucx_is_rdma(word) && device && port && count < MODULE_DEVICES) {
            *port = '\0';
            names[count] = device + 1;
            ports[count++] = port + 1;
        }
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

static rma_status start(ucx_transport *ucx)
{
    TRY(check_descriptors(ucx));
    ucx->base.capabilities = CAP_MESSAGES | CAP_REMOTE | CAP_TAIL;
    ucx->base.message_max = TCP_MESSAGE;
    char list[sizeof ucx->resources];
    ucs_status_t status = create_context(ucx, NULL);
    if (status == UCS_OK && choose_devices(ucx, list, sizeof list)) {
        ucp_cleanup(ucx->context);
        ucx->context = NULL;
        status = create_context(ucx, list);
        /* No tails: UCX would register them, which fails for read-only memory. */
        ucx->base.capabilities = CAP_MESSAGES | CAP_REMOTE | CAP_DIRECT;
        ucx->base.message_max = TRANSPORT_MESSAGE_MIN; /* one of the adapter's segments */
    }
    if (status != UCS_OK) return ucx_failure(ucx, "start (see UCX_TLS and UCX_NET_DEVICES)", status);

    ucp_worker_params_t worker = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCS_THREAD_MODE_SERIALIZED,
    };
    status = ucp_worker_create(ucx->context, &worker, &ucx->worker);
    if (status != UCS_OK) return ucx_failure(ucx, "open its devices (is `ulimit -l` high enough?)", status);
    status = ucx_messages_listen(ucx);
    if (status == UCS_OK) status = ucp_worker_get_efd(ucx->worker, &ucx->base.descriptor);
    if (status == UCS_OK)
        status = ucp_worker_get_address(ucx->worker, &ucx->address, &ucx->base.address_bytes);
    if (status != UCS_OK) return ucx_failure(ucx, "listen", status);
    ucx->base.address = ucx->address;

    /* UCP uses an adapter's atomics only if it has all of them, and emulates them otherwise. */
    if (ucx->base.capabilities & CAP_DIRECT) {
        list_resources(ucx, NULL, " atomics: ", list, sizeof list);
        if (ucx_is_rdma(list)) ucx->base.capabilities |= CAP_ATOMIC32 | CAP_ATOMIC64 | CAP_ATOMIC_BITS;
    }
    return RMA_OK;
}

static void await(ucx_transport *ucx, ucs_status_ptr_t request, int64_t deadline)
{
    if (!UCS_PTR_IS_PTR(request)) return;
    while (ucp_request_check_status(request) == UCS_INPROGRESS && clock_ns() < deadline)
        if (!ucp_worker_progress(ucx->worker)) sched_yield();
    ucp_request_free(request);
}

static void ucx_close(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    bool hushed = ucx_hush(true);
    const ucp_request_param_t gently = {0};
    const ucp_request_param_t at_once = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                         .flags = UCP_EP_CLOSE_FLAG_FORCE};
    int64_t deadline = clock_ns() + MODULE_CLOSE_NS;
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next)
        if (to->failure == UCS_OK && to->sent) await(ucx, ucp_ep_flush_nbx(to->handle, &gently), deadline);
    deadline = clock_ns() + MODULE_CLOSE_NS;
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next)
        await(ucx, ucp_ep_close_nbx(to->handle, &at_once), deadline);
    if (ucx->address) ucp_worker_release_address(ucx->worker, ucx->address);
    ucx->armed = false;
    if (ucx->worker) ucp_worker_destroy(ucx->worker);
    if (ucx->context) ucp_cleanup(ucx->context);
    ucx_hush(hushed);
    for (ucx_endpoint *next = NULL; ucx->endpoints; ucx->endpoints = next) {
        next = ucx->endpoints->next;
        free(ucx->endpoints->reserved);
        free(ucx->endpoints->tickets);
        free(ucx->endpoints);
    }
    ucx_messages_free(ucx);
    free(ucx);
}

static rma_status ucx_open(const transport_host *host, transport **opened)
{
    ucx_mind_manners();
    ucx_transport *ucx = calloc(1, sizeof *ucx);
    if (!ucx) return HOST_FAIL(host, RMA_ERR_NO_MEMORY, "no memory for the UCX transport");
    ucx->base.ops = &rma_transport_ops;
    ucx->host = host;
    bool hushed = ucx_hush(true);
    rma_status status = start(ucx);
    ucx_complaint();
    ucx_hush(hushed);
    if (status == RMA_OK)
        *opened = &ucx->base;
    else
        ucx_close(&ucx->base);
    return status;
}

static void ucx_describe(transport *self, transport_fact_fn fact, void *argument)
{
    fact(argument, "version", ucp_get_version_string());
    fact(argument, "resources", ucx_of(self)->resources);
}

void ucx_endpoint_fail(ucx_endpoint *to, ucs_status_t status)
{
    if (to->failure != UCS_OK) return;
    ucx_transport *ucx = ucx_of(to->base.transport);
    to->failure = status;
    to->failed_at = clock_ns();
    ucx->unreported++;
    ucx_wake(ucx);
}

static void on_failure(void *argument, ucp_ep_h handle, ucs_status_t status)
{
    (void)handle;
    ucx_endpoint_fail(argument, status);
}

static rma_status ucx_connect(transport *self, uint64_t peer, const void *address, size_t bytes,
                              endpoint **made)
{
    (void)bytes;
    ucx_transport *ucx = ucx_of(self);
    ucx_endpoint *to = calloc(1, sizeof *to);
    if (!to) return HOST_FAIL(ucx->host, RMA_ERR_NO_MEMORY, "no memory for a UCX endpoint");
    to->base.transport = self;
    to->peer = peer;
    ucp_ep_params_t wanted = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                      UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .address = address,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler = {on_failure, to},
    };
    bool hushed = ucx_hush(true);
    ucx_complaint();
    ucs_status_t status = ucp_ep_create(ucx->worker, &wanted, &to->handle);
    ucx_hush(hushed);
    if (status != UCS_OK) {
        free(to);
        return ucx_failure(ucx, "reach a peer", status);
    }
    if (self->capabilities & CAP_DIRECT) {
        char lanes[sizeof ucx->resources] = " ";
        list_resources(ucx, to->handle, " lane[", lanes + 1, sizeof lanes - 1);
        for (const char *lane = lanes; lane; lane = strchr(lane + 1, ' ')) to->rdma |= ucx_is_rdma(lane + 1);
    }
    to->next = ucx->endpoints;
    ucx->endpoints = to;
    ucx_wake(ucx);
    *made = &to->base;
    return RMA_OK;
}

/* Waits until UCX has let go of the caller's buffers. */
static void report_failures(ucx_transport *ucx)
{
    for (ucx_endpoint *to = ucx->endpoints; to; to = to->next) {
        if (to->failure == UCS_OK || to->reported) continue;
        if (to->sending + to->accessing && clock_ns() - to->failed_at < PURGE_NS) continue;
        char reason[MODULE_REASON];
        ucx_explain_loss(to, reason);
        to->reported = true;
        ucx->unreported--;
        ucx->host->lost(ucx->host->argument, to->peer, reason);
    }
}

static bool ucx_poll(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    if (UNLIKELY(++ucx->polls % POLLS_PER_CLOCK == 0)) ucx_end_silent_connections(ucx);
    bool hushed = ucx_hush(true);
    ucx->polling = true;
    ucx->stirred = false;
    bool moved = ucp_worker_progress(ucx->worker) != 0;
    ucx->stirred |= moved;
    ucx->polling = false;
    ucx_hush(hushed);
    if (LIKELY(!ucx->held && !ucx->unreported)) return moved;
    ucx_messages_deliver_held(ucx);
    report_failures(ucx);
    return true;
}

static bool ucx_arm(transport *self)
{
    ucx_transport *ucx = ucx_of(self);
    ucx->armed = !ucx->stirred && !ucx->held && !ucx->unreported && ucp_worker_arm(ucx->worker) == UCS_OK;
    return ucx->armed;
}

static void ucx_disarm(transport *self)
{
    ucx_of(self)->armed = false;
}

const transport_ops rma_transport_ops = {
    .open = ucx_open,
    .close = ucx_close,
    .describe = ucx_describe,
    .connect = ucx_connect,
    .reserve = ucx_reserve,
    .commit = ucx_commit,
    .poll = ucx_poll,
    .arm = ucx_arm,
    .disarm = ucx_disarm,
    .direct_threshold = ucx_direct_threshold,
    .register_memory = ucx_register_memory,
    .release_memory = ucx_release_memory,
    .import_key = ucx_import_key,
    .release_key = ucx_release_key,
    .put = ucx_put,
    .get = ucx_get,
    .atomic = ucx_atomic,
    .flush = ucx_flush,
};
