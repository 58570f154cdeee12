/* Keeps UCX from doing what a library should not: taking the program's signals and printing. */
#include "transport/ucx/ucx.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <ucs/debug/debug.h>
#include <ucs/debug/log_def.h>

static _Thread_local bool hushed;
static _Thread_local bool complained;
static _Thread_local char complaint[MODULE_REASON];

static struct link_map *object_at(uintptr_t address)
{
    Dl_info symbol;
    struct link_map *object = NULL;
    return dladdr1(address_at(NULL, (int64_t)address), &symbol, (void **)&object, RTLD_DL_LINKMAP) ? object
                                                                                                   : NULL;
}

/* Where UCX was in the process before this module, its handlers are the host MPI's business. */
static void give_back_signals(void)
{
    const struct link_map *services = object_at((uintptr_t)ucs_debug_disable_signal);
    const struct link_map *later = object_at((uintptr_t)give_back_signals);
    while (later && later != services) later = later->l_next;
    for (int number = 1; later && number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && object_at((uintptr_t)action.sa_handler) == services)
            ucs_debug_disable_signal(number);
    }
}

__attribute__((format(printf, 6, 0))) static ucs_log_func_rc_t
keep_complaint(const char *file, unsigned line, const char *function, ucs_log_level_t level,
               const ucs_log_component_config_t *component, const char *format, va_list arguments)
{
    (void)file, (void)line, (void)function, (void)component;
    if (!hushed || level == UCS_LOG_LEVEL_FATAL || level > UCS_LOG_LEVEL_WARN)
        return UCS_LOG_FUNC_RC_CONTINUE;
    if (!complained) vsnprintf(complaint, sizeof complaint, format, arguments);
    complained = true;
    return UCS_LOG_FUNC_RC_STOP;
}

static void mind_manners(void)
{
    if (!getenv("UCX_HANDLE_ERRORS") && !getenv("UCX_DEBUG_SIGNO")) give_back_signals();
    if (!getenv("UCX_LOG_LEVEL")) ucs_log_push_handler(keep_complaint);
}

void ucx_mind_manners(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, mind_manners);
}

bool ucx_hush(bool on)
{
    bool before = hushed;
    hushed = on;
    return before;
}

const char *ucx_complaint(void)
{
    if (!complained) complaint[0] = '\0';
    complained = false;
    return complaint;
}
