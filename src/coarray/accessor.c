/* A function runs in the calling image if the coarray is mapped there and can hold no addresses. Otherwise it
 * runs in the image that has the coarray, for one request. */
#include "accessor.h"

#include <stdlib.h>
#include <string.h>

#include "../copy/copy.h"
#include "allocation.h"
#include "component.h"

/* The third and later arguments differ, but all are words. */
typedef void getter(void *subscripts, const int *image, void *result, int32_t *allocated, void *object,
                    void *token, size_t offset, size_t *result_length, const size_t *length);
typedef void setter(void *subscripts, const int *image, void *object, const void *given, void *token,
                    size_t offset, const size_t *length, const size_t *given_length);
typedef void tester(void *subscripts, const int *image, int32_t *present, void *object, void *token,
                    size_t offset);

typedef struct function {
    int hash;
    union {
        getter *get;
        setter *set;
        tester *test;
    };
} function;

static function *functions;
static int function_count;

coarray accessor_subscripts;
static _Thread_local __attribute__((tls_model("initial-exec"))) void *current_subscripts;

ENTRY(void, register_accessor, int hash, getter *code)
{
    if (!(function_count & (function_count + 1)) &&
        !(functions = realloc(functions, 2 * ((size_t)function_count + 1) * sizeof *functions)))
        FATAL("no memory for the compiler's accessor functions");
    functions[function_count++] = (function){hash, {code}};
}

ENTRY(void, register_accessors_finish, void)
{
}

/* Each reference asks once. */
ENTRY(int, get_remote_function_index, int hash)
{
    for (int i = 0; i < function_count; i++)
        if (functions[i].hash == hash) return i;
    FATAL("the compiler has not registered the accessor function %d", hash);
}

typedef enum accessor_task { TASK_GET, TASK_PUT, TASK_PRESENCE, TASK_PRESENCE_BY_POINTER } accessor_task;

/* A function's arguments, with this process's addresses. */
typedef struct run {
    int index, image;
    void *subscripts, *object;
    range memory; /* the coarray */
    bool is_intrinsic;
    size_t *length;
} run;

/* Checks a scalar that has been found, and cuts off what lies past its object. A substring comes with the
 * length of its whole variable. */
static bool measure(const run *it, value *found)
{
    enum { PAGE = 4096, LARGEST_NUMBER = 32 };
    if (found->length) found->bytes *= (int64_t)*found->length;
    range touched = {found->scalar, found->scalar + found->bytes};
    bool inside = touched.low >= it->memory.low && touched.low < it->memory.high;
    if (LIKELY(inside && touched.high <= it->memory.high) || !found->bytes) return true;
    if (it->is_intrinsic && !(inside && found->length))
        return place_fault_outside(it->image, touched, it->memory, "coarray");
    if (!touched.low)
        return fault(STAT_NOT_ALLOCATED, "a component of a coarray is not allocated on image %d", it->image);
    char *end = inside                             ? it->memory.high
                : found->is_bound || found->length ? component_block(touched.low).high
                                                   : NULL;
    if (!end && found->is_bound)
        end = (char *)((((uintptr_t)touched.low + LARGEST_NUMBER - 1) | (PAGE - 1)) + 1);
    if (end && end < touched.high) found->bytes = end - touched.low;
    return true;
}

static bool run_getter(const run *it, value *result)
{
    int32_t allocated;
    current_subscripts = it->subscripts;
    if (result->array) result->array->base = NULL;
    functions[it->index].get(it->subscripts, &it->image,
                             result->array ? (void *)result->array : (void *)&result->scalar, &allocated,
                             it->object, &accessor_subscripts, 0, it->length, it->length);
    return result->array || measure(it, result);
}

static void run_setter(const run *it, const value *given)
{
    current_subscripts = it->subscripts;
    functions[it->index].set(it->subscripts, &it->image, it->object,
                             given->array ? (void *)given->array : given->scalar, &accessor_subscripts, 0,
                             it->length, given->length);
}

void accessor_get_subscript(int index, descriptor *result)
{
    run_getter(&(run){.index = index, .object = current_subscripts}, &(value){.array = result});
}

/* The descriptor that a function takes, for a coarray whose memory starts at `memory`. */
static void *rebase(descriptor *made, const coindexed *it, char *memory)
{
    const coarray *of = it->at.of;
    const descriptor *shape = it->shape;
    if (!shape) return memory;
    /* The compiler sometimes describes a temporary copy. */
    if (UNLIKELY(shape->base < of->memory || shape->base > of->memory + of->bytes))
        shape = allocation_shape(of);
    memcpy(made, shape, descriptor_bytes(shape->rank));
    made->base = (char *)((uintptr_t)memory + (uintptr_t)(shape->base - of->memory));
    return made;
}

static bool runs_here(const coindexed *it, run *made, descriptor *shape)
{
    const coarray *of = it->at.of;
    if (!it->at.mapped || (!of->is_intrinsic && !place_is_own(&it->at))) return false;
    place_settle(&it->at);
    *made = (run){it->index,
                  it->at.image,
                  it->subscripts,
                  rebase(shape, it, it->at.mapped),
                  {it->at.mapped, it->at.mapped + of->bytes},
                  of->is_intrinsic,
                  it->length};
    return true;
}

/* Requests. Positions are in the payload, and 0 for what is absent. */

typedef struct accessor_request {
    accessor_task task;
    int index, hash, image;
    bool has_length, has_given_length, is_array, is_bound, is_intrinsic;
    size_t length, given_length;
    int64_t offset, coarray_bytes, scalar_bytes;
    int64_t shape, subscripts, subscript_bytes, array, data;
} accessor_request;

/* A vector subscript of unknown size is an allocatable array among the subscripts' values. The compiler does
 * not say where, but nothing else there looks like its descriptor. */
static descriptor *next_vector(char *subscripts, int64_t bytes, int64_t *position)
{
    for (; *position + (int64_t)descriptor_bytes(1) <= bytes; *position += (int64_t)sizeof(void *)) {
        descriptor *it = (descriptor *)(void *)(subscripts + *position);
        if (it->rank != 1 || it->type != TYPE_INTEGER || it->version || !it->base ||
            it->element_bytes - 1 >= 16 || it->dimensions->stride != 1 ||
            it->offset != -it->dimensions->lower)
            continue;
        *position += (int64_t)descriptor_bytes(1);
        return it;
    }
    return NULL;
}

static int64_t array_bytes(const descriptor *array)
{
    int64_t bytes = (int64_t)array->element_bytes;
    for (int i = 0; i < array->rank; i++) bytes *= dimension_count(&array->dimensions[i]);
    return bytes;
}

static void write_subscripts(message *to, accessor_request *head, const coindexed *it)
{
    head->subscript_bytes = (int64_t)it->subscript_bytes;
    head->subscripts = message_add(to, it->subscripts, head->subscript_bytes);
    int64_t position = 0;
    for (const descriptor *each; (each = next_vector(it->subscripts, head->subscript_bytes, &position));) {
        int64_t values = message_add(to, each->base, array_bytes(each));
        memcpy(to->data + head->subscripts + ((const char *)each - (char *)it->subscripts), &values,
               sizeof values);
    }
}

static void write_value(message *to, accessor_request *head, const value *given)
{
    head->has_given_length = given->length;
    head->given_length = given->length ? *given->length : 0;
    if (!given->array) {
        head->data = message_add(to, given->scalar, given->bytes);
        return;
    }
    section all;
    section_of_descriptor(&all, given->array, 0);
    head->array = message_add(to, NULL, (int64_t)descriptor_bytes(all.rank));
    head->data = message_add(to, NULL, array_bytes(given->array));
    section_pack(&all, to->data + head->data);
    section_packed(&all, &all, NULL, all.element);
    section_describe(&all, (descriptor *)(void *)(to->data + head->array));
}

/* Without an `answer` it does not wait. */
static bool send(const coindexed *it, accessor_task task, const value *data, int64_t expected,
                 message *answer)
{
    const coarray *of = it->at.of;
    message request;
    descriptor shape;
    accessor_request head = {task,
                             it->index,
                             functions[it->index].hash,
                             it->at.image,
                             it->length,
                             false,
                             data && data->array,
                             data && data->is_bound,
                             of->is_intrinsic,
                             it->length ? *it->length : 0,
                             .offset = place_offset(&it->at, of->memory),
                             .coarray_bytes = of->bytes,
                             .scalar_bytes = data ? data->bytes : 0};
    message_begin(&request);
    message_add(&request, NULL, sizeof head);
    if (rebase(&shape, it, NULL))
        head.shape = message_add(&request, &shape, (int64_t)descriptor_bytes(shape.rank));
    if (it->subscripts) write_subscripts(&request, &head, it);
    if (task == TASK_PUT) write_value(&request, &head, data);
    memcpy(request.data, &head, sizeof head);
    bool good = answer ? message_ask(&it->at, HANDLER_ACCESSOR, &request, expected, answer)
                       : message_tell(&it->at, HANDLER_ACCESSOR, &request);
    message_end(&request);
    return good;
}

/* An answer is the data, then an array's descriptor, then the length. */
static bool serve_get(rma_invocation *call, const accessor_request *asked, const run *it)
{
    descriptor array = {0};
    value result = {NULL, asked->is_array ? &array : NULL, asked->scalar_bytes, it->length, asked->is_bound};
    if (!run_getter(it, &result)) return false;
    size_t bytes = (size_t)(result.array ? array_bytes(&array) : result.bytes),
           shape = result.array ? sizeof array : 0;
    char *answer = message_answer(call, (int64_t)(bytes + shape + sizeof(size_t)));
    if (answer) {
        if (bytes) copy_run(answer, result.array ? array.base : result.scalar, bytes);
        memcpy(answer + bytes, &array, shape);
        memcpy(answer + bytes + shape, it->length ? it->length : &asked->length, sizeof(size_t));
    }
    free(array.base);
    return true;
}

static int32_t run_tester(const run *it, bool by_pointer)
{
    int32_t present;
    current_subscripts = it->subscripts;
    functions[it->index].test(it->subscripts, &it->image, &present,
                              by_pointer ? (void *)&it->object : it->object, &accessor_subscripts, 0);
    return present;
}

rma_status accessor_serve(rma_invocation *call)
{
    const accessor_request *asked = call->payload;
    char *payload = (char *)call->payload,
         *memory = (char *)call->base + asked->offset; /* it is this call's own copy */
    size_t length = asked->length;
    run it = {asked->index,
              asked->image,
              asked->subscripts ? payload + asked->subscripts : NULL,
              memory,
              {memory, memory + asked->coarray_bytes},
              asked->is_intrinsic,
              asked->has_length ? &length : NULL};
    if (it.index >= function_count || functions[it.index].hash != asked->hash)
        return message_served(call, fault(STAT_INVALID, "image %d runs another program", it.image));

    if (asked->shape) {
        descriptor *shape = it.object = payload + asked->shape;
        shape->base = memory + (uintptr_t)shape->base;
    }
    int64_t position = 0;
    for (descriptor *each; (each = next_vector(it.subscripts, asked->subscript_bytes, &position));)
        each->base = payload + (uintptr_t)each->base;
    if (asked->task == TASK_GET) return message_served(call, serve_get(call, asked, &it));
    if (asked->task == TASK_PUT) {
        value given = {payload + asked->data,
                       asked->array ? (descriptor *)(void *)(payload + asked->array) : NULL, 0,
                       asked->has_given_length ? &asked->given_length : NULL, false};
        if (given.array) given.array->base = given.scalar;
        run_setter(&it, &given);
    } else {
        memcpy(message_answer(call, sizeof(int32_t)),
               &(int32_t){run_tester(&it, asked->task == TASK_PRESENCE_BY_POINTER)}, sizeof(int32_t));
    }
    return message_served(call, true);
}

bool accessor_get(const coindexed *from, value *result, message *answer)
{
    run here;
    descriptor shape;
    if (runs_here(from, &here, &shape)) return run_getter(&here, result);
    size_t shape_bytes = result->array ? sizeof shape : 0;
    int64_t expected = result->array    ? result->bytes
                       : result->length ? (int64_t)sizeof answer->small / 2
                                        : result->bytes;
    if (!send(from, TASK_GET, result, expected + (int64_t)(shape_bytes + sizeof(size_t)), answer))
        return false;
    size_t bytes = (size_t)answer->bytes - shape_bytes - sizeof(size_t);
    if (from->length) memcpy(from->length, answer->data + bytes + shape_bytes, sizeof(size_t));
    if (!result->array) {
        result->scalar = answer->data;
        result->bytes = (int64_t)bytes;
        return true;
    }
    memcpy(&shape, answer->data + bytes, sizeof shape);
    shape.base = message_keep(answer, (int64_t)bytes);
    memcpy(result->array, &shape, descriptor_bytes(shape.rank));
    return true;
}

/* The functions assume that the two sides do not overlap, and a request has a copy. */
static bool may_overlap(const coindexed *to, const value *given)
{
    const char *data = given->array ? given->array->base : given->scalar;
    return place_is_own(&to->at) && given->array &&
           (!to->at.of->is_intrinsic ||
            (data >= to->at.of->memory && data < to->at.of->memory + to->at.of->bytes));
}

bool accessor_put(const coindexed *to, const value *given, bool waits)
{
    run here;
    descriptor shape;
    if (!may_overlap(to, given) && runs_here(to, &here, &shape)) {
        run_setter(&here, given);
        return true;
    }
    message answer;
    message_begin(&answer);
    return send(to, TASK_PUT, given, 0, waits ? &answer : NULL);
}

bool accessor_is_present(const coindexed *on, bool by_pointer, int32_t *present)
{
    message answer;
    message_begin(&answer);
    if (!send(on, by_pointer ? TASK_PRESENCE_BY_POINTER : TASK_PRESENCE, NULL, sizeof *present, &answer))
        return false;
    memcpy(present, answer.data, sizeof *present);
    return true;
}
