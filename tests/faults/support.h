/* What the fault cases share, beyond the behaviour harness. */
#ifndef FAULTS_SUPPORT_H
#define FAULTS_SUPPORT_H

#include "behaviour/harness.h"

#include <sys/types.h>

/* The ranks meet through a mapped file, which works whatever has become of librma and of the link. */
void board_open(void);
void board_barrier(void);
int board_allgather(const void *mine, void *all, size_t bytes, void *unused);

/* A rank sleeps, at no cost, until another wakes it. */
void board_sleep(void);
void board_wake(int rank);

/* On how many ranks `condition` holds. */
int board_count(bool condition);

/* A team of all ranks in `context`. */
rma_status board_team(rma_context *context, rma_team **team);

/* Checks that a status is RMA_ERR_PEER, and that its text names the rank. */
#define LOST(rank, call) check_lost(HERE(#call), call, rank)
void check_lost(const char *file, int line, const char *text, rma_status got, int rank);

/* Leaves `status` alone if it is an error, and else makes the call. */
#define THEN(status, call) ((status) = (status) ? (status) : (call))

/* Fresh pages, which any use after unmap() finds gone. */
void *map(int64_t bytes);
void unmap(void *memory, int64_t bytes);

/* Adds ones to every other word of the first MiB of a rank's part, and raises `signal` when half are read. */
rma_status accumulate_with_signal(const window *w, int rank, int signal);

void await_stop(pid_t process);

/* The number of open descriptors. */
int descriptors(void);

/* Ends a rank of a job that has failed as a whole, with the line that the script `survivors` counts. */
_Noreturn void survive(void);

#endif
