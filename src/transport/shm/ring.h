/* A queue of messages in shared memory, from one writer to one reader.
 *
 * The reader watches one cell. A short message lies in the cell itself, so that it costs the transfer
 * of one or two cache lines; for a longer one the cell points into a ring of bytes. */
#pragma once

#include "base/base.h"

enum {
    RING_MESSAGE_MAX = (16 << 10) + 2 * CACHE_LINE, /* short enough that the two ends overlap in time */
    RING_BYTES = 256 << 10,
    RING_CELLS = 64,
    RING_INLINE = 2 * CACHE_LINE - 8,
};

typedef struct ring_cell {
    _Atomic uint32_t number; /* of the message, from 1; its release publishes the rest */
    uint32_t bytes;
    char data[RING_INLINE];
} ring_cell;

/* A count of cells and of bytes, which wrap. */
typedef struct ring_position {
    uint32_t cells, bytes;
} ring_position;

/* Starts with all but `data` zeroed. */
typedef struct ring {
    _Alignas(2 * CACHE_LINE) _Atomic ring_position read;
    _Alignas(2 * CACHE_LINE) ring_cell cells[RING_CELLS];
    char data[RING_BYTES];
} ring;

typedef struct ring_writer {
    ring *ring;
    ring_position written;
    ring_position read; /* as last seen */
} ring_writer;

typedef struct ring_reader {
    ring *ring;
    ring_position read;
    _Atomic uint32_t cells; /* read.cells, for threads that only look */
} ring_reader;

/* Both ends skip the ring's last bytes where the largest message would not fit. */
static inline ring_position ring_advance(ring_position at, size_t bytes)
{
    at.cells++;
    if (bytes <= RING_INLINE) return at;
    at.bytes += (uint32_t)round_up((int64_t)bytes, CACHE_LINE);
    uint32_t left = RING_BYTES - at.bytes % RING_BYTES;
    if (left < RING_MESSAGE_MAX) at.bytes += left;
    return at;
}

static inline bool ring_has_room(const ring_writer *writer)
{
    return writer->written.cells - writer->read.cells < RING_CELLS &&
           writer->written.bytes - writer->read.bytes <= RING_BYTES - RING_MESSAGE_MAX;
}

static inline void ring_fetch_cell(const ring_writer *writer)
{
    prefetch_to_write((const char *)&writer->ring->cells[writer->written.cells % RING_CELLS]);
}

static inline void *ring_reserve(ring_writer *writer)
{
    ring_fetch_cell(writer); /* from the reader's cache, while the message is written */
    if (!ring_has_room(writer)) {
        writer->read = atomic_load_explicit(&writer->ring->read, memory_order_acquire);
        if (!ring_has_room(writer)) return NULL;
    }
    return writer->ring->data + writer->written.bytes % RING_BYTES;
}

static inline void ring_commit(ring_writer *writer, size_t bytes)
{
    ring_cell *cell = &writer->ring->cells[writer->written.cells % RING_CELLS];
    const char *message = writer->ring->data + writer->written.bytes % RING_BYTES;
    enum { FIRST_LINE = RING_INLINE - CACHE_LINE };
    /* The watched line is written last and in one go, or the reader takes it away between the stores. */
    if (bytes > FIRST_LINE && bytes <= RING_INLINE)
        memcpy(cell->data + FIRST_LINE, message + FIRST_LINE, CACHE_LINE);
    if (bytes <= RING_INLINE) memcpy(cell->data, message, FIRST_LINE);
    cell->bytes = (uint32_t)bytes;
    writer->written = ring_advance(writer->written, bytes);
    atomic_store_explicit(&cell->number, writer->written.cells, memory_order_release);
}

/* Asks for the lines of a next message of about that size, which the reader's cache still holds. */
static inline void ring_prepare(const ring_writer *writer, size_t bytes)
{
    if (!ring_has_room(writer)) return;
    ring_fetch_cell(writer);
    if (bytes <= RING_INLINE) return;
    const char *next = writer->ring->data + writer->written.bytes % RING_BYTES;
    for (size_t at = 0; at < bytes; at += CACHE_LINE) prefetch_to_write(next + at);
}

/* The next message, which stays in place until ring_consume(), or NULL. */
static inline const void *ring_peek(const ring_reader *reader, size_t *bytes)
{
    ring_cell *cell = &reader->ring->cells[reader->read.cells % RING_CELLS];
    if (atomic_load_explicit(&cell->number, memory_order_acquire) != reader->read.cells + 1) return NULL;
    *bytes = (size_t)min64(cell->bytes, RING_MESSAGE_MAX);
    return *bytes <= RING_INLINE ? cell->data : reader->ring->data + reader->read.bytes % RING_BYTES;
}

/* Any thread may ask; the answer is only a hint. */
static inline bool ring_seems_empty(const ring_reader *reader)
{
    uint32_t cells = atomic_load_explicit(&reader->cells, memory_order_relaxed);
    return atomic_load_explicit(&reader->ring->cells[cells % RING_CELLS].number, memory_order_relaxed) !=
           cells + 1;
}

static inline void ring_consume(ring_reader *reader, size_t bytes)
{
    reader->read = ring_advance(reader->read, bytes);
    atomic_store_explicit(&reader->cells, reader->read.cells, memory_order_relaxed);
    atomic_store_explicit(&reader->ring->read, reader->read, memory_order_release);
}
