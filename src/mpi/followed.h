/* The calls that RMA_CHECK must see, beyond those that reach the engine. */
#pragma once

/* X(name, follower, where its arguments are). Arguments count from 1. `rank` is a destination or a root,
 * `flag` says whether the call has done anything, and `request` makes it non-blocking. */
// clang-format off
#define FOLLOWED_CALLS(X)                                                                                     \
    X(Init, follow_init) X(Init_thread, follow_init) X(Finalize, follow_finalize)                             \
    X(Comm_free, follow_comm_free) X(Comm_disconnect, follow_comm_free)                                       \
    X(Win_fence, follow_fence) X(Win_post, follow_post)                                                       \
    X(Win_lock, follow_lock, .rank = 2, .asserts = 3, .win = 4) X(Win_lock_all, follow_lock, .asserts = 1, .win = 2) \
    X(Win_unlock, follow_unlock, .rank = 1, .win = 2) X(Win_unlock_all, follow_unlock, .win = 1)              \
    SENDS(X, Send, Isend) SENDS(X, Bsend, Ibsend) SENDS(X, Rsend, Irsend)                                     \
    SENDS(X, Ssend, Issend, .synchronous = true)                                                              \
    COUNTED(X, Recv, .comm = 6, .receives = true, .status = 7)                                                \
    COUNTED(X, Irecv, .source = 4, .comm = 6, .receives = true, .request = 7)                                 \
    COUNTED(X, Recv_init, .comm = 6, .receives = true, .request = 7, .persistent = true)                      \
    COUNTED(X, Sendrecv, .rank = 4, .tag = 5, .comm = 11, .receives = true, .status = 12)                     \
    COUNTED(X, Isendrecv, .rank = 4, .tag = 5, .source = 9, .comm = 11, .receives = true, .request = 12)      \
    COUNTED(X, Sendrecv_replace, .rank = 4, .tag = 5, .comm = 8, .receives = true, .status = 9)               \
    COUNTED(X, Isendrecv_replace, .rank = 4, .tag = 5, .source = 6, .comm = 8, .receives = true, .request = 9) \
    X(Probe, follow_traffic, .comm = 3, .receives = true, .status = 4)                                        \
    X(Mprobe, follow_traffic, .comm = 3, .receives = true, .status = 5)                                       \
    X(Iprobe, follow_traffic, .comm = 3, .receives = true, .flag = 4, .status = 5)                            \
    X(Improbe, follow_traffic, .comm = 3, .receives = true, .flag = 4, .status = 6)                           \
    X(Start, follow_start, .request = 1) X(Startall, follow_start, .count = 1, .request = 2)                  \
    X(Request_free, follow_request_free)                                                                      \
    X(Request_get_status, follow_status, .flag = 2, .status = 3)                                              \
    X(Wait, follow_wait, .request = 1, .status = 2) X(Test, follow_wait, .request = 1, .flag = 2, .status = 3) \
    X(Waitall, follow_wait, ARRAY, .status = 3) X(Testall, follow_wait, ARRAY, .flag = 3, .status = 4)        \
    X(Waitany, follow_wait, ARRAY, .indices = 3, .status = 4)                                                 \
    X(Testany, follow_wait, ARRAY, .indices = 3, .flag = 4, .status = 5)                                      \
    X(Waitsome, follow_wait, ARRAY, .done = 3, .indices = 4, .status = 5)                                     \
    X(Testsome, follow_wait, ARRAY, .done = 3, .indices = 4, .status = 5)                                     \
    COLLECTIVES(X, Barrier, Ibarrier, 1) COLLECTIVES(X, Allreduce, Iallreduce, 6)                             \
    COLLECTIVES(X, Allgather, Iallgather, 7) COLLECTIVES(X, Allgatherv, Iallgatherv, 8)                       \
    COLLECTIVES(X, Alltoall, Ialltoall, 7) COLLECTIVES(X, Alltoallv, Ialltoallv, 9)                           \
    COLLECTIVES(X, Alltoallw, Ialltoallw, 9) COLLECTIVES(X, Scan, Iscan, 6) COLLECTIVES(X, Exscan, Iexscan, 6) \
    COLLECTIVES(X, Reduce_scatter, Ireduce_scatter, 6)                                                        \
    COLLECTIVES(X, Reduce_scatter_block, Ireduce_scatter_block, 6)                                            \
    COLLECTIVES(X, Neighbor_allgather, Ineighbor_allgather, 7)                                                \
    COLLECTIVES(X, Neighbor_allgatherv, Ineighbor_allgatherv, 8)                                              \
    COLLECTIVES(X, Neighbor_alltoall, Ineighbor_alltoall, 7)                                                  \
    COLLECTIVES(X, Neighbor_alltoallv, Ineighbor_alltoallv, 9)                                                \
    COLLECTIVES(X, Neighbor_alltoallw, Ineighbor_alltoallw, 9)                                                \
    ROOTED(X, Bcast, Ibcast, 5, FLOW_FROM_ROOT) ROOTED(X, Scatter, Iscatter, 8, FLOW_FROM_ROOT)               \
    ROOTED(X, Scatterv, Iscatterv, 9, FLOW_FROM_ROOT) ROOTED(X, Reduce, Ireduce, 7, FLOW_TO_ROOT)             \
    ROOTED(X, Gather, Igather, 8, FLOW_TO_ROOT) ROOTED(X, Gatherv, Igatherv, 9, FLOW_TO_ROOT)                 \
    MAKES_COMM(X, Comm_dup) MAKES_COMM(X, Comm_dup_with_info) MAKES_COMM(X, Comm_create)                      \
    MAKES_COMM(X, Comm_split) MAKES_COMM(X, Comm_split_type) MAKES_COMM(X, Cart_create)

#define ARRAY .count = 1, .request = 2
#define COUNTED(X, name, ...) X(name, follow_traffic, __VA_ARGS__) X(name##_c, follow_traffic, __VA_ARGS__)
#define SENDS(X, name, start, ...)                                                                            \
    COUNTED(X, name, .rank = 4, .tag = 5, .comm = 6, __VA_ARGS__)                                             \
    COUNTED(X, start, .rank = 4, .tag = 5, .comm = 6, .request = 7, __VA_ARGS__)                              \
    COUNTED(X, name##_init, .rank = 4, .tag = 5, .comm = 6, .request = 7, .persistent = true, __VA_ARGS__)
#define COLLECTIVES(X, name, start, at, ...)                                                                  \
    COUNTED(X, name, .collective = true, .comm = at, __VA_ARGS__)                                             \
    COUNTED(X, start, .collective = true, .comm = at, .request = at + 1, __VA_ARGS__)                         \
    COUNTED(X, name##_init, .collective = true, .comm = at, .request = at + 2, .persistent = true, __VA_ARGS__)
#define ROOTED(X, name, start, at, direction) COLLECTIVES(X, name, start, at, .rank = at - 1, .flow = direction)
#define MAKES_COMM(X, name) X(name, follow_traffic, .collective = true, .comm = 1)
// clang-format on
