/* ARMCI's messages and collective calls. A root is a process's rank in the job, whatever the group. */
#include <armci.h>

#ifndef RMA_ARMCI_MESSAGE_H
#define RMA_ARMCI_MESSAGE_H

#ifdef __cplusplus
extern "C" {
#endif

/* Who takes part: all, the caller's domain, or the first process of each domain, while the others return at
 * once. */
enum { SCOPE_ALL, SCOPE_NODE, SCOPE_MASTERS };

enum { ARMCI_INT, ARMCI_LONG, ARMCI_LONG_LONG, ARMCI_FLOAT, ARMCI_DOUBLE };

RMA_ARMCI_API int armci_msg_me(void);
RMA_ARMCI_API int armci_msg_nproc(void);
RMA_ARMCI_API void armci_msg_abort(int code);
RMA_ARMCI_API double armci_timer(void);

/* `received` may be NULL. The last returns the sender. */
RMA_ARMCI_API void armci_msg_snd(int tag, void *data, int bytes, int to);
RMA_ARMCI_API void armci_msg_rcv(int tag, void *data, int room, int *received, int from);
RMA_ARMCI_API int armci_msg_rcvany(int tag, void *data, int room, int *received);

/* These complete the caller's transfers first, as ARMCI_Barrier() does. */
RMA_ARMCI_API void armci_msg_barrier(void);
RMA_ARMCI_API void armci_msg_group_barrier(ARMCI_Group *group);
RMA_ARMCI_API void parmci_msg_barrier(void);
RMA_ARMCI_API void parmci_msg_group_barrier(ARMCI_Group *group);

/* The caller's place in a binary tree over a scope; -1 where there is no such neighbour. */
RMA_ARMCI_API void armci_msg_bintree(int scope, int *root, int *up, int *left, int *right);

RMA_ARMCI_API void armci_msg_bcast(void *data, int bytes, int root);
RMA_ARMCI_API void armci_msg_brdcst(void *data, int bytes, int root);
RMA_ARMCI_API void armci_msg_bcast_scope(int scope, void *data, int bytes, int root);
RMA_ARMCI_API void armci_msg_group_bcast_scope(int scope, void *data, int bytes, int root,
                                               ARMCI_Group *group);
RMA_ARMCI_API void armci_msg_clus_brdcst(void *data, int bytes);

/* Gives all the `bytes` of the contributor whose first value is the "min" or the "max". */
RMA_ARMCI_API void armci_msg_sel(void *data, int bytes, char *op, int type, int contribute);
RMA_ARMCI_API void armci_msg_sel_scope(int scope, void *data, int bytes, char *op, int type, int contribute);

/* Each process brings the entry at its own rank. */
RMA_ARMCI_API void armci_exchange_address(void **addresses, int count);
RMA_ARMCI_API void armci_exchange_address_grp(void **addresses, int count, ARMCI_Group *group);

/* Reductions in place, for all who take part. The ops are "+", "*", "min", "max", "absmin" and "absmax", and
 * on integers also "&&" or "land", "||" or "lor", "&" or "band", and "|", "or" or "bor". */
RMA_ARMCI_API void armci_msg_gop_scope(int scope, void *values, int count, char *op, int type);
RMA_ARMCI_API void armci_msg_group_gop_scope(int scope, void *values, int count, char *op, int type,
                                             ARMCI_Group *group);
RMA_ARMCI_API void armci_msg_reduce(void *values, int count, char *op, int type);
RMA_ARMCI_API void armci_msg_reduce_scope(int scope, void *values, int count, char *op, int type);

/* armci_msg_dgop() and its like: over the job, a group, and the caller's domain. */
#define RMA_ARMCI_GOPS(X)                \
    X(igop, int, ARMCI_INT)              \
    X(lgop, long, ARMCI_LONG)            \
    X(llgop, long long, ARMCI_LONG_LONG) \
    X(fgop, float, ARMCI_FLOAT)          \
    X(dgop, double, ARMCI_DOUBLE)
#define RMA_ARMCI_GOP_CALLS(name, T, type)                                                          \
    RMA_ARMCI_API void armci_msg_##name(T values[], int count, char *op);                           \
    RMA_ARMCI_API void armci_msg_group_##name(T values[], int count, char *op, ARMCI_Group *group); \
    RMA_ARMCI_API void armci_msg_clus_##name(T values[], int count, char *op);
RMA_ARMCI_GOPS(RMA_ARMCI_GOP_CALLS)

#ifdef __cplusplus
}
#endif

#endif
