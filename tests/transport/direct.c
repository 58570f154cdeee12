/* Put, get and atomics, against plain memory as the model. */
#include "station.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { BLOCKS = 70 };

static station *const origin = &stations[0], *const target = &stations[1];

/* Memory of the target, as the origin and the target itself reach it. */
typedef struct exposure {
    const transport_ops *ops;
    char *memory;
    size_t bytes;
    transport_memory *registration;
    endpoint *to[2];
    transport_key *key[2];
} exposure;

static char *map(void *at, size_t bytes)
{
    char *memory =
        mmap(at, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    assert_true(memory != MAP_FAILED);
    return memory;
}

static void scribble(char *memory, size_t bytes)
{
    uint32_t value = (uint32_t)random_below(UINT32_MAX);
    for (size_t i = 0; i < bytes; i++) memory[i] = (char)((value += 0x9e3779b9U) >> 24);
}

static exposure expose(size_t bytes, int origins)
{
    if (!(target->transport->capabilities & CAP_DIRECT)) {
        print_message("the transport has no direct access here\n");
        skip();
    }
    exposure made = {.ops = target->transport->ops, .memory = map(NULL, bytes), .bytes = bytes};
    char key[TRANSPORT_KEY_MAX];
    size_t key_bytes = 0;
    assert_int_equal(
        made.ops->register_memory(target->transport, made.memory, bytes, &made.registration, key, &key_bytes),
        RMA_OK);
    for (int i = 0; i < origins; i++) {
        made.to[i] = station_endpoint(&stations[i], target->index);
        assert_int_equal(made.ops->import_key(made.to[i], key, key_bytes, &made.key[i]), RMA_OK);
    }
    return made;
}

static void withdraw(exposure *exposed)
{
    for (int i = 0; i < 2; i++)
        if (exposed->key[i]) exposed->ops->release_key(exposed->to[i], exposed->key[i]);
    if (exposed->registration) exposed->ops->release_memory(target->transport, exposed->registration);
    munmap(exposed->memory, exposed->bytes);
}

/* False if the transport leaves the blocks to messages. */
static bool transfer(const exposure *exposed, bool put, const transport_block *blocks, size_t count)
{
    endpoint *to = exposed->to[0];
    uint64_t sequence = 0;
    bool taken = false;
    TURN_UNTIL((taken = exposed->ops->transfer(to, put, blocks, count, exposed->key[0], &sequence)) ||
               exposed->ops->direct_threshold(to, put) == SIZE_MAX);
    if (taken) TURN_UNTIL(to->completed >= sequence);
    return taken;
}

static void flush(const exposure *exposed)
{
    uint64_t sequence = 0;
    TURN_UNTIL(exposed->ops->flush(exposed->to[0], &sequence));
    TURN_UNTIL(exposed->to[0]->completed >= sequence);
}

/* Blocks that overlap at neither end, and often touch at one. */
static size_t random_blocks(const exposure *exposed, char *local, transport_block *blocks)
{
    size_t count = 1 + random_below(BLOCKS >> random_below(7));
    size_t largest = exposed->bytes / count / 2 >> random_below(11);
    size_t here = 0;
    size_t there = 0;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = 1 + random_below(largest);
        here += random_below(2) * random_below(largest);
        there += random_below(2) * random_below(largest);
        blocks[i].local = local + here;
        blocks[i].remote = there;
        blocks[i].bytes = bytes;
        here += bytes;
        there += bytes;
    }
    return count;
}

void puts_and_gets_match_a_model(void **state)
{
    (void)state;
    const size_t bytes = 1 << 19;
    exposure exposed = expose(bytes, 1);
    char *local = map(NULL, 3 * bytes);
    char *local_model = local + bytes;
    char *model = local_model + bytes;
    scribble(local, bytes);
    memcpy(local_model, local, bytes);
    for (int round = 0; round < 120; round++) {
        transport_block blocks[BLOCKS];
        size_t count = random_blocks(&exposed, local, blocks);
        bool put = random_below(2);
        transfer(&exposed, put, blocks, count);
        for (size_t i = 0; i < count; i++) {
            char *here = local_model + ((char *)blocks[i].local - local);
            char *there = model + blocks[i].remote;
            memcpy(put ? there : here, put ? here : there, blocks[i].bytes);
            if (!put) continue;
            scribble(here, blocks[i].bytes); /* the buffer is free at local completion */
            memcpy(blocks[i].local, here, blocks[i].bytes);
        }
        flush(&exposed);
        assert_true(memcmp(exposed.memory, model, bytes) == 0);
        assert_true(memcmp(local, local_model, bytes) == 0);
    }
    munmap(local, 3 * bytes);
    withdraw(&exposed);
}

/* Puts from, or gets into, memory that is mapped anew each round. */
static void remap_and_transfer(size_t bytes, int rounds)
{
    exposure exposed = expose(bytes, 1);
    char *local = NULL;
    for (int round = 0; round < rounds; round++) {
        bool put = round < rounds / 2;
        if (local) munmap(local, bytes);
        local = map(local, bytes);
        scribble(put ? local : exposed.memory, bytes);
        if (put) assert_int_equal(mprotect(local, bytes, round % 2 ? PROT_READ : PROT_READ | PROT_WRITE), 0);
        if (!transfer(&exposed, put, &(transport_block){local, 0, bytes}, 1)) {
            assert_true(kind_under_test == TRANSPORT_UCX && put &&
                        round % 2); /* it registers only for writing */
            continue;
        }
        flush(&exposed);
        assert_true(memcmp(local, exposed.memory, bytes) == 0);
    }
    munmap(local, bytes);
    withdraw(&exposed);
}

void a_long_transfer_goes_on_while_its_origin_sleeps(void **state)
{
    (void)state;
    enum { PIECES = 600, PIECE = 2048 };
    exposure exposed = expose((size_t)2 * PIECES * PIECE, 1);
    static char source[PIECE] = {[PIECE - 1] = 1};
    static transport_block blocks[PIECES];
    for (size_t i = 0; i < PIECES; i++) blocks[i] = (transport_block){source, 2 * i * PIECE, PIECE};
    transfer(&exposed, false, &(transport_block){source, blocks[0].remote, 1}, 1);
    origin->sleepy = target->sleepy = true;
    TURN_UNTIL(origin->armed);
    uint64_t sequence = 0;
    assert_true(exposed.ops->transfer(exposed.to[0], true, blocks, PIECES, exposed.key[0], &sequence));
    const volatile char *last = exposed.memory + (size_t)(2 * PIECES - 1) * PIECE - 1;
    TURN_UNTIL(*last);
    origin->sleepy = origin->armed = false;
    flush(&exposed);
    withdraw(&exposed);
}

void a_transfer_exceeds_the_largest_message(void **state)
{
    (void)state;
    remap_and_transfer((9 << 20) + 3, 2); /* Soft-RoCE's largest is 8 MiB */
}

void memory_mapped_anew_is_not_stale(void **state)
{
    (void)state;
    remap_and_transfer(64 << 10, 6);
    remap_and_transfer(2 << 20, 4);
}

static uint64_t apply(nic_op op, uint64_t old, uint64_t operand, uint64_t expected)
{
    switch (op) {
    case NIC_ADD: return old + operand;
    case NIC_COMPARE_SWAP: return old == expected ? operand : old;
    case NIC_AND: return old & operand;
    case NIC_OR: return old | operand;
    case NIC_XOR: return old ^ operand;
    default: return operand;
    }
}

static void run_atomics(const exposure *exposed, size_t width, size_t ops)
{
    const uint64_t mask = UINT64_MAX >> (64 - 8 * width);
    uint64_t model = 0;
    uint64_t word = 8;
    memset(exposed->memory, 0, exposed->bytes);
    for (int round = 0; round < 200; round++) {
        size_t who = random_below(2);
        nic_op op = (nic_op)random_below(ops);
        uint64_t operand = (random_below(UINT32_MAX) * 0x9e3779b97f4a7c15ULL) & mask;
        uint64_t expected = model ^ random_below(2);
        char result[1 + sizeof model] = {0};
        char *wanted = random_below(4) ? result + 1 : NULL;
        uint64_t sequence = 0;
        TURN_UNTIL(exposed->ops->atomic(exposed->to[who], op, width, operand, expected, wanted, word,
                                        exposed->key[who], &sequence));
        TURN_UNTIL(exposed->to[who]->completed >= sequence);
        if (wanted) assert_memory_equal(wanted, &model, sizeof model);
        model = apply(op, model, operand, expected) & mask;
        assert_memory_equal(exposed->memory + 8, &model, sizeof model);
    }
}

static void find_emulation(void *found, const char *name, const char *value)
{
    *(bool *)found |= strcmp(name, "version") == 0 && strncmp(value, "1.13.", strlen("1.13.")) == 0;
}

/* Where the adapter will not do for UCX, 1.13 emulates the same calls, which serves to test them. */
void atomics_return_what_a_model_does(void **state)
{
    (void)state;
    exposure exposed = expose(4096, 2);
    bool emulated = false;
    exposed.ops->describe(target->transport, find_emulation, &emulated);
    unsigned able = emulated ? ~0U : target->transport->capabilities;
    size_t ops = able & CAP_ATOMIC_BITS ? NIC_XOR + 1 : NIC_COMPARE_SWAP + 1;
    if (able & CAP_ATOMIC32) run_atomics(&exposed, sizeof(uint32_t), ops);
    if (able & CAP_ATOMIC64) run_atomics(&exposed, sizeof(uint64_t), ops);
    withdraw(&exposed);
    if (!(able & (CAP_ATOMIC32 | CAP_ATOMIC64))) skip();
}

/* As when the peer is taken for dead. The get waits for the connection, and a new key may take the old one's
 * place. */
void a_transfer_outlasts_the_release_of_its_key(void **state)
{
    (void)state;
    uint64_t value = 0, sequence = 0;
    exposure first = expose(4096, 1);
    scribble(first.memory, first.bytes);
    transport_block block = {&value, 0, sizeof value};
    TURN_UNTIL(first.ops->transfer(first.to[0], false, &block, 1, first.key[0], &sequence));
    first.ops->release_key(first.to[0], first.key[0]);
    first.key[0] = NULL;
    exposure second = expose(4096, 1);
    TURN_UNTIL(first.to[0]->completed >= sequence || origin->lost);
    assert_memory_equal(&value, first.memory, sizeof value);
    withdraw(&first);
    withdraw(&second);
}

void a_revoked_key_loses_the_peer(void **state)
{
    (void)state;
    if (kind_under_test != TRANSPORT_VERBS) {
        print_message("only verbs revokes a key at once\n");
        skip();
    }
    exposure exposed = expose(4096, 1);
    uint64_t value = 1;
    transport_block block = {&value, 0, sizeof value};
    transfer(&exposed, false, &block, 1);
    exposed.ops->release_memory(target->transport, exposed.registration);
    exposed.registration = NULL;
    uint64_t sequence = 0;
    TURN_UNTIL(exposed.ops->transfer(exposed.to[0], false, &block, 1, exposed.key[0], &sequence));
    TURN_UNTIL(origin->lost == target->host.self);
    assert_true(exposed.to[0]->completed < sequence);
    TURN_UNTIL(station_send(origin, 2, STATION_HEADER, 0));
    TURN_UNTIL(stations[2].received[0] == 1);
    withdraw(&exposed);
}
