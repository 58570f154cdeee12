/* Making, measuring and assigning sections. */
#include "section.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void section_of_descriptor(section *made, const descriptor *array, int kind)
{
    section_of_scalar(made, array->base, (element){array->type, kind, (int64_t)array->element_bytes});
    for (; made->rank < array->rank; made->rank++) {
        const struct dimension *each = &array->dimensions[made->rank];
        int64_t span = array->span > made->element.bytes ? array->span : made->element.bytes;
        made->axes[made->rank] = (axis){dimension_count(each), each->stride * span, NULL, 0};
    }
}

void section_add_triplet(section *it, int64_t lower, int64_t stride, int64_t first, int64_t last,
                         int64_t step)
{
    if (UNLIKELY(!step)) FATAL("a section of a coarray has a stride of 0");
    int64_t count = (last - first + step) / step;
    it->base += (first - lower) * stride;
    it->axes[it->rank++] = (axis){count > 0 ? count : 0, step * stride, NULL, 0};
}

void section_add_vector(section *it, int64_t lower, int64_t stride, const void *values, int kind,
                        int64_t count)
{
    it->base -= lower * stride;
    it->axes[it->rank++] = (axis){count > 0 ? count : 0, stride, values, kind};
}

void section_packed(section *made, const section *like, char *base, element what)
{
    int rank = like->rank;
    section_of_scalar(made, base, what);
    for (int64_t stride = what.bytes; made->rank < rank; made->rank++) {
        made->axes[made->rank] = (axis){like->axes[made->rank].count, stride, NULL, 0};
        stride *= made->axes[made->rank].count;
    }
}

char *section_temporary(section *made, const section *like, element what)
{
    section_packed(made, like, must_allocate(section_count(like) * what.bytes), what);
    return made->base;
}

void section_describe(const section *packed, descriptor *array)
{
    array->base = packed->base;
    array->offset = 0;
    array->element_bytes = (size_t)(array->span = packed->element.bytes);
    array->version = array->attribute = 0;
    array->rank = (signed char)packed->rank;
    array->type = (signed char)packed->element.type;
    for (int64_t i = 0, stride = 1; i < packed->rank; stride *= packed->axes[i++].count) {
        array->dimensions[i] = (struct dimension){stride, 1, packed->axes[i].count};
        array->offset -= stride;
    }
}

bool section_has_shape(const section *it, const descriptor *array)
{
    for (int i = 0; i < it->rank; i++)
        if (dimension_count(&array->dimensions[i]) != it->axes[i].count) return false;
    return true;
}

int64_t section_count(const section *it)
{
    int64_t count = 1;
    for (int i = 0; i < it->rank; i++) count *= it->axes[i].count;
    return count;
}

bool section_is_packed(const section *it)
{
    for (int64_t i = 0, stride = it->element.bytes; i < it->rank; stride *= it->axes[i++].count)
        if (it->axes[i].vector || (it->axes[i].count > 1 && it->axes[i].stride != stride)) return false;
    return true;
}

range section_range(const section *it)
{
    range all = {it->base, it->base + it->element.bytes};
    for (const axis *each = it->axes; each < it->axes + it->rank; each++) {
        int64_t low = axis_offset(each, 0), high = low;
        for (int64_t i = each->vector ? 1 : each->count - 1; i < each->count; i++) {
            int64_t offset = axis_offset(each, i);
            low = offset < low ? offset : low;
            high = offset > high ? offset : high;
        }
        all.low += low;
        all.high += high;
    }
    return all;
}

static void drop_single_axes(section *it)
{
    int kept = 0;
    for (int i = 0; i < it->rank; i++)
        if (it->axes[i].count == 1)
            it->base += axis_offset(&it->axes[i], 0);
        else
            it->axes[kept++] = it->axes[i];
    it->rank = kept;
}

static bool differ_in_shape(const section *to, const section *from)
{
    return fault(STAT_INVALID,
                 "the two sides of an assignment differ in shape, with %" PRId64 " and %" PRId64 " elements",
                 section_count(to), section_count(from));
}

/* gfortran miscounts a vector subscript that has gaps. That must pass neither for a scalar nor for a target
 * with a longer source. */
static bool is_miscounted(const section *to, const section *from)
{
    bool to_vector = false;
    for (int i = 0; i < to->rank; i++) to_vector |= to->axes[i].vector != NULL;
    return from->rank && (to_vector || section_count(from) == 1) && section_count(from) != section_count(to);
}

/* What a longer source has to spare is ignored, as in the compiler's own assignments. */
static bool conform(const section *to, section *from)
{
    for (int i = from->rank ? to->rank : 0; i < to->rank; i++)
        from->axes[from->rank++] = (axis){.count = to->axes[i].count};
    bool same = to->rank == from->rank;
    for (int i = 0; i < to->rank && same; i++) same = to->axes[i].count <= from->axes[i].count;
    for (int i = 0; i < to->rank && same; i++) from->axes[i].count = to->axes[i].count;
    return same || differ_in_shape(to, from);
}

/* Whether axis `next` goes on where axis `last` ends, or the element does if there is none. */
static bool continues(const section *it, int last, int next)
{
    const axis *axes = it->axes;
    if (last < 0) return !axes[next].vector && axes[next].stride == it->element.bytes;
    return !axes[last].vector && !axes[next].vector &&
           axes[next].stride == axes[last].stride * axes[last].count;
}

bool section_align(section *to, section *from)
{
    if (is_miscounted(to, from)) return differ_in_shape(to, from);
    drop_single_axes(to);
    drop_single_axes(from);
    bool copies = convert_is_copy(to->element, from->element);
    if (!conform(to, from) || (!copies && !convert_check(to->element, from->element))) return false;
    int last = -1;
    for (int i = 0; i < to->rank; i++) {
        if (!(last >= 0 || copies) || !continues(to, last, i) || !continues(from, last, i)) {
            to->axes[++last] = to->axes[i];
            from->axes[last] = from->axes[i];
        } else if (last >= 0) {
            from->axes[last].count = to->axes[last].count *= to->axes[i].count;
        } else {
            from->element.bytes = to->element.bytes *= to->axes[i].count;
        }
    }
    to->rank = from->rank = last + 1;
    return true;
}

static void assign_along(const section *to, char *target, const section *from, char *source, int dimension)
{
    const axis *out = &to->axes[dimension < 0 ? 0 : dimension],
               *in = &from->axes[dimension < 0 ? 0 : dimension];
    if (dimension < 0)
        convert_row((row){target, 0}, to->element, (row){source, 0}, from->element, 1);
    else if (dimension == 0 && !out->vector && !in->vector)
        convert_row((row){target, out->stride}, to->element, (row){source, in->stride}, from->element,
                    out->count);
    else
        for (int64_t i = 0; i < out->count; i++)
            assign_along(to, target + axis_offset(out, i), from, source + axis_offset(in, i), dimension - 1);
}

static bool overlap(const section *one, const section *other)
{
    range a = section_range(one), b = section_range(other);
    return a.low < b.high && b.low < a.high;
}

bool section_assign(section *to, section *from, bool may_overlap)
{
    if (!section_count(to) || !to->element.bytes) return true;
    char *copy = NULL;
    if (may_overlap && section_count(from) && overlap(to, from)) {
        section_pack(from, copy = must_allocate(section_count(from) * from->element.bytes));
        section_packed(from, from, copy, from->element);
    }
    bool valid = section_align(to, from);
    if (valid) assign_along(to, to->base, from, from->base, to->rank - 1);
    if (copy) free(copy);
    return valid;
}

static void assign_packed(const section *it, char *memory, bool packs)
{
    section packed, own;
    memcpy(&own, it, offsetof(section, axes) + (size_t)it->rank * sizeof(axis));
    section_packed(&packed, it, memory, it->element);
    section_assign(packs ? &packed : &own, packs ? &own : &packed, false);
}

void section_pack(const section *from, char *to)
{
    assign_packed(from, to, true);
}

void section_unpack(const section *to, const char *from)
{
    assign_packed(to, (char *)from, false);
}
