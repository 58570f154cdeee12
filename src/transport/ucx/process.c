/* Keeps UCX from changing the process: its memory hooks, signals, floating-point flags and output. */
#include "transport/ucx/ucx.h"

#include "base/thread.h"

#include <dlfcn.h>
#include <link.h>
#include <ucm/api/ucm.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>

static _Thread_local const ucx_transport *inside;
static _Thread_local bool complained;
static _Thread_local char complaint[MODULE_REASON];

static struct link_map *object_at(uintptr_t address)
{
    Dl_info symbol;
    struct link_map *object = NULL;
    return dladdr1(address_at(NULL, (int64_t)address), &symbol, (void **)&object, RTLD_DL_LINKMAP) ? object
                                                                                                   : NULL;
}

/* If not, UCX was in the process before this module, and how it is set up is the host MPI's business. */
static bool came_with_this_module(void)
{
    const struct link_map *services = object_at((uintptr_t)ucs_debug_disable_signal);
    const struct link_map *later = object_at((uintptr_t)came_with_this_module);
    while (later && later != services) later = later->l_next;
    return later != NULL;
}

/* UCX's constructor calls this function of its own library libucm, which then patches munmap and its kin.
 * That displaces the patches of a host MPI, whose registration cache goes stale. When this module is what
 * loads UCX, the call comes here first. The documented way, UCX_MEM_EVENTS, would need a change to the
 * environment under the program's threads. The option is restored, so a host that takes up UCX later installs
 * the hooks itself. */
RMA_API void ucm_set_global_opts(const ucm_global_config_t *ucm_opts)
{
    void (*set)(const ucm_global_config_t *);
    void *found = dlsym(RTLD_NEXT, "ucm_set_global_opts");
    memcpy(&set, &found, sizeof set);
    /* They are the constructor's variable, and cannot be copied since their size differs between releases. */
    ucm_global_config_t *options = (ucm_global_config_t *)ucm_opts;
    int wanted = options->enable_events;
    options->enable_events = 0;
    set(options);
    ucm_global_opts.enable_events = wanted;
}

/* Without memory events UCX makes no registration cache, so none can go stale. With them it would install its
 * hooks, also over a host's that have replaced them; so they stay on only where they work already. */
rma_status ucx_start_apart(ucx_transport *ucx, rma_status (*start)(ucx_transport *))
{
    static pthread_mutex_t alone = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&alone);
    sigset_t mask = thread_block_signals();
    bool suspend = ucm_global_opts.enable_events &&
                   (came_with_this_module() || ucm_test_events(UCM_EVENT_VM_UNMAPPED) != UCS_OK);
    if (suspend) ucm_global_opts.enable_events = 0;
    rma_status status = start(ucx);
    if (suspend) ucm_global_opts.enable_events = 1;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_mutex_unlock(&alone);
    return status;
}

static void give_back_signals(void)
{
    const struct link_map *services = object_at((uintptr_t)ucs_debug_disable_signal);
    for (int number = 1; number < SIGRTMIN; number++) {
        bool fault = number == SIGILL || number == SIGSEGV || number == SIGBUS || number == SIGFPE;
        struct sigaction action;
        if (!getenv(fault ? "UCX_HANDLE_ERRORS" : "UCX_DEBUG_SIGNO") &&
            sigaction(number, NULL, &action) == 0 && object_at((uintptr_t)action.sa_handler) == services)
            ucs_debug_disable_signal(number);
    }
}

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
keep_complaint(const char *file, unsigned line, const char *function, ucs_log_level_t level,
               const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (!inside || level == UCS_LOG_LEVEL_FATAL || level > UCS_LOG_LEVEL_WARN)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (!complained) vsnprintf(complaint, sizeof complaint, format, arguments);
    complained = true;
    return UCS_LOG_FUNC_RC_STOP;
}

static void prepare_process(void)
{
    if (came_with_this_module()) give_back_signals();
    if (!getenv("UCX_LOG_LEVEL")) ucs_log_push_handler(keep_complaint);
}

void ucx_prepare_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_process);
}

const ucx_transport *ucx_calling(void)
{
    return inside;
}

ucx_caller ucx_enter(const ucx_transport *ucx)
{
    ucx_caller caller = {fp_enter(), inside};
    inside = ucx;
    return caller;
}

void ucx_leave(const ucx_caller *caller)
{
    inside = caller->inside;
    fp_leave(&caller->floating);
}

const char *ucx_complaint(void)
{
    if (!complained) complaint[0] = '\0';
    complained = false;
    return complaint;
}

rma_status ucx_failure(const ucx_transport *ucx, const char *step, ucs_status_t status)
{
    const char *detail = ucx_complaint();
    return HOST_FAIL(ucx->host, RMA_ERR_TRANSPORT, "UCX cannot %s: %s%s%s", step, ucs_status_string(status),
                     *detail ? ": " : "", detail);
}
