/* From gfortran 15: assignments whose coindexed side is an accessor function. */
#include <stdlib.h>
#include <string.h>

#include "accessor.h"
#include "allocation.h"
#include "component.h"
#include "team.h"

enum { TEXTS = 32, GUESS_BYTES = 1024, SCALAR_BOUND = 4096 };

static bool find(coindexed *it, coarray *of, int image, const uintptr_t *handle, const int *number,
                 const int *stat)
{
    const team *in = team_select(handle, number, &image);
    return in && place_find(&it->at, of, in, image) && place_is_alive(&it->at, stat);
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
        memcpy(room, result->base, (size_t)bytes);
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
    fault_report(find(&from, of, image, handle, number, stat) &&
                     (array ? get_array(&from, array, may_allocate) : get_scalar(&from, bytes, scalar)),
                 (outcome){.stat = stat});
}

ENTRY(void, send_to_remote, coarray *of, const descriptor *shape, size_t *length, int image, size_t bytes,
      void *scalar, const size_t *given_length, descriptor *array, int index, void *subscripts,
      size_t subscript_bytes, int *stat, const uintptr_t *handle, const int *number)
{
    coindexed to = {.index = index, shape, subscripts, subscript_bytes, length};
    fault_report(
        find(&to, of, image, handle, number, stat) &&
            accessor_put(&to,
                         &(value){scalar, array, (int64_t)(given_length ? bytes * *given_length : bytes),
                                  given_length, false},
                         stat),
        (outcome){.stat = stat});
}

ENTRY(void, transfer_between_remotes, coarray *of, const descriptor *shape, size_t *length, int image,
      int index, void *subscripts, size_t subscript_bytes, coarray *source_of, const descriptor *source_shape,
      const size_t *source_length, int source_image, int source_index, void *source_subscripts,
      size_t source_subscript_bytes, size_t bytes, bool is_scalar, int *stat, int *source_stat,
      const uintptr_t *handle, const int *number, const uintptr_t *source_handle, const int *source_number)
{
    size_t got_length = source_length ? *source_length : 0;
    coindexed to = {.index = index, shape, subscripts, subscript_bytes, length};
    coindexed from = {.index = source_index,
                      source_shape,
                      source_subscripts,
                      source_subscript_bytes,
                      source_length ? &got_length : NULL};
    descriptor array = {0};
    value got = {NULL, is_scalar ? NULL : &array, is_scalar ? (int64_t)bytes : GUESS_BYTES, from.length,
                 false};
    /* For a scalar in an array coarray, the compiler gives the size of something else. */
    if (is_scalar && !got.length && source_of &&
        (source_shape || source_of->bytes != source_of->element_bytes)) {
        got.is_bound = !source_of->is_intrinsic;
        got.bytes =
            got.is_bound && source_of->element_bytes < SCALAR_BOUND ? SCALAR_BOUND : source_of->element_bytes;
    }
    message answer;
    message_begin(&answer);
    bool good = find(&from, source_of, source_image, source_handle, source_number, source_stat) &&
                accessor_get(&from, &got, &answer);
    fault_report(good, (outcome){.stat = source_stat});
    if (good)
        fault_report(find(&to, of, image, handle, number, stat) && accessor_put(&to, &got, stat),
                     (outcome){.stat = stat});
    free(array.base);
    message_end(&answer);
}

ENTRY(int32_t, is_present_on_remote, coarray *of, int image, int index, void *subscripts,
      size_t subscript_bytes)
{
    if (!of) return false;
    int32_t present = false;
    const descriptor *shape = allocation_shape(of);
    coindexed on = {.index = index, shape->rank ? shape : NULL, subscripts, subscript_bytes, NULL};
    fault_report(find(&on, of, image, NULL, NULL, NULL) && accessor_is_present(&on, &present), (outcome){0});
    return present;
}
