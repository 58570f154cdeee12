/* LOCK, UNLOCK and CRITICAL. */
#pragma once

#include "pool.h"

/* Of a coarray that is being deallocated. */
void locks_forget(const coarray *old);

/* Tells those who wait for this image's locks that it has stopped or failed. */
void locks_abandon(int status);
