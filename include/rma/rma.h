/** @file
 * librma: put, get and accumulate in other processes' memory. This header includes the whole API.
 *
 * Unless a declaration says otherwise: any thread may call it at any time; it returns RMA_OK or a
 * status that names the cause; and after an error its outputs and all window memory are unchanged.
 * Sizes, offsets and counts of data are signed and have 64 bits. A forked child must not use its parent's
 * contexts, teams or windows, but may allocate and free memory. It gets a copy of the memory that librma has
 * allocated; a shared window of several ranks stays shared.
 *
 * Each topic has a header and a man page: team.h (start and end, teams), collective.h, window.h, access.h
 * (put, get and updates), vector.h (strided and scattered ones), call.h (remote calls), sync.h (flushes,
 * signals, locks, mutexes, epochs), layout.h, types.h, heap.h, context.h, status.h, info.h, check.h and
 * config.h.
 */
#ifndef RMA_RMA_H
#define RMA_RMA_H

#include <rma/access.h>
#include <rma/call.h>
#include <rma/check.h>
#include <rma/collective.h>
#include <rma/config.h>
#include <rma/context.h>
#include <rma/heap.h>
#include <rma/info.h>
#include <rma/layout.h>
#include <rma/status.h>
#include <rma/sync.h>
#include <rma/team.h>
#include <rma/types.h>
#include <rma/vector.h>
#include <rma/window.h>

#endif
