/* How a new team's ranks agree on a network that works. */
#pragma once

#include "team/collective.h"

/* Sets the team's network, and each member's address on it. The members and nodes are set already. `fabric`
 * is whether candidates_see_fabric() holds on every rank. Collective; `status` is this rank's so far, and an
 * error comes on all ranks, but for a lack of memory in the last step. */
rma_status network_choose(rma_team *team, const gathering *ranks, bool fabric, rma_status status);
