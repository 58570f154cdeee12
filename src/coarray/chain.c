/* Reference chains. */
#include "chain.h"

#include <inttypes.h>
#include <string.h>

#include "allocation.h"
#include "component.h"

static const void *resolve(const walk *it, const void *address)
{
    return address ? (const void *)((uintptr_t)it->origin + (uintptr_t)address) : NULL;
}

static int rank_of(const chain_link *link)
{
    int rank = 0;
    while (rank < RANK_MAX && link->array.picks[rank] != PICK_END) rank++;
    return rank;
}

static void pick_fixed(walk *it, const chain_link *link)
{
    for (int i = 0, rank = rank_of(link); i < rank; i++) {
        const union pick *each = &link->array.dimensions[i];
        if (link->array.picks[i] == PICK_ONE)
            it->part.base += each->triplet.first * (int64_t)link->item_bytes;
        else
            section_add_triplet(&it->part, 0, (int64_t)link->item_bytes, each->triplet.first,
                                each->triplet.last, each->triplet.step);
    }
}

static bool check_subscript(const walk *it, int64_t subscript, const struct dimension *bounds)
{
    return (subscript >= bounds->lower && subscript <= bounds->upper) ||
           fault(STAT_INVALID,
                 "an access to image %d is out of bounds: the subscript %" PRId64 " is not in %td:%td",
                 it->image, subscript, bounds->lower, bounds->upper);
}

/* Later links may go on from one element, so that is checked here. The range of a section is checked last. */
static bool pick(walk *it, const chain_link *link, const descriptor *array)
{
    int64_t span = array->span > (int64_t)link->item_bytes ? array->span : (int64_t)link->item_bytes;
    for (int i = 0, rank = rank_of(link); i < rank; i++) {
        const union pick *each = &link->array.dimensions[i];
        const struct dimension *bounds = &array->dimensions[i];
        int64_t stride = bounds->stride * span;
        int how = link->array.picks[i];
        if (how == PICK_VECTOR) {
            section_add_vector(&it->part, bounds->lower, stride, resolve(it, each->vector.values),
                               each->vector.kind, (int64_t)each->vector.count);
        } else if (how == PICK_ONE) {
            if (!check_subscript(it, each->triplet.first, bounds)) return false;
            it->part.base += (each->triplet.first - bounds->lower) * stride;
        } else {
            section_add_triplet(&it->part, bounds->lower, stride,
                                how == PICK_RANGE || how == PICK_FROM ? each->triplet.first : bounds->lower,
                                how == PICK_RANGE || how == PICK_UP_TO ? each->triplet.last : bounds->upper,
                                each->triplet.step);
        }
    }
    return true;
}

static bool is_indirect(const chain_link *link)
{
    return link->type == REFERENCE_COMPONENT && link->component.token_offset;
}

static void advance(walk *it)
{
    it->part.element.bytes = (int64_t)it->next->item_bytes;
    it->next = resolve(it, it->next->next);
}

static void step_directly(walk *it)
{
    if (it->next->type == REFERENCE_COMPONENT)
        it->part.base += it->next->component.offset;
    else
        pick_fixed(it, it->next);
    advance(it);
}

static bool check_part(const walk *it)
{
    if (!section_count(&it->part)) return true;
    range touched = section_range(&it->part);
    return (touched.low >= it->object.low && touched.high <= it->object.high) ||
           place_fault_outside(it->image, touched, it->object, it->in_component ? "component" : "coarray");
}

bool chain_begin(walk *it, const place *at, const chain_link *chain, int type, int kind)
{
    it->next = chain;
    it->origin = NULL;
    it->image = at->image;
    it->object = (range){at->of->memory, at->of->memory + at->of->bytes};
    it->in_component = it->may_reshape = false;
    it->wanted = NULL;
    section_of_scalar(&it->part, at->of->memory, (element){type, kind, at->of->bytes});
    if (chain && chain->type == REFERENCE_ARRAY) {
        const descriptor *shape = allocation_shape(at->of);
        if (shape->rank != rank_of(chain))
            return fault(STAT_INVALID,
                         "the compiler does not tell the bounds of this dummy argument's coarray on image %d",
                         at->image);
        if (!pick(it, chain, shape)) return false;
        advance(it);
    }
    while (it->next && !is_indirect(it->next)) step_directly(it);
    return !it->next || check_part(it);
}

static bool is_whole(const chain_link *link)
{
    for (int i = 0, rank = rank_of(link); i < rank; i++)
        if (link->array.picks[i] != PICK_ALL || link->array.dimensions[i].triplet.step != 1) return false;
    return !link->next;
}

static void allocate_array(const walk *it, descriptor *array, void **token)
{
    if (array->base && (!it->may_reshape || section_has_shape(it->wanted, array))) return;
    if (array->base) component_free(token);
    section made;
    section_packed(&made, it->wanted,
                   component_allocate(token, (size_t)(section_count(it->wanted) * it->part.element.bytes)),
                   it->part.element);
    section_describe(&made, array);
}

static bool step_indirectly(walk *it)
{
    char *holder = it->part.base + it->next->component.offset, *memory;
    void **token = (void **)(void *)(it->part.base + it->next->component.token_offset);
    advance(it);
    descriptor *array = it->next && it->next->type == REFERENCE_ARRAY ? (descriptor *)(void *)holder : NULL;
    if (array && it->wanted && it->wanted->rank == rank_of(it->next) && is_whole(it->next))
        allocate_array(it, array, token);
    memcpy(&memory, holder, sizeof memory);
    if (!memory && !it->next && it->wanted && it->part.element.bytes) {
        memory = component_allocate(token, (size_t)it->part.element.bytes);
        memcpy(holder, &memory, sizeof memory);
    }
    if (!memory)
        return fault(STAT_NOT_ALLOCATED, "a component of a coarray is not allocated on image %d", it->image);
    it->in_component = true;
    it->part.base = memory;
    if (!array && !it->part.element.bytes && it->part.element.type == TYPE_CHARACTER) {
        range block = component_block(memory); /* only its allocation tells a deferred length */
        if (block.low != memory)
            return fault(STAT_INVALID, "the compiler does not tell the length of a component on image %d",
                         it->image);
        it->part.element.bytes = block.high - block.low;
    }
    it->object = (range){memory, memory + it->part.element.bytes};
    if (!array) return true;
    section whole;
    section_of_scalar(&whole, memory, it->part.element);
    if (!whole.element.bytes) whole.element.bytes = array->span; /* of a deferred length */
    for (int i = 0, rank = rank_of(it->next); i < rank; i++)
        section_add_triplet(&whole, 0,
                            array->dimensions[i].stride *
                                (array->span > whole.element.bytes ? array->span : whole.element.bytes),
                            0, dimension_count(&array->dimensions[i]) - 1, 1);
    it->object = section_count(&whole) ? section_range(&whole) : (range){memory, memory};
    if (!pick(it, it->next, array)) return false;
    advance(it);
    it->part.element.bytes = whole.element.bytes;
    return true;
}

bool chain_finish(walk *it)
{
    while (it->next) {
        if (!is_indirect(it->next))
            step_directly(it);
        else if ((it->in_component && !check_part(it)) || !step_indirectly(it))
            return false;
    }
    return !it->in_component || check_part(it);
}

int64_t chain_write(const walk *it, message *to)
{
    int64_t first = 0, previous = 0;
    for (const chain_link *each = it->next; each; each = each->next) {
        int rank = each->type == REFERENCE_COMPONENT ? 0 : rank_of(each);
        int64_t position = message_add(
            to, each, (int64_t)(offsetof(chain_link, array.dimensions) + (size_t)rank * sizeof(union pick)));
        for (int i = 0; i < rank; i++) {
            const union pick *its = &each->array.dimensions[i];
            if (each->array.picks[i] != PICK_VECTOR) continue;
            int64_t count = (int64_t)its->vector.count,
                    values = message_add(to, its->vector.values, count > 0 ? count * its->vector.kind : 0);
            ((chain_link *)(void *)(to->data + position))->array.dimensions[i].vector.values =
                (const void *)values;
        }
        if (previous)
            ((chain_link *)(void *)(to->data + previous))->next = (const chain_link *)position;
        else
            first = position;
        previous = position;
    }
    return first;
}
