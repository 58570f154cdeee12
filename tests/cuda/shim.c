/* Device pointers and the memory-kind info keys, in a plain MPI program. */
#include "gpu.h"
#include "mpi/check.h"

#include <sys/mman.h>

static const char asserted[] = "mpi_assert_memory_alloc_kinds";

static bool reports(MPI_Win win, const char *key, const char *wanted)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL + 1] = "";
    int found;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value, &found);
    MPI_Info_free(&info);
    return strcmp(value, wanted) == 0;
}

/* The first test: nothing has loaded the driver, unless the host MPI has. */
TEST(a_device_buffer_may_come_after_the_window)
{
    struct window w = window_open(ALLOCATE, sizeof(int64_t));
    int64_t value = 20;
    MPI_Win_lock_all(0, w.win);
    MPI_Put(&value, 1, MPI_INT64_T, next, 0, 1, MPI_INT64_T, w.win);
    window_settle(&w);
    void *operand = gpu_clone(&value, sizeof value), *old = gpu_clone(&(int64_t){0}, sizeof value);
    CHECK_CLASS(MPI_Fetch_and_op(operand, old, MPI_INT64_T, next, 0, MPI_SUM, w.win), MPI_SUCCESS);
    window_settle(&w);
    MPI_Win_unlock_all(w.win);
    gpu_copy(&value, old, sizeof value);
    CHECK_EQUAL(value, 20);
    CHECK_EQUAL(*(int64_t *)w.base, 40);
    CHECK(reports(w.win, "mpi_memory_alloc_kinds", "mpi,system,cuda"));
    window_close(&w);
}

TEST(a_window_may_be_on_the_device)
{
    int cells[] = {1, 2, 3, 4};
    void *base = gpu_clone(cells, sizeof cells), *operands = gpu_clone(cells, sizeof cells);
    MPI_Info info = info_of((const char *[]){asserted, "cuda:device", NULL});
    MPI_Datatype alternate;
    MPI_Win win;
    MPI_Type_vector(2, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    MPI_Win_create(base, sizeof cells, sizeof(int), info, MPI_COMM_WORLD, &win);
    CHECK(reports(win, asserted, "cuda:device"));
    MPI_Win_fence(0, win);
    MPI_Accumulate(operands, 1, alternate, next, 1, 1, alternate, MPI_SUM, win);
    MPI_Win_fence(0, win);
    gpu_copy(cells, base, sizeof cells);
    CHECK(memcmp(cells, (int[]){1, 3, 3, 7}, sizeof cells) == 0);
    MPI_Win_free(&win);
    MPI_Type_free(&alternate);
    MPI_Info_free(&info);
}

TEST(an_assertion_of_host_memory_keeps_the_driver_out)
{
    const stand_in_controls *driver = gpu_stand_in();
    const char *const kinds[] = {"mpi,system", "system,cuda:host", "system,cuda"};
    for (int i = 0; i < LENGTH(kinds); i++) {
        MPI_Info info = info_of((const char *[]){asserted, kinds[i], NULL});
        MPI_Win win;
        int *cell;
        MPI_Win_allocate(sizeof i, 1, info, MPI_COMM_WORLD, &cell, &win);
        CHECK(reports(win, asserted, kinds[i]));
        MPI_Win_fence(0, win);
        int *source = mmap(NULL, sizeof i, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *source = i; /* librma would know the stack for the host's without asking */
        int64_t before = driver ? driver->questions : 0;
        MPI_Put(source, 1, MPI_INT, next, 0, 1, MPI_INT, win);
        if (driver) CHECK_EQUAL(driver->questions != before, i == 2);
        MPI_Win_fence(0, win);
        CHECK_EQUAL(*cell, i);
        munmap(source, sizeof i);
        MPI_Win_free(&win);
        MPI_Info_free(&info);
    }
}
