/* The order in which a team tries the networks. */
#pragma once

#include "transport/transport.h"

enum { CANDIDATES_MAX = 5 };

typedef struct candidate {
    transport_kind kind;
    bool needs_rdma;  /* without CAP_DIRECT on every rank, a later one is better */
    bool alike;       /* the previous one again with transport_plan.alike, if a rank had a choice and found no
                         answer */
    bool last_resort; /* if it fails too, the previous one's error is the one that helps */
} candidate;

/* Whether this node has Slingshot, EFA or Omni-Path, which libfabric serves best. It loads nothing. */
bool candidates_see_fabric(void);

/* Lists those that the settings allow, best first, and returns their number. `fabric` is whether every rank
 * sees one, and `pairs` the most pairs of a rank on one node and a rank elsewhere. */
int candidates_list(const settings *values, bool fabric, int64_t pairs, candidate list[CANDIDATES_MAX]);
