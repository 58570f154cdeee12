/* The calls that order ranks on a window. */
#pragma once

#include "check/substitute.h"

/* It ends with an empty row. */
extern const substitute synchronisation_substitutes[];

/* Around a call in which all ranks of a window meet, such as a fence. The first completes its operations. */
void synchronisation_arrive(checked_handle *handle);
void synchronisation_depart(checked_handle *handle);
