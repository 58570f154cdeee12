/* The layout of an inbox, and its owner's side. */
#include "transport/shm/inbox.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    PAGE = 4096,
    MESSAGES_PER_POLL = 8, /* from one ring, so that none starves the others or delays the replies */
    RUNG_PER_WATCH = 4,    /* each change of the watched rings costs every sender a cache miss */
    SHIFT_MAX = 6,
};

_Static_assert(sizeof(inbox_head) <= PAGE && INBOX_RINGS < UINT8_MAX,
               "the head has a page, and a byte a ring");

static const struct {
    unsigned rings, per_sender;
    ring_shape shape;
} sizes[INBOX_SIZES] = {
    {INBOX_LARGE, INBOX_LARGE, {64, 256 << 10, INBOX_MESSAGE_MAX}},
    {INBOX_MEDIUM, INBOX_MEDIUM / 2, {16, 64 << 10, INBOX_MESSAGE_MAX}},
    {INBOX_SMALL, UINT32_MAX, {16, 16 << 10, TRANSPORT_MESSAGE_MIN}},
};

/* The ring at that index among those of a size. */
static inbox_seat seat_at(unsigned shift, int size, unsigned index)
{
    inbox_seat seat = {.shared = size == INBOX_SIZES - 1, .offset = PAGE, .shape = sizes[size].shape};
    for (int each = 0; each <= size; each++) {
        unsigned before = each < size ? sizes[each].rings >> shift : index;
        seat.number += before;
        seat.offset += before * round_up(ring_size(sizes[each].shape), PAGE);
    }
    return seat;
}

inbox_seat inbox_join(inbox_head *head, unsigned taken[INBOX_SIZES])
{
    unsigned shift = (unsigned)min64(head->shift, SHIFT_MAX);
    for (int size = 0;; size++) {
        if (taken[size] == sizes[size].per_sender) continue;
        unsigned rings = sizes[size].rings >> shift, index = atomic_fetch_add(&head->senders[size], 1);
        if (index >= rings && size < INBOX_SIZES - 1) continue;
        inbox_seat seat = seat_at(shift, size, index % rings);
        taken[size]++;
        head->used[seat.number] = true;
        return seat;
    }
}

static void watch(inbox *self, unsigned slot, unsigned number)
{
    self->watched[slot] = &self->readers[number];
    atomic_store(&self->head->watched[slot], (uint8_t)number);
}

void inbox_forsake(inbox *self)
{
    static inbox_head nobodys;
    static struct {
        _Alignas(ring) char bytes[sizeof(ring) + sizeof(ring_cell)];
    } empty;
    self->head = &nobodys;
    self->readers[INBOX_RINGS] = (ring_end){.ring = (ring *)&empty, .shape.cells = 1};
    for (unsigned slot = 0; slot < INBOX_WATCHED; slot++) self->watched[slot] = &self->readers[INBOX_RINGS];
}

rma_status inbox_open(inbox *self, const transport_host *host, uint64_t name)
{
    struct rlimit file = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &file);
    unsigned shift = 0;
    int64_t bytes;
    /* Under ulimit -f it leaves most of the room to windows. */
    while ((rlim_t)(bytes = seat_at(shift, INBOX_SIZES - 1, INBOX_SMALL >> shift).offset) >
               file.rlim_cur / 8 &&
           shift < SHIFT_MAX)
        shift++;
    void *block;
    inbox_forsake(self);
    TRY(heap_alloc(host->heap, bytes, SEGMENT_GRAIN, true, &block));
    madvise(block, (size_t)bytes, MADV_DONTDUMP); /* a dump would fill every page */
    self->host = host;
    self->head = block;
    *self->head = (inbox_head){.name = name, .address = (uintptr_t)&self->head->name, .shift = shift};
    for (unsigned slot = 0; slot < INBOX_WATCHED; slot++) watch(self, slot, INBOX_RINGS);
    for (int size = 0; size < INBOX_SIZES; size++)
        for (unsigned index = 0; index < sizes[size].rings >> shift; index++) {
            inbox_seat seat = seat_at(shift, size, index);
            self->readers[seat.number] =
                (ring_end){.ring = (ring *)address_at(block, seat.offset), .shape = seat.shape};
        }
    return RMA_OK;
}

/* Takes one message and returns its size, or 0. */
static ALWAYS_INLINE size_t receive(const inbox *self, ring_end *reader)
{
    size_t bytes;
    const void *message = ring_peek(reader, &bytes);
    if (!message) return 0;
    self->host->deliver(self->host->argument, message, bytes);
    ring_consume(reader, bytes);
    return bytes ? bytes : 1;
}

static void ring_doorbell(inbox *self, unsigned number)
{
    atomic_fetch_or(&self->head->doorbell, UINT64_C(1) << number % 64);
}

static bool is_in_use(const inbox *self, unsigned number)
{
    return self->head->used[number] && self->readers[number].ring;
}

/* A ring that has messages may take the place of the watched one that has been silent for longer. That one's
 * sender may just have left the doorbell alone, so it is rung for it. */
static void consider_watching(inbox *self, unsigned number)
{
    for (unsigned slot = 0; slot < INBOX_WATCHED; slot++)
        if (self->watched[slot] == &self->readers[number]) return;
    unsigned slot = (self->latest + 1) % INBOX_WATCHED, old = (unsigned)(self->watched[slot] - self->readers);
    if (old != INBOX_RINGS && ++self->rung % RUNG_PER_WATCH) return;
    watch(self, self->latest = slot, number);
    if (old != INBOX_RINGS) ring_doorbell(self, old);
}

static NOINLINE bool answer_doorbell(inbox *self)
{
    bool worked = false;
    for (uint64_t bits = atomic_exchange(&self->head->doorbell, 0); bits; bits &= bits - 1)
        for (unsigned number = (unsigned)__builtin_ctzll(bits); number < INBOX_RINGS; number += 64) {
            int count = 0;
            while (count < MESSAGES_PER_POLL && is_in_use(self, number) &&
                   receive(self, &self->readers[number]))
                count++;
            if (count == MESSAGES_PER_POLL) ring_doorbell(self, number);
            if (count) consider_watching(self, number);
            worked |= count != 0;
        }
    return worked;
}

bool inbox_poll(inbox *self)
{
    bool worked = false;
    for (unsigned slot = 0; slot < INBOX_WATCHED; slot++) {
        ring_end *reader = atomic_load_explicit(&self->watched[slot], memory_order_relaxed);
        size_t bytes = receive(self, reader);
        if (!bytes) continue;
        /* A short message mostly comes alone, and a look at the next cell would take that from its writer. */
        for (int count = 1; bytes > RING_INLINE && count < MESSAGES_PER_POLL; count++)
            bytes = receive(self, reader);
        self->latest = slot;
        worked = true;
    }
    if (UNLIKELY(atomic_load_explicit(&self->head->doorbell, memory_order_relaxed)))
        worked |= answer_doorbell(self);
    return worked;
}

void inbox_drain(inbox *self)
{
    for (unsigned number = 0; number < INBOX_RINGS; number++) {
        ring_end *reader = &self->readers[number];
        for (uint32_t left = is_in_use(self, number) ? reader->shape.cells : 0;
             left && receive(self, reader);)
            left--;
    }
}
