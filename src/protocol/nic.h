/* The NIC atomicity domain. */
#pragma once

#include "protocol/target.h"

/* Starts an update in the CPU's domain. */
typedef rma_status (*nic_fallback)(target *to, const operation *what);

/* Whether this rank could apply a window's updates through its adapter. */
bool nic_available(const rma_team *team);

/* Whether an operation is the adapter's. For an update the target's key must have come. */
bool nic_carries(const target *to, const operation *what);

/* With the handle's lock held: starts any update in a window with RMA_WIN_NIC_ATOMICS in effect. `by_cpu`
 * gets the elements that the adapter does not take. */
rma_status nic_update(target *to, const operation *what, nic_fallback by_cpu);
