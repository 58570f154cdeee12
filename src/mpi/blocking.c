/* The host's blocking calls, which poll the engine where the host has no hook for that. Until a window needs
 * it, each only passes on. */
#include "arrivals.h"
#include "errors.h"

/* Probes */

struct probe {
    int source, tag;
    MPI_Comm comm;
    int code;
};

static bool has_message(void *argument)
{
    struct probe *wait = argument;
    int there = 0;
    wait->code = host.Iprobe(wait->source, wait->tag, wait->comm, &there, MPI_STATUS_IGNORE);
    return wait->code != MPI_SUCCESS || there;
}

#define FROM int source, int tag, MPI_Comm comm
#define PROBE(name, parameters, ...)                                          \
    EXPORT(int, name, parameters)                                             \
    {                                                                         \
        host_bind();                                                          \
        struct probe wait = {source, tag, comm, MPI_SUCCESS};                 \
        if (progress_by_calls()) progress_serve_until(has_message, &wait);    \
        return wait.code == MPI_SUCCESS ? host.name(__VA_ARGS__) : wait.code; \
    }
#define TRY_PROBE(name, parameters, ...)            \
    EXPORT(int, name, parameters)                   \
    {                                               \
        host_bind();                                \
        if (progress_by_calls()) progress_engine(); \
        return host.name(__VA_ARGS__);              \
    }

PROBE(Probe, (FROM, MPI_Status *status), source, tag, comm, status)
PROBE(Mprobe, (FROM, MPI_Message *message, MPI_Status *status), source, tag, comm, message, status)
TRY_PROBE(Iprobe, (FROM, int *flag, MPI_Status *status), source, tag, comm, flag, status)
TRY_PROBE(Improbe, (FROM, int *flag, MPI_Message *message, MPI_Status *status), source, tag, comm, flag,
          message, status)

/* Sends and receives, by their non-blocking forms */

#define SEND(name, start)                                                                                 \
    EXPORT(int, name, (const void *data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm)) \
    {                                                                                                     \
        host_bind();                                                                                      \
        if (!progress_by_calls()) return host.name(data, count, type, rank, tag, comm);                   \
        MPI_Request request;                                                                              \
        TRY(host.start(data, count, type, rank, tag, comm, &request));                                    \
        return progress_serve_request(&request, MPI_STATUS_IGNORE);                                       \
    }

SEND(Send, Isend)
SEND(Ssend, Issend)
SEND(Rsend, Irsend)

/* A test may raise an error, such as a truncation, on MPI_COMM_WORLD instead of the receive's communicator.
 * So a receive is served only where that makes no difference. One from MPI_PROC_NULL would get another
 * status. */
static bool may_serve(MPI_Comm comm, int source)
{
    MPI_Errhandler handlers[2];
    if (!progress_by_calls() || source == MPI_PROC_NULL) return false;
    if (comm == MPI_COMM_WORLD) return true;
    if (!arrivals_word) return false; /* there is no world */
    if (!comm || comm == MPI_COMM_NULL || host.Comm_get_errhandler(comm, &handlers[0]) != MPI_SUCCESS)
        return false;
    host.Comm_get_errhandler(MPI_COMM_WORLD, &handlers[1]);
    bool alike =
        handlers[0] == handlers[1] && (error_handler_is_fatal(*handlers) || *handlers == MPI_ERRORS_RETURN);
    for (int i = 0; i < 2; i++) host.Errhandler_free(&handlers[i]);
    return alike;
}

EXPORT(int, Recv, (void *into, int count, MPI_Datatype type, FROM, MPI_Status *status))
{
    host_bind();
    if (!may_serve(comm, source)) return host.Recv(into, count, type, source, tag, comm, status);
    MPI_Request request;
    TRY(host.Irecv(into, count, type, source, tag, comm, &request));
    return progress_serve_request(&request, status);
}

EXPORT(int, Sendrecv,
       (const void *data, int count, MPI_Datatype type, int rank, int tag, void *into, int into_count,
        MPI_Datatype into_type, int source, int source_tag, MPI_Comm comm, MPI_Status *status))
{
    host_bind();
    int ranks = 0;
    int inter = 0;
    if (!may_serve(comm, source) || host.Comm_size(comm, &ranks) != MPI_SUCCESS ||
        host.Comm_test_inter(comm, &inter) != MPI_SUCCESS || inter || rank >= ranks ||
        (rank < 0 && rank != MPI_PROC_NULL))
        return host.Sendrecv(data, count, type, rank, tag, into, into_count, into_type, source, source_tag,
                             comm, status);
    MPI_Request received;
    MPI_Request sent;
    TRY(host.Send(data, count, type, MPI_PROC_NULL, tag,
                  comm)); /* checks these before anything is received */
    TRY(host.Irecv(into, into_count, into_type, source, source_tag, comm, &received));
    int sending = host.Isend(data, count, type, rank, tag, comm, &sent);
    if (sending != MPI_SUCCESS) host.Cancel(&received);
    int code = progress_serve_request(&received, status);
    if (sending == MPI_SUCCESS) sending = progress_serve_request(&sent, MPI_STATUS_IGNORE);
    return code == MPI_SUCCESS ? sending : code;
}

/* A delete callback may call a collective, while the communicator's attributes are half gone. */
#define RELEASE(name)                    \
    EXPORT(int, name, (MPI_Comm * comm)) \
    {                                    \
        host_bind();                     \
        arrivals_freeing++;              \
        int code = host.name(comm);      \
        arrivals_freeing--;              \
        return code;                     \
    }

RELEASE(Comm_free)
RELEASE(Comm_disconnect)

/* Collectives. The last arguments are those of `struct needs`. */

#define COLLECTIVE(name, parameters, arguments, ...)                                                         \
    EXPORT(int, name, parameters)                                                                            \
    {                                                                                                        \
        host_bind();                                                                                         \
        if (LIKELY(!atomic_load_explicit(&arrivals_word, memory_order_acquire))) return host.name arguments; \
        int64_t gave_up_at = arrivals_enter(comm, &(struct needs){__VA_ARGS__});                             \
        int code = host.name arguments;                                                                      \
        arrivals_leave(gave_up_at);                                                                          \
        return code;                                                                                         \
    }

#define SENT const void *data, int sent, MPI_Datatype sent_type
#define SENT_EACH const void *data, const int sent[], const int sent_at[], MPI_Datatype sent_type
#define TAKEN void *into, int count, MPI_Datatype type
#define TAKEN_EACH void *into, const int counts[], const int at[], MPI_Datatype type
#define ROOTED int root, MPI_Comm comm
#define REDUCTION(name, kind)                                             \
    COLLECTIVE(name, (const void *data, TAKEN, MPI_Op op, MPI_Comm comm), \
               (data, into, count, type, op, comm), kind, 0, type, count, NULL)

// clang-format off
REDUCTION(Allreduce, NEEDS_ALL)
REDUCTION(Reduce_scatter_block, NEEDS_ALL)
REDUCTION(Scan, NEEDS_LOWER)
REDUCTION(Exscan, NEEDS_LOWER)
COLLECTIVE(Barrier, (MPI_Comm comm), (comm), NEEDS_ALL, 0, MPI_BYTE, 1, NULL)
COLLECTIVE(Bcast, (TAKEN, ROOTED), (into, count, type, root, comm), NEEDS_ROOT, root, type, count, NULL)
COLLECTIVE(Reduce, (const void *data, TAKEN, MPI_Op op, ROOTED),
           (data, into, count, type, op, root, comm), ROOT_NEEDS_ALL, root, type, count, NULL)
COLLECTIVE(Gather, (SENT, TAKEN, ROOTED),
           (data, sent, sent_type, into, count, type, root, comm), ROOT_NEEDS_ALL, root, type, count, NULL)
COLLECTIVE(Gatherv, (SENT, TAKEN_EACH, ROOTED),
           (data, sent, sent_type, into, counts, at, type, root, comm), ROOT_NEEDS_ALL, root, type, 0, counts)
COLLECTIVE(Scatter, (SENT, TAKEN, ROOTED),
           (data, sent, sent_type, into, count, type, root, comm), NEEDS_ROOT, root, type, count, NULL)
COLLECTIVE(Scatterv, (SENT_EACH, TAKEN, ROOTED),
           (data, sent, sent_at, sent_type, into, count, type, root, comm), NEEDS_ROOT, root, type, count, NULL)
COLLECTIVE(Allgather, (SENT, TAKEN, MPI_Comm comm),
           (data, sent, sent_type, into, count, type, comm), NEEDS_ALL, 0, type, count, NULL)
COLLECTIVE(Allgatherv, (SENT, TAKEN_EACH, MPI_Comm comm),
           (data, sent, sent_type, into, counts, at, type, comm), NEEDS_ALL, 0, type, 0, counts)
COLLECTIVE(Alltoall, (SENT, TAKEN, MPI_Comm comm),
           (data, sent, sent_type, into, count, type, comm), NEEDS_ALL, 0, type, count, NULL)
COLLECTIVE(Alltoallv, (SENT_EACH, TAKEN_EACH, MPI_Comm comm),
           (data, sent, sent_at, sent_type, into, counts, at, type, comm), NEEDS_ALL, 0, type, 0, counts)
// clang-format on
