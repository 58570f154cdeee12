/* adapter COMMAND...: a job that checks, through the public API, what an RDMA adapter is asked to do.
 *
 *   race       every rank, the target too, updates the same elements in the NIC domain; none is lost
 *   race-cpu   the control: the target uses its CPU's atomics, and the losses are counted
 *   packets    each operation takes the packets that it should, by Soft-RoCE's counters
 *   large      a put and a get above Soft-RoCE's largest message
 *   refused    windows and buffers that the adapter will not register: read-only, or with a hole
 *   measure    prints latency and bandwidth */
#include "base/base.h"

#include <rma/rma.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MUST(call) require((call) == RMA_OK, #call, rma_last_error())
#define CHECK(condition) require(condition, #condition, "it does not hold")

enum { SKIP = 77, WINDOW = (9 << 20) + 8, STRIDED = 1024, BLOCK = 64 << 10 };

static rma_team *world;
static rma_win *win;
static char *part, *local;
static rma_layout *strided;
static int rank, ranks;

static void require(bool holds, const char *what, const char *why)
{
    if (holds) return;
    fprintf(stderr, "adapter: rank %d: %s: %s\n", rank, what, why);
    _Exit(1);
}

static int skip(const char *why)
{
    if (rank == 0) printf("adapter: skipped: %s\n", why);
    return SKIP;
}

/* The elements of the race. The CPU domain has the last, and with most adapters the last two. */
typedef struct __attribute__((packed)) tallies {
    int64_t added, swapped;
    double summed[3];
    int32_t narrow;
    int64_t misaligned;
} tallies;

static void update_each_way(int64_t *seen)
{
    const int64_t one = 1;
    const int32_t narrow = 1;
    const double ones[] = {1, 1, 1};
    int64_t before = *seen;
    MUST(rma_accumulate(win, 0, offsetof(tallies, added), &one, 1, RMA_INT64, RMA_SUM));
    MUST(rma_fetch_op(win, 0, offsetof(tallies, added), &one, seen, RMA_INT64, RMA_SUM));
    MUST(rma_accumulate(win, 0, offsetof(tallies, summed), ones, LENGTH(ones), RMA_DOUBLE, RMA_SUM));
    MUST(rma_accumulate(win, 0, offsetof(tallies, narrow), &narrow, 1, RMA_INT32, RMA_SUM));
    MUST(rma_accumulate(win, 0, offsetof(tallies, misaligned), &one, 1, RMA_INT64, RMA_SUM));
    for (int64_t old = 0, expected = -1; old != expected;) {
        expected = old;
        MUST(rma_compare_swap(win, 0, offsetof(tallies, swapped), &expected, &(int64_t){expected + 1}, &old,
                              RMA_INT64));
        MUST(rma_flush(win, 0));
    }
    CHECK(*seen >= before + 2); /* the fetch came after this rank's own add */
}

/* The target keeps adding to one counter, as fast as it can, until the others are done with it. */
static int64_t hammer(bool by_cpu, int64_t rounds)
{
    const int64_t one = 1;
    const int64_t counter_at = 64;
    const int64_t finished_at = 128;
    _Atomic int64_t *counter = (void *)(part + counter_at);
    const _Atomic int64_t *finished = (void *)(part + finished_at);
    int64_t added = 0;
    for (; rank ? added < rounds : *finished < ranks - 1; added++) {
        if (by_cpu && rank == 0) {
            atomic_fetch_add(counter, 1);
            continue;
        }
        MUST(rma_accumulate(win, 0, counter_at, &one, 1, RMA_INT64, RMA_SUM));
        if (added % 16 == 0) MUST(rma_flush(win, 0));
    }
    MUST(rma_flush(win, 0));
    if (rank) MUST(rma_accumulate(win, 0, finished_at, &one, 1, RMA_INT64, RMA_SUM));
    MUST(rma_flush(win, 0));
    int64_t *all = (void *)local;
    MUST(rma_allgather(world, &added, all, sizeof added));
    int64_t lost = -*counter;
    for (int i = 0; i < ranks; i++) lost += all[i];
    if (rank == 0) printf("%lld of %lld updates lost\n", (long long)lost, (long long)*counter + lost);
    return rank == 0 ? lost : 0;
}

static int race(bool by_cpu)
{
    if (!(rma_win_flags(win) & RMA_WIN_NIC_ATOMICS)) return skip("the transport has no adapter's atomics");
    const int rounds = 100;
    int64_t seen = -1;
    for (int i = 0; i < rounds; i++) update_each_way(&seen);
    MUST(rma_barrier(world));
    tallies got;
    memcpy(&got, part, sizeof got);
    int each = rank == 0 ? rounds * ranks : 0;
    CHECK(got.added == 2L * each && got.swapped == each && got.narrow == each && got.misaligned == each);
    CHECK(got.summed[0] == each && got.summed[1] == each && got.summed[2] == each);
    CHECK(hammer(by_cpu, 3000) == 0);
    return 0;
}

static void put_word(void)
{
    MUST(rma_put(win, 1, 0, local, sizeof(int64_t)));
}

static void get_word(void)
{
    MUST(rma_get(win, 1, 0, local, sizeof(int64_t)));
}

static void fetch_add(void)
{
    MUST(rma_fetch_op(win, 1, 0, &(int64_t){1}, local, RMA_INT64, RMA_SUM));
}

static void put_strided(void)
{
    MUST(rma_put_layout(win, &(rma_remote){1, 0, 1, strided},
                        &(rma_local){local, STRIDED, rma_layout_of(RMA_DOUBLE)}, NULL));
}

static void put_blocks(void)
{
    for (int i = 0; i < 16; i++) MUST(rma_put(win, 1, 0, local, BLOCK));
}

static void get_blocks(void)
{
    for (int i = 0; i < 16; i++) MUST(rma_get(win, 1, 0, local, BLOCK));
}

static const struct probe {
    const char *name;
    void (*start)(void);
    int64_t packets; /* at most, both ways, with the flush; 0 if not counted */
} probes[] = {
    {"put of 8 bytes", put_word, 2}, /* Soft-RoCE needs no read behind a write */
    {"get of 8 bytes", get_word, 2},
    {"fetch-add", fetch_add, 2},
    {"strided put of 1,024 doubles", put_strided, 19},
    {"16 puts of 64 KiB", put_blocks, 0},
    {"16 gets of 64 KiB", get_blocks, 0},
};

static int64_t packets_sent(void)
{
    char text[32] = "-1";
    FILE *counter = fopen("/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts", "r");
    if (counter) CHECK(fgets(text, sizeof text, counter) && fclose(counter) == 0);
    return strtoll(text, NULL, 10);
}

static int compare(const void *left, const void *right)
{
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

/* The median cost of a completed operation, which leaves out connecting and the odd keepalive. */
static int64_t cost(const struct probe *probe, int64_t (*meter)(void), long pause_ns, size_t samples)
{
    int64_t *costs = (void *)(local + BLOCK);
    for (size_t i = 0; i < samples; i++) {
        int64_t before = meter();
        probe->start();
        MUST(rma_flush(win, 1));
        if (pause_ns) nanosleep(&(struct timespec){0, pause_ns}, NULL);
        costs[i] = meter() - before;
    }
    qsort(costs, samples, sizeof *costs, compare);
    return costs[samples / 2];
}

static int packets(void)
{
    if (packets_sent() < 0) return skip("there are no counters of Soft-RoCE's");
    for (const struct probe *probe = probes; probe->packets && rank == 0; probe++) {
        /* The kernel refreshes a counter at most every 10 ms. */
        int64_t count = cost(probe, packets_sent, 20000000, 15);
        printf("%s: %lld packets\n", probe->name, (long long)count);
        bool by_message = probe->start == fetch_add && !(rma_win_flags(win) & RMA_WIN_NIC_ATOMICS);
        CHECK(count >= 2 && count <= (by_message ? 4 : probe->packets));
    }
    return 0;
}

static int measure(void)
{
    for (const struct probe *probe = probes; probe < probes + LENGTH(probes) && rank == 0; probe++) {
        double us = (double)cost(probe, clock_ns, 0, probe->packets ? 1001 : 41) / 1e3;
        printf("%s: %.1f us", probe->name, us);
        if (!probe->packets) printf(", %.1f MiB/s", 1e6 / us);
        putchar('\n');
    }
    /* The target sleeps meanwhile, as perftest's does. */
    const volatile char *over = part + WINDOW - 1;
    if (rank == 0) MUST(rma_put(win, 1, WINDOW - 1, "!", 1));
    while (rank == 1 && !*over) nanosleep(&(struct timespec){0, 100000000}, NULL);
    return 0;
}

static char pattern(int64_t at)
{
    return (char)(at + at / 4093);
}

static int large(void)
{
    if (rank == 0) {
        for (int i = 0; i < 2; i++) { /* which fetches the key */
            get_word();
            MUST(rma_flush(win, 1));
        }
        for (int64_t at = 0; at < WINDOW; at++) local[at] = pattern(at);
        MUST(rma_put(win, 1, 0, local, WINDOW));
        MUST(rma_flush(win, 1));
        memset(local, 0, WINDOW);
        MUST(rma_get(win, 1, 0, local, WINDOW));
        MUST(rma_flush(win, 1));
    }
    MUST(rma_barrier(world));
    for (int64_t at = 0; at < WINDOW && rank < 2; at++) CHECK((rank ? part : local)[at] == pattern(at));
    return 0;
}

/* Rank 1's window is read-only in its first half, or starts with inaccessible pages; and so is rank 0's
 * source. */
static void transfer_beside(bool hole)
{
    enum { HALF = 2 << 20 };
    char *memory = mmap(NULL, 2L * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    for (int64_t at = 0; at < HALF; at++) memory[at] = pattern(at + rank);
    CHECK(mprotect(memory, hole ? BLOCK : HALF, hole ? PROT_NONE : PROT_READ) == 0);
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_NIC_ATOMICS;
    rma_win *odd;
    MUST(rma_win_create(world, memory, rank == 1 ? 2L * HALF : 0, &options, &odd));
    CHECK(!(rma_win_flags(odd) & RMA_WIN_NIC_ATOMICS));
    for (int64_t round = 0, old; round < 2 && rank == 0; round++) { /* the first asks for the keys */
        MUST(rma_get(odd, 1, BLOCK, local, HALF - BLOCK));
        MUST(rma_put(odd, 1, HALF + BLOCK, memory + BLOCK, BLOCK));
        MUST(rma_fetch_op(odd, 1, HALF, &(int64_t){1}, &old, RMA_INT64, RMA_SUM));
        MUST(rma_put(win, 1, BLOCK, memory + BLOCK, HALF - BLOCK));
        MUST(rma_flush(odd, 1));
        MUST(rma_flush(win, 1));
        CHECK(old == round);
        for (int64_t at = BLOCK; at < HALF; at++) CHECK(local[at - BLOCK] == pattern(at + 1));
        if (round == 0) MUST(rma_put(win, 1, BLOCK, local, HALF - BLOCK)); /* for the next to undo */
        MUST(rma_flush(win, 1));
    }
    MUST(rma_win_free(odd));
    for (int64_t at = BLOCK; at < HALF && rank == 1; at++)
        CHECK(part[at] == pattern(at) && (at >= 2L * BLOCK || memory[HALF + at] == pattern(at)));
    munmap(memory, 2L * HALF);
}

static int refused(void)
{
    transfer_beside(false);
    transfer_beside(true);
    return 0;
}

static int run(const char *command)
{
    if (strcmp(command, "race") == 0) return race(false);
    if (strcmp(command, "race-cpu") == 0) return race(true);
    if (strcmp(command, "packets") == 0) return packets();
    if (strcmp(command, "large") == 0) return large();
    if (strcmp(command, "refused") == 0) return refused();
    require(strcmp(command, "measure") == 0, command, "there is no such command");
    return measure();
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    MUST(rma_init(&world));
    rank = rma_team_rank(world);
    ranks = rma_team_size(world);
    CHECK(argc > 1 && ranks > 1 && (local = calloc(1, WINDOW)));
    MUST(rma_layout_vector(STRIDED, 1, 2 * sizeof(double), rma_layout_of(RMA_DOUBLE), &strided));
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_NIC_ATOMICS;
    int status = 0;
    for (int i = 1; i < argc && !status; i++) {
        MUST(rma_win_allocate(world, WINDOW, &options, &part, &win));
        status = run(argv[i]);
        MUST(rma_win_free(win));
    }
    rma_layout_free(strided);
    free(local);
    MUST(rma_finalize(world));
    return status;
}
