/* Up to gfortran 14: assignments whose coindexed side is a chain of references. */
#pragma once

#include <rma/rma.h>

rma_status by_reference_serve(rma_invocation *call);
