/* Turns the tables that define the library into the facts of rma/info.h. */
#include "atomics/ops.h"
#include "base/error.h"
#include "memory/heap.h"
#include "memory/memory.h"
#include "transport/candidates.h"

#include <rma/info.h>
#include <strings.h>
#include <sys/random.h>

typedef struct walk {
    rma_fact_fn visit;
    void *argument;
    const char *transport; /* the one being described */
    unsigned available;    /* a bit for each kind */
} walk;

#define PATH(...) ((const char *const[]){__VA_ARGS__, NULL})

static void tell_text(const walk *to, const char *const *path, const char *text)
{
    to->visit(&(rma_fact){.path = path, .kind = RMA_FACT_TEXT, .text = text}, to->argument);
}

static void tell_flag(const walk *to, const char *const *path, bool flag, const char *help)
{
    to->visit(&(rma_fact){path, RMA_FACT_FLAG, flag ? "yes" : "no", flag, help}, to->argument);
}

static void tell_number(const walk *to, const char *const *path, int64_t number, const char *help)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    to->visit(&(rma_fact){path, RMA_FACT_NUMBER, text, number, help}, to->argument);
}

const char *rma_version(void)
{
    return RMA_VERSION;
}

bool rma_cuda_aware_support(void)
{
    return RMA_CUDA_AWARE_SUPPORT;
}

rma_status rma_cuda_usable(void)
{
    settings values;
    TRY(settings_read(&values));
    if (RMA_CUDA_AWARE_SUPPORT && !values.cuda) return FAIL(RMA_ERR_SETTING, "RMA_CUDA is off");
    return memory_start_driver();
}

bool rma_cuda_loaded(void)
{
    return RMA_CUDA_AWARE_SUPPORT && memory_driver_is_started();
}

static rma_status walk_build(walk *to)
{
    tell_text(to, PATH("build", "version"), rma_version());
    tell_text(to, PATH("build", "kind"), BUILD_KIND);
    tell_text(to, PATH("build", "compiler"), BUILD_COMPILER);
    tell_text(to, PATH("build", "pmix"), BUILD_PMIX);
    tell_text(to, PATH("build", "hwloc"), BUILD_HWLOC);
    tell_text(to, PATH("build", "kernels"), op_active->name);
    tell_flag(to, PATH("build", "cuda_aware_support"), rma_cuda_aware_support(), "accepts device pointers");
    tell_number(to, PATH("build", "long_double_digits"), RMA_LONG_DOUBLE_DIGITS, "bits in the significand");
    tell_flag(to, PATH("build", "float80"), RMA_HAVE_FLOAT80, "ops on x87 extended precision");
    tell_flag(to, PATH("build", "float128"), RMA_HAVE_FLOAT128, "ops on binary128");
    tell_text(to, PATH("build", "float128_type"), RMA_FLOAT128_NAME);
    return RMA_OK;
}

static void on_detail(void *to, const char *name, const char *value)
{
    tell_text(to, PATH("transports", ((const walk *)to)->transport, "details", name), value);
}

static void on_message(void *argument, const void *message, size_t bytes)
{
    (void)argument, (void)message, (void)bytes;
}

static void on_loss(void *argument, uint64_t peer, const char *reason)
{
    (void)argument, (void)peer, (void)reason;
}

static bool knows_nobody(void *argument, uint64_t id)
{
    (void)argument, (void)id;
    return false;
}

static rma_status walk_transport(walk *to, transport_kind kind, const transport_host *host)
{
    const char *name = to->transport = transport_name(kind);
    transport *opened = NULL;
    bool available = transport_open(kind, host, &opened) == RMA_OK;
    char reason[ERROR_TEXT];
    snprintf(reason, sizeof reason, "%s", rma_last_error());
    to->available |= (unsigned)available << kind;
    unsigned flags = available ? opened->capabilities : 0;

    tell_flag(to, PATH("transports", name, "available"), available, NULL);
    if (available) {
        tell_number(to, PATH("transports", name, "message_max"), (int64_t)opened->message_max, "bytes");
        opened->ops->describe(opened, on_detail, to);
        opened->ops->close(opened);
    } else {
        tell_text(to, PATH("transports", name, "reason"), reason);
    }
#define TELL_CAPABILITY(flag, word, meaning)                                                   \
    tell_flag(to, PATH("transports", name, "capabilities", word), flags &CAP_##flag, meaning); \
    flags &= ~(unsigned)CAP_##flag;
    TRANSPORT_CAPABILITIES(TELL_CAPABILITY)
    if (flags) return FAIL(RMA_ERR_TRANSPORT, "%s has capability bits without a name: %#x", name, flags);
    return RMA_OK;
}

/* What a team would take if all its nodes were like this one, and their adapters reached each other. */
static void tell_choice(const walk *to, const settings *values)
{
    candidate list[CANDIDATES_MAX];
    bool fabric = candidates_see_fabric();
    int count = candidates_list(values, fabric, 0, list), chosen = 0;
    char reason[ERROR_TEXT], *end = reason;
    for (; chosen < count && !(to->available >> list[chosen].kind & 1); chosen++)
        if (!list[chosen].alike)
            end += sprintf(end, "%s is unavailable; ", transport_name(list[chosen].kind));
    strcpy(end, chosen == count                               ? "no other is allowed or left"
                : transport_forces_network(values->transport) ? "RMA_TRANSPORT names it"
                : fabric && !chosen                           ? "the node has Slingshot, EFA or Omni-Path"
                                    : "it is the best that opens. rma-check tries it between nodes");
    tell_text(to, PATH("network", "choice"), chosen < count ? transport_name(list[chosen].kind) : "none");
    tell_text(to, PATH("network", "reason"), reason);
}

static rma_status walk_transports(walk *to)
{
    settings values;
    TRY(settings_read(&values));
    heap memory;
    transport_host host = transport_host_for(&values, &memory, 0, NULL);
    host.deliver = on_message;
    host.lost = on_loss;
    host.knows = knows_nobody;
    if (getentropy(&host.self, sizeof host.self) != 0) return FAIL(RMA_ERR_SYSTEM, "getentropy: %m");
    host.self |= 1;
    TRY(heap_open(&memory));
    rma_status status = RMA_OK;
    for (transport_kind kind = 0; kind < TRANSPORT_KINDS && status == RMA_OK; kind++)
        status = walk_transport(to, kind, &host);
    heap_close(&memory);
    if (status == RMA_OK) tell_choice(to, &values);
    return status;
}

static rma_status walk_ops(walk *to)
{
    for (rma_type type = RMA_BYTE; element_valid(type); type++)
        for (rma_op op = 0; (int)op < OP_COUNT; op++)
            tell_flag(to, PATH("ops", rma_type_name(type), rma_op_name(op)), rma_op_defined(op, type), NULL);
    return RMA_OK;
}

static rma_status walk_settings(walk *to)
{
    settings values;
    TRY(settings_read(&values));
    setting_description row;
    for (size_t i = 0; settings_describe(&values, i, &row); i++) {
        tell_text(to, PATH("settings", row.variable, "value"), row.value);
        tell_text(to, PATH("settings", row.variable, "default"), row.preset);
        tell_text(to, PATH("settings", row.variable, "allowed"), row.allowed);
        tell_text(to, PATH("settings", row.variable, "help"), row.help);
    }
    return RMA_OK;
}

static rma_status walk_cuda(walk *to)
{
    bool usable = rma_cuda_usable() == RMA_OK;
    char reason[ERROR_TEXT];
    snprintf(reason, sizeof reason, "%s", rma_last_error());
    tell_flag(to, PATH("cuda", "built"), rma_cuda_aware_support(), "RMA_CUDA_AWARE_SUPPORT");
    tell_flag(to, PATH("cuda", "usable"), usable, "device pointers can be used now");
    if (!usable) tell_text(to, PATH("cuda", "reason"), reason);
    return RMA_OK;
}

#define SECTIONS(X) X(build) X(transports) X(ops) X(settings) X(cuda)

rma_status rma_info_walk(const char *section, rma_fact_fn visit, void *argument)
{
    if (!visit) return FAIL(RMA_ERR_ARG, "the function to call for each fact is NULL");
    walk to = {.visit = visit, .argument = argument};
#define WALK_SECTION(name)                                                   \
    if (section && strcasecmp(section, #name) == 0) return walk_##name(&to); \
    if (!section) TRY(walk_##name(&to));
#define SECTION_WORD(name) " " #name
    SECTIONS(WALK_SECTION)
    if (!section) return RMA_OK;
    return FAIL(RMA_ERR_ARG, "the section is \"%.100s\", but must be one of:" SECTIONS(SECTION_WORD),
                section);
}
