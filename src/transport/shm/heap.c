/* The memory that a context shares with its node. */
#include "transport/shm/heap.h"

#include "base/error.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { POOLED_MAX = HEAP_POOL / 4 };

typedef struct segment {
    interval addresses;
    int64_t offset, length;
    bool pool;
    int64_t blocks; /* in a pool */
    UT_hash_handle hh;
} segment;

typedef struct loan {
    uint64_t address;
    int64_t bytes;
    bool condemned;
    UT_hash_handle hh;
} loan;

static char *segment_base(const segment *part)
{
    return address_at(NULL, (int64_t)part->addresses.low);
}

/* A large block is aligned to its size, rounded down to a power of two; that costs only addresses. */
static int64_t alignment_of(int64_t bytes)
{
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)max64(bytes, HEAP_ALIGNMENT_MAX)));
}

rma_status heap_map(int file, int64_t offset, int64_t length, char **address)
{
    size_t alignment = (size_t)alignment_of(length), padded = (size_t)length + alignment;
    char *room = mmap(NULL, padded, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room != MAP_FAILED) {
        size_t before = -(uintptr_t)room & (alignment - 1);
        char *base =
            mmap(room + before, (size_t)length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, offset);
        if (base != MAP_FAILED) {
            if (before) munmap(room, before);
            munmap(base + length, alignment - before);
            *address = base;
            return RMA_OK;
        }
        munmap(room, padded);
    }
    return FAIL(RMA_ERR_NO_MEMORY, "cannot map %" PRId64 " bytes of shared memory: %m", length);
}

/* Under strict accounting the kernel charges a file's page only when it is touched, and answers a refusal
 * with SIGBUS. So there a segment gets all its pages when it is made, and keeps them. */
static bool strict;

static void find_accounting(void)
{
    char mode = 0;
    int setting = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    if (setting < 0) return;
    strict = read(setting, &mode, 1) == 1 && mode == '2';
    close(setting);
}

void heap_condemn(heap *memory, const void *address)
{
    pthread_mutex_lock(&memory->lock);
    for (loan *entry = memory->loans; entry; entry = entry->hh.next)
        entry->condemned |= (uintptr_t)address - entry->address < (uint64_t)entry->bytes;
    pthread_mutex_unlock(&memory->lock);
}

void heap_drop_pages(void *start, int64_t bytes)
{
    int64_t page = sysconf(_SC_PAGESIZE), first = round_up((intptr_t)start, page),
            end = ((intptr_t)start + bytes) & -page;
    if (!strict && first < end) madvise(address_at(NULL, first), (size_t)(end - first), MADV_REMOVE);
}

rma_status heap_open(heap *memory)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_accounting);
    *memory = (heap){.lock = PTHREAD_MUTEX_INITIALIZER, .file = memfd_create("librma", MFD_CLOEXEC)};
    if (memory->file < 0) return FAIL(RMA_ERR_SYSTEM, "cannot make a shared-memory file: %m");
    if (ranges_add(&memory->file_space, 0, INT64_MAX / 2)) return RMA_OK;
    return FAIL(RMA_ERR_NO_MEMORY, "no memory for a heap");
}

static void segment_unmap(void *item)
{
    segment *part = item;
    munmap(segment_base(part), (size_t)part->length);
    free(part);
}

void heap_close(heap *memory)
{
    loan *each = memory->loans;
    HASH_CLEAR(hh, memory->loans);
    for (loan *next; each; each = next) {
        next = each->hh.next;
        free(each);
    }
    HASH_CLEAR(hh, memory->by_offset);
    intervals_clear(&memory->by_address, segment_unmap);
    ranges_clear(&memory->file_space);
    ranges_clear(&memory->pooled_space);
    if (memory->file >= 0) close(memory->file);
}

static rma_status file_grow(heap *memory, int64_t bytes)
{
    if (bytes <= memory->file_bytes) return RMA_OK;
    struct rlimit limit; /* passing it would raise SIGXFSZ */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)bytes > limit.rlim_cur)
        return FAIL(RMA_ERR_NO_MEMORY,
                    "%" PRId64 " bytes of shared memory pass the limit on file size; raise it with ulimit -f",
                    bytes);
    if (ftruncate(memory->file, bytes))
        return FAIL(RMA_ERR_NO_MEMORY, "cannot grow shared memory to %" PRId64 " bytes: %m", bytes);
    memory->file_bytes = bytes;
    return RMA_OK;
}

/* In steps, since a signal undoes the call that it interrupts. */
static rma_status file_reserve(const heap *memory, int64_t offset, int64_t bytes)
{
    for (int64_t done = 0; strict && done < bytes;) {
        int64_t step = min64(bytes - done, HEAP_ALIGNMENT_MAX);
        if (fallocate(memory->file, 0, offset + done, step) == 0)
            done += step;
        else if (errno != EINTR)
            return FAIL(RMA_ERR_NO_MEMORY,
                        "the system will not commit %" PRId64 " more bytes of shared memory", bytes);
    }
    return RMA_OK;
}

static void segment_destroy(heap *memory, segment *part)
{
    /* The next segment here must be zeroes, and madvise() would refuse pages that the program has locked. */
    fallocate(memory->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, part->offset, part->length);
    intervals_remove(&memory->by_address, &part->addresses);
    if (HASH_ADDED(part)) HASH_DEL(memory->by_offset, part);
    ranges_give(&memory->file_space, part->offset);
    segment_unmap(part);
}

static rma_status segment_create(heap *memory, int64_t length, bool pool, segment **made)
{
    segment *part = calloc(1, sizeof *part);
    int64_t offset =
        part ? ranges_take(&memory->file_space, length, pool ? HEAP_POOL : HEAP_ALIGNMENT_MAX) : -1;
    char *base = NULL;
    rma_status status =
        offset < 0 ? FAIL(RMA_ERR_NO_MEMORY, "no memory for a segment") : file_grow(memory, offset + length);
    if (status == RMA_OK) status = heap_map(memory->file, offset, length, &base);
    if (status != RMA_OK) {
        ranges_give(&memory->file_space, offset);
        free(part);
        return status;
    }
    *part = (segment){.addresses = {(uintptr_t)base, (uintptr_t)(base + length)},
                      .offset = offset,
                      .length = length,
                      .pool = pool};
    HASH_ADD_WORD(memory->by_offset, offset, part);
    status = file_reserve(memory, offset, length);
    if (status == RMA_OK && (!HASH_ADDED(part) || !intervals_add(&memory->by_address, &part->addresses) ||
                             (pool && !ranges_add(&memory->pooled_space, offset, length))))
        status = FAIL(RMA_ERR_NO_MEMORY, "no memory for a segment");
    if (status == RMA_OK)
        *made = part;
    else
        segment_destroy(memory, part);
    return status;
}

static rma_status take_pooled(heap *memory, int64_t bytes, int64_t alignment, void **block)
{
    segment *pool;
    int64_t offset = ranges_take(&memory->pooled_space, bytes, alignment);
    if (offset < 0) {
        TRY(segment_create(memory, HEAP_POOL, true, &pool));
        offset = ranges_take(&memory->pooled_space, bytes, alignment);
    }
    heap_place place = heap_pooled_place(offset);
    HASH_FIND_WORD(memory->by_offset, place.segment, pool);
    if (!pool) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a block");
    pool->blocks++;
    *block = segment_base(pool) + (offset - pool->offset);
    return RMA_OK;
}

static rma_status take_segment(heap *memory, int64_t bytes, void **block)
{
    /* The file would take any size, and the process would be killed on touching it. */
    struct sysinfo machine;
    sysinfo(&machine);
    uint64_t total = (machine.totalram + machine.totalswap) * (uint64_t)machine.mem_unit;
    if ((uint64_t)bytes > total)
        return FAIL(RMA_ERR_NO_MEMORY, "%" PRId64 " bytes were asked for, and the machine has %" PRIu64,
                    bytes, total);
    segment *part;
    TRY(segment_create(memory, round_up(bytes, HEAP_ALIGNMENT_MAX), false, &part));
    *block = segment_base(part);
    return RMA_OK;
}

rma_status heap_alloc(heap *memory, int64_t bytes, int64_t alignment, bool zeroed, void **block)
{
    if (bytes < 0) return FAIL(RMA_ERR_COUNT, "cannot allocate %" PRId64 " bytes", bytes);
    if (alignment < 0 || alignment > alignment_of(bytes) || (alignment & (alignment - 1)))
        return FAIL(RMA_ERR_ARG, "alignment %" PRId64 " is not a power of two up to %" PRId64, alignment,
                    alignment_of(bytes));
    bool pooled = bytes <= POOLED_MAX;
    pthread_mutex_lock(&memory->lock);
    rma_status status = pooled ? take_pooled(memory, round_up(max64(bytes, 1), CACHE_LINE),
                                             max64(alignment, CACHE_LINE), block)
                               : take_segment(memory, bytes, block);
    pthread_mutex_unlock(&memory->lock);
    if (status == RMA_OK && pooled && zeroed) memset(*block, 0, (size_t)bytes);
    return status;
}

static bool give_back(heap *memory, uintptr_t address)
{
    segment *part = (segment *)intervals_find(&memory->by_address, address);
    if (!part) return false;
    int64_t inside = (int64_t)(address - part->addresses.low);
    if (!part->pool) {
        if (inside == 0) segment_destroy(memory, part);
        return inside == 0;
    }
    if (!ranges_give(&memory->pooled_space, part->offset + inside)) return false;
    if (--part->blocks == 0 && memory->spare != part) {
        if (memory->spare && memory->spare->blocks == 0)
            heap_drop_pages(segment_base(memory->spare), HEAP_POOL);
        memory->spare = part;
    }
    return true;
}

bool heap_free(heap *memory, void *block)
{
    pthread_mutex_lock(&memory->lock);
    bool known = give_back(memory, (uintptr_t)block);
    pthread_mutex_unlock(&memory->lock);
    return known;
}

rma_status heap_lend(heap *memory, int64_t bytes, int64_t alignment, void **block)
{
    void *lent;
    TRY(heap_alloc(memory, bytes, alignment, false, &lent));
    loan *entry = malloc(sizeof *entry);
    if (entry) {
        *entry = (loan){.address = (uintptr_t)lent, .bytes = bytes};
        pthread_mutex_lock(&memory->lock);
        HASH_ADD_WORD(memory->loans, address, entry);
        pthread_mutex_unlock(&memory->lock);
    }
    if (entry && HASH_ADDED(entry)) {
        *block = lent;
        return RMA_OK;
    }
    free(entry);
    heap_free(memory, lent);
    return FAIL(RMA_ERR_NO_MEMORY, "no memory for a block");
}

bool heap_take_back(heap *memory, void *block)
{
    uint64_t address = (uintptr_t)block;
    loan *entry;
    pthread_mutex_lock(&memory->lock);
    HASH_FIND_WORD(memory->loans, address, entry);
    bool known = entry && (entry->condemned || give_back(memory, address));
    if (entry) HASH_DEL(memory->loans, entry);
    pthread_mutex_unlock(&memory->lock);
    free(entry);
    return known;
}

bool heap_locate(heap *memory, const void *address, int64_t bytes, heap_place *place)
{
    uintptr_t at = (uintptr_t)address;
    pthread_mutex_lock(&memory->lock);
    const segment *part = (segment *)intervals_find(&memory->by_address, at);
    bool inside = part && (uintptr_t)bytes <= part->addresses.high - at;
    if (inside)
        *place = (heap_place){part->offset, part->length, part->offset + (int64_t)(at - part->addresses.low)};
    pthread_mutex_unlock(&memory->lock);
    return inside;
}

int64_t heap_offset(heap *memory, const void *block)
{
    heap_place place = {0};
    heap_locate(memory, block, 0, &place);
    return place.offset;
}
