/** @file
 * librma: put, get and accumulate in other processes' memory. This header includes the whole API.
 *
 * Unless a declaration says otherwise: any thread may call it at any time; it returns RMA_OK or a
 * status that names the cause; and after an error its outputs and all window memory are unchanged.
 * The handle comes first and outputs last. Sizes, offsets and counts that the caller passes are signed and
 * have 64 bits. What is called `_destroy` also releases all that was made from it.
 */
#ifndef RMA_RMA_H
#define RMA_RMA_H

#include <rma/access.h>
#include <rma/config.h>
#include <rma/context.h>
#include <rma/heap.h>
#include <rma/info.h>
#include <rma/layout.h>
#include <rma/status.h>
#include <rma/sync.h>
#include <rma/team.h>
#include <rma/types.h>
#include <rma/window.h>

#endif
