/* Window locks, for other protocols. All with the worker's lock held, but for lock_check_none(). */
#pragma once

#include "protocol/request.h"

/* RMA_ERR_SYNC if the caller holds any lock on the window. */
rma_status lock_check_none(const rma_win *win);

/* For a target in LOCK_REQUESTED: waits for the grant, unless the access can be piggybacked, as a single
 * message of `piggyback_bytes` > 0 can. */
rma_status lock_before_access(target *to, int64_t piggyback_bytes);

/* Without the handle's lock: waits for the grant, if one is to come. */
rma_status lock_await(target *to);

/* Ends a request, if there is one: the grant has come, or the window has failed and none will. */
void lock_end_request(target *to);

/* Sets a piggybacked request aside while its lock is awaited. False if the lock is not awaited any more. */
bool lock_hold_back(const request *in);

/* The handlers of WIRE_LOCK and LOCAL_GRANT, and of WIRE_UNLOCK. */
bool lock_serve_lock(channel *from, const record *head, const char *body, int64_t *progress);
bool lock_serve_unlock(channel *from, const record *head, const char *body, int64_t *progress);

/* service.poll(): tries again for the remote ranks that wait for a lock. */
bool lock_poll_waiters(rma_context *context);
void lock_forget_waiters(const exposure *ended);
