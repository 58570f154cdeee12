/* The NIC atomicity domain. */
#ifndef WINDOW_NIC_H
#define WINDOW_NIC_H

#include "window/access.h"

/* Whether this rank could apply a window's updates through its adapter. */
bool nic_available(const rma_team *team);

/* Whether an operation is the adapter's. For an update the target's key must have come. */
bool nic_carries(const target *to, const operation *what);

/* Starts any update in a window with RMA_WIN_NIC_ATOMICS in effect. With the lock held. */
rma_status nic_update(target *to, const operation *what);

#endif
