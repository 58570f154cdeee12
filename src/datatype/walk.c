/* Follows a stream run by run, and copies it to or from packed data or another stream. */
#include "datatype/walk.h"
#include "copy/copy.h"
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

/* Repetitions of a node with few blocks go block by block, each across a tile of repetitions that
 * stays in the first-level cache. That way every inner loop has one length. */
enum { TILED_BLOCKS_MAX = 16, TILED_REPEATS_MIN = 2, TILE_REPEATS_MIN = 8, TILE_BYTES = 8192 };

typedef struct transfer {
    rows_way way;
    char *packed;  /* the start of the packed data */
    int64_t done;  /* bytes of it so far */
    int64_t shift; /* from a byte to its mirror image */
} transfer;

static char *other_side(const transfer *move, const char *address)
{
    return move->way == ROWS_MIRROR ? address_at(address, move->shift) : move->packed + move->done;
}

/* At each level a range of the stream is a cut item, whole items and another cut item. The whole ones go to
 * the inner loops. */
static void move_part(transfer *move, const shape_part *part, char *origin, int64_t skip, int64_t bytes);
static void move_entries(transfer *move, const shape_node *node, char *origin, int64_t first, int64_t end);

static void move_block(transfer *move, char *block, int64_t bytes)
{
    char *other = other_side(move, block);
    copy_run(move->way == ROWS_PACK ? other : block, move->way == ROWS_PACK ? block : other, (size_t)bytes);
    move->done += bytes;
}

/* `count` blocks, `stride` apart in memory and `packed_stride` apart in the packed data. */
typedef struct series {
    int64_t count, stride, packed_stride;
} series;

static void move_series(const transfer *move, char *block, int64_t length, const series *shape)
{
    char *other = other_side(move, block);
    int64_t other_stride = move->way == ROWS_MIRROR ? shape->stride : shape->packed_stride;
    if (move->way == ROWS_PACK)
        rows_copy(other, other_stride, block, shape->stride, length, shape->count);
    else
        rows_copy(block, shape->stride, other, other_stride, length, shape->count);
}

/* One series for each block of a node. It advances by one repetition. */
static void move_each_block(transfer *move, const shape_node *node, char *origin, const series *shape)
{
    for (int64_t entry = 0; entry < node->count; entry++) {
        shape_part part = shape_entry(node, entry);
        for (int64_t i = 0; i < part.count; i++) {
            char *item = shape_step(address_at(origin, part.offset), i, part.stride);
            if (part.node) {
                move_each_block(move, part.node, item, shape);
            } else {
                move_series(move, item, part.size, shape);
                move->done += part.size;
            }
        }
    }
}

/* How many items make a tile, or 0 if they go one by one. Items that overlap must, to be written in order. */
static int64_t tile_of(const shape_part *part, int64_t count)
{
    const shape_measures *item = &part->node->measures;
    if (count < TILED_REPEATS_MIN || item->blocks > TILED_BLOCKS_MAX) return 0;
    int64_t distance = part->stride < 0 ? -max64(part->stride, -INT64_MAX) : part->stride;
    if (distance < item->high - item->low) return 0;
    return max64(TILE_BYTES / distance, TILE_REPEATS_MIN);
}

/* `count` whole items of a part, from the one at `item`. */
static void move_items(transfer *move, const shape_part *part, char *item, int64_t count)
{
    if (!part->node) {
        move_series(move, item, part->size, &(series){count, part->stride, part->size});
        move->done += count * part->size;
        return;
    }
    int64_t tile = tile_of(part, count);
    if (tile == 0) {
        for (int64_t i = 0; i < count; i++)
            move_entries(move, part->node, shape_step(item, i, part->stride), 0, part->node->count);
        return;
    }
    for (int64_t done = 0; done < count; done += tile) {
        series shape = {min64(tile, count - done), part->stride, part->size};
        move_each_block(move, part->node, shape_step(item, done, part->stride), &shape);
        move->done += (shape.count - 1) * part->size;
    }
}

/* The whole entries from `first` to before `end`. */
static void move_entries(transfer *move, const shape_node *node, char *origin, int64_t first, int64_t end)
{
    const shape_part *item = &node->item;
    if (node->kind == SHAPE_RAGGED) {
        rows_move_ragged(origin, node->offsets + first, node->starts + first, end - first,
                         other_side(move, origin), move->way);
        move->done += node->starts[end] - node->starts[first];
    } else if (node->kind == SHAPE_LIST) {
        for (const shape_part *part = node->parts + first; part < node->parts + end; part++)
            move_items(move, part, address_at(origin, part->offset), part->count);
    } else if (shape_is_block(item)) {
        origin = address_at(origin, item->offset);
        rows_move_indexed(origin, node->offsets + first, item->size, end - first, other_side(move, origin),
                          move->way);
        move->done += (end - first) * item->size;
    } else {
        for (int64_t i = first; i < end; i++)
            move_items(move, item, address_at(origin, item->offset + node->offsets[i]), item->count);
    }
}

/* `bytes` > 0 of one item, from its byte `skip`. */
static void move_within(transfer *move, const shape_node *node, char *item, int64_t skip, int64_t bytes)
{
    if (!node) {
        move_block(move, address_at(item, skip), bytes);
        return;
    }
    int64_t first = shape_entry_at(node, skip), end = shape_entry_at(node, skip + bytes);
    int64_t head = skip - shape_entry_start(node, first), tail = skip + bytes - shape_entry_start(node, end);
    if (head > 0) {
        shape_part part = shape_entry(node, first);
        move_part(move, &part, item, head, min64(bytes, part.count * part.size - head));
        if (first++ == end) return;
    }
    if (first < end) move_entries(move, node, item, first, end);
    if (tail > 0) {
        shape_part part = shape_entry(node, end);
        move_part(move, &part, item, 0, tail);
    }
}

/* `bytes` > 0 of a part, from its byte `skip`. */
static void move_part(transfer *move, const shape_part *part, char *origin, int64_t skip, int64_t bytes)
{
    char *item = address_at(origin, part->offset);
    if (skip >= part->size) {
        item = shape_step(item, skip / part->size, part->stride);
        skip %= part->size;
    }
    if (skip > 0) {
        int64_t head = min64(bytes, part->size - skip);
        move_within(move, part->node, item, skip, head);
        item = address_at(item, part->stride);
        bytes -= head;
    }
    if (bytes >= part->size) {
        int64_t count = bytes == part->count * part->size ? part->count : bytes / part->size;
        move_items(move, part, item, count);
        item = shape_step(item, count, part->stride);
        bytes -= count * part->size;
    }
    if (bytes > 0) move_within(move, part->node, item, 0, bytes);
}

static ALWAYS_INLINE void move_stream(walker *walk, transfer move, int64_t bytes)
{
    int64_t position = walk->position;
    assert(bytes >= 0 && bytes <= walk->top.count * walk->top.size - position);
    if (bytes == 0) return;
    walk_seek(walk, position + bytes);
    if (shape_is_block(&walk->top))
        move_block(&move, address_at(walk->base, walk->top.offset + position), bytes);
    else
        move_part(&move, &walk->top, walk->base, position, bytes);
}

void walk_pack(walker *from, void *packed, int64_t bytes)
{
    move_stream(from, (transfer){.way = ROWS_PACK, .packed = packed}, bytes);
}

void walk_unpack(walker *to, const void *packed, int64_t bytes)
{
    move_stream(to, (transfer){.way = ROWS_UNPACK, .packed = (char *)packed}, bytes);
}

/* For two walkers at the same byte of equal streams, which differ only in their bases. */
static void walk_mirror(walker *to, walker *from, int64_t bytes)
{
    int64_t shift = (int64_t)((uintptr_t)from->base - (uintptr_t)to->base);
    move_stream(to, (transfer){.way = ROWS_MIRROR, .shift = shift}, bytes);
    walk_seek(from, to->position);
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
        copy_run(take_bytes(to, bytes), take_bytes(from, bytes), (size_t)bytes);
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
