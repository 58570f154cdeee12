/* Notified access and its requests, and Intel MPI's calls for them. Those work in any epoch. */
#include "notified.h"
#include "counters.h"
#include "deferred.h"
#include "handlers.h"
#include "predefined.h"
#include "requests.h"

static int prepare(struct window *window, int rank, int index)
{
    TRY(window_check_rank(window, rank));
    TRY(counters_check(window, rank, index));
    /* The target may be waiting for the notification, so the access cannot be kept until the epoch ends. */
    return UNLIKELY(window_target(window, rank) == TARGET_PENDING) ? deferred_finish(window) : MPI_SUCCESS;
}

int notified_start(struct window *window, struct access *a, int index, bool with_request, MPI_Request *handle)
{
    rma_notification notification;
    if (with_request && handle) *handle = MPI_REQUEST_NULL;
    if (LIKELY(a->rank != MPI_PROC_NULL)) {
        TRY(prepare(window, a->rank, index));
        notification =
            (rma_notification){window->counters->engine, (int64_t)index * COUNTER_BYTES, 1, RMA_SUM};
        a->notification = &notification;
    }
    int code = with_request ? access_any_with_request(window, a, handle) : access_any(window, a);
    a->notification = NULL;
    return code;
}

int notified_request(const struct window *window, int index, MPI_Count value, MPI_Request *handle)
{
    struct threshold *threshold = NULL;
    TRY(error_unless_given(handle, "request"));
    *handle = MPI_REQUEST_NULL;
    TRY(threshold_new(window, index, value, &threshold));
    if (!window->threaded) requests_allow_spares();
    return requests_track(window->handle, NULL, threshold, handle);
}

#ifdef SHIM_MPICH
#define INTEL_CALL(name, parameters, work)  \
    EXPORT_AS(int, MPIX_##name, parameters) \
    {                                       \
        WINDOW_BODY("MPIX_" #name, work);   \
    }
#define INTEL_ACCESS(name, KIND, Count)                                  \
    INTEL_CALL(name, (KIND##_PARAMETERS(Count), int index, MPI_Win win), \
               notified_start(window, &KIND##_ACCESS, index, false, NULL))

INTEL_ACCESS(Put_notify, PUT, int)
INTEL_ACCESS(Put_notify_c, PUT, MPI_Count)
INTEL_ACCESS(Get_notify, GET, int)
INTEL_ACCESS(Get_notify_c, GET, MPI_Count)
INTEL_CALL(Win_create_notify, (MPI_Win win, int count), counters_replace(window, count, MPI_SUCCESS))
INTEL_CALL(Win_free_notify, (MPI_Win win), counters_free(window))
INTEL_CALL(Win_get_notify, (MPI_Win win, int index, MPI_Count *value), counters_read(window, index, value))
INTEL_CALL(Win_set_notify, (MPI_Win win, int index, MPI_Count value),
           counters_exchange(window, index, value, &(MPI_Count){0}))
INTEL_CALL(Win_get_notify_request, (MPI_Win win, int index, MPI_Count value, MPI_Request *request),
           notified_request(window, index, value, request))
#endif
