/* Barriers, and the collectives that move data. Each is a call of librma's on the team. */
#include "active_set.h"
#include "context.h"
#include "team.h"
#include "transfer.h"

ROUTINE(int, team_sync, shmem_team_t team)
{
    if (!job_excused()) JOIN(rma_barrier(team_of(team)->team));
    return 0;
}

ROUTINE(void, sync_all, void)
{
    pshmem_team_sync(SHMEM_TEAM_WORLD);
}

ROUTINE(void, barrier_all, void)
{
    context_quiet_all();
    pshmem_sync_all();
}

ROUTINE(void, sync, int PE_start, int logPE_stride, int PE_size, long *pSync)
{
    if (!job_excused()) JOIN(rma_barrier(active_set_team(PE_start, logPE_stride, PE_size, pSync)));
}

ROUTINE(void, barrier, int PE_start, int logPE_stride, int PE_size, long *pSync)
{
    context_quiet_all();
    pshmem_sync(PE_start, logPE_stride, PE_size, pSync);
}

static size_t size_of(const rma_team *team)
{
    return (size_t)rma_team_size(team);
}

/* Only a team's root gets a copy too, and not an active set's. */
static __attribute__((noinline)) int broadcast(rma_team *team, void *dest, const void *source, size_t bytes,
                                               int root, bool to_root)
{
    if (root < 0 || root >= rma_team_size(team)) segment_reject_pe(root, rma_team_size(team));
    if (!bytes) return 0;
    segment_of(dest, bytes);
    bool is_root = root == rma_team_rank(team);
    JOIN(rma_broadcast(team, is_root ? (void *)source : dest, (int64_t)bytes, root));
    if (is_root && to_root) memmove(dest, source, bytes);
    return 0;
}

static __attribute__((noinline)) int fcollect(rma_team *team, void *dest, const void *source, size_t bytes)
{
    if (!bytes) return 0;
    segment_of(dest, bytes_of(size_of(team), bytes));
    JOIN(rma_allgather(team, source, dest, (int64_t)bytes));
    return 0;
}

static __attribute__((noinline)) int collect(rma_team *team, void *dest, const void *source, size_t bytes)
{
    size_t size = size_of(team);
    if (bytes) segment_of(dest, bytes); /* which keeps the sum small */
    int64_t *starts = calloc(size + 1, sizeof *starts);
    if (!starts) job_fail("out of memory");
    JOIN(rma_allgather(team, &(int64_t){(int64_t)bytes}, starts + 1, sizeof *starts));
    for (size_t i = 0; i < size; i++) starts[i + 1] += starts[i];
    if (starts[size]) {
        segment_of(dest, (size_t)starts[size]);
        JOIN(rma_allgather_ragged(team, source, dest, starts));
    }
    free(starts);
    return 0;
}

/* A side with gaps goes through a packed copy. */
static __attribute__((noinline)) int alltoall(rma_team *team, void *dest, const void *source,
                                              ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count,
                                              size_t size)
{
    if (dest_stride < 1 || source_stride < 1)
        job_fail("the strides of an all-to-all, %td and %td, must be at least 1", dest_stride, source_stride);
    size_t bytes = bytes_of(count, size), total = bytes_of(size_of(team), bytes);
    if (!bytes) return 0;
    segment_of(dest, bytes_of(total - size, (size_t)dest_stride) + size);
    bool packs = source_stride > 1 || source == dest, unpacks = dest_stride > 1;
    char *packed = packs ? malloc(total) : NULL, *received = unpacks ? malloc(total) : NULL;
    if ((packs && !packed) || (unpacks && !received)) job_fail("out of memory");
    if (packs) transfer_copy(packed, source, &(strides){1, source_stride, total / size, 1, size});
    JOIN(rma_alltoall(team, packs ? packed : source, unpacks ? received : dest, (int64_t)bytes));
    if (unpacks) transfer_copy(dest, received, &(strides){dest_stride, 1, total / size, 1, size});
    free(packed);
    free(received);
    return 0;
}

/* clang-format off */
#define ON_TEAM(NAME, T, CALL, ...) \
    ROUTINE(int, NAME, shmem_team_t team, T *dest, const T *source, __VA_ARGS__) \
        { rma_team *of = team_of(team)->team; return CALL; }
#define ON_SET(NAME, T, CALL, ...) \
    ROUTINE(void, NAME, T *dest, const T *source, __VA_ARGS__, int PE_start, int logPE_stride, int PE_size, long *pSync) \
        { rma_team *of = active_set_team(PE_start, logPE_stride, PE_size, pSync); CALL; }
#define COLLECTIVES(ON, PREFIX, SUFFIX, T, SIZE, TO_ROOT) \
    ON(PREFIX##broadcast##SUFFIX, T, broadcast(of, dest, source, bytes_of(nelems, SIZE), PE_root, TO_ROOT), \
       size_t nelems, int PE_root) \
    ON(PREFIX##collect##SUFFIX,   T, collect(of, dest, source, bytes_of(nelems, SIZE)), size_t nelems) \
    ON(PREFIX##fcollect##SUFFIX,  T, fcollect(of, dest, source, bytes_of(nelems, SIZE)), size_t nelems) \
    ON(PREFIX##alltoall##SUFFIX,  T, alltoall(of, dest, source, 1, 1, nelems, SIZE), size_t nelems) \
    ON(PREFIX##alltoalls##SUFFIX, T, alltoall(of, dest, source, dst, sst, nelems, SIZE), \
       ptrdiff_t dst, ptrdiff_t sst, size_t nelems)
#define TYPED(N, T, A) COLLECTIVES(ON_TEAM, N##_, , T, sizeof(T), true)

SHMEM_RMA_TYPES_(TYPED, )
COLLECTIVES(ON_TEAM, , mem, void, 1, true)
COLLECTIVES(ON_SET, , 32, void, 4, false)
COLLECTIVES(ON_SET, , 64, void, 8, false)
/* clang-format on */
