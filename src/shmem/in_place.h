/* Long collectives within a node. librma's take any memory, and so copy it twice. Symmetric memory that all
 * members map can be read where it lies, between two meetings. */
#pragma once

#include "team.h"

/* Collective. Whether a call of about `each` bytes for each member is to read `source` in place. If so, all
 * have arrived, and the call must end with a barrier. `dest` may then be read too. The two must not overlap,
 * unless `dest_bytes` is 0. */
bool in_place_begin(const struct shmem_team *of, size_t each, const void *source, size_t source_bytes,
                    const void *dest, size_t dest_bytes);

/* A member's copy of an address in one of those two. */
const char *in_place_at(const struct shmem_team *of, int member, const void *address);
