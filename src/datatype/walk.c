/* Follows a stream run by run, and copies one stream to another. */
#include "datatype/walk.h"
#include "datatype/rows.h"

enum {
    DIRECT_MIN = 256,   /* the bytes that repay one step of a direct copy */
    BOUNCE_BYTES = 4096 /* a buffer that stays in the first-level cache */
};

/* Goes down from a part to the block that holds its byte `skip`. */
static ALWAYS_INLINE void descend(walker *walk, shape_part part, char *origin, int64_t skip)
{
    for (;;) {
        int64_t index = skip < part.size ? 0 : skip / part.size;
        skip -= index * part.size;
        origin = shape_step(address_at(origin, part.offset), index, part.stride);
        part.count -= index;
        if (!part.node) break;
        walk->node = part.node;
        walk->origin = origin;
        walk->repeats = part.count - 1;
        walk->period = part.stride;
        walk->entry = shape_entry_at(part.node, skip);
        skip -= shape_entry_start(part.node, walk->entry);
        part = shape_entry(part.node, walk->entry);
    }
    walk->row = origin;
    walk->length = part.size;
    walk->stride = part.stride;
    walk->rows = part.count;
    walk->done = skip;
}

static NOINLINE void descend_from_top(walker *walk)
{
    descend(walk, walk->top, walk->base, walk->position);
}

/* Makes the current block known. Only the innermost node is remembered, which keeps a walker small at any
 * depth: when that node and its repetitions run out, the way down is found again. */
static ALWAYS_INLINE void locate(walker *walk)
{
    if (walk->rows > 0) return;
    const shape_node *node = walk->node;
    if (node && ++walk->entry == node->count) {
        walk->entry = 0;
        walk->origin = address_at(walk->origin, walk->period);
        if (walk->repeats-- == 0) node = NULL;
    }
    if (node)
        descend(walk, shape_entry(node, walk->entry), walk->origin, 0);
    else
        descend_from_top(walk);
}

/* Takes whole blocks, from the start of one. */
static ALWAYS_INLINE char *take_rows(walker *walk, int64_t count)
{
    char *first = walk->row;
    walk->row = shape_step(first, count, walk->stride);
    walk->rows -= count;
    walk->position += count * walk->length;
    return first;
}

/* Takes bytes of the current block. */
static ALWAYS_INLINE char *take_bytes(walker *walk, int64_t bytes)
{
    char *first = address_at(walk->row, walk->done);
    walk->position += bytes;
    walk->done += bytes;
    if (walk->done == walk->length) {
        walk->done = 0;
        walk->row = address_at(walk->row, walk->stride);
        walk->rows--;
    }
    return first;
}

/* How many of `rows` whole blocks fit in `limit` bytes. */
static ALWAYS_INLINE int64_t rows_within(int64_t rows, int64_t length, int64_t limit)
{
    return rows * length <= limit ? rows : limit / length;
}

walk_run walk_next_general(walker *walk, int64_t limit)
{
    locate(walk);
    if (walk->done > 0 || walk->rows == 1 || limit < walk->length) {
        int64_t bytes = min64(limit, walk->length - walk->done);
        return (walk_run){take_bytes(walk, bytes), bytes, 1, bytes};
    }
    int64_t count = rows_within(walk->rows, walk->length, limit);
    return (walk_run){take_rows(walk, count), walk->length, count, walk->stride};
}

/* Short blocks that do not line up are faster in two tight loops than in one that follows both sides. */
static NOINLINE int64_t copy_bounced(walker *to, walker *from, int64_t limit)
{
    _Alignas(CACHE_LINE) char buffer[BOUNCE_BYTES];
    int64_t bytes = min64(limit, BOUNCE_BYTES);
    walk_pack(from, buffer, bytes);
    walk_unpack(to, buffer, bytes);
    return bytes;
}

/* Copies 1 to `limit` bytes in the best way that the current blocks allow, and returns how many. */
static int64_t copy_step(walker *to, walker *from, int64_t limit)
{
    locate(to);
    locate(from);
    int64_t length = to->length, enough = min64(limit, DIRECT_MIN);
    bool in_step = length == from->length && to->done == from->done;
    if (in_step && to->done == 0) {
        int64_t count = rows_within(min64(to->rows, from->rows), length, limit);
        if (count * length >= enough) {
            rows_copy(take_rows(to, count), to->stride, take_rows(from, count), from->stride, length, count);
            return count * length;
        }
    }
    int64_t room = min64(length - to->done, limit), held = min64(from->length - from->done, limit);
    if (max64(room, held) < enough && !(in_step && to->done > 0) && min64(length, from->length) < DIRECT_MIN)
        return copy_bounced(to, from, limit);
    if (room == held || min64(length, from->length) >= DIRECT_MIN) {
        int64_t bytes = min64(room, held);
        memmove(take_bytes(to, bytes), take_bytes(from, bytes), (size_t)bytes);
        return bytes;
    }
    /* The longer block is packed data to the other side. */
    if (room > held)
        walk_pack(from, take_bytes(to, room), room);
    else
        walk_unpack(to, take_bytes(from, held), held);
    return max64(room, held);
}

/* Takes bytes of a stream that is one block. */
static char *take_dense(walker *walk, int64_t bytes)
{
    char *first = address_at(walk->base, walk->top.offset + walk->position);
    walk_seek(walk, walk->position + bytes);
    return first;
}

void walk_copy(walker *to, walker *from, int64_t bytes)
{
    if (shape_is_block(&from->top))
        walk_unpack(to, take_dense(from, bytes), bytes);
    else if (shape_is_block(&to->top))
        walk_pack(from, take_dense(to, bytes), bytes);
    else if (to->position == from->position && to->top.offset == from->top.offset &&
             shape_alike(&to->top, &from->top))
        walk_mirror(to, from, bytes);
    else
        while (bytes > 0) bytes -= copy_step(to, from, bytes);
}
