/* The NIC atomicity domain. No adapter is used yet, so the hint is ignored. */
#include "window/nic.h"

bool nic_available(const rma_team *team)
{
    (void)team;
    return false;
}

rma_status nic_update(target *to, const operation *what)
{
    return operation_route(to, what, false);
}
