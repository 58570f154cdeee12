/* The descriptors that a network library holds for a transport, and does not name. A child that inherited
 * them would keep its parent's connections alive. Without /proc, none are found. */
#pragma once

#include "base/base.h"

enum { LISTENERS_MAX = 64 };

/* Listening TCP sockets. */
typedef struct listeners {
    int count;
    int descriptors[LISTENERS_MAX];
    uint16_t ports[LISTENERS_MAX];
} listeners;

/* Finds the process's, but for those in `known`. Unless `address` is NULL, their port must be part of it. */
void listeners_find(listeners *found, const listeners *known, const void *address, size_t bytes);

/* Visits all that the epoll set `set` watches, at any depth, and the set itself. */
typedef void (*descriptor_fn)(int descriptor, void *argument);
void descriptors_visit(int set, descriptor_fn visit, void *argument);

/* Marks the same, and the listeners, as close-on-exec. */
void descriptors_close_on_exec(int set, const listeners *listening);

/* In a forked child: lets go of the same, and of the RDMA devices, which no child can use. The numbers stay
 * taken, so that a library which closes them later closes nothing of the program's. */
void descriptors_let_go(int set, const listeners *listening);
