/* Up to gfortran 14: assignments whose coindexed side is an offset and a descriptor. */
#include <string.h>

#include "../copy/copy.h"
#include "team.h"
#include "transfer.h"

/* For a complex scalar, the compiler gives the offset of a temporary copy. */
static size_t true_offset(const coarray *of, size_t offset, const descriptor *shape)
{
    return UNLIKELY(shape->type == TYPE_COMPLEX) && of->bytes == (int64_t)shape->element_bytes ? 0 : offset;
}

/* With `subscripts`, the descriptor is the whole array's. */
static void describe(section *made, const coarray *of, size_t offset, const descriptor *shape,
                     const subscript *subscripts, int kind)
{
    section_of_descriptor(made, shape, kind);
    made->base = of->memory + true_offset(of, offset, shape);
    if (LIKELY(!subscripts)) return;
    made->rank = 0;
    for (int i = 0; i < shape->rank; i++) {
        const subscript *each = &subscripts[i];
        int64_t lower = shape->dimensions[i].lower, stride = made->axes[i].stride;
        if (each->count)
            section_add_vector(made, lower, stride, each->vector.values, each->vector.kind,
                               (int64_t)each->count);
        else if (each->triplet.first > INT32_MAX + of->bytes + lower) /* the address of an empty vector */
            section_add_vector(made, lower, stride, NULL, 0, 0);
        else
            section_add_triplet(made, lower, stride, each->triplet.first, each->triplet.last,
                                each->triplet.step);
    }
}

/* Of a scalar, or a vector without gaps; else 0. */
static inline size_t run_bytes(const descriptor *it)
{
    if (!it->rank) return it->element_bytes;
    bool is_run = it->rank == 1 && it->dimensions->stride == 1 && it->span == (ptrdiff_t)it->element_bytes;
    return is_run ? (size_t)dimension_count(it->dimensions) * it->element_bytes : 0;
}

/* The fast path: the size of one mapped run of bytes that needs no conversion, and 0 for anything else. */
static inline __attribute__((always_inline)) size_t
mapped_run(const place *at, size_t offset, const descriptor *there, const descriptor *here)
{
    if (!at->mapped || there->type != here->type || there->type == TYPE_DERIVED ||
        there->element_bytes != here->element_bytes)
        return 0;
    bool scalars = LIKELY(!(there->rank | here->rank));
    size_t bytes = scalars ? there->element_bytes : run_bytes(there), all = (size_t)at->of->bytes;
    place_settle(at);
    return (scalars || bytes == run_bytes(here)) && offset < all && bytes <= all - offset ? bytes : 0;
}

static __attribute__((noinline)) bool move(const place *at, size_t offset, const descriptor *shape,
                                           const subscript *subscripts, int kind, const descriptor *local,
                                           int local_kind, bool puts)
{
    section there, here;
    section_of_descriptor(&here, local, local_kind);
    if (!section_count(&here)) return true;
    describe(&there, at->of, offset, shape, subscripts, kind);
    /* Of a substring, the compiler tells only where it starts. */
    int64_t skipped = shape->type == TYPE_CHARACTER && at->of->is_intrinsic && there.element.bytes &&
                              there.element.bytes == at->of->element_bytes
                          ? (int64_t)offset % there.element.bytes
                          : 0;
    if (UNLIKELY(skipped > 0)) {
        int64_t rest = there.element.bytes - skipped, wanted = here.element.bytes / local_kind * kind;
        there.element.bytes = wanted < rest ? wanted : rest;
    }
    return puts ? transfer_put(at, &there, &here) : transfer_get(at, &there, &here);
}

ENTRY(void, get, coarray *of, size_t offset, int image, const descriptor *shape, const subscript *subscripts,
      descriptor *result, int kind, int result_kind, bool may_overlap, int *stat)
{
    (void)may_overlap;
    place at;
    bool good = place_find(&at, of, job.current, image) && place_is_alive(&at, stat);
    size_t bytes = good && kind == result_kind && !subscripts ? mapped_run(&at, offset, shape, result) : 0;
    if (bytes)
        copy_bytes(result->base, at.mapped + offset, (int64_t)bytes);
    else
        good = good && move(&at, offset, shape, subscripts, kind, result, result_kind, false);
    fault_report(good, (outcome){.stat = stat});
}

ENTRY(void, send, coarray *of, size_t offset, int image, const descriptor *shape, const subscript *subscripts,
      const descriptor *value, int kind, int value_kind, bool may_overlap, int *stat, const uintptr_t *handle)
{
    (void)may_overlap;
    place at;
    const team *in = team_select(handle, NULL, &image);
    bool good = in && place_find(&at, of, in, image) && place_is_alive(&at, stat);
    size_t bytes = good && kind == value_kind && !subscripts ? mapped_run(&at, offset, shape, value) : 0;
    if (bytes)
        copy_bytes(at.mapped + offset, value->base, (int64_t)bytes);
    else
        good = good && move(&at, offset, shape, subscripts, kind, value, value_kind, true);
    fault_report(good, (outcome){.stat = stat});
}

ENTRY(void, sendget, coarray *of, size_t offset, int image, const descriptor *shape,
      const subscript *subscripts, coarray *source_of, size_t source_offset, int source_image,
      const descriptor *source_shape, const subscript *source_subscripts, int kind, int source_kind,
      bool may_overlap, int *stat)
{
    (void)may_overlap;
    place to, from;
    section target, source;
    bool good = place_find(&to, of, job.current, image) &&
                place_find(&from, source_of, job.current, source_image) && place_is_alive(&to, stat) &&
                place_is_alive(&from, stat);
    if (good) {
        describe(&target, of, offset, shape, subscripts, kind);
        describe(&source, source_of, source_offset, source_shape, source_subscripts, source_kind);
    }
    fault_report(good && transfer_between(&to, &target, &from, &source), (outcome){.stat = stat});
}
