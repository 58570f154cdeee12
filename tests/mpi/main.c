/* Runs the tests of the named files, or the named tests, or all: PROGRAM [NAME...]. With TEST_SINGLE in the
 * environment it asks for MPI_THREAD_SINGLE. */
#include "check.h"

#include <stdio.h>

struct test {
    const char *file, *name;
    int line;
    void (*run)(void);
};

static struct test tests[128];
static int test_count;
static const char *running = "";
char circumstance[128];
int rank, ranks, next, previous;

void test_add(const char *file, int line, const char *name, void (*run)(void))
{
    if (test_count == LENGTH(tests)) abort();
    tests[test_count++] = (struct test){basename(file), name, line, run};
}

void check_equal(int64_t got, int64_t wanted, const char *what, const char *file, int line)
{
    if (got == wanted) return;
    fprintf(stderr, "%s:%d: rank %d, %s [%s]: %s is %lld, not %lld\n", file, line, rank, running,
            circumstance, what, (long long)got, (long long)wanted);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

int class_of(int code)
{
    int class = 0;
    MPI_Error_class(code, &class);
    return class;
}

struct window window_open(enum flavour flavour, MPI_Aint bytes)
{
    struct window made = {.flavour = flavour};
    MPI_Aint here = 0;
    snprintf(circumstance, sizeof circumstance, "flavour %d", flavour);
    if (flavour == ALLOC_MEM || flavour == DYNAMIC_MEM)
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &made.base);
    else if (flavour != ALLOCATE)
        made.base = malloc((size_t)bytes);

    if (flavour == ALLOCATE) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.base, &made.win);
    } else if (flavour >= DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &made.win);
        MPI_Win_attach(made.win, made.base, bytes);
        MPI_Get_address(made.base, &here);
    } else {
        MPI_Win_create(made.base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &made.win);
    }
    memset(made.base, 0, (size_t)bytes);
    MPI_Win_set_errhandler(made.win, MPI_ERRORS_RETURN);
    MPI_Sendrecv(&here, 1, MPI_AINT, previous, 0, &made.there, 1, MPI_AINT, next, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return made;
}

void window_close(struct window *window)
{
    CHECK_CLASS(MPI_Win_free(&window->win), MPI_SUCCESS);
    CHECK(window->win == MPI_WIN_NULL);
    if (window->flavour == ALLOC_MEM || window->flavour == DYNAMIC_MEM)
        MPI_Free_mem(window->base);
    else if (window->flavour != ALLOCATE)
        free(window->base);
}

void window_settle(const struct window *window)
{
    CHECK_CLASS(MPI_Win_flush_all(window->win), MPI_SUCCESS);
    MPI_Win_sync(window->win);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window->win);
}

MPI_Group group_of(int member)
{
    MPI_Group world;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    MPI_Group_free(&world);
    return group;
}

MPI_Info info_of(const char *const *words)
{
    MPI_Info info;
    MPI_Info_create(&info);
    for (; *words; words += 2) MPI_Info_set(info, words[0], words[1]);
    return info;
}

static int in_source_order(const void *left, const void *right)
{
    const struct test *a = left;
    const struct test *b = right;
    return strcmp(a->file, b->file) ? strcmp(a->file, b->file) : a->line - b->line;
}

int main(int argc, char **argv)
{
    int provided = 0;
    int ran = 0;
    int wanted_level = getenv("TEST_SINGLE") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, wanted_level, &provided);
    CHECK_EQUAL(provided, wanted_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;

    qsort(tests, (size_t)test_count, sizeof *tests, in_source_order);
    for (const struct test *test = tests; test < tests + test_count; test++) {
        bool wanted = argc == 1;
        for (int i = 1; i < argc; i++) wanted |= !strcmp(argv[i], test->file) || !strcmp(argv[i], test->name);
        if (!wanted) continue;
        running = test->name;
        circumstance[0] = '\0';
        double start = MPI_Wtime();
        test->run();
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) printf("ok %s (%.2f s)\n", running, MPI_Wtime() - start);
        fflush(stdout);
        ran++;
    }
    CHECK(ran > 0);
    return MPI_Finalize();
}
