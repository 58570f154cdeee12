/* The put and get routines. */
#include "transfer.h"

/* The mapping of one element, or NULL. */
static ALWAYS_INLINE void *mapped(shmem_ctx_t ctx, const void *address, size_t size, int pe)
{
    const segment *in = segment_find(address, size);
    return LIKELY(in) ? place_pointer((place){in, NULL, world_pe(ctx, pe), (const char *)address - in->base})
                      : NULL;
}

static ALWAYS_INLINE void put_one(shmem_ctx_t ctx, void *dest, const void *value, size_t size, int pe)
{
    void *pointer = mapped(ctx, dest, size, pe);
    if (LIKELY(pointer))
        memcpy(pointer, value, size);
    else
        transfer_put(ctx, dest, value, size, pe, BLOCKING);
}

static ALWAYS_INLINE void get_one(shmem_ctx_t ctx, void *value, const void *source, size_t size, int pe)
{
    const void *pointer = mapped(ctx, source, size, pe);
    if (LIKELY(pointer))
        memcpy(value, pointer, size);
    else
        transfer_get(ctx, value, source, size, pe, BLOCKING);
    atomic_thread_fence(memory_order_acquire); /* blocking gets take effect in order */
}

static __attribute__((noinline)) void put_signal(shmem_ctx_t ctx, void *dest, const void *source,
                                                 size_t bytes, uint64_t *sig_addr, uint64_t value, int sig_op,
                                                 int pe, blocking mode)
{
    place signal = place_of(ctx, sig_addr, sizeof *sig_addr, pe);
    place to = bytes ? place_of(ctx, dest, bytes, pe) : signal;
    if (sig_op != SHMEM_SIGNAL_SET && sig_op != SHMEM_SIGNAL_ADD)
        job_fail("%d is neither SHMEM_SIGNAL_SET nor SHMEM_SIGNAL_ADD", sig_op);
    if ((uintptr_t)sig_addr % sizeof *sig_addr) job_fail("the signal at %p is misaligned", (void *)sig_addr);
    transfer_put_signal(&to, source, bytes, &signal, value,
                        sig_op == SHMEM_SIGNAL_SET ? RMA_REPLACE : RMA_SUM, mode);
}

/* clang-format off */
#define MOVE(NAME, CALL, T, SIZE, MODE) \
    ROUTINE_WITH_CTX(void, NAME, CALL(ctx, dest, source, bytes_of(nelems, SIZE), pe, MODE), \
                     T *dest, const T *source, size_t nelems, int pe)
#define SIGNAL(NAME, T, SIZE, MODE) \
    ROUTINE_WITH_CTX(void, NAME, \
                     put_signal(ctx, dest, source, bytes_of(nelems, SIZE), sig_addr, sig_value, sig_op, pe, MODE), \
                     T *dest, const T *source, size_t nelems, uint64_t *sig_addr, uint64_t sig_value, int sig_op, int pe)
#define CONTIGUOUS(PUT, GET, T, SIZE) \
    MOVE(PUT, transfer_put, T, SIZE, BLOCKING) MOVE(PUT##_nbi, transfer_put, T, SIZE, NONBLOCKING) \
    MOVE(GET, transfer_get, T, SIZE, BLOCKING) MOVE(GET##_nbi, transfer_get, T, SIZE, NONBLOCKING) \
    SIGNAL(PUT##_signal, T, SIZE, BLOCKING)    SIGNAL(PUT##_signal_nbi, T, SIZE, NONBLOCKING)
#define STRIDED(NAME, BLOCKS_NAME, CALL, T, SIZE) \
    ROUTINE_WITH_CTX(void, NAME, CALL(ctx, dest, source, &(strides){dst, sst, nelems, 1, SIZE}, pe), \
                     T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe) \
    ROUTINE_WITH_CTX(void, BLOCKS_NAME, CALL(ctx, dest, source, &(strides){dst, sst, nblocks, bsize, SIZE}, pe), \
                     T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t bsize, size_t nblocks, int pe)
#define SIGNAL_ALONE(NAME, OP) \
    ROUTINE_WITH_CTX(void, NAME, put_signal(ctx, NULL, NULL, 0, sig_addr, signal, OP, pe, NONBLOCKING), \
                     uint64_t *sig_addr, uint64_t signal, int pe)

#define TYPED(N, T, A) \
    CONTIGUOUS(N##_put, N##_get, T, sizeof(T)) \
    STRIDED(N##_iput, N##_ibput, transfer_iput, T, sizeof(T)) STRIDED(N##_iget, N##_ibget, transfer_iget, T, sizeof(T)) \
    ROUTINE_WITH_CTX(void, N##_p, put_one(ctx, dest, &value, sizeof value, pe), T *dest, T value, int pe) \
    ROUTINE_WITH_CTX(T, N##_g, T value; get_one(ctx, &value, source, sizeof value, pe); return value, \
                     const T *source, int pe)
#define SIZED(BITS) \
    CONTIGUOUS(put##BITS, get##BITS, void, BITS / 8) \
    STRIDED(iput##BITS, ibput##BITS, transfer_iput, void, BITS / 8) \
    STRIDED(iget##BITS, ibget##BITS, transfer_iget, void, BITS / 8)

SHMEM_RMA_TYPES_(TYPED, )
SHMEM_SIZES_(SIZED)
CONTIGUOUS(putmem, getmem, void, 1)
SIGNAL_ALONE(signal_add, SHMEM_SIGNAL_ADD)
SIGNAL_ALONE(signal_set, SHMEM_SIGNAL_SET)
/* clang-format on */
