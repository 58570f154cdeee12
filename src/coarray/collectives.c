/* The collective subroutines. One with STAT= first finds out whether all images are active. For one without,
 * see image_watch_collectives(). */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "operation.h"
#include "section.h"
#include "sync.h"

enum { GATHERED_MAX = 64 << 10, ALL_IMAGES = 0, ADDRESS_MIN = 1 << 16 };

/* The engine's type. gfortran describes real(10) exactly as it does real(16). */
static rma_type type_of(element it)
{
    int size = __builtin_ctzll((uint64_t)it.bytes);
    switch (it.type) {
    case TYPE_INTEGER: return (rma_type)(RMA_INT8 + size);
    case TYPE_UNSIGNED: return (rma_type)(RMA_UINT8 + size);
    case TYPE_REAL: return it.bytes == 4 ? RMA_FLOAT32 : it.bytes == 8 ? RMA_FLOAT64 : RMA_FLOAT128;
    default:
        return it.bytes == 8    ? RMA_COMPLEX_FLOAT32
               : it.bytes == 16 ? RMA_COMPLEX_FLOAT64
                                : RMA_COMPLEX_FLOAT128;
    }
}

/* Where its padding is zero, a real(10) shows by looking like a real(16) below 1e-4940. */
static void refuse_extended(const char *name, const char *data, int64_t count, element it)
{
    if (RMA_LONG_DOUBLE_DIGITS != 64 || it.bytes != (it.type == TYPE_REAL      ? 16
                                                     : it.type == TYPE_COMPLEX ? 32
                                                                               : -1))
        return;
    for (const uint64_t *each = (const void *)data; (const char *)each < data + count * it.bytes; each += 2)
        if (each[0] >> 63 && each[1] && each[1] <= UINT16_MAX)
            FATAL("%s cannot take kind 10, which gfortran passes as if it were kind 16", name);
}

static void fold(const operation *how, char *all, int64_t count, int64_t stride)
{
    for (int rank = 1; rank < job.current->size; rank++) how->apply(how, all, all + rank * stride, count);
}

/* In the order of the images. Each reduces all of a small array, or one slice of a large one. */
static void reduce_by_function(const operation *how, char *data, int64_t count)
{
    const team *in = job.current;
    int64_t bytes = count * how->element.bytes, slice = (count + in->size - 1) / in->size,
            slice_bytes = slice * how->element.bytes;
    if (count == 1 || bytes * in->size <= GATHERED_MAX) {
        char *all = must_allocate(bytes * in->size);
        must(rma_allgather(in->ranks, data, all, bytes));
        fold(how, all, count, bytes);
        memcpy(data, all, (size_t)bytes);
        free(all);
        return;
    }
    char *padded = must_allocate_zeroed(2 * in->size, (size_t)slice_bytes),
         *slices = padded + in->size * slice_bytes;
    must(rma_alltoall(in->ranks, memcpy(padded, data, (size_t)bytes), slices, slice_bytes));
    fold(how, slices, count - in->me * slice < slice ? count - in->me * slice : slice, slice_bytes);
    must(rma_allgather(in->ranks, slices, padded, slice_bytes));
    memcpy(data, padded, (size_t)bytes);
    free(padded);
}

/* Without `how` it is a broadcast from `image`. */
static bool collective(const char *name, const descriptor *array, int image, operation *how, int64_t length,
                       const int *stat)
{
    team *in = job.current;
    section all;
    section_of_descriptor(&all, array, 0);
    element it = all.element;
    /* gfortran broadcasts a derived type by components, and sets no span in the vectors that it makes for
     * them. */
    if (!how && array->rank == 1 && array->dimensions->lower == 1 && array->dimensions->stride == 1)
        all.axes->stride = it.bytes;
    bool by_function = how && (how->function || it.type == TYPE_CHARACTER);
    if (by_function) {
        how->element = (element){it.type,
                                 it.type != TYPE_CHARACTER ? 0
                                 : it.bytes == 4 * length  ? 4
                                                           : 1,
                                 it.bytes};
        if (!operation_prepare(how)) return false;
    }
    if (((!how || image != ALL_IMAGES) && !image_check(in, image)) || (stat && !sync_team(in, name)))
        return false;
    int64_t count = array->base ? section_count(&all) : 0, bytes = count * it.bytes;
    char *data = section_is_packed(&all) || !bytes ? all.base : must_allocate(bytes);
    if (data != all.base) section_pack(&all, data);
    if (how) refuse_extended(name, data, count, it);
    in->collectives++;
    if (!how || !bytes)
        must(rma_broadcast(in->ranks, data, bytes, how ? 0 : image - 1));
    else if (by_function)
        reduce_by_function(how, data, count);
    else if (image == ALL_IMAGES)
        must(rma_allreduce(in->ranks, data, data, count, type_of(it), how->op));
    else
        must(rma_reduce(in->ranks, data, data, count, type_of(it), how->op, image - 1));
    if (data == all.base) return true;
    section_unpack(&all, data);
    free(data);
    return true;
}

/* gfortran passes these calls an ERRMSG= variable of fixed length by value, unless it is a dummy argument.
 * Such a one cannot be set, and the later arguments then come in other places. */
static void report(bool succeeded, int *stat, char *message, size_t room)
{
    if (!succeeded) {
        size_t into_page = (uintptr_t)message % (uintptr_t)sysconf(_SC_PAGESIZE);
        if ((uintptr_t)message < ADDRESS_MIN || room >= ADDRESS_MIN ||
            msync(message - into_page, into_page + room, MS_ASYNC) != 0)
            message = NULL;
    }
    fault_report(succeeded, (outcome){stat, message, room});
}

static int64_t true_length(const char *message, int length)
{
    return message && (uintptr_t)message < ADDRESS_MIN ? (int64_t)(uintptr_t)message : length;
}

ENTRY(void, co_broadcast, descriptor *array, int image, int *stat, char *message, size_t room)
{
    report(collective("CO_BROADCAST", array, image, NULL, 0, stat), stat, message, room);
}

ENTRY(void, co_sum, descriptor *array, int image, int *stat, char *message, size_t room)
{
    report(collective("CO_SUM", array, image, &(operation){.op = RMA_SUM}, 0, stat), stat, message, room);
}

ENTRY(void, co_min, descriptor *array, int image, int *stat, char *message, int length, size_t room)
{
    report(
        collective("CO_MIN", array, image, &(operation){.op = RMA_MIN}, true_length(message, length), stat),
        stat, message, room);
}

ENTRY(void, co_max, descriptor *array, int image, int *stat, char *message, int length, size_t room)
{
    report(
        collective("CO_MAX", array, image, &(operation){.op = RMA_MAX}, true_length(message, length), stat),
        stat, message, room);
}

ENTRY(void, co_reduce, descriptor *array, void (*function)(void), int flags, int image, int *stat,
      char *message, int length, size_t room)
{
    report(collective("CO_REDUCE", array, image, &(operation){.function = function, .flags = flags},
                      true_length(message, length), stat),
           stat, message, room);
}
