/* Regions of dynamic windows that the node's ranks map: they come and go, in any number. */
#include "harness.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct region {
    int64_t address, words; /* no words while it is detached */
    int64_t mapped;
} region;

static void attach(const window *w, region *made, int64_t words, bool mapped)
{
    void *memory = mapped ? NULL : malloc((size_t)(words * WORD));
    if (mapped) OK(rma_mem_alloc(job.context, words * WORD, 0, &memory));
    *made = (region){(intptr_t)memory, words, mapped};
    ((uint64_t *)memory)[words - 1] = 0;
    OK(rma_win_attach(w->win, memory, words * WORD));
}

static void detach(const window *w, region *gone)
{
    void *memory = pointer_to(gone->address);
    OK(rma_win_detach(w->win, memory));
    if (gone->mapped)
        OK(rma_mem_free(job.context, memory));
    else
        free(memory);
    gone->words = 0;
}

static int64_t last_word(const region *in)
{
    return in->address + (in->words - 1) * WORD;
}

static bool is_attached(const region *all, int count, int64_t address)
{
    for (const region *each = all; each < all + count; each++)
        if (address >= each->address && address < each->address + each->words * WORD) return true;
    return false;
}

/* Addresses and places in the heap are used again, in other pairings, while the origin has the old ones
 * mapped. */
CASE(an_access_finds_the_region_that_is_attached_now, ONCE)
{
    enum { REGIONS = 12 };
    static const int64_t sizes[] = {1, 40, 9000, 80000, 300000};
    window w = window_open_on(job.world, DYNAMIC, WORD, 0);
    region mine[REGIONS] = {0}, *all = zeroes(job.size * (int64_t)sizeof mine),
           *theirs = all + job.next * REGIONS;
    uint64_t random = seeded(job.rank);
    for (uint64_t round = 1; round <= (uint64_t)rounds(100); round++) {
        note("round %lu", round);
        for (region *each = mine; each < mine + REGIONS; each++) {
            if (each->words && draw_below(&random, 3) == 0) detach(&w, each);
            if (!each->words && draw_below(&random, 2) == 0)
                attach(&w, each, sizes[draw_below(&random, COUNT_OF(sizes))], draw_below(&random, 4) != 0);
        }
        OK(rma_allgather(job.world, mine, all, sizeof mine));
        for (region *each = theirs; each < theirs + REGIONS; each++) {
            uint64_t old = 0;
            if (each->words) {
                OK(rma_accumulate(w.win, job.next, last_word(each), &round, 1, RMA_UINT64, RMA_REPLACE));
                OK(rma_fetch_op(w.win, job.next, last_word(each), &round, &old, RMA_UINT64, RMA_SUM));
                OK(rma_flush(w.win, job.next));
                EQUAL(old, round);
            }
            int64_t outside = each->address + each->words * WORD;
            if (is_attached(theirs, REGIONS, outside)) continue;
            rma_status status = rma_put(w.win, job.next, outside, &round, WORD);
            FAILS(RMA_ERR_RANGE, status ? status : rma_flush(w.win, job.next));
        }
        barrier();
        for (region *each = mine; each < mine + REGIONS; each++)
            if (each->words) EQUAL(*(uint64_t *)pointer_to(last_word(each)), 2 * round);
    }
    for (region *each = mine; each < mine + REGIONS; each++)
        if (each->words) detach(&w, each);
    window_close(&w);
}

CASE(regions_beyond_those_that_can_be_mapped_are_reached_too, ONCE)
{
    enum { REGIONS = 1500 };
    window w = window_open_on(job.world, DYNAMIC_MEM, 2 * WORD * REGIONS, 0);
    OK(rma_win_detach(w.win, w.base));
    for (int64_t i = 0; i < REGIONS; i++) OK(rma_win_attach(w.win, w.words + 2 * (i * 7 % REGIONS), WORD));
    barrier();
    for (int64_t i = 0; i < REGIONS; i++) word_put(&w, job.next, 2 * i, (uint64_t)i + 1);
    barrier();
    for (int64_t i = 0; i < REGIONS; i++) EQUAL(w.words[2 * i], i + 1);
    window_close(&w);
}

/* An update across two regions goes by message, and a later one within either must not overtake it. */
CASE(updates_keep_their_order_between_mapped_memory_and_messages, ONCE)
{
    window w = window_open_on(job.world, DYNAMIC_MEM, 2 * WORD, 0);
    OK(rma_win_detach(w.win, w.base));
    for (int i = 0; i < 2; i++) OK(rma_win_attach(w.win, w.words + i, WORD));
    barrier();
    for (uint64_t round = 1; round <= (uint64_t)rounds(300); round++) {
        OK(rma_accumulate(AT(w, job.next, 0), (uint64_t[]){round, round}, 2, RMA_UINT64, RMA_REPLACE));
        EQUAL(word_update(&w, job.next, 1, 1, RMA_SUM), round);
        OK(rma_flush(w.win, job.next));
    }
    window_close(&w);
}

typedef struct churn {
    const window *w;
    _Atomic int64_t updates;
} churn;

static void update_or_churn(int thread, void *argument)
{
    churn *shared = argument;
    for (int i = 0; i < rounds(2000); i++) {
        region passing;
        if (thread == 0) attach(shared->w, &passing, 1 + i % 50, true);
        word_update(shared->w, job.next, 0, 1, RMA_SUM);
        shared->updates++;
        if (thread == 0) detach(shared->w, &passing);
    }
}

CASE(a_region_stays_in_reach_while_others_come_and_go, ONCE)
{
    window w = window_open_on(job.world, DYNAMIC_MEM, WORD, 0);
    churn shared = {&w, 0};
    on_threads(update_or_churn, &shared);
    settle(&w);
    EQUAL(word_get(&w, job.rank, 0), shared.updates);
    window_close(&w);
}

CASE(a_mapped_region_needs_no_help_from_its_owner, ONCE)
{
    NEEDS(!rma_check_is_on()); /* which needs it */
    NEEDS(job.size == 2 && job.one_node && !job.network_forced);
    window w = window_open_on(job.world, DYNAMIC_MEM, WORD, 0);
    w.words[0] = (uint64_t)getpid();
    barrier();
    if (job.rank == 0) {
        pid_t owner = (pid_t)word_get(&w, 1, 0);
        CHECK(kill(owner, SIGSTOP) == 0);
        pause_ms(20);
        word_put(&w, 1, 0, 5);
        EQUAL(word_update(&w, 1, 0, 2, RMA_SUM), 5);
        CHECK(kill(owner, SIGCONT) == 0);
    }
    barrier();
    if (job.rank == 1) EQUAL(w.words[0], 7);
    window_close(&w);
}
