/* Assignment to and from a section of a coarray. The section `there` has the addresses that it would have in
 * this image's own coarray. The sections may be rewritten. */
#pragma once

#include "pool.h"

bool transfer_put(const place *to, section *there, section *here);
bool transfer_get(const place *from, section *there, section *here);
bool transfer_between(const place *to, section *target, const place *from, section *source);
