/* Follows the program's messages, collectives and assertions for RMA_CHECK.
 *
 * Only while that is on, it redirects the loaded objects' references to the calls of followed.h. So they cost
 * nothing otherwise, and the shim need not export them. */
#include "checking.h"
#include "../linker/object.h"
#include "exports.h"
#include "family.h"
#include "followed.h"
#include "forward.h"
#include "messages.h"
#include "table.h"

#include <dlfcn.h>

struct call {
    const char *name; /* with the P of its profiling name */
    any_call *wrapper;
    int (*follow)(const struct call *call, word *arguments);
    unsigned char comm, rank, tag, source, status, request, flag, count, done, indices, asserts, win;
    bool receives, synchronous, persistent, collective;
    enum flow flow;
    any_call *next;
};

/* `w` holds the arguments from index 1, and at index 0 a zero for those that a call lacks. */
#define ARGUMENT(type, field) ((type)w[call->field])

static int pass_on(const struct call *call, word *w)
{
    return (int)call->next(w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13]);
}

/* Traffic */

/* A call that sends or receives, from its start to its completion. */
struct traffic {
    const struct call *call;
    struct circle *circle;
    int rank, tag;
    int source, source_tag; /* of a receive with a request; else wildcards */
    struct receipt receipt;
};

static struct table requests;

static void begin(struct traffic *t)
{
    const struct call *call = t->call;
    messages_redeem(t->circle, &t->receipt, NULL);
    if (call->collective) t->receipt = messages_collective(t->circle, call->flow, t->rank);
    if (call->tag) t->receipt = messages_send(t->circle, t->rank, t->tag, call->synchronous);
    /* Receives from nobody may all share one request. */
    if (call->receives && !call->flag && t->source != MPI_PROC_NULL) t->receipt = messages_receive(t->circle);
}

static void keep(const struct traffic *t, MPI_Request request)
{
    struct traffic *kept = malloc(sizeof *kept);
    if (kept) *kept = *t;
    if (kept && table_add(&requests, (uintptr_t)request, &kept, sizeof kept)) return;
    messages_drop(t->circle);
    free(kept);
}

static struct traffic **find(MPI_Request request)
{
    return request && request != MPI_REQUEST_NULL ? table_find(&requests, (uintptr_t)request) : NULL;
}

static void end(struct traffic **kept, const MPI_Status *status, bool frees)
{
    if (!kept || !*kept) return;
    struct traffic *t = *kept;
    MPI_Status named = status ? *status : (MPI_Status){0}; /* MPICH fills in none for MPI_Isendrecv */
    if (t->source != MPI_ANY_SOURCE) named.MPI_SOURCE = t->source;
    if (t->source_tag != MPI_ANY_TAG) named.MPI_TAG = t->source_tag;
    messages_redeem(t->circle, &t->receipt, status ? &named : NULL);
    if (!frees) return;
    table_remove(kept);
    messages_drop(t->circle);
    free(t);
}

static bool has_happened(const struct call *call, const word *w, int code)
{
    return code == MPI_SUCCESS && (!call->flag || *ARGUMENT(int *, flag));
}

/* Has the call fill in `own` if the program ignores the status. */
static MPI_Status *want_status(const struct call *call, word *w, MPI_Status *own)
{
    if (!call->status) return own;
    if (ARGUMENT(MPI_Status *, status) == MPI_STATUS_IGNORE) w[call->status] = (word)own;
    return ARGUMENT(MPI_Status *, status);
}

static int follow_traffic(const struct call *call, word *w)
{
    struct traffic t = {.call = call,
                        .circle = messages_hold(ARGUMENT(MPI_Comm, comm)),
                        .rank = ARGUMENT(int, rank),
                        .tag = ARGUMENT(int, tag),
                        .source = call->source ? ARGUMENT(int, source) : MPI_ANY_SOURCE,
                        .source_tag = call->source ? (int)w[call->source + 1] : MPI_ANY_TAG};
    MPI_Status own, *status = want_status(call, w, &own);
    if (!call->persistent) begin(&t);
    int code = pass_on(call, w);
    bool happened = has_happened(call, w, code);
    if (happened && call->flag) t.receipt = messages_receive(t.circle);
    if (happened && call->request && (call->persistent || t.receipt.kind)) {
        keep(&t, *ARGUMENT(MPI_Request *, request));
        return code;
    }
    messages_redeem(t.circle, &t.receipt, happened ? status : NULL);
    messages_drop(t.circle);
    return code;
}

static int follow_start(const struct call *call, word *w)
{
    const MPI_Request *handles = ARGUMENT(MPI_Request *, request);
    for (int i = 0; handles && i < (call->count ? ARGUMENT(int, count) : 1); i++)
        if (find(handles[i])) begin(*find(handles[i]));
    return pass_on(call, w);
}

static int follow_request_free(const struct call *call, word *w)
{
    if (w[1]) end(find(*(MPI_Request *)w[1]), NULL, true);
    return pass_on(call, w);
}

static int follow_status(const struct call *call, word *w)
{
    MPI_Status own, *status = want_status(call, w, &own);
    int code = pass_on(call, w);
    if (has_happened(call, w, code)) end(find((MPI_Request)w[1]), status, false);
    return code;
}

/* The requests are looked up first, since the host gives a freed one's handle to other threads. */
static int follow_wait(const struct call *call, word *w)
{
    const MPI_Request *handles = ARGUMENT(MPI_Request *, request);
    int count = call->count ? ARGUMENT(int, count) : 1, first = 0;
    while (handles && first < count && !find(handles[first])) first++;
    if (!handles || first >= count) return pass_on(call, w);
    struct traffic ***kept = calloc((size_t)count, sizeof *kept + sizeof(MPI_Status));
    if (!kept) return pass_on(call, w);
    for (int i = first; i < count; i++) kept[i] = find(handles[i]);
    const MPI_Status *statuses = want_status(call, w, (MPI_Status *)(kept + count));
    int code = pass_on(call, w);
    int done = !has_happened(call, w, code) ? 0
               : call->done                 ? *ARGUMENT(int *, done)
               : call->indices              ? 1
                                            : count;
    for (int i = 0; i < done; i++) {
        int index = call->indices ? ARGUMENT(int *, indices)[i] : i;
        if (index >= 0) end(kept[index], &statuses[i], handles[index] == MPI_REQUEST_NULL);
    }
    for (int i = first; code != MPI_SUCCESS && i < count; i++)
        if (handles[i] == MPI_REQUEST_NULL) end(kept[i], NULL, true);
    free((void *)kept);
    return code;
}

static int follow_comm_free(const struct call *call, word *w)
{
    MPI_Comm comm = w[1] ? *(MPI_Comm *)w[1] : MPI_COMM_NULL;
    int code = pass_on(call, w);
    if (code == MPI_SUCCESS) messages_forget(comm);
    return code;
}

static int follow_init(const struct call *call, word *w)
{
    TRY(pass_on(call, w));
    messages_start();
    return MPI_SUCCESS;
}

static int follow_finalize(const struct call *call, word *w)
{
    int code = pass_on(call, w);
    messages_stop();
    return code;
}

/* Assertions */

static void promise(const struct call *call, word win, bool made, rma_promise what, int rank)
{
    const struct window *window = window_find((MPI_Win)win);
    if (window && made) rma_check_promise(window->engine, what, rank, call->name + 1);
}

static int follow_fence(const struct call *call, word *w)
{
    promise(call, w[2], w[1] & MPI_MODE_NOPRECEDE, RMA_PROMISE_COMPLETE, 0);
    promise(call, w[2], w[1] & MPI_MODE_NOSTORE, RMA_PROMISE_NO_STORE, 0);
    TRY(pass_on(call, w));
    promise(call, w[2], (w[1] & MPI_MODE_NOPUT) && !(w[1] & MPI_MODE_NOSUCCEED), RMA_PROMISE_NO_PUT, 0);
    return MPI_SUCCESS;
}

static int follow_post(const struct call *call, word *w)
{
    promise(call, w[3], w[2] & MPI_MODE_NOSTORE, RMA_PROMISE_NO_STORE, 0);
    promise(call, w[3], w[2] & MPI_MODE_NOPUT, RMA_PROMISE_NO_PUT, 0);
    return pass_on(call, w);
}

static int follow_lock(const struct call *call, word *w)
{
    int rank = ARGUMENT(int, rank);
    TRY(pass_on(call, w));
    promise(call, w[call->win], ARGUMENT(int, asserts) && rank >= 0,
            call->rank && (int)w[1] == MPI_LOCK_EXCLUSIVE ? RMA_PROMISE_EXCLUSIVE : RMA_PROMISE_SHARED,
            call->rank ? rank : -1);
    return MPI_SUCCESS;
}

static int follow_unlock(const struct call *call, word *w)
{
    int rank = ARGUMENT(int, rank), code = pass_on(call, w);
    promise(call, w[call->win], rank >= 0, RMA_PROMISE_UNLOCKED, call->rank ? rank : -1);
    return code;
}

/* Redirection */

#define CALL_INDEX(name, ...) INDEX_##name,
enum { FOLLOWED_CALLS(CALL_INDEX) CALL_COUNT };
static struct call calls[CALL_COUNT];

static __attribute__((noinline)) word follow(const struct call *call, PARAMETERS)
{
    host_bind();
    return (word)call->follow(call, (word[]){0, ARGUMENTS});
}

#define CALL_WRAPPER(name, ...)                         \
    static word wrap_##name(PARAMETERS)                 \
    {                                                   \
        return follow(&calls[INDEX_##name], ARGUMENTS); \
    }
FOLLOWED_CALLS(CALL_WRAPPER)

#define CALL_ROW(name, ...) {"PMPI_" #name, wrap_##name, .follow = __VA_ARGS__},
static struct call calls[CALL_COUNT] = {FOLLOWED_CALLS(CALL_ROW)};

/* A call that a tool wraps comes here by its profiling name. */
static void redirect(const loaded_object *object)
{
    for (struct reference at = {0}; object_next_reference(object, &at);) {
        bool profiling = *at.name == 'P';
        if (strncmp(at.name + profiling, "MPI_", 4) != 0) continue;
        for (const struct call *call = calls; call < calls + CALL_COUNT; call++) {
            if (!call->next || strcmp(call->name + !profiling, at.name) != 0 ||
                memcmp(at.slot, (const void *)&call->wrapper, sizeof call->wrapper) == 0)
                continue;
            void *behind = profiling || at.symbol->st_value ? NULL : dlsym(RTLD_DEFAULT, at.name);
            loaded_object owner;
            if (!behind || !object_at(behind, &owner) ||
                strncmp(basename(owner.dlpi_name), "librma", 6) == 0 || !exports_is_wrapper(at.name, behind))
                object_overwrite(object, at.slot, (const void *)&call->wrapper, sizeof call->wrapper);
        }
    }
}

/* The host's own calls, and those of its plug-ins, are not the program's. */
static void redirect_new_objects(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int seen;
    loaded_object object;
    pthread_mutex_lock(&lock);
    while (seen && !object_numbered(seen - 1, &object)) seen = 0; /* some have been unloaded */
    for (; object_numbered(seen, &object); seen++) {
        const char *name = basename(object.dlpi_name);
        if (!object_holds(&object, (void *)host.Comm_rank) && strncmp(name, "librma_mpi_", 11) != 0 &&
            strncmp(name, "mca_", 4) != 0)
            redirect(&object);
    }
    (void)dlerror(); /* a failed look-up is not the program's error to find */
    pthread_mutex_unlock(&lock);
}

/* It runs after the shim has withdrawn what it does not serve. */
__attribute__((constructor)) static void start_if_checking(void)
{
    char path[PATH_MAX];
    loaded_object self;
    const char *family = rma_check_is_on() ? family_loaded(path) : NULL;
    if (!family || strcmp(family, SHIM_FAMILY) != 0 || !object_at(calls, &self)) return;
    void *shim = dlopen(self.dlpi_name, RTLD_LAZY | RTLD_NOLOAD),
         *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    if (!shim || !library || !dlsym(shim, "PMPI_Win_fence")) return;
    /* A shim that was opened after its host only follows messages, and ends its engine with the host. */
    bool serves = dlsym(RTLD_DEFAULT, "PMPI_Win_fence") != dlsym(library, "PMPI_Win_fence");
    for (struct call *call = calls; call < calls + CALL_COUNT; call++) {
        if (serves || call->follow == follow_finalize) call->next = dlsym(shim, call->name);
        if (!call->next) call->next = dlsym(library, call->name);
    }
    host_bind();
    redirect_new_objects();
}

/* For the stand-in, if it has loaded the shim only in MPI_Init. */
VISIBLE void rma_shim_after_init(void)
{
    if (calls[INDEX_Init].next && host_has_world()) messages_start();
}

void checking_window_made(struct window *window)
{
    static atomic_int made;
    char name[16];
    if (!rma_check_is_on()) return;
    redirect_new_objects();
    (void)snprintf(name, sizeof name, "#%d", ++made); /* the mailboxes' window is not to count */
    (void)rma_win_set_name(window->engine, name);
    if (!messages_are_followed())
        rma_check_report(
            window->engine, false,
            "comes without an MPI_Init that the checker has seen, so it misses the order that messages give");
}
