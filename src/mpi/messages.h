/* Tells RMA_CHECK of the order that the host's messages and collectives put between ranks. A sender releases
 * to a mailbox of a window on MPI_COMM_WORLD before the host's call, and a receiver acquires from it
 * afterwards. */
#pragma once

#include "host.h"

/* Collective over MPI_COMM_WORLD; and local. Outside these two, the others do nothing. */
void messages_start(void);
void messages_stop(void);
bool messages_are_followed(void);

/* A reference to what is known of a communicator, which a request may outlive. All calls take NULL for none.
 */
struct circle *messages_hold(MPI_Comm comm);
void messages_drop(struct circle *circle);

/* What is to be acquired when a call or its request completes. */
struct receipt {
    enum { RECEIPT_NONE, RECEIPT_MESSAGE, RECEIPT_MAILBOX } kind;
    int rank; /* of the mailbox, in the world */
    uint64_t key;
};

/* Each comes before the host's call. `synchronous` says that the send completes only once it is being
 * received. */
struct receipt messages_send(const struct circle *circle, int rank, int tag, bool synchronous);
struct receipt messages_receive(const struct circle *circle);

enum flow { FLOW_ALL, FLOW_FROM_ROOT, FLOW_TO_ROOT };
struct receipt messages_collective(struct circle *circle, enum flow flow, int root);

/* Acquires, unless `status` is NULL, and ends the receipt. */
void messages_redeem(const struct circle *circle, struct receipt *receipt, const MPI_Status *status);

/* After a communicator has been freed. */
void messages_forget(MPI_Comm comm);
