/* Barriers, and the collectives that move data. None writes to a PE before that PE has called it. */
#include "active_set.h"
#include "context.h"
#include "team.h"
#include "transfer.h"

#define TEAM(handle) (&team_of(handle)->group)

ROUTINE(int, team_sync, shmem_team_t team)
{
    group_sync(TEAM(team));
    return 0;
}

ROUTINE(void, sync_all, void)
{
    group_sync(TEAM(SHMEM_TEAM_WORLD));
}

ROUTINE(void, barrier_all, void)
{
    context_quiet_all();
    pshmem_sync_all();
}

ROUTINE(void, sync, int PE_start, int logPE_stride, int PE_size, long *pSync)
{
    if (job_excused()) return;
    group set = active_set_group(PE_start, logPE_stride, PE_size, pSync);
    group_sync(&set);
}

ROUTINE(void, barrier, int PE_start, int logPE_stride, int PE_size, long *pSync)
{
    context_quiet_all();
    pshmem_sync(PE_start, logPE_stride, PE_size, pSync);
}

/* A binomial tree. Only a team's root gets a copy too. */
static __attribute__((noinline)) int broadcast(const group *of, void *dest, const void *source, size_t bytes,
                                               int root)
{
    if (root < 0 || root >= of->size) segment_reject_pe(root, of->size);
    if (!bytes) return 0;
    segment_of(dest, bytes);
    int64_t size = of->size, distance = (of->me - root + size) % size;
    int round = distance ? 64 - __builtin_clzl((uint64_t)distance) : 0;
    group_sync(of);
    if (distance) group_await(of, (int)((of->me + size - (1L << (round - 1))) % size), round - 1, RING);
    for (; distance + (1L << round) < size; round++)
        group_signal(of, (int)((of->me + (1L << round)) % size), round, RING, dest, distance ? dest : source,
                     bytes);
    if (!distance && of->used) memmove(dest, source, bytes);
    return 0;
}

/* Recursive doubling: in each round, partners swap all that they have gathered. */
static __attribute__((noinline)) int collect(const group *of, char *dest, const void *source, size_t bytes)
{
    extents blocks;
    group_measure(of, bytes, &blocks);
    if (!blocks.total) return 0;
    segment_of(dest, blocks.total);
    pairing folded = pairing_of(of);
    if (folded.player < 0) {
        group_signal(of, of->me - 1, 0, PAIR, dest + blocks.offset, source, bytes);
        group_await(of, of->me - 1, 0, PAIR);
        return 0;
    }
    if (bytes) memmove(dest + blocks.offset, source, bytes);
    if (folded.paired) group_await(of, of->me + 1, 0, PAIR);
    for (int round = 1; round <= folded.last; round++) {
        char *gathered = dest + blocks.from[round];
        group_signal(of, pairing_partner(folded, round), round, PAIR, gathered, gathered, blocks.mine[round]);
        group_await(of, pairing_partner(folded, round), round, PAIR);
    }
    if (folded.paired) group_signal(of, of->me + 1, 0, PAIR, dest, dest, blocks.total);
    return 0;
}

/* Every block goes straight to its PE, and no put waits for the arrival of another. */
static __attribute__((noinline)) int alltoall(const group *of, char *dest, const char *source,
                                              const strides *shape)
{
    if (shape->dest < 1 || shape->source < 1)
        job_fail("the strides of an all-to-all, %td and %td, must be at least 1", shape->dest, shape->source);
    size_t bytes = bytes_of(shape->count, shape->size);
    if (!bytes) return 0;
    size_t dest_step = bytes_of(bytes, (size_t)shape->dest),
           source_step = bytes_of(bytes, (size_t)shape->source);
    segment_of(dest, bytes_of((size_t)of->size, dest_step) - (size_t)(shape->dest - 1) * shape->size);
    dest += (size_t)of->me * dest_step;
    group_sync(of);
    for (int64_t i = 1; i <= of->size; i++) {
        int member = (int)((of->me + i) % of->size);
        const char *block = source + (size_t)member * source_step;
        if (shape->dest == 1 && shape->source == 1)
            transfer_put(SHMEM_CTX_DEFAULT, dest, block, bytes, group_pe(of, member), NONBLOCKING);
        else
            transfer_iput(SHMEM_CTX_DEFAULT, dest, block, shape, group_pe(of, member));
    }
    pshmem_quiet();
    group_sync(of);
    return 0;
}

/* clang-format off */
#define ON_TEAM(NAME, T, CALL, ...) \
    ROUTINE(int, NAME, shmem_team_t team, T *dest, const T *source, __VA_ARGS__) \
        { const group *of = TEAM(team); return CALL; }
#define ON_SET(NAME, T, CALL, ...) \
    ROUTINE(void, NAME, T *dest, const T *source, __VA_ARGS__, int PE_start, int logPE_stride, int PE_size, long *pSync) \
        { const group set = active_set_group(PE_start, logPE_stride, PE_size, pSync), *of = &set; CALL; }
#define COLLECTIVES(ON, PREFIX, SUFFIX, T, SIZE) \
    ON(PREFIX##broadcast##SUFFIX, T, broadcast(of, dest, source, bytes_of(nelems, SIZE), PE_root), \
       size_t nelems, int PE_root) \
    ON(PREFIX##collect##SUFFIX,   T, collect(of, (void *)dest, source, bytes_of(nelems, SIZE)), size_t nelems) \
    ON(PREFIX##fcollect##SUFFIX,  T, collect(of, (void *)dest, source, bytes_of(nelems, SIZE)), size_t nelems) \
    ON(PREFIX##alltoall##SUFFIX,  T, alltoall(of, (void *)dest, (const void *)source, &(strides){1, 1, nelems, SIZE}), \
       size_t nelems) \
    ON(PREFIX##alltoalls##SUFFIX, T, alltoall(of, (void *)dest, (const void *)source, &(strides){dst, sst, nelems, SIZE}), \
       ptrdiff_t dst, ptrdiff_t sst, size_t nelems)
#define TYPED(N, T, A) COLLECTIVES(ON_TEAM, N##_, , T, sizeof(T))

SHMEM_RMA_TYPES_(TYPED, )
COLLECTIVES(ON_TEAM, , mem, void, 1)
COLLECTIVES(ON_SET, , 32, void, 4)
COLLECTIVES(ON_SET, , 64, void, 8)
/* clang-format on */
