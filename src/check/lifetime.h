/* The calls that make and end windows and contexts. */
#pragma once

#include "check/substitute.h"

/* It ends with an empty row. */
extern const substitute lifetime_substitutes[];
