/* Allocations: a window each, and the way from a process and an address to it. */
#pragma once

#include "group.h"

/* One rank's share of an allocation. */
typedef struct part {
    uintptr_t address, owners_address; /* as the caller was given it, and as its owner was */
    int64_t bytes;
    /* If `round` is the allocation's, what the caller's writes since its last fence there have spanned. */
    int64_t low, high;
    uint64_t round;
    int64_t read_low, read_high;                  /* what its gets that may be under way have spanned */
    enum { UNTOUCHED, AT_ONCE, LATER } completes; /* an operation on it */
    bool only_updates;                            /* among those writes */
} part;

typedef struct allocation {
    struct allocation *next, *previous; /* the latest to be used comes first */
    struct allocation *next_unfenced;
    rma_win *win;
    rma_win *shared; /* which holds the memory of the caller's domain; `win` itself if there is no other */
    group *members;
    uint64_t id, round;
    bool is_unfenced;
    part parts[];
} allocation;

/* Where an operation goes. */
typedef struct place {
    allocation *in;
    part *part;
    int rank;
    int64_t offset;
} place;

/* Fails unless an allocation holds that address of the process. With the job's lock held. */
place memory_find(const void *address, int process);

/* Collective. The second finds what the processes are about to free, or NULL if none names anything. */
void memory_allocate(group *members, void **addresses, int64_t bytes);
allocation *memory_agree_on(group *members, const void *own);
void memory_free(allocation *gone);

/* Local: drops the books of what the program has left. */
void memory_forget(void);
