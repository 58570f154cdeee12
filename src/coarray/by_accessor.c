/* What the compiler expects of the buffers around an accessor function. */
#include "by_accessor.h"

#include <stdlib.h>
#include <string.h>

#include "../copy/copy.h"
#include "allocation.h"
#include "component.h"
#include "team.h"

enum { TEXTS = 32, GUESS_BYTES = 1024, SCALAR_BOUND = 4096 };

static bool find(coindexed *it, selector named)
{
    const team *in = team_select(named.handle, named.number, &named.image);
    return in && place_find(&it->at, named.of, in, named.image) && place_is_alive(&it->at, named.stat);
}

/* The compiler has no room for a string of deferred length, and one expression may hold several. */
static char *keep_text(const value *text, size_t bytes)
{
    static _Thread_local char *texts[TEXTS];
    static _Thread_local unsigned count;
    char **slot = &texts[count++ % TEXTS];
    free(*slot);
    *slot = must_allocate((int64_t)bytes);
    return text->bytes ? memcpy(*slot, text->scalar, (size_t)text->bytes) : *slot;
}

static bool fetch_components(const coindexed *from, const value *got)
{
    if (LIKELY(from->at.of->is_intrinsic) || got->length) return true;
    section copies;
    if (got->array)
        section_of_descriptor(&copies, got->array, 0);
    else
        section_of_scalar(&copies, got->scalar, (element){TYPE_DERIVED, 0, got->bytes});
    return component_fetch_all(&from->at, &copies);
}

static bool get_scalar(const coindexed *from, size_t bytes, void **result)
{
    message answer;
    message_begin(&answer);
    value got = {NULL, NULL, (int64_t)bytes, from->length, false};
    bool good = accessor_get(from, &got, &answer);
    if (good && got.length) *result = keep_text(&got, bytes * *got.length);
    if (good && !got.length) got.scalar = memcpy(*result, got.scalar, (size_t)got.bytes);
    message_end(&answer);
    return good && fetch_components(from, &got);
}

static bool get_array(const coindexed *from, descriptor *result, bool may_allocate)
{
    message answer;
    message_begin(&answer);
    char *room = result->base;
    section given, made;
    if (room) section_of_descriptor(&given, result, 0);
    value got = {NULL, result, room ? section_count(&given) * given.element.bytes : GUESS_BYTES, from->length,
                 false};
    bool good = accessor_get(from, &got, &answer);
    message_end(&answer);
    if (!good) {
        result->base = room;
        for (int i = 0; !room && i < result->rank; i++) result->dimensions[i] = (struct dimension){1, 1, 0};
        return false;
    }
    section_of_descriptor(&made, result, 0);
    int64_t bytes = section_count(&made) * made.element.bytes;
    if (room && may_allocate) {
        free(room);
    } else if (room && bytes <= got.bytes) {
        copy_run(room, result->base, (size_t)bytes);
        free(result->base);
        result->base = room;
    }
    return fetch_components(from, &got);
}

ENTRY(void, get_from_remote, coarray *of, const descriptor *shape, const size_t *length, int image,
      size_t bytes, void **scalar, size_t *result_length, descriptor *array, bool may_allocate, int index,
      void *subscripts, size_t subscript_bytes, int *stat, const uintptr_t *handle, const int *number)
{
    (void)length; /* it is the same variable as `result_length` */
    if (UNLIKELY(of == &accessor_subscripts)) {
        accessor_get_subscript(index, array);
        return;
    }
    coindexed from = {.index = index, shape, subscripts, subscript_bytes, result_length};
    fault_report(find(&from, (selector){of, image, stat, handle, number}) &&
                     (array ? get_array(&from, array, may_allocate) : get_scalar(&from, bytes, scalar)),
                 (outcome){.stat = stat});
}

ENTRY(void, send_to_remote, coarray *of, const descriptor *shape, size_t *length, int image, size_t bytes,
      void *scalar, const size_t *given_length, descriptor *array, int index, void *subscripts,
      size_t subscript_bytes, int *stat, const uintptr_t *handle, const int *number)
{
    coindexed to = {.index = index, shape, subscripts, subscript_bytes, length};
    fault_report(
        find(&to, (selector){of, image, stat, handle, number}) &&
            accessor_put(&to,
                         &(value){scalar, array, (int64_t)(given_length ? bytes * *given_length : bytes),
                                  given_length, false},
                         stat),
        (outcome){.stat = stat});
}

void by_accessor_between(coindexed to, selector target, coindexed from, selector source, size_t bytes,
                         bool is_scalar)
{
    size_t length = from.length ? *from.length : 0;
    if (from.length) from.length = &length;
    descriptor array = {0};
    value got = {NULL, is_scalar ? NULL : &array, is_scalar ? (int64_t)bytes : GUESS_BYTES, from.length,
                 false};
    const coarray *of = source.of;
    /* For a scalar in an array coarray, the compiler gives the size of something else. */
    if (is_scalar && !got.length && of && (from.shape || of->bytes != of->element_bytes)) {
        got.is_bound = !of->is_intrinsic;
        got.bytes = got.is_bound && of->element_bytes < SCALAR_BOUND ? SCALAR_BOUND : of->element_bytes;
    }
    message answer;
    message_begin(&answer);
    bool good = find(&from, source) && accessor_get(&from, &got, &answer);
    fault_report(good, (outcome){.stat = source.stat});
    if (good)
        fault_report(find(&to, target) && accessor_put(&to, &got, target.stat),
                     (outcome){.stat = target.stat});
    free(array.base);
    message_end(&answer);
}

int32_t by_accessor_is_present(coindexed on, selector named, bool scalar_by_pointer)
{
    const coarray *of = named.of;
    if (!of) return false;
    const team *in = job.current;
    while (in && in != of->pool->owner) in = in->parent;
    if (!in && named.image == job.current->me + 1)
        return true; /* MOVE_ALLOC has kept it past END TEAM, and gfortran 16 asks for the variable itself */
    int32_t present = false;
    if (allocation_shape(of)->rank) on.shape = allocation_shape(of);
    bool is_scalar = !on.shape && (of->holder || of->bytes == of->element_bytes);
    fault_report(find(&on, named) && accessor_is_present(&on, is_scalar && scalar_by_pointer, &present),
                 (outcome){0});
    return present;
}
