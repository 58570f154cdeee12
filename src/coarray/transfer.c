/* A section takes one operation, or none where it is mapped. */
#include "transfer.h"

#include <stdlib.h>

#include "component.h"

static int64_t *list_offsets(const section *it, int64_t count)
{
    int64_t *offsets = must_allocate(count * (int64_t)sizeof *offsets), made = 1;
    offsets[0] = 0;
    for (const axis *each = it->axes; each < it->axes + it->rank; made *= each++->count)
        for (int64_t i = each->count - 1; i >= 0; i--)
            for (int64_t j = 0, offset = axis_offset(each, i); j < made; j++)
                offsets[i * made + j] = offsets[j] + offset;
    return offsets;
}

/* Of aligned sections of one type. */
static rma_status start(const place *at, const section *there, const section *here, bool puts)
{
    int64_t offset = place_offset(at, there->base), bytes = there->element.bytes;
    int64_t counts[RANK_MAX], local[RANK_MAX], remote[RANK_MAX];
    bool scattered = false;
    if (!there->rank)
        return puts ? rma_put(at->win, at->rank, offset, here->base, bytes)
                    : rma_get(at->win, at->rank, offset, here->base, bytes);
    for (int i = 0; i < there->rank; i++) {
        counts[i] = there->axes[i].count;
        local[i] = here->axes[i].stride;
        remote[i] = there->axes[i].stride;
        scattered |= there->axes[i].vector || here->axes[i].vector;
    }
    rma_strided box = {bytes, there->rank, counts, local, remote};
    if (!scattered)
        return puts ? rma_put_strided(at->win, at->rank, offset, here->base, &box, NULL)
                    : rma_get_strided(at->win, at->rank, offset, here->base, &box, NULL);
    int64_t count = section_count(there), *own = section_is_packed(here) ? NULL : list_offsets(here, count);
    int64_t *theirs = list_offsets(there, count);
    for (int64_t i = 0; i < count; i++) theirs[i] += offset;
    rma_vector blocks = {bytes, count, own, theirs};
    rma_status status = puts ? rma_put_vector(at->win, at->rank, 0, here->base, &blocks, NULL)
                             : rma_get_vector(at->win, at->rank, 0, here->base, &blocks, NULL);
    free(own);
    free(theirs);
    return status;
}

static bool move(const place *at, section *there, section *here, bool puts)
{
    if (!section_align(puts ? there : here, puts ? here : there)) return false;
    must(start(at, there, here, puts));
    must(rma_flush_local(at->win, at->rank));
    return true;
}

/* Checks a section that is not empty, and gives it its real addresses if it is mapped. */
static bool reach(const place *at, section *there, access_kind kind)
{
    range touched = section_range(there);
    if (!place_check(at, touched)) return false;
    if (at->mapped) {
        place_settle(at);
        there->base = at->mapped + (there->base - at->of->memory);
    } else {
        place_announce(at, kind, touched);
    }
    return true;
}

static bool put(const place *to, section *there, section *here, bool may_overlap)
{
    if (!section_count(there) || !there->element.bytes) return true;
    if (!reach(to, there, ACCESS_PUT)) return false;
    if (to->mapped) return section_assign(there, here, may_overlap);
    if (convert_is_copy(there->element, here->element)) return move(to, there, here, true);
    section converted;
    char *memory = section_temporary(&converted, here, there->element);
    section filled = converted;
    bool good = section_assign(&filled, here, false) && move(to, there, &converted, true);
    free(memory);
    return good;
}

bool transfer_put(const place *to, section *there, section *here)
{
    return put(to, there, here, place_is_own(to));
}

static bool get(const place *from, section *there, section *here)
{
    if (section_count(there) && !reach(from, there, ACCESS_GET)) return false;
    if (from->mapped || !there->element.bytes) return section_assign(here, there, place_is_own(from));
    if (convert_is_copy(here->element, there->element) && section_count(there) == section_count(here))
        return move(from, there, here, false);
    section raw;
    char *memory = section_temporary(&raw, there, there->element);
    section filled = raw;
    bool good =
        (!section_count(there) || move(from, there, &filled, false)) && section_assign(here, &raw, false);
    free(memory);
    return good;
}

bool transfer_get(const place *from, section *there, section *here)
{
    if (!section_count(here)) return true;
    if (LIKELY(here->element.type != TYPE_DERIVED)) return get(from, there, here);
    section copies = *here;
    return get(from, there, here) && component_fetch_all(from, &copies);
}

bool transfer_between(const place *to, section *target, const place *from, section *source)
{
    if (!section_count(target)) return true;
    if (place_is_own(to)) return reach(to, target, ACCESS_PUT) && transfer_get(from, source, target);
    if (from->mapped)
        return (!section_count(source) || reach(from, source, ACCESS_GET)) && put(to, target, source, true);
    section between;
    char *memory = section_temporary(&between, source, source->element);
    section filled = between;
    bool good = get(from, source, &filled) && put(to, target, &between, false);
    free(memory);
    return good;
}
