/* Barriers, and the collectives that move data. Each is a call of librma's on the team, unless it reads in
 * place. */
#include "../copy/copy.h"
#include "active_set.h"
#include "context.h"
#include "in_place.h"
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
    if (!job_excused()) JOIN(rma_barrier(active_set_team(PE_start, logPE_stride, PE_size, pSync)->team));
}

ROUTINE(void, barrier, int PE_start, int logPE_stride, int PE_size, long *pSync)
{
    context_quiet_all();
    pshmem_sync(PE_start, logPE_stride, PE_size, pSync);
}

/* Only a team's root gets a copy too, and not an active set's. */
static __attribute__((noinline)) int broadcast(const struct shmem_team *of, void *dest, const void *source,
                                               size_t bytes, int root, bool to_root)
{
    if (root < 0 || root >= of->size) segment_reject_pe(root, of->size);
    if (!bytes) return 0;
    segment_of(dest, bytes);
    bool is_root = root == of->me,
         in_place = in_place_begin(of, bytes, source, bytes, dest, dest == source ? 0 : bytes);
    if (!in_place) JOIN(rma_broadcast(of->team, is_root ? (void *)source : dest, (int64_t)bytes, root));
    if (is_root && to_root && dest != source) copy_run(dest, source, bytes);
    if (in_place && !is_root) copy_run(dest, in_place_at(of, root, source), bytes);
    if (in_place) JOIN(rma_barrier(of->team));
    return 0;
}

/* Copies from `source` on each member to that member's block of `dest`. A block starts at `starts`, or
 * without those all have `bytes`. Members begin at different places, so that they do not all read from one.
 */
static int read_in_place(const struct shmem_team *of, char *dest, const char *source, size_t bytes,
                         const int64_t *starts)
{
    for (int i = 0; i < of->size; i++) {
        int member = (of->me + i) % of->size;
        if (starts) bytes = (size_t)(starts[member + 1] - starts[member]);
        if (bytes)
            copy_run(dest + (starts ? (size_t)starts[member] : (size_t)member * bytes),
                     in_place_at(of, member, source), bytes);
    }
    JOIN(rma_barrier(of->team));
    return 0;
}

static __attribute__((noinline)) int fcollect(const struct shmem_team *of, void *dest, const void *source,
                                              size_t bytes)
{
    size_t total = bytes_of((size_t)of->size, bytes);
    if (!bytes) return 0;
    segment_of(dest, total);
    if (in_place_begin(of, bytes, source, bytes, dest, total))
        return read_in_place(of, dest, source, bytes, NULL);
    JOIN(rma_allgather(of->team, source, dest, (int64_t)bytes));
    return 0;
}

static __attribute__((noinline)) int collect(const struct shmem_team *of, void *dest, const void *source,
                                             size_t bytes)
{
    size_t size = (size_t)of->size;
    if (bytes) segment_of(dest, bytes); /* which keeps the sum small */
    int64_t *starts = calloc(size + 1, sizeof *starts);
    if (!starts) job_fail("out of memory");
    JOIN(rma_allgather(of->team, &(int64_t){(int64_t)bytes}, starts + 1, sizeof *starts));
    for (size_t i = 0; i < size; i++) starts[i + 1] += starts[i];
    size_t total = (size_t)starts[size];
    if (total) segment_of(dest, total);
    if (in_place_begin(of, total / size, source, bytes, dest, total))
        read_in_place(of, dest, source, 0, starts);
    else if (total)
        JOIN(rma_allgather_ragged(of->team, source, dest, starts));
    free(starts);
    return 0;
}

/* A side with gaps goes through a packed copy. */
static __attribute__((noinline)) int alltoall(const struct shmem_team *of, void *dest, const void *source,
                                              ptrdiff_t dest_stride, ptrdiff_t source_stride, size_t count,
                                              size_t size)
{
    if (dest_stride < 1 || source_stride < 1)
        job_fail("the strides of an all-to-all, %td and %td, must be at least 1", dest_stride, source_stride);
    size_t bytes = bytes_of(count, size), total = bytes_of((size_t)of->size, bytes);
    if (!bytes) return 0;
    segment_of(dest, bytes_of(total - size, (size_t)dest_stride) + size);
    if (dest_stride == 1 && source_stride == 1 && in_place_begin(of, bytes, source, total, dest, total))
        return read_in_place(of, dest, (const char *)source + (size_t)of->me * bytes, bytes, NULL);
    bool packs = source_stride > 1 || source == dest, unpacks = dest_stride > 1;
    char *packed = packs ? malloc(total) : NULL, *received = unpacks ? malloc(total) : NULL;
    if ((packs && !packed) || (unpacks && !received)) job_fail("out of memory");
    if (packs) transfer_copy(packed, source, &(strides){1, source_stride, total / size, 1, size});
    JOIN(rma_alltoall(of->team, packs ? packed : source, unpacks ? received : dest, (int64_t)bytes));
    if (unpacks) transfer_copy(dest, received, &(strides){dest_stride, 1, total / size, 1, size});
    free(packed);
    free(received);
    return 0;
}

/* clang-format off */
#define ON_TEAM(NAME, T, CALL, ...) \
    ROUTINE(int, NAME, shmem_team_t team, T *dest, const T *source, __VA_ARGS__) \
        { const struct shmem_team *of = team_of(team); return CALL; }
#define ON_SET(NAME, T, CALL, ...) \
    ROUTINE(void, NAME, T *dest, const T *source, __VA_ARGS__, int PE_start, int logPE_stride, int PE_size, long *pSync) \
        { const struct shmem_team *of = active_set_team(PE_start, logPE_stride, PE_size, pSync); CALL; }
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
