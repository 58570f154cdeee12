/* The blocks of a heap, and how much freed memory it keeps. */
#include "memory/heap.h"

#include "base/error.h"
#include "base/hash.h"
#include "memory/statics.h"

#include <sys/sysinfo.h>

enum {
    POOL_SPACE = HEAP_POOL - SEGMENT_GRAIN, /* the rest stays a hole, as after every segment */
    /* Faulting a page in costs thirty times as much as filling it, so some freed memory keeps its pages. */
    SPARE_MAX = 32 << 20, /* in whole segments; as large a block as malloc() keeps */
    KEPT_MAX = 8 << 20,   /* between the blocks of pools */
};

typedef struct loan {
    uint64_t address;
    int64_t bytes;
    bool quarantined, idle;
    uintptr_t pool;    /* its address; 0 unless the block may be idle */
    struct loan *next; /* while idle */
    UT_hash_handle hh;
} loan;

rma_status heap_open(heap *memory)
{
    *memory = (heap){0};
    return segments_open(&memory->segments, statics_claim());
}

void heap_close(heap *memory)
{
    HASH_DESTROY(memory->loans, free);
    for (int use = 0; use < SEGMENT_USES; use++) ranges_clear(&memory->pooled_space[use]);
    segments_close(&memory->segments);
}

static segment *segment_at(heap *memory, uintptr_t address)
{
    return (segment *)intervals_find(&memory->segments.by_address, address);
}

static segment *spare_remove(heap *memory, segment *part)
{
    DL_DELETE2(memory->spares, part, spare_prev, spare_next);
    memory->spare_bytes -= part->length;
    return part;
}

static void spares_trim(heap *memory, int64_t most)
{
    while (memory->spares && memory->spare_bytes > most)
        segment_destroy(&memory->segments, spare_remove(memory, memory->spares));
}

static void spare_add(heap *memory, segment *part)
{
    if (part->length > SPARE_MAX) {
        segment_destroy(&memory->segments, part);
        return;
    }
    spares_trim(memory, SPARE_MAX - part->length);
    DL_APPEND2(memory->spares, part, spare_prev, spare_next);
    memory->spare_bytes += part->length;
}

/* The smallest spare that serves and is not mostly waste, or NULL. */
static segment *spare_take(heap *memory, const segment *wanted)
{
    segment *best = NULL;
    for (segment *part = memory->spares; part; part = part->spare_next)
        if (part->pool == wanted->pool && part->use == wanted->use && part->alignment >= wanted->alignment &&
            part->length >= wanted->length && part->length / 2 <= wanted->length &&
            (!best || part->length <= best->length))
            best = part;
    return best ? spare_remove(memory, best) : NULL;
}

/* Under a limit the spares make room, and then private memory serves where it may. */
static rma_status segment_obtain(heap *memory, segment wanted, segment **made)
{
    rma_status status = segment_create(&memory->segments, &wanted, made);
    if (status != RMA_OK && memory->spares) {
        spares_trim(memory, 0);
        status = segment_create(&memory->segments, &wanted, made);
    }
    if (status == RMA_OK || wanted.use != SEGMENT_OWN) return status;
    held_error first = {0};
    error_hold(&first, status);
    wanted.offset = SEGMENT_PRIVATE;
    return segment_create(&memory->segments, &wanted, made) == RMA_OK ? RMA_OK : error_resume(&first);
}

static rma_status pool_add(heap *memory, segment_use use)
{
    segment wanted = {.length = HEAP_POOL, .alignment = HEAP_POOLED_MAX, .use = use, .pool = true};
    segment *pool = spare_take(memory, &wanted);
    if (!pool) TRY(segment_obtain(memory, wanted, &pool));
    if (ranges_add(&memory->pooled_space[use], (int64_t)pool->addresses.low, POOL_SPACE)) return RMA_OK;
    spare_add(memory, pool);
    return FAIL(RMA_ERR_NO_MEMORY, "no memory for a pool");
}

static void pool_keep(heap *memory, segment *pool, int64_t change)
{
    pool->kept += change;
    memory->kept += change;
}

static bool pool_give(heap *memory, segment *pool, int64_t address)
{
    ranges *space = &memory->pooled_space[pool->use];
    int64_t bytes = ranges_size(space, address), base = (int64_t)pool->addresses.low;
    if (!bytes) return false;
    ranges_give(space, address);
    if (--pool->blocks == 0) {
        pool_keep(memory, pool, -pool->kept);
        ranges_remove(space, base, POOL_SPACE);
        spare_add(memory, pool);
    } else if (memory->kept + bytes <= KEPT_MAX) {
        pool_keep(memory, pool, bytes);
    } else {
        segment_release(&memory->segments, pool, address - base, bytes);
    }
    return true;
}

static void idle_give_back(heap *memory)
{
    for (loan **list = memory->idle; memory->idle_count; list++)
        for (loan *entry; (entry = *list); free(entry), memory->idle_count--) {
            *list = entry->next;
            pool_give(memory, segment_at(memory, entry->address), (int64_t)entry->address);
            HASH_DEL(memory->loans, entry);
        }
}

static rma_status take_pooled(heap *memory, segment_use use, int64_t bytes, int64_t alignment, char **block)
{
    int64_t address = ranges_take(&memory->pooled_space[use], bytes, alignment);
    if (address < 0 && memory->idle_count) {
        idle_give_back(memory);
        address = ranges_take(&memory->pooled_space[use], bytes, alignment);
    }
    if (address < 0) {
        TRY(pool_add(memory, use));
        address = ranges_take(&memory->pooled_space[use], bytes, alignment);
    }
    if (address < 0) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a block");
    segment *pool = segment_at(memory, (uintptr_t)address);
    pool->blocks++;
    pool_keep(memory, pool, -min64(pool->kept, bytes));
    rma_status status =
        segment_commit(&memory->segments, pool, address - (int64_t)pool->addresses.low, bytes);
    if (status == RMA_OK)
        *block = address_at(NULL, address);
    else
        pool_give(memory, pool, address);
    return status;
}

static rma_status take_segment(heap *memory, segment_use use, int64_t bytes, int64_t alignment, char **block)
{
    /* The file would take any size, and the process would be killed on touching it. */
    struct sysinfo machine = {.totalram = INT64_MAX / 4, .mem_unit = 1};
    if (bytes > SPARE_MAX) sysinfo(&machine);
    uint64_t total = (machine.totalram + machine.totalswap) * (uint64_t)machine.mem_unit;
    if ((uint64_t)bytes > total)
        return FAIL(RMA_ERR_NO_MEMORY, "%" PRId64 " bytes were asked for, and the machine has %" PRIu64,
                    bytes, total);
    segment wanted = {.length = round_up(bytes, SEGMENT_GRAIN), .alignment = alignment, .use = use};
    segment *part = spare_take(memory, &wanted);
    if (!part) TRY(segment_obtain(memory, wanted, &part));
    part->blocks = 1;
    *block = segment_base(part);
    return RMA_OK;
}

static rma_status take(heap *memory, segment_use use, int64_t bytes, int64_t alignment, bool zeroed,
                       void **block)
{
    if (bytes < 0) return FAIL(RMA_ERR_COUNT, "cannot allocate %" PRId64 " bytes", bytes);
    if (alignment < 0 || (alignment & (alignment - 1)))
        return FAIL(RMA_ERR_ARG, "alignment %" PRId64 " is not a power of two", alignment);
    bytes = max64(bytes, 1);
    alignment = max64(alignment, CACHE_LINE);
    char *start = NULL;
    spinlock_take(&memory->lock);
    rma_status status = max64(bytes, alignment) <= HEAP_POOLED_MAX
                            ? take_pooled(memory, use, round_up(bytes, CACHE_LINE), alignment, &start)
                            : take_segment(memory, use, bytes, alignment, &start);
    const segment *part = status == RMA_OK && zeroed ? segment_at(memory, (uintptr_t)start) : NULL;
    spinlock_release(&memory->lock);
    if (part) segment_zero(&memory->segments, part, start - segment_base(part), bytes);
    if (status == RMA_OK) *block = start;
    return status;
}

rma_status heap_alloc(heap *memory, int64_t bytes, int64_t alignment, bool zeroed, void **block)
{
    return take(memory, SEGMENT_COMMON, bytes, alignment, zeroed, block);
}

rma_status heap_alloc_own(heap *memory, int64_t bytes, int64_t alignment, void **block)
{
    return take(memory, SEGMENT_OWN, bytes, alignment, true, block);
}

static bool give_back(heap *memory, uintptr_t address)
{
    segment *part = segment_at(memory, address);
    if (!part || !part->blocks) return false;
    if (part->pool) return pool_give(memory, part, (int64_t)address);
    if (address != part->addresses.low) return false;
    part->blocks = 0;
    /* A shared window needs new pages, for each rank to touch first. A private segment counts as zeroed. */
    if (part->use == SEGMENT_OWN && part->offset != SEGMENT_PRIVATE)
        spare_add(memory, part);
    else
        segment_destroy(&memory->segments, part);
    return true;
}

bool heap_free(heap *memory, void *block)
{
    spinlock_take(&memory->lock);
    bool known = give_back(memory, (uintptr_t)block);
    spinlock_release(&memory->lock);
    return known;
}

static loan **idle_list(heap *memory, int64_t bytes)
{
    return &memory->idle[(bytes - 1) / CACHE_LINE];
}

static bool lend_idle(heap *memory, int64_t bytes, void **block)
{
    spinlock_take(&memory->lock);
    loan **list = idle_list(memory, bytes), *entry = *list;
    if (entry) {
        *list = entry->next;
        memory->idle_count--;
        entry->idle = false;
        entry->bytes = bytes;
        *block = address_at(NULL, (int64_t)entry->address);
    }
    spinlock_release(&memory->lock);
    return entry != NULL;
}

rma_status heap_lend(heap *memory, int64_t bytes, int64_t alignment, void **block)
{
    bool small = bytes > 0 && bytes <= HEAP_IDLE_MAX && alignment >= 0 && alignment <= CACHE_LINE &&
                 !(alignment & (alignment - 1));
    if (small && lend_idle(memory, bytes, block)) return RMA_OK;
    void *lent;
    TRY(take(memory, SEGMENT_OWN, bytes, alignment, false, &lent));
    spinlock_take(&memory->lock);
    loan made = {.address = (uintptr_t)lent, .bytes = bytes};
    if (small) made.pool = segment_at(memory, made.address)->addresses.low;
    bool kept = HASH_INSERT(memory->loans, address, made);
    if (!kept) give_back(memory, (uintptr_t)lent);
    spinlock_release(&memory->lock);
    if (kept) *block = lent;
    return kept ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a block");
}

static bool keep_idle(heap *memory, loan *entry)
{
    if (!entry->pool || entry->quarantined || (memory->idle_count && entry->pool != memory->idle_pool))
        return false;
    memory->idle_pool = entry->pool;
    memory->idle_count++;
    LL_PREPEND(*idle_list(memory, entry->bytes), entry);
    return entry->idle = true;
}

bool heap_take_back(heap *memory, void *block)
{
    uint64_t address = (uintptr_t)block;
    loan *entry;
    spinlock_take(&memory->lock);
    HASH_FIND_WORD(memory->loans, address, entry);
    bool known = entry && !entry->idle, ends = known && !keep_idle(memory, entry);
    if (ends && !entry->quarantined) give_back(memory, address);
    if (ends) HASH_DEL(memory->loans, entry);
    spinlock_release(&memory->lock);
    if (ends) free(entry);
    return known;
}

int64_t heap_lent_bytes(heap *memory, const void *block)
{
    uint64_t address = (uintptr_t)block;
    loan *entry;
    spinlock_take(&memory->lock);
    HASH_FIND_WORD(memory->loans, address, entry);
    int64_t bytes = entry ? entry->bytes : 0;
    spinlock_release(&memory->lock);
    return bytes;
}

void heap_quarantine(heap *memory, const void *address)
{
    spinlock_take(&memory->lock);
    for (loan *entry = memory->loans; entry; entry = entry->hh.next)
        entry->quarantined |= !entry->idle && (uintptr_t)address - entry->address < (uint64_t)entry->bytes;
    spinlock_release(&memory->lock);
}

bool heap_locate(heap *memory, const void *address, int64_t bytes, heap_place *place)
{
    uintptr_t at = (uintptr_t)address;
    spinlock_take(&memory->lock);
    const segment *part = segment_at(memory, at);
    if (!part && memory->segments.before)
        part = (segment *)intervals_find((intervals *)&memory->segments.before->by_address, at);
    bool inside = part && part->offset != SEGMENT_PRIVATE && (uintptr_t)bytes <= part->addresses.high - at;
    int64_t offset = inside ? part->offset + (int64_t)(at - part->addresses.low) : 0;
    if (inside) *place = (heap_place){offset, bytes, 0, offset};
    spinlock_release(&memory->lock);
    return inside;
}

void *heap_address(heap *memory, const heap_place *place)
{
    void *address = NULL;
    spinlock_take(&memory->lock);
    /* From the latest, which is the likeliest. */
    for (const segment *first = memory->segments.all, *each = first; each && !address;) {
        each = each->prev;
        if (each->offset != SEGMENT_PRIVATE &&
            (uint64_t)(place->start - each->offset) < (uint64_t)each->length)
            address = address_at(segment_base(each), place->offset - each->offset);
        if (each == first) break;
    }
    spinlock_release(&memory->lock);
    return address;
}

int64_t heap_offset(heap *memory, const void *block)
{
    heap_place place = {0};
    heap_locate(memory, block, 0, &place);
    return place.offset;
}

void heap_before_fork(heap *memory, bool waits)
{
    spinlock_take(&memory->lock);
    if (!waits) segments_copy_ahead(&memory->segments);
}

void heap_in_parent(heap *memory)
{
    segments_discard_copies(&memory->segments);
    spinlock_release(&memory->lock);
}

void heap_in_child(heap *memory)
{
    /* The spares are not worth a copy, and their pages are the parent's. */
    for (segment *part = memory->spares; part; part = part->spare_next) part->offset = SEGMENT_PRIVATE;
    spares_trim(memory, 0);
    segments_make_private(&memory->segments);
    spinlock_release(&memory->lock);
}
