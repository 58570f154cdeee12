/* The notice that one PE ends the job, on which all others flush their output. */
#pragma once

#include <rma/rma.h>

/* Collective. From here on, this PE answers notices. */
rma_status notice_open(rma_team *world);

/* Starts the thread that answers. Returns an errno value. */
int notice_listen(void);

void notice_close(void);

/* This PE is leaving, and answers others only once it has called notice_conclude(). With `aborts`, it ends
 * the job through the launcher, which is the only way for status 0. */
void notice_prepare(int status, bool aborts);

/* Tells all PEs, unless one has done so. The process then has a few seconds to call notice_conclude(). */
void notice_send(void);

/* Waits, for a few seconds at most, until every PE has flushed its output. Does not return if it `aborts`. */
void notice_conclude(void);

/* Whether another PE has said that it ends the job, and if so, with which status. */
bool notice_heard(int *status);
