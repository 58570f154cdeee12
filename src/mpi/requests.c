/* Requests are the host's own, so they mix with others in every call and convert to Fortran.
 *
 * An operation that is complete at once shares the request that the host gives every send to MPI_PROC_NULL,
 * if that is a constant. Any other gets a generalised request, which the wait and test calls here complete
 * before they ask the host. Until there has been one, each call only sends buffered work and passes on. */
#include "requests.h"
#include "handlers.h"
#include "lifetime.h"
#include "progress.h"
#include "table.h"

enum { SPARES_MAX = 256 };

/* It belongs to the thread that holds the handle. */
struct tracked {
    rma_request *request;
    struct threshold
        *threshold; /* in its place. Both are NULL once the host has been told that it is complete */
    MPI_Win win;
    int code;
    void *entry; /* in the table, whose value points back here */
    bool reusable;
    MPI_Request handle;
    struct tracked *next; /* among the spares */
};

_Atomic MPI_Request requests_complete;
static struct table table;
static atomic_bool table_used; /* a count would be a cache line that all threads write */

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
    if (requests_complete) return;
    MPI_Request sends[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int i = 0; i < 2; i++) host.Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, comm, &sends[i]);
    if (sends[0] == sends[1] && is_constant(sends[0])) requests_complete = sends[0];
    for (int i = 0; i < 2; i++) host.Wait(&sends[i], MPI_STATUS_IGNORE);
}

static int untrack(void *state)
{
    struct tracked *tracked = state;
    if (tracked && tracked->entry) table_remove(tracked->entry);
    free(tracked);
    return MPI_SUCCESS;
}

/* Starting and ending a generalised request costs more than the operation. So MPI_Wait and MPI_Waitall keep
 * some for later operations, without telling the host, unless threads may call at the same time. */
static struct tracked *spares;
static int spare_room;

static int free_spares(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    for (struct tracked *gone; (gone = spares);) {
        MPI_Request handle = gone->handle;
        spares = gone->next;
        host.Grequest_complete(handle);
        host.Request_free(&handle);
    }
    spare_room = 0;
    return MPI_SUCCESS;
}

void requests_allow_spares(void)
{
    static int key = MPI_KEYVAL_INVALID;
    if (key == MPI_KEYVAL_INVALID &&
        host.Comm_create_keyval(host_do_not_copy, free_spares, &key, NULL) == MPI_SUCCESS &&
        host.Comm_set_attr(MPI_COMM_SELF, key, NULL) == MPI_SUCCESS)
        spare_room = SPARES_MAX;
}

int requests_track(MPI_Win win, rma_request *request, struct threshold *threshold, MPI_Request *handle)
{
    bool reusable = !window_find(win)->threaded;
    if (reusable && spares && (request || threshold)) {
        spares->request = request;
        spares->threshold = threshold;
        spares->win = win;
        *handle = spares->handle;
        spares = spares->next;
        spare_room++;
        return MPI_SUCCESS;
    }
    struct tracked *tracked = request || threshold ? malloc(sizeof *tracked) : NULL;
    int code = error_from_host(host_start_request(untrack, tracked, handle));
    if (code != MPI_SUCCESS) {
        free(tracked);
        rma_request_free(request);
        threshold_free(threshold);
        return code;
    }
    if (tracked) {
        if (!table_used) table_used = true;
        *tracked = (struct tracked){request,
                                    threshold,
                                    win,
                                    MPI_SUCCESS,
                                    table_add(&table, (uintptr_t)*handle, &tracked, sizeof tracked),
                                    reusable,
                                    *handle,
                                    NULL};
        if (tracked->entry) return MPI_SUCCESS;
    }
    /* There is nothing to track, or no memory to track it with. */
    code = threshold ? error_unless_allocated(NULL) : error_from_engine(rma_request_wait(&request));
    threshold_free(threshold);
    host.Grequest_complete(*handle);
    return code;
}

static ALWAYS_INLINE struct tracked *find(MPI_Request handle)
{
    struct tracked **entry = handle ? table_find(&table, (uintptr_t)handle) : NULL;
    return entry ? *entry : NULL;
}

static ALWAYS_INLINE bool is_pending(const struct tracked *tracked)
{
    return tracked->request || tracked->threshold;
}

static bool is_ready(const struct tracked *tracked)
{
    return tracked->threshold ? threshold_is_ready(tracked->threshold)
                              : !tracked->request || rma_request_is_ready(tracked->request);
}

/* Waits or tests. Whatever that ends, in success or failure, is no longer pending. */
static int finish(struct tracked *tracked, bool wait)
{
    if (UNLIKELY(tracked->threshold)) return threshold_finish(&tracked->threshold, wait);
    return error_from_engine(wait ? rma_request_wait(&tracked->request)
                                  : rma_request_test(&tracked->request, &(bool){false}));
}

/* The requests of one wait or test call. */
enum goal { WAIT_ALL, TEST_ALL, TEST_ANY, TEST_SOME };
struct batch {
    const char *call;
    enum goal goal;
    int count; /* for TEST_ANY it ends at the one that was completed, so that the host reports none later */
    const MPI_Request *handles;
    int *codes;  /* by request; NULL unless one of the shim's has failed */
    int pending; /* for any or some: if none of the shim's is complete, the index of the first; else -1 */
};

/* Completes the request at `index` if its operation is done, and returns whether it is. A failure goes to its
 * window's handler now, and to the program when the host reports the request. The engine's wait and test
 * order the program's later loads behind the arrival of the data. */
static bool complete(struct batch *batch, int index, struct tracked *tracked, bool wait)
{
    if (is_pending(tracked)) {
        int code = finish(tracked, wait);
        if (is_pending(tracked)) return false;
        if (code != MPI_SUCCESS) tracked->code = handler_raise(tracked->win, batch->call, code);
        if (batch->goal == WAIT_ALL && code == MPI_SUCCESS && tracked->reusable && spare_room) {
            spare_room--;
            tracked->next = spares;
            spares = tracked;
            ((MPI_Request *)batch->handles)[index] = MPI_REQUEST_NULL; /* whose status is as empty */
            return true;
        }
        host.Grequest_complete(batch->handles[index]);
    }
    if (tracked->code != MPI_SUCCESS && !batch->codes)
        batch->codes = calloc((size_t)batch->count, sizeof(int));
    if (batch->codes) batch->codes[index] = tracked->code;
    if (batch->goal == TEST_ANY) batch->count = index + 1;
    batch->pending = -1;
    return true;
}

/* For all, completes the shim's requests up to the first that is not done. For any or some, completes those
 * that are ready; if there is none, the engine is polled once. */
static void advance(struct batch *batch)
{
    MPI_Request null = MPI_REQUEST_NULL;
    bool completed = false;
    for (int i = 0; i < batch->count; i++) {
        struct tracked *tracked = batch->handles[i] == null ? NULL : find(batch->handles[i]);
        if (!tracked) continue;
        if (batch->goal <= TEST_ALL || is_ready(tracked)) {
            if (!(completed = complete(batch, i, tracked, batch->goal == WAIT_ALL))) return;
        } else if (!completed && batch->pending < 0) {
            batch->pending = i;
        }
    }
    if (batch->pending >= 0) complete(batch, batch->pending, find(batch->handles[batch->pending]), false);
}

/* Begins every wait and test. */
static ALWAYS_INLINE struct batch begin(const char *call, enum goal goal, int count,
                                        const MPI_Request *handles)
{
    struct batch batch = {call, goal, count, handles, NULL, -1};
    host_bind();
    rma_push(lifetime_context);
    if (table_used && handles) advance(&batch);
    if (goal != WAIT_ALL && progress_by_calls()) rma_progress(progress_polled);
    return batch;
}

/* The result of a call that reports the request at `*index`, if `*flag`. NULL stands for 0 and for true. */
static ALWAYS_INLINE int finish_one(const struct batch *batch, int code, const int *index, const int *flag)
{
    if (LIKELY(!batch->codes)) return code;
    if (code == MPI_SUCCESS && (!flag || *flag) && (!index || *index != MPI_UNDEFINED))
        code = batch->codes[index ? *index : 0];
    free(batch->codes);
    return code;
}

/* The result of a call that reports `*done` requests at `indices`; or, without those, all if `*done`. */
static int finish_many(const struct batch *batch, int code, const int *done, const int *indices,
                       MPI_Status *statuses)
{
    if (LIKELY(!batch->codes)) return code;
    int class = code;
    if (code != MPI_SUCCESS) host.Error_class(code, &class);
    bool reported =
        (class == MPI_SUCCESS || class == MPI_ERR_IN_STATUS) && *done; /* else outputs are unset */
    int count = !reported ? 0 : indices ? *done : batch->count;
    bool failed = false;
    for (int i = 0; i < count; i++) failed |= batch->codes[indices ? indices[i] : i] != MPI_SUCCESS;
    for (int i = 0; failed && statuses != MPI_STATUSES_IGNORE && i < count; i++)
        if (code == MPI_SUCCESS || statuses[i].MPI_ERROR == MPI_SUCCESS)
            statuses[i].MPI_ERROR = batch->codes[indices ? indices[i] : i];
    free(batch->codes);
    return failed && code == MPI_SUCCESS ? MPI_ERR_IN_STATUS : code;
}

static __attribute__((noinline)) int wait_generally(MPI_Request *request, MPI_Status *status)
{
    struct batch batch = begin("MPI_Wait", WAIT_ALL, 1, request);
    int code = progress_by_calls() ? progress_serve_request(request, status) : host.Wait(request, status);
    return finish_one(&batch, code, NULL, NULL);
}

EXPORT(int, Wait, (MPI_Request * request, MPI_Status *status))
{
    if (!request || !*request || *request != requests_complete || status != MPI_STATUS_IGNORE)
        return wait_generally(request, status);
    *request = MPI_REQUEST_NULL;
    rma_push(lifetime_context);
    return MPI_SUCCESS;
}

EXPORT(int, Test, (MPI_Request * request, int *flag, MPI_Status *status))
{
    struct batch batch = begin("MPI_Test", TEST_ALL, 1, request);
    return finish_one(&batch, host.Test(request, flag, status), NULL, flag);
}

EXPORT(int, Request_get_status, (MPI_Request request, int *flag, MPI_Status *status))
{
    struct batch batch = begin("MPI_Request_get_status", TEST_ALL, 1, &request);
    return finish_one(&batch, host.Request_get_status(request, flag, status), NULL, flag);
}

struct awaited_requests {
    int count, code;
    MPI_Request *requests;
    MPI_Status *statuses;
};

/* A test takes time for each request, so the host gets further turns in proportion. */
static bool all_are_done(void *argument)
{
    enum { REQUESTS_PER_TURN = 32 };
    struct awaited_requests *wait = argument;
    int done = 0;
    wait->code = host.Testall(wait->count, wait->requests, &done, wait->statuses);
    if (wait->code != MPI_SUCCESS || done) return true;
    for (int left = wait->count; left > REQUESTS_PER_TURN; left -= REQUESTS_PER_TURN) {
        progress_host(NULL);
        rma_progress(progress_polled);
    }
    return false;
}

EXPORT(int, Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]))
{
    struct batch batch = begin("MPI_Waitall", WAIT_ALL, count, requests);
    struct awaited_requests wait = {count, MPI_SUCCESS, requests, statuses};
    if (progress_by_calls())
        progress_serve_until(all_are_done, &wait);
    else
        wait.code = host.Waitall(count, requests, statuses);
    return finish_many(&batch, wait.code, &count, NULL, statuses);
}

EXPORT(int, Testall, (int count, MPI_Request requests[], int *flag, MPI_Status statuses[]))
{
    struct batch batch = begin("MPI_Testall", TEST_ALL, count, requests);
    return finish_many(&batch, host.Testall(count, requests, flag, statuses), flag, NULL, statuses);
}

EXPORT(int, Testany, (int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status))
{
    struct batch batch = begin("MPI_Testany", TEST_ANY, count, requests);
    return finish_one(&batch, host.Testany(batch.count, requests, index, flag, status), index, flag);
}

EXPORT(int, Testsome, (int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]))
{
    struct batch batch = begin("MPI_Testsome", TEST_SOME, count, requests);
    return finish_many(&batch, host.Testsome(count, requests, done, indices, statuses), done, indices,
                       statuses);
}

/* MPI_Waitany or MPI_Waitsome, which test the host and the engine in turn while the shim's are pending. */
struct polling {
    struct batch batch;
    int *done, *indices;
    MPI_Status *statuses;
    int code; /* of the host's latest test */
};

static bool host_has_result(void *argument)
{
    struct polling *poll = argument;
    const struct batch *batch = &poll->batch;
    MPI_Request *requests = (MPI_Request *)batch->handles;
    poll->code = batch->goal == TEST_ANY
                     ? host.Testany(batch->count, requests, poll->indices, poll->done, poll->statuses)
                     : host.Testsome(batch->count, requests, poll->done, poll->indices, poll->statuses);
    return poll->code != MPI_SUCCESS || *poll->done;
}

static bool poll_both(void *argument)
{
    struct polling *poll = argument;
    struct batch *batch = &poll->batch;
    if (host_has_result(poll)) return true;
    advance(batch);
    return batch->pending < 0;
}

/* Returns whether a test had a result; if not, the host's own wait can do the rest. */
static bool poll_while_pending(struct polling *poll)
{
    struct batch *batch = &poll->batch;
    if (batch->pending < 0) return false;
    if (rma_wait_until(lifetime_context, "any of the requests of MPI_Waitany or MPI_Waitsome", -1, poll_both,
                       poll) == RMA_OK)
        return batch->pending >= 0;
    /* Some peer has failed. The request's own wait tells whether that concerns it. */
    if (batch->pending >= 0) complete(batch, batch->pending, find(batch->handles[batch->pending]), true);
    return false;
}

/* The same, also where the host's wait would not poll the engine. */
static bool poll_for_result(struct polling *poll)
{
    if (poll_while_pending(poll)) return true;
    if (!progress_by_calls()) return false;
    progress_serve_until(host_has_result, poll);
    return true;
}

EXPORT(int, Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status))
{
    struct polling poll = {begin("MPI_Waitany", TEST_ANY, count, requests), &(int){0}, index, status, 0};
    if (!poll_for_result(&poll)) poll.code = host.Waitany(poll.batch.count, requests, index, status);
    return finish_one(&poll.batch, poll.code, index, NULL);
}

EXPORT(int, Waitsome, (int count, MPI_Request requests[], int *done, int indices[], MPI_Status statuses[]))
{
    struct polling poll = {begin("MPI_Waitsome", TEST_SOME, count, requests), done, indices, statuses, 0};
    if (!done || !poll_for_result(&poll)) poll.code = host.Waitsome(count, requests, done, indices, statuses);
    return finish_many(&poll.batch, poll.code, done, indices, statuses);
}

EXPORT(int, Request_free, (MPI_Request * request))
{
    host_bind();
    rma_push(lifetime_context);
    struct tracked *tracked = table_used && request ? find(*request) : NULL;
    if (tracked && is_pending(tracked)) {
        rma_request_free(tracked->request);
        threshold_free(tracked->threshold);
        host.Grequest_complete(*request);
    }
    return host.Request_free(request);
}

/* The status calls of MPI 4.1. The first headers to declare them left out the const. */
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40200000 && MPICH_NUMVERSION < 40300000
typedef MPI_Request inspected;
#else
typedef const MPI_Request inspected;
#endif

EXPORT(int, Request_get_status_all, (int count, inspected requests[], int *flag, MPI_Status statuses[]))
{
    struct batch batch = begin("MPI_Request_get_status_all", TEST_ALL, count, requests);
    int code = CALL_EXTRA(MPI_Request_get_status_all, count, requests, flag, statuses);
    return finish_many(&batch, code, flag, NULL, statuses);
}

EXPORT(int, Request_get_status_any,
       (int count, inspected requests[], int *index, int *flag, MPI_Status *status))
{
    struct batch batch = begin("MPI_Request_get_status_any", TEST_ANY, count, requests);
    int code = CALL_EXTRA(MPI_Request_get_status_any, batch.count, requests, index, flag, status);
    return finish_one(&batch, code, index, flag);
}

EXPORT(int, Request_get_status_some,
       (int count, inspected requests[], int *done, int indices[], MPI_Status statuses[]))
{
    struct batch batch = begin("MPI_Request_get_status_some", TEST_SOME, count, requests);
    int code = CALL_EXTRA(MPI_Request_get_status_some, count, requests, done, indices, statuses);
    return finish_many(&batch, code, done, indices, statuses);
}

#ifdef SHIM_MPICH
EXPORT_AS(int, MPIX_Request_is_complete, (MPI_Request request))
{
    free(begin("MPIX_Request_is_complete", TEST_ALL, 1, &request).codes);
    return CALL_EXTRA(MPIX_Request_is_complete, request);
}
#endif
