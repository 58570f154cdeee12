/* Making teams: what the layer above needs of create.c. */
#pragma once

#include "team/team.h"

/* For a rank that has no context: takes part in the others' rma_team_world(), only to give them the error
 * `status`, which it returns. */
rma_status team_decline_world(rma_status status);
