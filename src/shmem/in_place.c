/* Decides whether a collective reads its members' memory in place. */
#include "in_place.h"

#include "segment.h"

enum { LEAST_BYTES = 4096 }; /* below which the second meeting costs more than the copy that it saves */

static bool is_on_one_node(const struct shmem_team *of)
{
    for (int member = of->size - 1; member; member--)
        if (rma_team_node(of->team, member) != 0) return false;
    return true;
}

/* The place in symmetric memory, plus 1; or 0 unless the caller maps it on every member. */
static uint64_t mapped_place(const struct shmem_team *of, const void *address, size_t bytes)
{
    const segment *in = job.shortcuts ? segment_find(address, bytes) : NULL;
    for (int member = 0; in && member < of->size; member++)
        if (!in->parts[of->members[member]]) return 0;
    return in ? segment_name_place(in, address) + 1 : 0;
}

bool in_place_begin(const struct shmem_team *of, size_t each, const void *source, size_t source_bytes,
                    const void *dest, size_t dest_bytes)
{
    if (each < LEAST_BYTES || of->size == 1 || !is_on_one_node(of)) return false;
    uint64_t from = mapped_place(of, source, source_bytes), to = mapped_place(of, dest, dest_bytes);
    if (dest_bytes && (uintptr_t)source < (uintptr_t)dest + dest_bytes &&
        (uintptr_t)dest < (uintptr_t)source + source_bytes)
        from = 0;
    uint64_t highest[] = {from, ~from, to, ~to, each, ~each};
    JOIN(rma_allreduce(of->team, highest, highest, 6, RMA_UINT64, RMA_MAX));
    return highest[0] && highest[2] && highest[0] == ~highest[1] && highest[2] == ~highest[3] &&
           highest[4] == ~highest[5];
}

const char *in_place_at(const struct shmem_team *of, int member, const void *address)
{
    const segment *in = segment_of(address, 1);
    return in->parts[of->members[member]] + ((const char *)address - in->base);
}
