/* Puts, gets and updates. */
#include "../copy/copy.h"
#include "completion.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

/* What a call does, apart from its shape. */
typedef struct transfer {
    action kind;
    int process;
    armci_hdl_t *handle;
    rma_type type;
    int size;
    const void *scale; /* NULL for 1 */
} transfer;

static inline transfer copying(action kind, int process, armci_hdl_t *handle)
{
    if (kind == GET) job_turn_mpi_if_due();
    return (transfer){kind, process, handle, RMA_BYTE, 1, NULL};
}

static inline transfer adding(int type, const void *scale, int process, armci_hdl_t *handle)
{
#define SCALED(T, code)                                                                 \
    (transfer)                                                                          \
    {                                                                                   \
        UPDATE, process, handle, code, sizeof(T), *(const T *)scale == 1 ? NULL : scale \
    }
    switch (scale ? type : -1) {
    case ARMCI_ACC_INT: return SCALED(int, RMA_INT);
    case ARMCI_ACC_LNG: return SCALED(long, RMA_LONG);
    case ARMCI_ACC_FLT: return SCALED(float, RMA_FLOAT);
    case ARMCI_ACC_DBL: return SCALED(double, RMA_DOUBLE);
    case ARMCI_ACC_CPL: return SCALED(float complex, RMA_COMPLEX_FLOAT32);
    case ARMCI_ACC_DCP: return SCALED(double complex, RMA_COMPLEX_FLOAT64);
    default: job_fail("an accumulate has no scale, or %d is none of the ARMCI_ACC_* types", type);
    }
}

/* Boxes */

typedef struct box {
    rma_strided shape;
    int64_t counts[RMA_DIMENSIONS_MAX], local[RMA_DIMENSIONS_MAX], remote[RMA_DIMENSIONS_MAX];
    int64_t bytes;
} box;

/* Leaves out the levels of one block. */
static inline void describe(box *made, const int *local, const int *remote, const int *counts, int levels)
{
    if (UNLIKELY((unsigned)levels > RMA_DIMENSIONS_MAX))
        job_fail("a strided call has 0 to %d levels, not %d", RMA_DIMENSIONS_MAX, levels);
    int kept = 0;
    bool bad = (made->bytes = counts[0]) < 0;
    for (int i = 0; i < levels; i++) {
        bad |= counts[i + 1] < 0 || __builtin_mul_overflow(made->bytes, counts[i + 1], &made->bytes);
        made->counts[kept] = counts[i + 1];
        made->local[kept] = local[i];
        made->remote[kept] = remote[i];
        kept += counts[i + 1] != 1;
    }
    if (UNLIKELY(bad)) job_fail("a transfer's counts are negative or too large");
    made->shape = (rma_strided){counts[0], kept, made->counts, made->local, made->remote};
}

typedef struct span {
    int64_t low, high;
} span;

static span span_of(const rma_strided *shape, const int64_t *strides, int64_t start)
{
    span all = {start, start + shape->length};
    for (int i = 0; i < shape->dimensions; i++)
        *(strides[i] < 0 ? &all.low : &all.high) += (shape->counts[i] - 1) * strides[i];
    return all;
}

/* Moves `packed` past what it has copied. */
static void copy_box(const rma_strided *shape, int dimensions, char *array, char **packed, bool packs)
{
    if (!dimensions) {
        copy_run(packs ? *packed : array, packs ? array : *packed, (size_t)shape->length);
        *packed += shape->length;
    }
    for (int64_t i = 0; dimensions && i < shape->counts[dimensions - 1]; i++)
        copy_box(shape, dimensions - 1, array + i * shape->local[dimensions - 1], packed, packs);
}

/* A process may name a buffer in the very memory that it accesses. This gives a packed stand-in for that
 * buffer, or NULL if it is apart. */
static inline char *copy_if_overlapping(box *all, char *local, const char *remote)
{
    span from = span_of(&all->shape, all->local, (intptr_t)local),
         to = span_of(&all->shape, all->remote, (intptr_t)remote);
    if (LIKELY(from.high <= to.low || to.high <= from.low)) return NULL;
    char *copy = job_allocate((size_t)all->bytes, 1);
    copy_box(&all->shape, all->shape.dimensions, local, &(char *){copy}, true);
    all->shape.local = NULL;
    return copy;
}

static inline rma_status start_box(const transfer *how, const place *to, void *local,
                                   const rma_strided *shape, rma_request **request)
{
    rma_win *win = to->in->win;
    /* One element is an atomic instruction where the memory is mapped. */
    if (how->scale && !shape->dimensions && shape->length == how->size && to->part->completes == AT_ONCE) {
        double complex product;
        *request = NULL;
        must(
            rma_reduce_local(memcpy(&product, local, (size_t)how->size), how->scale, 1, how->type, RMA_PROD));
        return rma_accumulate(win, to->rank, to->offset, &product, 1, how->type, RMA_SUM);
    }
    if (shape->dimensions || how->scale || shape->length % how->size)
        return how->kind == PUT   ? rma_put_strided(win, to->rank, to->offset, local, shape, request)
               : how->kind == GET ? rma_get_strided(win, to->rank, to->offset, local, shape, request)
                                  : rma_accumulate_strided(win, to->rank, to->offset, local, shape, how->type,
                                                           RMA_SUM, how->scale, request);
    return how->kind == PUT   ? rma_rput(win, to->rank, to->offset, local, shape->length, request)
           : how->kind == GET ? rma_rget(win, to->rank, to->offset, local, shape->length, request)
                              : rma_raccumulate(win, to->rank, to->offset, local, shape->length / how->size,
                                                how->type, RMA_SUM, request);
}

static int move_S(transfer how, RMA_ARMCI_SHAPE_S)
{
    bool gets = how.kind == GET;
    char *local = gets ? destination : source, *remote = gets ? source : destination;
    rma_request *request;
    box all;
    describe(&all, gets ? destination_strides : source_strides, gets ? source_strides : destination_strides,
             counts, levels);
    if (!all.bytes) return 0;
    job_lock();
    place to = memory_find(remote, how.process);
    if (to.part->completes == LATER) {
        span there = span_of(&all.shape, all.remote, to.offset);
        completion_order(&to, how.kind, there.low, there.high);
    }
    char *copy =
        job.domains[how.process] != job.domains[job.rank] ? NULL : copy_if_overlapping(&all, local, remote);
    must(start_box(&how, &to, copy ? copy : local, &all.shape, &request));
    job_unlock();
    completion_take(request, how.process, copy ? BLOCKING : how.handle);
    if (LIKELY(!copy)) return 0;
    all.shape.local = all.local;
    if (gets) copy_box(&all.shape, all.shape.dimensions, local, &(char *){copy}, false);
    free(copy);
    return 0;
}

static int move_(transfer how, RMA_ARMCI_SHAPE)
{
    return move_S(how, source, NULL, destination, NULL, &bytes, 0);
}

/* Vectors */

/* Moves as many of the blocks as lie in the first one's allocation, and returns their number. The arrays of
 * addresses serve as offsets. */
static int move_blocks(const transfer *how, void *const *local, void *const *remote, int bytes, int count)
{
    rma_request *request;
    job_lock();
    place to = memory_find(*remote, how->process);
    int64_t start = (intptr_t)*remote - to.offset;
    span there = {to.offset, to.offset};
    int run = 1;
    for (int64_t offset;
         run < count && (uint64_t)(offset = (intptr_t)remote[run] - start) < (uint64_t)to.part->bytes; run++)
        there = (span){offset < there.low ? offset : there.low, offset > there.high ? offset : there.high};
    if (to.part->completes == LATER) completion_order(&to, how->kind, there.low, there.high + bytes);
    rma_vector shape = {bytes, run, (const int64_t *)local, (const int64_t *)remote};
    must(how->kind == PUT   ? rma_put_vector(to.in->win, to.rank, -start, NULL, &shape, &request)
         : how->kind == GET ? rma_get_vector(to.in->win, to.rank, -start, NULL, &shape, &request)
                            : rma_accumulate_vector(to.in->win, to.rank, -start, NULL, &shape, how->type,
                                                    RMA_SUM, how->scale, &request));
    job_unlock();
    completion_take(request, how->process, how->handle);
    return run;
}

static int move_V(transfer how, RMA_ARMCI_SHAPE_V)
{
    armci_hdl_t all = {0};
    bool blocks = how.handle == BLOCKING;
    if (blocks) how.handle = &all;
    for (const armci_giov_t *each = vectors; each < vectors + count; each++) {
        void **local = how.kind == GET ? each->dst_ptr_array : each->src_ptr_array,
             **remote = how.kind == GET ? each->src_ptr_array : each->dst_ptr_array;
        for (int done = 0; done < each->ptr_array_len && each->bytes;)
            done += move_blocks(&how, local + done, remote + done, each->bytes, each->ptr_array_len - done);
    }
    return blocks ? PARMCI_Wait(&all) : 0;
}

/* The calls */

#define DEFINE_TRANSFER(name, form, shape, how, leading, ...)                    \
    CALL(int, name##form, leading() shape, int process)                          \
    {                                                                            \
        armci_hdl_t *handle = BLOCKING;                                          \
        return move_##form(how, __VA_ARGS__);                                    \
    }                                                                            \
    CALL(int, Nb##name##form, leading() shape, int process, armci_hdl_t *handle) \
    {                                                                            \
        return move_##form(how, __VA_ARGS__);                                    \
    }
#define NOTHING()
#define TYPE_AND_SCALE() int type, void *scale,
#define DEFINE_TRANSFERS(form, suffix, ...)                                                                  \
    DEFINE_TRANSFER(Put, form, RMA_ARMCI_SHAPE##suffix, copying(PUT, process, handle), NOTHING, __VA_ARGS__) \
    DEFINE_TRANSFER(Get, form, RMA_ARMCI_SHAPE##suffix, copying(GET, process, handle), NOTHING, __VA_ARGS__) \
    DEFINE_TRANSFER(Acc, form, RMA_ARMCI_SHAPE##suffix, adding(type, scale, process, handle),                \
                    TYPE_AND_SCALE, __VA_ARGS__)
DEFINE_TRANSFERS(, , source, destination, bytes)
DEFINE_TRANSFERS(S, _S, source, source_strides, destination, destination_strides, counts, levels)
DEFINE_TRANSFERS(V, _V, vectors, count)

#define DEFINE_VALUE_CALLS(Name, T)                                                           \
    CALL(int, PutValue##Name, T value, void *destination, int process)                        \
    {                                                                                         \
        return PARMCI_Put(&value, destination, sizeof value, process);                        \
    }                                                                                         \
    CALL(int, NbPutValue##Name, T value, void *destination, int process, armci_hdl_t *handle) \
    {                                                                                         \
        (void)handle;                                                                         \
        return PARMCI_Put(&value, destination, sizeof value, process);                        \
    }                                                                                         \
    CALL(T, GetValue##Name, void *source, int process)                                        \
    {                                                                                         \
        T value;                                                                              \
        PARMCI_Get(source, &value, sizeof value, process);                                    \
        return value;                                                                         \
    }
RMA_ARMCI_VALUES(DEFINE_VALUE_CALLS)

CALL(int, PutS_flag, RMA_ARMCI_SHAPE_S, int *flag, int value, int process)
{
    rma_request *request;
    PARMCI_PutS(source, source_strides, destination, destination_strides, counts, levels, process);
    must(rma_order(job.context));
    job_lock();
    place to = memory_find(flag, process);
    if (to.part->completes == LATER)
        completion_order(&to, UPDATE, to.offset, to.offset + (int64_t)sizeof value);
    must(rma_raccumulate(to.in->win, to.rank, to.offset, &value, 1, RMA_INT, RMA_REPLACE, &request));
    job_unlock();
    completion_take(request, process, BLOCKING);
    rma_push(job.context);
    return 0;
}

CALL(int, Put_flag, RMA_ARMCI_SHAPE, int *flag, int value, int process)
{
    return PARMCI_PutS_flag(source, NULL, destination, NULL, &bytes, 0, flag, value, process);
}

CALL(int, Rmw, int op, void *local, void *remote, int value, int process)
{
    if ((unsigned)op > ARMCI_SWAP_LONG) job_fail("%d is none of the operations of ARMCI_Rmw()", op);
    bool is_long = op == ARMCI_FETCH_AND_ADD_LONG || op == ARMCI_SWAP_LONG, swaps = op >= ARMCI_SWAP;
    long wide = value;
    rma_request *request;
    job_turn_mpi_if_due();
    job_lock();
    place to = memory_find(remote, process);
    if (to.part->completes == LATER)
        completion_order(&to, UPDATE, to.offset, to.offset + (int64_t)(is_long ? sizeof wide : sizeof value));
    must(rma_rfetch_op(to.in->win, to.rank, to.offset,
                       swaps     ? local
                       : is_long ? (void *)&wide
                                 : &value,
                       local, is_long ? RMA_LONG : RMA_INT, swaps ? RMA_REPLACE : RMA_SUM, &request));
    job_unlock();
    completion_take(request, process, BLOCKING);
    return 0;
}

/* Local copies */

CALL(void, Copy, RMA_ARMCI_SHAPE)
{
    if (bytes > 0) copy_run(destination, source, (size_t)bytes);
}

static void copy_strided(void *array, int levels, const int *strides, const int *counts, char *packed,
                         bool packs)
{
    box all;
    describe(&all, strides, strides, counts, levels);
    if (all.bytes) copy_box(&all.shape, all.shape.dimensions, array, &packed, packs);
}

void armci_write_strided(void *array, int levels, int *strides, int *counts, char *packed)
{
    copy_strided(array, levels, strides, counts, packed, true);
}

void armci_read_strided(void *array, int levels, int *strides, int *counts, char *packed)
{
    copy_strided(array, levels, strides, counts, packed, false);
}
