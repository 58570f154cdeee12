/* Puts a stub in front of every call that librma and its front ends export, so that they need no test of
 * their own for being observed. */
#pragma once

#include "runtime/settings.h"

/* Once, at load. False if some calls would bypass the stubs. */
bool entries_interpose(const settings *values);
