/* What the fault cases cannot do or learn through the public API. */
#ifndef FAULTS_INSIDE_H
#define FAULTS_INSIDE_H

#include <rma/rma.h>

/* As when a third rank reports that it cannot reach that one. */
void inside_fail_rank(rma_team *team, int rank);

/* As when so many processes of another team have died. */
void inside_fail_strangers(rma_context *context, int count);

/* Whether the main worker has an open batch for that rank. */
bool inside_is_buffering(rma_team *team, int rank);

/* The index of the worker that a handle sends through. */
int inside_worker_of(const rma_win *win);

int inside_worker_count(rma_context *context);

/* Takes or releases the lock of every worker but that one. */
void inside_hold_workers(rma_context *context, int except, bool hold);

/* Gets an answer from a rank's adapter without a channel, as the trial of a network does. */
void inside_try_network(rma_team *team, int rank);

/* Makes later teams choose libfabric, as a team of other nodes or another size might. */
void inside_choose_ofi(rma_context *context);

#endif
