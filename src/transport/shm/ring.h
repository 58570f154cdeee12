/* A queue of messages in shared memory, with one reader and one writer at a time.
 *
 * The reader watches one cell. A short message lies in the cell itself, so that it costs the transfer
 * of one or two cache lines; for a longer one the cell points into a ring of bytes. */
#pragma once

#include "base/base.h"

enum { RING_INLINE = 2 * CACHE_LINE - 8, RING_PREFETCHED = 16 * CACHE_LINE };

typedef struct ring_cell {
    _Atomic uint32_t number; /* of the message, from 1; its release publishes the rest */
    uint32_t bytes;
    char data[RING_INLINE];
} ring_cell;

/* A count of cells and of bytes, which wrap. */
typedef struct ring_position {
    uint32_t cells, bytes;
} ring_position;

/* Starts zeroed. The ring of bytes follows the cells. */
typedef struct ring {
    _Alignas(2 * CACHE_LINE) _Atomic ring_position read;
    /* Only where writers take turns: the name of the present one or 0, and where the previous one ended. */
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t holder;
    ring_position written;
    _Alignas(2 * CACHE_LINE) ring_cell cells[];
} ring;

typedef struct ring_shape {
    uint32_t cells, bytes; /* powers of two */
    uint32_t message_max;
} ring_shape;

/* The reader's or a writer's view. */
typedef struct ring_end {
    ring *ring;
    ring_shape shape;
    ring_position at;
    ring_position read;     /* the writer's: as last seen */
    _Atomic uint32_t cells; /* the reader's: at.cells, for threads that only look */
} ring_end;

static inline int64_t ring_size(ring_shape shape)
{
    return (int64_t)(sizeof(ring) + shape.cells * sizeof(ring_cell) + shape.bytes);
}

static inline ring_cell *ring_cell_at(const ring_end *end, uint32_t cells)
{
    return &end->ring->cells[cells & (end->shape.cells - 1)];
}

static inline char *ring_data(const ring_end *end)
{
    return (char *)&end->ring->cells[end->shape.cells] + (end->at.bytes & (end->shape.bytes - 1));
}

/* Both ends skip the ring's last bytes where the largest message would not fit. */
static inline ring_position ring_advance(ring_end *end, size_t bytes)
{
    ring_position next = {end->at.cells + 1, end->at.bytes};
    if (bytes > RING_INLINE) {
        next.bytes += (uint32_t)round_up((int64_t)bytes, CACHE_LINE);
        uint32_t left = end->shape.bytes - (next.bytes & (end->shape.bytes - 1));
        if (left < end->shape.message_max) next.bytes += left;
    }
    return end->at = next;
}

static inline bool ring_has_room(const ring_end *writer)
{
    return writer->at.cells - writer->read.cells < writer->shape.cells &&
           writer->at.bytes - writer->read.bytes <= writer->shape.bytes - writer->shape.message_max;
}

static inline void *ring_reserve(ring_end *writer)
{
    /* From the reader's cache, while the message is written. */
    prefetch_to_write((const char *)ring_cell_at(writer, writer->at.cells));
    if (!ring_has_room(writer)) {
        writer->read = atomic_load_explicit(&writer->ring->read, memory_order_acquire);
        if (!ring_has_room(writer)) return NULL;
    }
    return ring_data(writer);
}

/* A short message is taken from `message`. A longer one must be in the place that was reserved. */
static inline void ring_commit(ring_end *writer, const char *message, size_t bytes)
{
    ring_cell *cell = ring_cell_at(writer, writer->at.cells);
    enum { FIRST_LINE = RING_INLINE - CACHE_LINE };
    /* The watched line is written last and in one go, or the reader takes it away between the stores. */
    if (bytes > FIRST_LINE && bytes <= RING_INLINE)
        memcpy(cell->data + FIRST_LINE, message + FIRST_LINE, CACHE_LINE);
    if (bytes <= RING_INLINE) memcpy(cell->data, message, FIRST_LINE);
    cell->bytes = (uint32_t)bytes;
    atomic_store_explicit(&cell->number, writer->at.cells + 1, memory_order_release);
    ring_advance(writer, bytes);
}

/* Asks for the lines of a next message of about that size, which the reader's cache still holds. */
static inline void ring_prepare(const ring_end *writer, size_t bytes)
{
    if (!ring_has_room(writer)) return;
    const char *next = ring_data(writer);
    for (size_t at = 0; bytes > RING_INLINE && at < bytes; at += CACHE_LINE) prefetch_to_write(next + at);
}

/* The message at that end's position, which stays in place until ring_consume(), or NULL. */
static inline const void *ring_peek(const ring_end *end, size_t *bytes)
{
    ring_cell *cell = ring_cell_at(end, end->at.cells);
    if (atomic_load_explicit(&cell->number, memory_order_acquire) != end->at.cells + 1) return NULL;
    *bytes = (size_t)min64(cell->bytes, end->shape.message_max);
    if (*bytes <= RING_INLINE) return cell->data;
    /* Or the data would be asked for only when the head that tells of it has come. */
    for (size_t at = 0; at < *bytes && at < RING_PREFETCHED; at += CACHE_LINE)
        __builtin_prefetch(ring_data(end) + at);
    return ring_data(end);
}

/* Any thread may ask; the answer is only a hint. */
static inline bool ring_seems_empty(const ring_end *reader)
{
    uint32_t cells = atomic_load_explicit(&reader->cells, memory_order_relaxed);
    const ring_cell *cell = ring_cell_at(reader, cells);
    __builtin_prefetch((const char *)cell + CACHE_LINE); /* so that both lines travel at once */
    return atomic_load_explicit(&cell->number, memory_order_relaxed) != cells + 1;
}

static inline void ring_consume(ring_end *reader, size_t bytes)
{
    ring_position next = ring_advance(reader, bytes);
    atomic_store_explicit(&reader->cells, next.cells, memory_order_relaxed);
    atomic_store_explicit(&reader->ring->read, next, memory_order_release);
}

/* Takes a writer's turn from `holder`, which is 0 or has died. One that died may have sent a message and not
 * said so. The exchange pairs with the release in ring_end_turn(). */
static inline bool ring_take_turn(ring_end *writer, uint64_t holder, uint64_t name)
{
    size_t bytes;
    if (!atomic_compare_exchange_strong(&writer->ring->holder, &holder, name)) return false;
    if (writer->at.cells != writer->ring->written.cells)
        writer->read = atomic_load_explicit(&writer->ring->read, memory_order_acquire);
    writer->at = writer->ring->written;
    if (holder && ring_peek(writer, &bytes)) ring_advance(writer, bytes);
    writer->ring->written = writer->at;
    return true;
}

static inline void ring_end_turn(const ring_end *writer)
{
    writer->ring->written = writer->at;
    atomic_store_explicit(&writer->ring->holder, 0, memory_order_release);
}
