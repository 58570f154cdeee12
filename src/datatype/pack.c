/* Moves any range of a walker's stream to or from packed data or its mirror image. At each level a range is a
 * cut item, whole items and another cut item; the whole ones go to the inner loops. */
#include "datatype/rows.h"
#include "datatype/walk.h"

/* Repetitions of a node with few blocks go block by block, each across a tile of repetitions that
 * stays in the first-level cache. That way every inner loop has one length. */
enum { COLUMN_BLOCKS_MAX = 16, COLUMN_REPEATS_MIN = 2, TILE_REPEATS_MIN = 8, TILE_BYTES = 8192 };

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

static void move_part(transfer *move, const shape_part *part, char *origin, int64_t skip, int64_t bytes);
static void move_entries(transfer *move, const shape_node *node, char *origin, int64_t first, int64_t end);

static void move_block(transfer *move, char *block, int64_t bytes)
{
    char *other = other_side(move, block);
    memmove(move->way == ROWS_PACK ? other : block, move->way == ROWS_PACK ? block : other, (size_t)bytes);
    move->done += bytes;
}

/* `count` blocks, `stride` apart in memory and `packed_stride` apart in the packed data. */
typedef struct column {
    int64_t count, stride, packed_stride;
} column;

static void move_column(const transfer *move, char *block, int64_t length, const column *shape)
{
    char *other = other_side(move, block);
    int64_t other_stride = move->way == ROWS_MIRROR ? shape->stride : shape->packed_stride;
    if (move->way == ROWS_PACK)
        rows_copy(other, other_stride, block, shape->stride, length, shape->count);
    else
        rows_copy(block, shape->stride, other, other_stride, length, shape->count);
}

/* One column for each block of a node. It advances by one repetition. */
static void move_columns(transfer *move, const shape_node *node, char *origin, const column *shape)
{
    for (int64_t entry = 0; entry < node->count; entry++) {
        shape_part part = shape_entry(node, entry);
        for (int64_t i = 0; i < part.count; i++) {
            char *item = shape_step(address_at(origin, part.offset), i, part.stride);
            if (part.node) {
                move_columns(move, part.node, item, shape);
            } else {
                move_column(move, item, part.size, shape);
                move->done += part.size;
            }
        }
    }
}

/* How many items make a tile, or 0 if they go one by one. Items that overlap must, to be written in order. */
static int64_t tile_of(const shape_part *part, int64_t count)
{
    const shape_measures *item = &part->node->measures;
    if (count < COLUMN_REPEATS_MIN || item->blocks > COLUMN_BLOCKS_MAX) return 0;
    int64_t distance = part->stride < 0 ? -max64(part->stride, -INT64_MAX) : part->stride;
    if (distance < item->high - item->low) return 0;
    return max64(TILE_BYTES / distance, TILE_REPEATS_MIN);
}

/* `count` whole items of a part, from the one at `item`. */
static void move_items(transfer *move, const shape_part *part, char *item, int64_t count)
{
    if (!part->node) {
        move_column(move, item, part->size, &(column){count, part->stride, part->size});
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
        column shape = {min64(tile, count - done), part->stride, part->size};
        move_columns(move, part->node, shape_step(item, done, part->stride), &shape);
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

void walk_mirror(walker *to, walker *from, int64_t bytes)
{
    int64_t shift = (int64_t)((uintptr_t)from->base - (uintptr_t)to->base);
    move_stream(to, (transfer){.way = ROWS_MIRROR, .shift = shift}, bytes);
    walk_seek(from, to->position);
}
