/* test_shmem [--quick] [GROUP...]: runs the named groups, or all of them. */
#include "suite.h"

int me, pes, left, right, repeats = 100;

#define ROW(NAME) {#NAME, test_##NAME},
static const struct {
    const char *name;
    void (*run)(void *area);
} groups[] = {GROUPS(ROW)};
enum { GROUP_COUNT = sizeof groups / sizeof *groups };

void fail(const char *file, int line, const char *function, const char *condition)
{
    fprintf(stderr, "%s:%d: PE %d of %d, in %s: not so: %s\n", file, line, me, pes, function, condition);
    shmem_global_exit(1);
}

void *cleared(void *area)
{
    shmem_barrier_all();
    memset(area, 0, AREA_BYTES);
    shmem_barrier_all();
    return area;
}

int main(int argc, char **argv)
{
    unsigned chosen = 0;
    for (int i = 1; i < argc; i++) {
        int found = 0;
        while (found < GROUP_COUNT && strcmp(argv[i], groups[found].name) != 0) found++;
        if (found < GROUP_COUNT)
            chosen |= 1U << found;
        else if (strcmp(argv[i], "--quick") == 0)
            repeats = 10;
        else
            return fprintf(stderr, "no such group: %s\n", argv[i]), 2;
    }

    int level;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0 && level == SHMEM_THREAD_MULTIPLE);
    me = shmem_my_pe();
    pes = shmem_n_pes();
    const char *launched = getenv("LAUNCH_RANKS");
    CHECK(!launched || strtol(launched, NULL, 10) == pes);
    left = (me + pes - 1) % pes;
    right = (me + 1) % pes;

    static _Alignas(64) char variables[AREA_BYTES];
    void *heap = shmem_malloc(AREA_BYTES);
    CHECK(heap);
    for (int i = 0; i < GROUP_COUNT; i++) {
        if (chosen && !(chosen >> i & 1)) continue;
        groups[i].run(cleared(heap));
        groups[i].run(cleared(variables));
        if (me == 0) printf("%s: passed\n", groups[i].name);
    }
    shmem_free(heap);
    shmem_finalize();
    return 0;
}
