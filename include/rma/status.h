/** @file
 * The status that every call returns, and the text that explains it.
 */
#ifndef RMA_STATUS_H
#define RMA_STATUS_H

#include <rma/config.h>

RMA_BEGIN_DECLS

/** Every status: name, value and meaning. Values never change; new ones are added at the end. */
#define RMA_STATUSES(X)                                           \
    X(RMA_OK, 0, "success")                                       \
    X(RMA_ERR_ARG, 1, "invalid argument")                         \
    X(RMA_ERR_RANK, 2, "no such rank")                            \
    X(RMA_ERR_RANGE, 3, "access outside the target's memory")     \
    X(RMA_ERR_COUNT, 4, "invalid count or size")                  \
    X(RMA_ERR_TYPE, 5, "invalid or mismatched type")              \
    X(RMA_ERR_OP, 6, "operation not defined for the type")        \
    X(RMA_ERR_SYNC, 7, "synchronisation call out of order")       \
    X(RMA_ERR_FLAVOUR, 8, "wrong flavour of window")              \
    X(RMA_ERR_ATTACH, 9, "region cannot be attached or detached") \
    X(RMA_ERR_NOT_MAPPED, 10, "memory cannot be shared")          \
    X(RMA_ERR_NO_MEMORY, 11, "out of memory")                     \
    X(RMA_ERR_LIMIT, 12, "beyond a limit of the library")         \
    X(RMA_ERR_SETTING, 13, "invalid setting")                     \
    X(RMA_ERR_BOOTSTRAP, 14, "start-up failed")                   \
    X(RMA_ERR_TRANSPORT, 15, "transport unavailable or broken")   \
    X(RMA_ERR_PEER, 16, "a peer has failed")                      \
    X(RMA_ERR_SYSTEM, 17, "system call failed")

/** What a call returns. */
typedef enum rma_status {
#define RMA_STATUS_VALUE(name, value, text) name = (value),
    RMA_STATUSES(RMA_STATUS_VALUE)
#undef RMA_STATUS_VALUE
} rma_status;

/** The meaning of a status, as static text. */
RMA_API const char *rma_status_string(rma_status status);

/** The details of the calling thread's latest error, with the ranks and numbers involved.
 * The text is valid until the thread's next librma call, and means nothing after RMA_OK. */
RMA_API const char *rma_last_error(void);

RMA_END_DECLS

#endif
