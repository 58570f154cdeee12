/* The few sockets through which a worker wakes the node's others, asks for their heaps, and finds out whether
 * they live. Each worker has a random name, and a datagram socket with that abstract address. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

typedef struct sockets {
    uint64_t name;
    int set; /* for epoll, with all the others that can be readable */
    int named, prober, timer;
    /* A pair, made on first need. Heaps come through it, since a stranger can take over a dead worker's
     * name. A request carries the second end. */
    int private[2];
} sockets;

typedef enum note_kind {
    NOTE_WAKE,
    NOTE_REQUEST, /* for the receiver's heap */
    NOTE_HEAP,    /* the answer. Without a descriptor it means "ask again" */
    NOTE_CLOSED,  /* the sender will take nothing more from the receiver */
    NOTE_FAILED,  /* the same, for lack of descriptors or memory */
} note_kind;

typedef struct note {
    uint64_t kind, sender;
    /* Set on arrival. */
    pid_t pid;
    int descriptor; /* for the receiver to close; -1 if there is none */
    bool truncated; /* there was one, but no room for it */
} note;

/* After an error too, they are to be closed. */
rma_status sockets_open(sockets *self);
void sockets_close(sockets *self);

/* Returns 0, ECONNREFUSED if that worker has gone, or another errno value if a later try may do better. */
int sockets_send(sockets *self, uint64_t name, note_kind kind);

/* Answers a request with the descriptor of a heap. */
void sockets_answer(const sockets *self, const note *request, int file);

/* The next note from a process of this user. */
bool sockets_receive(const sockets *self, note *got);

/* Any thread may ask. */
bool sockets_find(const sockets *self, uint64_t name);

/* The set becomes readable after that time, and stays so until the next call. */
void sockets_set_timer(const sockets *self, int64_t nanoseconds);
bool sockets_have_events(const sockets *self);
