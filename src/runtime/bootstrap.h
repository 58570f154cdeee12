/* Finds the job that a launcher started, through PMIx or PMI-1; without one the job is this process. */
#pragma once

#include "base/base.h"

typedef struct bootstrap bootstrap;

/* A process may hold several at once. A launcher that librma cannot join is an error, never a job of
 * silent singletons. */
rma_status bootstrap_open(bootstrap **job, int *rank, int *size);

/* An rma_allgather_fn whose argument is the bootstrap. Fails, with a text, if a rank has died. */
int bootstrap_allgather(const void *mine, void *all, size_t bytes, void *job);

void bootstrap_close(bootstrap *job);

/* NULL, or what rma_job_abort() calls first, since no exit handler may run after it. It gives the status to
 * use. */
extern int (*bootstrap_before_abort)(int status);
