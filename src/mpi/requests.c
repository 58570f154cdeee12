/* Requests are the host's own, so they mix with others in every call and convert to Fortran.
 *
 * An operation that is complete at once shares the request that the host gives every send to MPI_PROC_NULL,
 * if that is a constant. Any other gets a generalised request, which the wait and test calls here complete
 * before they ask the host. While none of those exists, each call only sends buffered work and passes on. */
#include "requests.h"
#include "lifetime.h"

#include <pthread.h>
#include <stdlib.h>

/* A call on many requests looks each of them up, so the hash is one multiplication. */
#define HASH_FUNCTION(key, length, hash) \
    ((hash) = (unsigned)((uintptr_t) * (const MPI_Request *)(key)*UINT64_C(0x9e3779b97f4a7c15) >> 32))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct tracked {
    MPI_Request handle;
    rma_request *request;
    MPI_Win win;
    bool complete; /* the host has been told */
    int code;
    UT_hash_handle hh;
};

MPI_Request requests_complete;
static struct tracked *table;
static atomic_long tracked_count;
static pthread_mutex_t lock =
    PTHREAD_MUTEX_INITIALIZER; /* of the table; an entry is its request's holder's */

/* Intel MPI also gives every such send the same request, but counts its references. */
static bool is_constant(MPI_Request request)
{
#ifdef SHIM_MPICH
    enum { KIND_SHIFT = 30, KIND_BUILTIN = 1 };
    return (unsigned)request >> KIND_SHIFT == KIND_BUILTIN;
#elif defined(SHIM_OPENMPI)
    return request != MPI_REQUEST_NULL;
#else
    (void)request; /* the standard ABI's handles tell nothing */
    return false;
#endif
}

void requests_start(MPI_Comm comm)
{
    MPI_Request sends[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int i = 0; i < 2; i++) host.Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, &sends[i]);
    requests_complete = sends[0] == sends[1] && is_constant(sends[0]) ? sends[0] : 0;
    for (int i = 0; i < 2; i++) host.Wait(&sends[i], MPI_STATUS_IGNORE);
}

static int fill_status(void *tracked, MPI_Status *status)
{
    (void)tracked;
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    host.Status_set_cancelled(status, 0);
    return host.Status_set_elements(status, MPI_BYTE, 0);
}

static int ignore_cancel(void *tracked, int complete)
{
    (void)tracked, (void)complete;
    return MPI_SUCCESS;
}

static int untrack(void *state)
{
    struct tracked *tracked = state;
    if (!tracked) return MPI_SUCCESS;
    pthread_mutex_lock(&lock);
    if (tracked->hh.tbl) HASH_DEL(table, tracked);
    pthread_mutex_unlock(&lock);
    atomic_fetch_sub_explicit(&tracked_count, 1, memory_order_release);
    free(tracked);
    return MPI_SUCCESS;
}

void requests_progress_host(void)
{
    MPI_Request idle;
    int done = 0;
    if (host.Grequest_start(fill_status, untrack, ignore_cancel, NULL, &idle) != MPI_SUCCESS) return;
    host.Test(&idle, &done, MPI_STATUS_IGNORE);
    host.Grequest_complete(idle);
    host.Request_free(&idle);
}

int requests_track(MPI_Win win, rma_request *request, MPI_Request *handle)
{
    struct tracked *tracked = request ? calloc(1, sizeof *tracked) : NULL;
    int code = error_from_host(host.Grequest_start(fill_status, untrack, ignore_cancel, tracked, handle));
    if (code != MPI_SUCCESS) {
        free(tracked);
        rma_request_free(request);
        return code;
    }
    if (tracked) {
        *tracked = (struct tracked){.handle = *handle, .request = request, .win = win};
        atomic_fetch_add_explicit(&tracked_count, 1, memory_order_relaxed);
        pthread_mutex_lock(&lock);
        HASH_ADD(hh, table, handle, sizeof(MPI_Request), tracked);
        bool added = tracked->hh.tbl != NULL;
        pthread_mutex_unlock(&lock);
        if (added) return MPI_SUCCESS;
    }
    /* There is nothing to track, or no memory to track it with. */
    code = error_from_engine(rma_request_wait(&request));
    host.Grequest_complete(*handle);
    return code;
}

/* Begins every wait and test. Returns whether the host can do the rest alone. */
static ALWAYS_INLINE bool push_and_pass(void)
{
    host_bind();
    rma_push(lifetime_context);
    /* Pairs with the release in untrack(). */
    return LIKELY(atomic_load_explicit(&tracked_count, memory_order_acquire) == 0);
}

/* The caller holds the lock. */
static ALWAYS_INLINE struct tracked *find(MPI_Request handle)
{
    struct tracked *tracked = NULL;
    HASH_FIND(hh, table, &handle, sizeof(MPI_Request), tracked);
    return tracked;
}

/* The requests of one wait or test call. */
struct batch {
    const char *call;
    int count;
    const MPI_Request *handles;
    int *codes;              /* by request; NULL unless one of the shim's has failed */
    struct tracked *pending; /* the first of the shim's that was passed over, since it is not ready */
    int pending_index;
};

enum patience { TEST, WAIT };

/* Completes the batch's request at `index` if its operation is done, and returns whether it is. A failure
 * goes to its window's handler now, and to the program when the host reports the request. The engine's wait
 * and test order the program's later loads behind the arrival of the data. */
static bool settle(struct batch *batch, int index, struct tracked *tracked, enum patience patience)
{
    if (!tracked->complete) {
        bool done = patience == WAIT;
        rma_status status =
            done ? rma_request_wait(&tracked->request) : rma_request_test(&tracked->request, &done);
        if (status == RMA_OK && !done) return false;
        tracked->complete = true;
        if (status != RMA_OK)
            tracked->code = error_raise_on_window(tracked->win, batch->call, error_class_of(status));
        host.Grequest_complete(tracked->handle);
    }
    if (tracked->code != MPI_SUCCESS && !batch->codes)
        batch->codes = calloc((size_t)batch->count, sizeof(int));
    if (batch->codes) batch->codes[index] = tracked->code;
    return true;
}

/* Moves `index` on to the next of the shim's requests, and returns it; NULL at the end. */
static struct tracked *next_tracked(struct batch *batch, int *index, bool only_ready)
{
    MPI_Request null = MPI_REQUEST_NULL;
    struct tracked *found = NULL;
    int i = *index;
    pthread_mutex_lock(&lock);
    for (; batch->handles && i < batch->count; i++) {
        if (batch->handles[i] == null) continue;
        struct tracked *tracked = find(batch->handles[i]);
        if (!tracked) continue;
        if (!only_ready || tracked->complete || rma_request_is_ready(tracked->request)) {
            found = tracked;
            break;
        }
        if (!batch->pending) batch->pending = tracked, batch->pending_index = i;
    }
    pthread_mutex_unlock(&lock);
    *index = i;
    return found;
}

/* For a call that reports all its requests or none: settles them up to the first that is not done. */
static struct batch settled(const char *call, int count, const MPI_Request *handles, enum patience patience)
{
    struct batch batch = {.call = call, .count = count, .handles = handles};
    for (int i = 0; i < count; i++) {
        struct tracked *tracked = next_tracked(&batch, &i, false);
        if (!tracked || !settle(&batch, i, tracked, patience)) break;
    }
    return batch;
}

enum quorum { ANY, SOME };

/* Settles the requests that are ready; if there is none, the engine is polled once. For ANY it stops at the
 * first, where the batch then ends. Returns whether the host has still to learn of all of the shim's. */
static bool settle_ready(struct batch *batch, enum quorum quorum)
{
    int last = -1;
    batch->pending = NULL;
    for (int i = 0; i < batch->count && (quorum == SOME || last < 0); i++) {
        struct tracked *tracked = next_tracked(batch, &i, true);
        if (tracked && settle(batch, i, tracked, TEST)) last = i;
    }
    if (last < 0 && batch->pending && settle(batch, batch->pending_index, batch->pending, TEST))
        last = batch->pending_index;
    if (last >= 0 && quorum == ANY) batch->count = last + 1;
    return last < 0 && batch->pending;
}

static struct batch tested(const char *call, int count, const MPI_Request *handles, enum quorum quorum)
{
    struct batch batch = {.call = call, .count = count, .handles = handles};
    settle_ready(&batch, quorum);
    return batch;
}

/* The result of a call that reports the request at `*index`, if `*flag`. NULL stands for 0 and for true. */
static int finish_one(struct batch *batch, int code, const int *index, const int *flag)
{
    if (batch->codes && code == MPI_SUCCESS && (!flag || *flag) && (!index || *index != MPI_UNDEFINED))
        code = batch->codes[index ? *index : 0];
    free(batch->codes);
    return code;
}

/* The result of a call that reports `count` requests: those at `indices`, or without them the first. */
static int finish_many(struct batch *batch, int code, int count, const int *indices, MPI_Status *statuses)
{
    bool failed = false;
    for (int i = 0; batch->codes && i < count; i++)
        failed |= batch->codes[indices ? indices[i] : i] != MPI_SUCCESS;
    for (int i = 0; failed && statuses != MPI_STATUSES_IGNORE && i < count; i++) {
        int ours = batch->codes[indices ? indices[i] : i];
        if (code == MPI_SUCCESS || statuses[i].MPI_ERROR == MPI_SUCCESS) statuses[i].MPI_ERROR = ours;
    }
    free(batch->codes);
    return failed && code == MPI_SUCCESS ? MPI_ERR_IN_STATUS : code;
}

/* An output of the host's, which is set unless the call's arguments were refused. */
static int output(int code, const int *value)
{
    if (code != MPI_SUCCESS) host.Error_class(code, &code);
    return value && (code == MPI_SUCCESS || code == MPI_ERR_IN_STATUS) ? *value : 0;
}

static __attribute__((noinline)) int wait_tracked(MPI_Request *request, MPI_Status *status)
{
    struct batch batch = settled("MPI_Wait", 1, request, WAIT);
    return finish_one(&batch, host.Wait(request, status), NULL, NULL);
}

EXPORT(int, Wait, (MPI_Request * request, MPI_Status *status))
{
    if (request && *request && *request == requests_complete && status == MPI_STATUS_IGNORE) {
        rma_push(lifetime_context);
        *request = MPI_REQUEST_NULL;
        return MPI_SUCCESS;
    }
    return push_and_pass() ? host.Wait(request, status) : wait_tracked(request, status);
}

EXPORT(int, Test, (MPI_Request * request, int *flag, MPI_Status *status))
{
    if (push_and_pass()) return host.Test(request, flag, status);
    struct batch batch = settled("MPI_Test", 1, request, TEST);
    return finish_one(&batch, host.Test(request, flag, status), NULL, flag);
}

EXPORT(int, Request_get_status, (MPI_Request request, int *flag, MPI_Status *status))
{
    if (push_and_pass()) return host.Request_get_status(request, flag, status);
    struct batch batch = settled("MPI_Request_get_status", 1, &request, TEST);
    return finish_one(&batch, host.Request_get_status(request, flag, status), NULL, flag);
}

EXPORT(int, Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]))
{
    if (push_and_pass()) return host.Waitall(count, requests, statuses);
    struct batch batch = settled("MPI_Waitall", count, requests, WAIT);
    return finish_many(&batch, host.Waitall(count, requests, statuses), count, NULL, statuses);
}

EXPORT(int, Testall, (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]))
{
    if (push_and_pass()) return host.Testall(count, requests, flag, statuses);
    struct batch batch = settled("MPI_Testall", count, requests, TEST);
    int code = host.Testall(count, requests, flag, statuses);
    return finish_many(&batch, code, output(code, flag) ? count : 0, NULL, statuses);
}

EXPORT(int, Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status))
{
    if (push_and_pass()) return host.Testany(count, requests, index, flag, status);
    struct batch batch = tested("MPI_Testany", count, requests, ANY);
    return finish_one(&batch, host.Testany(batch.count, requests, index, flag, status), index, flag);
}

EXPORT(int, Testsome, (int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]))
{
    if (push_and_pass()) return host.Testsome(count, requests, done, indices, statuses);
    struct batch batch = tested("MPI_Testsome", count, requests, SOME);
    int code = host.Testsome(count, requests, done, indices, statuses);
    return finish_many(&batch, code, output(code, done), indices, statuses);
}

/* MPI_Waitany, or with `done` MPI_Waitsome, which test in turns with the engine while it owes a request. */
struct race {
    struct batch batch;
    MPI_Request *requests;
    int *done, *indices;
    MPI_Status *statuses;
    bool answered; /* by a test, with `code` */
    int code;
};

static bool race_is_over(void *argument)
{
    struct race *race = argument;
    int count = race->batch.count;
    int flag = 0;
    if (!settle_ready(&race->batch, race->done ? SOME : ANY)) return true;
    race->code = race->done ? host.Testsome(count, race->requests, race->done, race->indices, race->statuses)
                            : host.Testany(count, race->requests, race->indices, &flag, race->statuses);
    race->answered = race->code != MPI_SUCCESS || flag || output(race->code, race->done) != 0;
    return race->answered;
}

/* Returns whether the race has a result; if not, the host's own wait can do the rest. */
static bool run(struct race *race)
{
    if (rma_wait_until(lifetime_context, "any of the requests of MPI_Waitany or MPI_Waitsome", -1,
                       race_is_over, race) == RMA_OK)
        return race->answered;
    /* Some peer has failed. The request's own wait tells whether that concerns it. */
    struct batch *batch = &race->batch;
    if (batch->pending && settle(batch, batch->pending_index, batch->pending, WAIT) && !race->done)
        batch->count = batch->pending_index + 1;
    return false;
}

EXPORT(int, Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status))
{
    if (push_and_pass()) return host.Waitany(count, requests, index, status);
    struct race race = {.batch = {.call = "MPI_Waitany", .count = count, .handles = requests},
                        .requests = requests,
                        .indices = index,
                        .statuses = status};
    int code = run(&race) ? race.code : host.Waitany(race.batch.count, requests, index, status);
    return finish_one(&race.batch, code, index, NULL);
}

EXPORT(int, Waitsome, (int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]))
{
    if (push_and_pass() || !done) return host.Waitsome(count, requests, done, indices, statuses);
    struct race race = {.batch = {.call = "MPI_Waitsome", .count = count, .handles = requests},
                        .requests = requests,
                        .done = done,
                        .indices = indices,
                        .statuses = statuses};
    int code = run(&race) ? race.code : host.Waitsome(count, requests, done, indices, statuses);
    return finish_many(&race.batch, code, output(code, done), indices, statuses);
}

EXPORT(int, Request_free, (MPI_Request * request))
{
    if (push_and_pass() || !request) return host.Request_free(request);
    pthread_mutex_lock(&lock);
    struct tracked *tracked = find(*request);
    pthread_mutex_unlock(&lock);
    if (tracked && !tracked->complete) {
        rma_request_free(tracked->request);
        tracked->complete = true;
        host.Grequest_complete(tracked->handle);
    }
    return host.Request_free(request);
}

/* The status calls of MPI 4.1. The first headers to declare them left out the const. */
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40200000 && MPICH_NUMVERSION < 40300000
typedef MPI_Request inspected;
#else
typedef const MPI_Request inspected;
#endif

static struct batch inspect(const char *call, int count, const MPI_Request *requests)
{
    return tested(call, push_and_pass() ? 0 : count, requests, SOME);
}

EXPORT(int, Request_get_status_all, (int count, inspected requests[], int *flag, MPI_Status statuses[]))
{
    struct batch batch = inspect("MPI_Request_get_status_all", count, requests);
    int code = host.PMPI_Request_get_status_all
                   ? host.PMPI_Request_get_status_all(count, requests, flag, statuses)
                   : error_raise_lacking(batch.call);
    return finish_many(&batch, code, output(code, flag) ? count : 0, NULL, statuses);
}

EXPORT(int, Request_get_status_any,
       (int count, inspected requests[], int *index, int *flag, MPI_Status *status))
{
    struct batch batch = inspect("MPI_Request_get_status_any", count, requests);
    int code = host.PMPI_Request_get_status_any
                   ? host.PMPI_Request_get_status_any(count, requests, index, flag, status)
                   : error_raise_lacking(batch.call);
    return finish_one(&batch, code, index, flag);
}

EXPORT(int, Request_get_status_some,
       (int count, inspected requests[], int *done, int indices[], MPI_Status statuses[]))
{
    struct batch batch = inspect("MPI_Request_get_status_some", count, requests);
    int code = host.PMPI_Request_get_status_some
                   ? host.PMPI_Request_get_status_some(count, requests, done, indices, statuses)
                   : error_raise_lacking(batch.call);
    return finish_many(&batch, code, output(code, done), indices, statuses);
}

#ifdef SHIM_MPICH
VISIBLE int PMPIX_Request_is_complete(MPI_Request request)
{
    struct batch batch = inspect("MPIX_Request_is_complete", 1, &request);
    free(batch.codes);
    return host.PMPIX_Request_is_complete ? host.PMPIX_Request_is_complete(request)
                                          : error_raise_lacking(batch.call);
}
VISIBLE __typeof__(PMPIX_Request_is_complete) MPIX_Request_is_complete
    __attribute__((weak, alias("PMPIX_Request_is_complete")));
#endif
