/* What the heap takes of the node's memory, and how it fares under limits. */
#include "node.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

CASE(any_power_of_two_is_an_alignment, ONCE)
{
    const int64_t sizes[] = {0, 100, MIB, 5 * MIB};
    for (int shift = 12; shift <= 32; shift += 2) {
        rma_win_options options = RMA_WIN_OPTIONS_INIT;
        options.alignment = (int64_t)1 << shift;
        int64_t bytes = sizes[shift / 2 % COUNT_OF(sizes)];
        note("%lld bytes at 2^%d", (long long)bytes, shift);
        char *block, *base, *first;
        rma_win *win;
        OK(rma_mem_alloc(job.context, bytes, options.alignment, &block));
        OK(rma_win_allocate(job.world, bytes, &options, &base, &win));
        EQUAL(((intptr_t)block | (intptr_t)base) % options.alignment, 0);
        OK(rma_win_free(win));
        OK(rma_mem_free(job.context, block));
        OK(rma_win_allocate_shared(job.world, bytes + 1, job.rank == 1 ? &options : NULL, &base, &win));
        OK(rma_win_pointer(win, 0, &first));
        EQUAL((intptr_t)first % options.alignment, 0);
        OK(rma_win_free(win));
    }
}

/* In a new context, whose heap has no pages that earlier blocks have touched. Later windows may get those. */
CASE(a_new_window_is_untouched_and_zero, ONCE)
{
    rma_context *context;
    rma_team *team;
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    for (flavour kind = ALLOCATED; kind <= SHARED; kind++)
        for (int round = 0; round < 6; round++) {
            int64_t bytes = round % 2 ? 6 * MIB : 300 * KIB + round;
            window w = window_open_on(team, kind, bytes, 0);
            if (round < 2 || (kind == SHARED && round % 2)) AT_MOST(resident(w.base, bytes), 64 * KIB);
            barrier();
            FILLED(w.base, 0, bytes);
            memset(w.base, 1, (size_t)bytes);
            window_close(&w);
        }
    barrier();
    OK(rma_context_destroy(context));
}

CASE(freed_memory_goes_back_while_other_blocks_live, ONCE)
{
    const int64_t total = 150 * MIB;
    for (int64_t bytes = 40 * KIB; bytes < 10 * MIB && job.rank == 0; bytes *= 12) {
        int64_t count = total / bytes, before = status_bytes("RssShmem:"), live = 0;
        char **blocks = zeroes(count * (int64_t)sizeof *blocks);
        for (int64_t i = 0; i < count; i++) {
            OK(rma_mem_alloc(job.context, bytes, 0, &blocks[i]));
            memset(blocks[i], 1, (size_t)bytes);
        }
        for (int64_t i = 0; i < count; i++)
            if (i % 5) OK(rma_mem_free(job.context, blocks[i]));
        for (int64_t i = 0; i < count; i += 5) live += bytes;
        AT_MOST(status_bytes("RssShmem:") - before, live + 48 * MIB);
        for (int64_t i = 0; i < count; i += 5) {
            FILLED(blocks[i], 1, bytes);
            OK(rma_mem_free(job.context, blocks[i]));
        }
    }
}

static _Thread_local const char *watched;

/* As the hook with which UCX and Open MPI keep their caches of registrations true. */
int madvise(void *addr, size_t len, int advice)
{
    if ((advice == MADV_DONTNEED || advice == MADV_REMOVE) && (uintptr_t)watched - (uintptr_t)addr < len)
        watched = NULL;
    return (int)syscall(SYS_madvise, addr, len, advice);
}

CASE(a_hook_hears_of_each_freed_block_that_loses_its_pages, ONCE)
{
    enum { BLOCKS = 160, BYTES = 256 * KIB };
    char *blocks[BLOCKS];
    int emptied = 0;
    for (int i = 0; i < BLOCKS; i++) {
        OK(rma_mem_alloc(job.context, BYTES, 4 * KIB, &blocks[i]));
        memset(blocks[i], 1, BYTES);
    }
    for (int i = 1; i < BLOCKS - 1; i += 2) {
        watched = blocks[i] + BYTES / 2;
        OK(rma_mem_free(job.context, blocks[i]));
        if (resident(blocks[i], BYTES)) continue;
        CHECK(!watched);
        emptied++;
    }
    watched = NULL;
    CHECK(emptied > 0);
    for (int i = 0; i < BLOCKS; i += i == BLOCKS - 2 ? 1 : 2) OK(rma_mem_free(job.context, blocks[i]));
}

CASE(a_hook_hears_when_a_window_s_part_in_a_neighbour_s_memory_goes, ONCE)
{
    for (flavour kind = ALLOCATED; kind <= SHARED; kind++) {
        window w = window_open_on(job.world, kind, 64 * KIB, 0);
        if (job.rank) OK(rma_win_pointer(w.win, 0, &watched));
        window_close(&w);
        CHECK(!watched);
    }
}

CASE(a_work_buffer_keeps_its_pages_from_one_use_to_the_next, ONCE)
{
    for (int64_t bytes = 96 * KIB; bytes <= 24 * MIB; bytes *= 4) {
        char *block;
        OK(rma_mem_alloc(job.context, bytes, 0, &block));
        memset(block, 1, (size_t)bytes);
        OK(rma_mem_free(job.context, block));
        OK(rma_mem_alloc(job.context, bytes, 0, &block));
        CHECK(resident(block, bytes) > bytes / 2);
        OK(rma_mem_free(job.context, block));
    }
}

static int64_t dumped_heap_bytes(void)
{
    FILE *maps = fopen("/proc/self/smaps", "re");
    CHECK(maps);
    int64_t total = 0, size = 0;
    for (char line[4096], *rest; fgets(line, sizeof line, maps);) {
        uint64_t low = strtoull(line, &rest, 16);
        if (*rest == '-')
            size = strstr(line, "/memfd:librma") ? (int64_t)(strtoull(rest + 1, NULL, 16) - low) : 0;
        if (strncmp(line, "VmFlags:", 8) == 0 && !strstr(line, " dd")) total += size;
    }
    fclose(maps);
    return total;
}

CASE(a_core_file_holds_little_more_than_the_own_windows, ONCE)
{
    int64_t before = dumped_heap_bytes();
    rma_context *context;
    rma_team *team;
    OK(rma_context_create(NULL, &context));
    OK(team_like(job.world, context, &team));
    window w = window_open_on(team, ALLOCATED, 64 * MIB, 0);
    word_put(&w, job.next, 0, 1);
    int64_t dumped = dumped_heap_bytes() - before;
    CHECK(dumped >= w.bytes);
    AT_MOST(dumped, w.bytes + 8 * MIB);
    window_close(&w);
    barrier();
    OK(rma_context_destroy(context));
}

static struct rlimit set_limit(unsigned resource, int64_t bytes)
{
    struct rlimit usual;
    EQUAL(getrlimit(resource, &usual), 0);
    EQUAL(setrlimit(resource, &(struct rlimit){(rlim_t)bytes, usual.rlim_max}), 0);
    return usual;
}

CASE(private_memory_serves_under_a_limit_on_file_size, ONCE)
{
    for (int64_t limit = MIB / 2; limit <= 16 * MIB; limit *= 32) {
        struct rlimit usual = set_limit(RLIMIT_FSIZE, limit);
        rma_context *context;
        rma_team *team;
        OK(rma_context_create(NULL, &context));
        OK(team_like(job.world, context, &team));
        for (flavour kind = ALLOCATED; kind < FLAVOURS; kind++) {
            check_traffic(team, kind, 0);
            if (kind != SHARED) check_traffic(team, kind, 20 * MIB);
        }
        char *base;
        rma_win *win;
        FAILS(RMA_ERR_NO_MEMORY, rma_win_allocate_shared(team, 20 * MIB, NULL, &base, &win));
        CHECK(strstr(rma_last_error(), "ulimit -f"));
        barrier();
        OK(rma_context_destroy(context));
        EQUAL(setrlimit(RLIMIT_FSIZE, &usual), 0);
    }
}

CASE(what_fits_a_limit_on_address_space_works, ONCE)
{
    NEEDS(MEASURES_MEMORY);
    const int64_t bytes = 512 * MIB;
    struct rlimit usual = set_limit(RLIMIT_AS, status_bytes("VmSize:") + bytes * 3 / 2);
    char *block;
    OK(rma_mem_alloc(job.context, bytes, bytes, &block));
    EQUAL((intptr_t)block % bytes, 0);
    OK(rma_mem_free(job.context, block));
    check_traffic(job.world, SHARED, bytes / job.size);
    check_traffic(job.world, ALLOCATED, bytes); /* with no room for a peer's part */
    EQUAL(setrlimit(RLIMIT_AS, &usual), 0);
}

/* The model is the contents: blocks that overlapped would spoil each other's. */
CASE(small_blocks_that_are_used_again_never_overlap, ONCE)
{
    enum { BLOCKS = 600 };
    struct {
        char *start;
        int64_t bytes;
    } held[BLOCKS] = {0};
    uint64_t random = seeded(job.rank);
    for (int step = 0; step < 60 * BLOCKS; step++) {
        bool ending = step >= 59 * BLOCKS;
        int i = ending ? step % BLOCKS : (int)draw_below(&random, BLOCKS);
        if (held[i].start) {
            FILLED(held[i].start, i % 251, held[i].bytes);
            OK(rma_mem_free(job.context, held[i].start));
            FAILS(RMA_ERR_ARG, rma_mem_free(job.context, held[i].start));
            held[i].start = NULL;
        } else if (!ending) {
            int64_t alignment = draw_below(&random, 8) ? 0 : (int64_t)1 << draw_below(&random, 13);
            held[i].bytes = draw_size(&random, 64 * KIB);
            OK(rma_mem_alloc(job.context, held[i].bytes, alignment, &held[i].start));
            EQUAL((intptr_t)held[i].start % (alignment > 64 ? alignment : 64), 0);
            memset(held[i].start, i % 251, (size_t)held[i].bytes);
        }
    }
}

CASE(static_data_is_not_shared_once_there_is_a_context, ONCE)
{
    static char data[] = "as it was";
    FAILS(RMA_ERR_SYNC, rma_mem_share(data, sizeof data));
    FAILS(RMA_ERR_ARG, rma_mem_share(NULL, 1));
    SAME(data, "as it was", sizeof data);
}
