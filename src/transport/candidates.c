/* The rules of RMA_TRANSPORT=auto. */
#include "transport/candidates.h"

#include <glob.h>

/* Verbs takes a queue pair for each pair of ranks that talk, and an adapter has 2^17 or not many more. UCX
 * needs none where the adapter has dynamic connections. */
enum { QUEUE_PAIRS_MAX = 1 << 16 };

bool candidates_see_fabric(void)
{
    glob_t found;
    bool seen = glob("/sys/{class/cxi/cxi,bus/pci/drivers/{efa,hfi1}/0}*", GLOB_BRACE | GLOB_NOSORT, NULL,
                     &found) == 0;
    globfree(&found);
    return seen;
}

int candidates_list(const settings *values, bool fabric, int64_t pairs, candidate list[CANDIDATES_MAX])
{
    int count = 0;
    if (transport_forces_network(values->transport)) {
        list[count++] = (candidate){.kind = (transport_kind)(values->transport - 1)};
        return count;
    }
    if (fabric) list[count++] = (candidate){.kind = TRANSPORT_OFI};
    if (pairs > QUEUE_PAIRS_MAX) list[count++] = (candidate){.kind = TRANSPORT_UCX, .needs_rdma = true};
    list[count++] = (candidate){.kind = TRANSPORT_VERBS};
    list[count++] = (candidate){.kind = TRANSPORT_VERBS, .alike = true};
    list[count++] = (candidate){.kind = TRANSPORT_UCX};
    if (!fabric) list[count++] = (candidate){.kind = TRANSPORT_OFI, .last_resort = true};
    return count;
}
