/* A data call in MPI's terms, and the parts from which the calls are defined. */
#pragma once

#include "transfer.h"
#include "window.h"

struct buffer {
    const void *address;
    int64_t count;
    MPI_Datatype type;
};

struct access {
    enum kind kind;
    struct buffer origin, result; /* a get has only a result */
    const void *expected;
    int rank;
    MPI_Aint displacement;
    int64_t count;
    MPI_Datatype type;
    rma_op op;                            /* or OP_INVALID */
    const rma_notification *notification; /* or NULL */
};

/* Starts any access, without a request and with one. */
int access_any(struct window *window, const struct access *a);
int access_any_with_request(struct window *window, const struct access *a, MPI_Request *handle);

#define ORIGIN(Count) const void *origin, Count origin_count, MPI_Datatype origin_type
#define RESULT(Count) void *result, Count result_count, MPI_Datatype result_type
#define TARGET(Count) int rank, MPI_Aint displacement, Count count, MPI_Datatype type

/* Each call's parameters before the window, and the access that they describe. */
#define PUT_PARAMETERS(Count) ORIGIN(Count), TARGET(Count)
#define GET_PARAMETERS(Count) RESULT(Count), TARGET(Count)
#define ACCUMULATE_PARAMETERS(Count) ORIGIN(Count), TARGET(Count), MPI_Op op
#define GET_ACCUMULATE_PARAMETERS(Count) ORIGIN(Count), RESULT(Count), TARGET(Count), MPI_Op op
#define FETCH_AND_OP_PARAMETERS \
    const void *origin, void *result, MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Op op
#define COMPARE_AND_SWAP_PARAMETERS \
    const void *origin, const void *expected, void *result, MPI_Datatype type, int rank, MPI_Aint displacement

#define ACCESS(...) ((struct access){__VA_ARGS__, .rank = rank, .displacement = displacement, .type = type})
#define WITH_ORIGIN .origin = {origin, origin_count, origin_type}
#define WITH_RESULT .result = {result, result_count, result_type}
#define ONE_ELEMENT .origin = {origin, 1, type}, .result = {result, 1, type}, .count = 1

#define PUT_ACCESS ACCESS(.kind = PUT, WITH_ORIGIN, .count = count, .op = RMA_REPLACE)
#define GET_ACCESS ACCESS(.kind = GET, WITH_RESULT, .count = count, .op = RMA_NO_OP)
#define ACCUMULATE_ACCESS ACCESS(.kind = ACCUMULATE, WITH_ORIGIN, .count = count, .op = predefined_op(op))
#define GET_ACCUMULATE_ACCESS \
    ACCESS(.kind = GET_ACCUMULATE, WITH_ORIGIN, WITH_RESULT, .count = count, .op = predefined_op(op))
#define FETCH_AND_OP_ACCESS ACCESS(.kind = FETCH_AND_OP, ONE_ELEMENT, .op = predefined_op(op))
#define COMPARE_AND_SWAP_ACCESS \
    ACCESS(.kind = COMPARE_AND_SWAP, ONE_ELEMENT, .op = RMA_REPLACE, .expected = expected)

/* The calls that have request forms and large counts: name, that form's name, and kind. */
#define ARRAY_CALLS(X)                     \
    X(Put, Rput, PUT)                      \
    X(Get, Rget, GET)                      \
    X(Accumulate, Raccumulate, ACCUMULATE) \
    X(Get_accumulate, Rget_accumulate, GET_ACCUMULATE)
