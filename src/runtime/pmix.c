/* The PMIx client: rmarun, Open MPI's mpirun, prterun and srun --mpi=pmix. */
#include "base/error.h"
#include "base/fp.h"
#include "runtime/host_mpi.h"
#include "runtime/launcher.h"
#include "runtime/library.h"

#include <pmix.h>
#include <pthread.h>

#define PMIX_FUNCTIONS(X)          \
    X(PMIx_Init)                   \
    X(PMIx_Finalize)               \
    X(PMIx_Abort)                  \
    X(PMIx_Put)                    \
    X(PMIx_Commit)                 \
    X(PMIx_Fence_nb)               \
    X(PMIx_Get)                    \
    X(PMIx_Register_event_handler) \
    X(PMIx_Error_string)

static struct {
    PMIX_FUNCTIONS(LIBRARY_POINTER)
} api;

enum { DIRECT_RANKS = 8, FETCH_SECONDS = 120 };

static pmix_proc_t self;
static pmix_rank_t job_size;
static bool under_rmarun;

/* A fence may use these until its callback, which a death does not wait for. The first is the whole job.
 *
 * PMIx 4.2's server finishes a fence of local ranks twice if two of them end together, and then crashes or
 * hangs. Under rmarun a fence therefore also names a job that does not exist, which leaves it to rmarun. */
static pmix_proc_t parties[] = {{.rank = PMIX_RANK_WILDCARD}, {"nobody", PMIX_RANK_WILDCARD}};

/* What PMIx's thread tells the caller. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool fenced, broken;
    pmix_status_t fence_status;
    pmix_rank_t ended; /* if broken: the rank that is gone, or no valid rank */
} news = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static rma_status check(pmix_status_t status, const char *call)
{
    if (status == PMIX_SUCCESS) return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "%s failed with %s", call, api.PMIx_Error_string(status));
}

/* A host MPI's handlers still get their turn. cmake/sanitizers.c names this function. */
static void pass_event_on(pmix_event_notification_cbfunc_fn_t done, void *argument)
{
    if (done) done(PMIX_EVENT_NO_ACTION_TAKEN, NULL, 0, NULL, NULL, argument);
}

static void on_event(size_t handler, pmix_status_t code, const pmix_proc_t *source, pmix_info_t info[],
                     size_t count, pmix_info_t results[], size_t result_count,
                     pmix_event_notification_cbfunc_fn_t done, void *argument)
{
    (void)handler, (void)code, (void)source, (void)results, (void)result_count;
    const pmix_proc_t *affected = NULL;
    for (size_t i = 0; i < count; i++)
        if (strcmp(info[i].key, PMIX_EVENT_AFFECTED_PROC) == 0 && info[i].value.type == PMIX_PROC)
            affected = info[i].value.data.proc;
    pthread_mutex_lock(&news.lock);
    if (!news.broken && (!affected || strcmp(affected->nspace, self.nspace) == 0)) {
        news.broken = true;
        news.ended = affected ? affected->rank : PMIX_RANK_UNDEF;
        pthread_cond_signal(&news.changed);
    }
    pthread_mutex_unlock(&news.lock);
    pass_event_on(done, argument);
}

static void on_fence(pmix_status_t status, void *argument)
{
    (void)argument;
    pthread_mutex_lock(&news.lock);
    news.fenced = true;
    news.fence_status = status;
    pthread_cond_signal(&news.changed);
    pthread_mutex_unlock(&news.lock);
}

static pmix_proc_t member(pmix_rank_t rank)
{
    pmix_proc_t process = self;
    process.rank = rank;
    return process;
}

static rma_status pmix_join(int *rank, int *size)
{
    static const char *const names[] = {PMIX_FUNCTIONS(LIBRARY_NAME) NULL};
    FP_SCOPE; /* PMIx starts its thread here, and loads hwloc */
    TRY(library_load(PMIX_SONAME, names, &api));
    TRY(check(api.PMIx_Init(&self, NULL, 0), "PMIx_Init"));
    host_mpi_share_pmix();

    under_rmarun = strstr(self.nspace, "rmarun-") == self.nspace;
    parties[0] = member(PMIX_RANK_WILDCARD);
    pmix_value_t *value;
    TRY(check(api.PMIx_Get(parties, PMIX_JOB_SIZE, NULL, 0, &value), "PMIx_Get of the job's size"));
    job_size = value->data.uint32;
    free(value);

    pmix_status_t endings[] = {PMIX_ERR_PROC_ABORTED, PMIX_ERR_PROC_TERM_WO_SYNC, PMIX_EVENT_PROC_TERMINATED,
                               PMIX_ERR_LOST_CONNECTION};
    pmix_status_t handler =
        api.PMIx_Register_event_handler(endings, LENGTH(endings), NULL, 0, on_event, NULL, NULL);
    if (handler < 0) return check(handler, "PMIx_Register_event_handler");
    *rank = (int)self.rank;
    *size = (int)job_size;
    return RMA_OK;
}

/* A fence does not notice a death by itself, so this waits for either. */
static rma_status fence(void)
{
    static const pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {PMIX_BOOL, {.flag = true}}};
    pthread_mutex_lock(&news.lock);
    news.fenced = false;
    bool hopeless = news.broken;
    pthread_mutex_unlock(&news.lock);
    if (!hopeless) {
        pmix_status_t status = under_rmarun
                                   ? api.PMIx_Fence_nb(parties, LENGTH(parties), NULL, 0, on_fence, NULL)
                                   : api.PMIx_Fence_nb(parties, 1, &collect, 1, on_fence, NULL);
        if (status == PMIX_OPERATION_SUCCEEDED) return RMA_OK;
        TRY(check(status, "PMIx_Fence_nb"));
    }

    pthread_mutex_lock(&news.lock);
    while (!news.fenced && !news.broken) pthread_cond_wait(&news.changed, &news.lock);
    rma_status status;
    if (news.fenced && !hopeless && news.fence_status != PMIX_ERR_PARTIAL_SUCCESS)
        status = check(news.fence_status, "PMIx_Fence_nb");
    else if (news.broken && news.ended < job_size)
        status = FAIL(RMA_ERR_PEER, "rank %u ended before the job had started", news.ended);
    else
        status = FAIL(RMA_ERR_PEER, "a rank or the launcher ended before the job had started");
    pthread_mutex_unlock(&news.lock);
    return status;
}

static rma_status fetch(pmix_rank_t rank, const char *key, void *into, size_t bytes)
{
    /* rmarun has all data after a fence, unless a rank has ended. Open MPI 5 may lack other nodes' data. */
    static const pmix_info_t haste = {.key = PMIX_IMMEDIATE, .value = {PMIX_BOOL, {.flag = true}}};
    static const pmix_info_t patience = {.key = PMIX_TIMEOUT,
                                         .value = {PMIX_INT, {.integer = FETCH_SECONDS}}};
    pmix_proc_t peer = member(rank);
    pmix_value_t *value;
    pmix_status_t status = api.PMIx_Get(&peer, key, under_rmarun ? &haste : &patience, 1, &value);
    if (status != PMIX_SUCCESS)
        return FAIL(RMA_ERR_PEER, "rank %u has ended or took no part in start-up (%s)", rank,
                    api.PMIx_Error_string(status));
    pmix_byte_object_t data = value->type == PMIX_BYTE_OBJECT ? value->data.bo : (pmix_byte_object_t){0};
    if (data.size == bytes) memcpy(into, data.bytes, bytes);
    free(data.bytes);
    free(value);
    if (data.size == bytes) return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "rank %u sent %zu bytes at start-up, not %zu", rank, data.size, bytes);
}

static rma_status fetch_all(const char *key, const void *mine, char *all, size_t bytes)
{
    memmove(all + self.rank * bytes, mine, bytes);
    for (pmix_rank_t rank = 0; rank < job_size; rank++)
        if (rank != self.rank) TRY(fetch(rank, key, all + rank * bytes, bytes));
    return RMA_OK;
}

static rma_status publish(const char *key, const void *data, size_t bytes)
{
    pmix_value_t value = {PMIX_BYTE_OBJECT, {.bo = {(char *)data, bytes}}};
    TRY(check(api.PMIx_Put(PMIX_GLOBAL, key, &value), "PMIx_Put"));
    return check(api.PMIx_Commit(), "PMIx_Commit");
}

static rma_status pmix_allgather(unsigned round, const void *mine, void *all, size_t bytes)
{
    FP_SCOPE;
    if (!bytes) return fence();
    pmix_key_t key;
    snprintf(key, sizeof key, "rma.%u", round);
    TRY(publish(key, mine, bytes));
    TRY(fence());

    /* Each fetch is a round trip to the server's one thread, so in a large job rank 0 does it for all. */
    if (job_size <= DIRECT_RANKS) return fetch_all(key, mine, all, bytes);
    rma_status status = self.rank == 0 ? fetch_all(key, mine, all, bytes) : RMA_OK;
    snprintf(key, sizeof key, "rma.%u.all", round);
    if (self.rank == 0 && status == RMA_OK) status = publish(key, all, job_size * bytes);
    held_error first = {0};
    error_hold(&first, status);
    error_hold(&first, fence()); /* after a failure too, since the others wait there */
    TRY(error_resume(&first));
    if (self.rank != 0) status = fetch(0, key, all, job_size * bytes);
    if (status != RMA_ERR_PEER) return status;
    return FAIL(RMA_ERR_PEER, "a rank has ended or took no part in start-up, so rank 0 lacks its data");
}

static rma_status pmix_abort(int status)
{
    FP_SCOPE;
    return check(api.PMIx_Abort(status, "rma_job_abort", NULL, 0), "PMIx_Abort");
}

static void pmix_leave(void)
{
    FP_SCOPE;
    api.PMIx_Finalize(NULL, 0);
}

const launcher launcher_pmix = {"PMIX_NAMESPACE", pmix_join, pmix_allgather, pmix_abort, pmix_leave};
