/* An inbox with far more senders than rings, all in one process, against a count of each sender's messages.
 */
#include "transport/shm/inbox.h"
#include "support/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>

#include <cmocka.h>

enum { SENDERS = 600, STEPS = 60000 };

typedef struct sender {
    inbox_seat seat;
    ring_end writer;
    uint64_t name; /* changes with each death */
    uint32_t sent, arrived;
} sender;

typedef struct label {
    uint32_t sender, number, bytes;
} label;

static heap memory;
static inbox box;
static sender senders[SENDERS];

static void deliver(void *argument, const void *message, size_t bytes)
{
    (void)argument;
    label head;
    memcpy(&head, message, sizeof head);
    assert_int_equal(head.bytes, bytes);
    assert_int_equal(head.number, senders[head.sender].arrived++);
    assert_int_equal(((const uint8_t *)message)[bytes - 1], (uint8_t)head.number);
}

static int open_inbox(void **state)
{
    (void)state;
    static const transport_host host = {.heap = &memory, .deliver = deliver};
    box = (inbox){0};
    if (heap_open(&memory) != RMA_OK || inbox_open(&box, &host, 1) != RMA_OK) return -1;
    for (int i = 0; i < SENDERS; i++) {
        inbox_seat seat = inbox_join(box.head, (unsigned[INBOX_SIZES]){0});
        senders[i] =
            (sender){.seat = seat,
                     .writer = {.ring = (ring *)address_at(box.head, seat.offset), .shape = seat.shape},
                     .name = (uint64_t)i + 1};
    }
    return 0;
}

static int close_inbox(void **state)
{
    (void)state;
    heap_close(&memory);
    return 0;
}

typedef enum fate { LIVES, DIES_WRITING, DIES_BEFORE_ANNOUNCING, DIES_HOLDING_THE_TURN, FATES } fate;

/* Each turn that is still held is a dead sender's. */
static void try_to_send(uint32_t index, uint32_t bytes, fate end)
{
    sender *self = &senders[index];
    if (self->seat.shared) {
        uint64_t holder = self->writer.ring->holder;
        assert_true(ring_take_turn(&self->writer, holder, self->name));
        if (holder) inbox_announce(box.head, self->seat.number);
    }
    char *room = ring_reserve(&self->writer);
    if (room) {
        memset(room, (uint8_t)self->sent, bytes);
        memcpy(room, &(label){index, self->sent, bytes}, sizeof(label));
        if (end != DIES_WRITING) ring_commit(&self->writer, room, bytes), self->sent++;
        if (end == LIVES || end == DIES_HOLDING_THE_TURN) inbox_announce(box.head, self->seat.number);
    }
    if (end != LIVES)
        self->name += SENDERS;
    else if (self->seat.shared)
        ring_end_turn(&self->writer);
}

static void exchange(uint64_t seed, bool deaths)
{
    for (int step = 0; step < STEPS; step++) {
        /* In some stretches a few senders fill their rings. */
        uint32_t index = (uint32_t)draw_below(&seed, SENDERS);
        if (step / 1000 % 2) index = index % 4 * INBOX_SMALL + 1 - index % 4 / 3;
        uint32_t most = draw_below(&seed, 4) ? 2 * RING_INLINE : senders[index].seat.shape.message_max;
        bool dies = deaths && senders[index].seat.shared && draw_below(&seed, 8) == 0;
        try_to_send(index,
                    (uint32_t)(sizeof(label) + 1 + (size_t)draw_below(&seed, most - (int)sizeof(label))),
                    dies ? (fate)(1 + draw_below(&seed, FATES - 1)) : LIVES);
        if (draw_below(&seed, 64) == 0) inbox_poll(&box);
    }
    while (!inbox_seems_empty(&box)) inbox_poll(&box);
    if (deaths) inbox_drain(&box);
    for (int i = 0; i < SENDERS; i++) {
        assert_true(senders[i].sent > 0);
        assert_int_equal(senders[i].arrived, senders[i].sent);
    }
}

static void every_message_arrives_once_and_in_order(void **state)
{
    (void)state;
    exchange(1, false);
}

static void a_sender_may_die_at_any_step_of_a_turn(void **state)
{
    (void)state;
    exchange(2, true);
}

static void an_empty_poll_reads_only_the_watched_rings(void **state)
{
    (void)state;
    exchange(3, false);
    int hidden = 0;
    for (ring_end *reader = box.readers; reader < box.readers + INBOX_RINGS; reader++)
        if (reader != box.watched[0] && reader != box.watched[1])
            hidden += mprotect(reader->ring, (size_t)ring_size(reader->shape), PROT_NONE) == 0;
    if (hidden == 0) skip(); /* pages larger than a ring */
    assert_int_equal(hidden, INBOX_RINGS - INBOX_WATCHED);
    for (int i = 0; i < 100; i++) assert_false(inbox_poll(&box));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_message_arrives_once_and_in_order, open_inbox, close_inbox),
        cmocka_unit_test_setup_teardown(a_sender_may_die_at_any_step_of_a_turn, open_inbox, close_inbox),
        cmocka_unit_test_setup_teardown(an_empty_poll_reads_only_the_watched_rings, open_inbox, close_inbox),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
