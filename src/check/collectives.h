/* The collective calls of teams. */
#pragma once

#include "check/substitute.h"

/* It ends with an empty row. */
extern const substitute collectives_substitutes[];

/* Collective: all that the team's ranks have done comes before what any does next. */
void collectives_meet(rma_team *team);
