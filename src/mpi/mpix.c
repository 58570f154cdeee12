/* The calls of <rma/mpix.h> and of its Fortran module. Both ask rma_mpix_entry() for them by name, so they
 * need no symbol when a program is linked, and cannot be mistaken for a host's calls of the same names. */
#include "counters.h"
#include "epochs.h"
#include "handlers.h"
#include "notified.h"
#include "predefined.h"
#include "symbols.h"

#include <rma/check.h>
#include <rma/mpix.h>

/* The draft's rules of epochs, which nothing here depends on. */
static int set_count(struct window *window, int count)
{
    int code = epochs_check_no_access(window);
    if (code != MPI_SUCCESS && window_tolerates(window, "is made while an epoch is open")) code = MPI_SUCCESS;
    return counters_replace(window, count, code);
}

static ALWAYS_INLINE int start(struct window *window, struct access *a, int index, bool with_request,
                               MPI_Request *handle)
{
    if (window_is_passive(window, a->rank) || window_tolerates(window, "is made outside a passive epoch"))
        return notified_start(window, a, index, with_request, handle);
    if (handle) *handle = MPI_REQUEST_NULL;
    return FAIL(MPI_ERR_RMA_SYNC, "a notified call needs a passive epoch, and rank %d is not locked",
                a->rank);
}

/* The first declaration holds each definition to the header's. */
#define DRAFT_CALL(name, parameters, work)          \
    static __typeof__(rma_mpix_##name) call_##name; \
    static int call_##name parameters               \
    {                                               \
        WINDOW_BODY("MPIX_" #name, work);           \
    }
#define NOTIFIED_PAIR(name, request_name, KIND, Count)                                                 \
    DRAFT_CALL(name, (KIND##_PARAMETERS(Count), int index, MPI_Win win),                               \
               start(window, &KIND##_ACCESS, index, false, NULL))                                      \
    DRAFT_CALL(request_name, (KIND##_PARAMETERS(Count), int index, MPI_Win win, MPI_Request *request), \
               start(window, &KIND##_ACCESS, index, true, request))
#define NOTIFIED_FORMS(name, request_name, KIND)                   \
    NOTIFIED_PAIR(name##_notify, request_name##_notify, KIND, int) \
    NOTIFIED_PAIR(name##_notify_c, request_name##_notify_c, KIND, MPI_Count)

ARRAY_CALLS(NOTIFIED_FORMS)
DRAFT_CALL(Rfetch_and_op, (FETCH_AND_OP_PARAMETERS, MPI_Win win, MPI_Request *request),
           access_any_with_request(window, &FETCH_AND_OP_ACCESS, request))
DRAFT_CALL(Rcompare_and_swap, (COMPARE_AND_SWAP_PARAMETERS, MPI_Win win, MPI_Request *request),
           access_any_with_request(window, &COMPARE_AND_SWAP_ACCESS, request))
DRAFT_CALL(Win_set_num_notify, (MPI_Win win, MPI_Info info, int count),
           ((void)info, set_count(window, count)))
DRAFT_CALL(Win_get_num_notify, (MPI_Win win, int rank, int *count), counters_count(window, rank, count))
DRAFT_CALL(Win_get_notify_value, (MPI_Win win, int index, MPI_Count *value),
           counters_read(window, index, value))
DRAFT_CALL(Win_reset_notify_value, (MPI_Win win, int index, MPI_Count *value),
           counters_exchange(window, index, 0, value))
DRAFT_CALL(Win_get_notify_request, (MPI_Win win, int index, MPI_Count value, MPI_Request *request),
           notified_request(window, index, value, request))

/* Fortran. The module's calls all come here, with their arguments in the layout of its type `arguments`. */

#if defined(SHIM_MPICH)
#define FROM_FORTRAN(Kind, number) (number)
#define REQUEST_TO_FORTRAN(handle) (handle)
#elif defined(OPEN_MPI)
#define FROM_FORTRAN(Kind, number) host.PMPI_##Kind##_f2c(number)
#define REQUEST_TO_FORTRAN(handle) host.PMPI_Request_c2f(handle)
#else
#define FROM_FORTRAN(Kind, number) host.PMPI_##Kind##_fromint(number)
#define REQUEST_TO_FORTRAN(handle) host.PMPI_Request_toint(handle)
#endif

enum { SET_NUM = COMPARE_AND_SWAP + 1, GET_NUM, GET_VALUE, RESET_VALUE, GET_REQUEST }; /* after enum kind */

struct fortran_arguments {
    void *origin, *result, *expected;
    int64_t displacement, value;
    int origin_count, origin_type, result_count, result_type, count, type;
    int call, win, rank, op, index, request;
    bool with_request, scattered;
};

static int fortran_access(struct window *window, const struct fortran_arguments *f, MPI_Request *handle)
{
    if (f->scattered) return FAIL(MPI_ERR_BUFFER, "a buffer is an array section with gaps; use a datatype");
    struct access a = {(enum kind)f->call,
                       {f->origin, f->origin_count, FROM_FORTRAN(Type, f->origin_type)},
                       {f->result, f->result_count, FROM_FORTRAN(Type, f->result_type)},
                       f->expected,
                       f->rank,
                       (MPI_Aint)f->displacement,
                       f->count,
                       FROM_FORTRAN(Type, f->type),
                       predefined_op(FROM_FORTRAN(Op, f->op)),
                       NULL};
    return a.kind >= FETCH_AND_OP ? access_any_with_request(window, &a, handle)
                                  : start(window, &a, f->index, f->with_request, handle);
}

static int fortran_work(struct window *window, struct fortran_arguments *f)
{
    MPI_Request handle = MPI_REQUEST_NULL;
    MPI_Count value = f->value;
    int code = f->call == SET_NUM       ? set_count(window, f->count)
               : f->call == GET_NUM     ? counters_count(window, f->rank, &f->count)
               : f->call == GET_VALUE   ? counters_read(window, f->index, &value)
               : f->call == RESET_VALUE ? counters_exchange(window, f->index, 0, &value)
               : f->call == GET_REQUEST ? notified_request(window, f->index, value, &handle)
                                        : fortran_access(window, f, &handle);
    f->value = value;
    if (f->with_request) f->request = REQUEST_TO_FORTRAN(handle);
    return code;
}

static int fortran_call(const char *name, struct fortran_arguments *arguments)
{
    MPI_Win win = window_of_number(arguments->win);
    WINDOW_BODY(name, fortran_work(window, arguments));
}

static int call_fortran(const char *name, struct fortran_arguments *arguments)
{
    return ((__typeof__(fortran_call) *)rma_check_name_call(name, (void *)fortran_call))(name, arguments);
}

#define ENTRY(name) {"MPIX_" #name, (void (*)(void))call_##name},
#define NOTIFIED_ENTRIES(name, request_name, KIND) \
    ENTRY(name##_notify) ENTRY(name##_notify_c) ENTRY(request_name##_notify) ENTRY(request_name##_notify_c)

void *rma_mpix_entry(const char *name)
{
    static const struct {
        const char *name;
        void (*call)(void);
    } entries[] = {
        // clang-format off
        ARRAY_CALLS(NOTIFIED_ENTRIES) ENTRY(Rfetch_and_op) ENTRY(Rcompare_and_swap) ENTRY(Win_set_num_notify)
        ENTRY(Win_get_num_notify) ENTRY(Win_get_notify_value) ENTRY(Win_reset_notify_value)
        ENTRY(Win_get_notify_request)
        // clang-format on
    };
    for (size_t i = 0; i < LENGTH(entries); i++)
        if (strcmp(name, entries[i].name) == 0) return rma_check_name_call(name, (void *)entries[i].call);
    return strcmp(name, "MPIX_fortran") == 0 ? (void *)call_fortran : NULL;
}
