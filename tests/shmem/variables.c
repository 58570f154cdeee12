/* Every global of the executable is symmetric, wherever the linker has put it. With -mcmodel=medium, arrays
 * above 64 KiB have sections of their own, and the large constants lie between two writable segments. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))

enum { SMALL = 2 * SHMEM_SYNC_SIZE, LARGE = 1 << 14 };

/* Each array has a pSync at its start, and these at its end. */
enum { PUT = -1, SUM = -2, LOCK = -3, GUARDED = -4, SIGNAL = -5, SIGNALLED = -6, MARK = -7 };

static long small_zeroed[SMALL], small_given[SMALL] = {[SMALL + MARK] = 1};
static long large_zeroed[LARGE], large_given[LARGE] = {[LARGE + MARK] = 1};
static const long small_constant[SMALL] = {[SMALL - 1] = 41}, large_constant[LARGE] = {[LARGE - 1] = 42};
static const struct {
    long number;
    long *address;
} relocated[] = {{43, small_zeroed}, {44, large_given}};

static int me, pes, left, right;

static void fail(int line, const char *condition)
{
    fprintf(stderr, "line %d: PE %d: not so: %s\n", line, me, condition);
    shmem_global_exit(1);
}

static void takes_every_operation(long *start, long *end, long *other_end, shmem_ctx_t ctx)
{
    long mine = me + 1;
    CHECK(shmem_addr_accessible(start, right) && shmem_addr_accessible(end - 1, right));
    shmem_p(ctx, end + PUT, mine, right);
    shmem_atomic_add(end + SUM, mine, 0);
    shmem_put_signal(other_end + SIGNALLED, &mine, 1, (uint64_t *)(end + SIGNAL), 1, SHMEM_SIGNAL_SET, right);
    shmem_signal_wait_until((uint64_t *)(end + SIGNAL), SHMEM_CMP_EQ, 1);
    CHECK(other_end[SIGNALLED] == left + 1);
    shmem_set_lock(end + LOCK);
    shmem_p(end + GUARDED, shmem_g(end + GUARDED, 0) + 1, 0);
    shmem_clear_lock(end + LOCK);
    shmem_barrier(0, 0, pes, start);
    CHECK(end[PUT] == left + 1 && shmem_g(ctx, end + PUT, right) == mine);
    CHECK(shmem_g(end + SUM, 0) == pes * (pes + 1) / 2 && shmem_g(end + GUARDED, 0) == pes);
}

static void gives_its_value(const long *constant, long value, shmem_ctx_t ctx)
{
    long got[3] = {0};
    CHECK(shmem_addr_accessible(constant, right));
    CHECK(shmem_g(constant, right) == value && shmem_atomic_fetch(constant, right) == value);
    shmem_get_nbi(ctx, got, constant, 1, right);
    shmem_atomic_fetch_nbi(ctx, got + 1, constant, right);
    shmem_iget(got + 2, constant, 1, 2, 1, right);
    shmem_ctx_quiet(ctx);
    CHECK(got[0] == value && got[1] == value && got[2] == value);
}

static void a_child_gets_a_copy(void)
{
    int status = -1;
    large_zeroed[LARGE / 2] = 5;
    pid_t child = fork();
    if (child == 0) {
        int wrong = large_zeroed[LARGE / 2] != 5 || large_given[LARGE + MARK] != 1;
        large_zeroed[LARGE / 2] = large_zeroed[LARGE / 4] = small_given[SMALL + MARK] = 6;
        _exit(wrong);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(large_zeroed[LARGE / 2] == 5 && large_zeroed[LARGE / 4] == 0 && small_given[SMALL + MARK] == 1);
}

/* The argument says whether the PEs can map each other's variables: 0 or 1. With a second, the program first
 * closes the descriptors that it has from before main(), and opens a file of its own. */
int main(int argc, char **argv)
{
    static long *published;
    if (argc > 2) closefrom(3);
    FILE *own = tmpfile();
    a_child_gets_a_copy();
    shmem_init();
    a_child_gets_a_copy();
    me = shmem_my_pe();
    pes = shmem_n_pes();
    left = (me + pes - 1) % pes;
    right = (me + 1) % pes;
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(0, &ctx) == 0);
    published = large_given;

    long *starts[] = {small_zeroed, large_given, small_given, large_zeroed};
    long *ends[] = {small_zeroed + SMALL, large_given + LARGE, small_given + SMALL, large_zeroed + LARGE};
    for (int i = 0; i < 4; i++) takes_every_operation(starts[i], ends[i], ends[(i + 1) % 4], ctx);

    for (int i = 0; i < 4 && argc >= 2; i++) {
        const long *mapped = shmem_ptr(ends[i] + PUT, right);
        CHECK(*argv[1] == '1' ? mapped && *mapped == me + 1 : !mapped);
    }

    gives_its_value(small_constant + SMALL - 1, 41, ctx);
    gives_its_value(large_constant + LARGE - 1, 42, ctx);
    gives_its_value(&relocated[1].number, 44, ctx);
    long *theirs, *expected;
    shmem_getmem((void *)&theirs, (const void *)&relocated[1].address, sizeof theirs, right);
    shmem_getmem((void *)&expected, (const void *)&published, sizeof expected, right);
    CHECK(theirs == expected);
    shmem_finalize();
    CHECK(fseek(own, 0, SEEK_END) == 0 && ftell(own) == 0 && fclose(own) == 0);
    a_child_gets_a_copy();
    return 0;
}
