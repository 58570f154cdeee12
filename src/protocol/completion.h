/* Completion of a handle's operations. All with the handle's lock held. */
#pragma once

#include "protocol/target.h"

/* Whether the thread may have stored to a target's memory since its last flush. If not, a flush on x86 needs
 * no fence, which would cost as much as a get or an atomic update itself. */
extern _Thread_local bool stores_unfenced __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Waits until the buffers of the target's operations are free. Errors that it found are left for later. */
rma_status completion_await_local(target *to);

/* Waits until a message sent next takes effect after the earlier operations on the target. */
rma_status completion_order_before_message(target *to);

/* Waits until the target has served those that went by message. Errors that it found are left for later. */
rma_status completion_await_messages(target *to);

/* Waits until they are complete, and returns the first error that the target found. */
rma_status completion_flush(target *to);

/* The same, but it leaves the errors that are filed before that position. */
rma_status completion_flush_since(target *to, uint64_t position);

/* The same for every target of a handle, all at once, but for `except`, which may be NULL. */
rma_status completion_flush_all(rma_win *win, const target *except);

/* Retires a target that has nothing outstanding and no error to report. */
void completion_retire_if_idle(target *to);
