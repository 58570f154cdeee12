/* Windows as MPI objects: attributes, names, groups, info, handles, and the communicators beneath. */
#include "check.h"

#include <stdio.h>

static void check_info(MPI_Win win, const char *key, const char *wanted)
{
    MPI_Info info;
    char value[128] = "(absent)";
    int found = 0;
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, key, sizeof value - 1, value, &found);
    MPI_Info_free(&info);
    snprintf(circumstance, sizeof circumstance, "%.40s=%.80s", key, value);
    CHECK(wanted ? found && strcmp(value, wanted) == 0 : !found);
}

TEST(windows_are_librmas_and_report_default_hints)
{
    struct window w = window_open(ALLOCATE, 8);
    check_info(w.win, "rma_nic_atomics", "false");
    check_info(w.win, "no_locks", "false");
    check_info(w.win, "accumulate_ordering", "rar,raw,war,waw");
    check_info(w.win, "accumulate_ops", "same_op_no_op");
    check_info(w.win, "mpi_accumulate_granularity", "0");
    check_info(w.win, "mpi_memory_alloc_kinds", "mpi,system");
    check_info(w.win, "mpi_assert_memory_alloc_kinds", NULL);
    window_close(&w);
}

TEST(hints_are_read_as_people_type_them_and_reported)
{
    MPI_Info info = info_of((const char *[]){
        "no_locks", "TRUE", "same_size", "on", "accumulate_ordering", "waw, rar", "accumulate_ops",
        "nonsense", "mpi_minimum_memory_alignment", "65536", "unheard_of", "1", NULL});
    void *base = NULL;
    MPI_Win win;
    MPI_Win_allocate(8, 1, info, MPI_COMM_WORLD, &base, &win);
    CHECK_EQUAL((uintptr_t)base % 65536, 0);
    MPI_Alloc_mem(8, info, &base);
    CHECK_EQUAL((uintptr_t)base % 65536, 0);
    MPI_Free_mem(base);
    MPI_Info_free(&info);
    check_info(win, "no_locks", "true");
    check_info(win, "same_size", "true");
    check_info(win, "accumulate_ordering", "rar,waw");
    check_info(win, "accumulate_ops", "same_op_no_op");
    check_info(win, "unheard_of", NULL);

    info = info_of(
        (const char *[]){"no_locks", "false", "same_size", "false", "accumulate_ordering", "none", NULL});
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    check_info(win, "no_locks", "false");
    check_info(win, "same_size", "false");
    check_info(win, "accumulate_ordering", "none");
    MPI_Win_free(&win);
}

static void *attribute(MPI_Win win, int key)
{
    void *value = NULL;
    int found = 0;
    CHECK_CLASS(MPI_Win_get_attr(win, key, &value, &found), MPI_SUCCESS);
    return found ? value : NULL;
}

TEST(predefined_attributes_describe_each_flavour)
{
    const int flavours[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE,
                            MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_DYNAMIC};
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, 40 + rank);
        CHECK(attribute(w.win, MPI_WIN_BASE) == (flavour >= DYNAMIC ? MPI_BOTTOM : w.base));
        CHECK_EQUAL(*(MPI_Aint *)attribute(w.win, MPI_WIN_SIZE), flavour >= DYNAMIC ? 0 : 40 + rank);
        CHECK_EQUAL(*(int *)attribute(w.win, MPI_WIN_DISP_UNIT), 1);
        CHECK_EQUAL(*(int *)attribute(w.win, MPI_WIN_CREATE_FLAVOR), flavours[flavour]);
        CHECK_EQUAL(*(int *)attribute(w.win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
        CHECK_CLASS(MPI_Win_set_attr(w.win, MPI_WIN_SIZE, NULL), MPI_ERR_KEYVAL);
        window_close(&w);
    }
}

/* Appends the value's first letter to the log; refuses to delete a '!'. */
static int log_deletion(MPI_Win win, int key, void *value, void *log)
{
    (void)key;
    CHECK(attribute(win, MPI_WIN_SIZE) != NULL);
    if (*(char *)value == '!') return MPI_ERR_OTHER;
    strncat(log, value, 1);
    return MPI_SUCCESS;
}

TEST(attributes_are_deleted_once_even_after_their_key_is_freed)
{
    char log[16] = "";
    char stubborn[] = "!";
    int keys[3];
    struct window w = window_open(CREATE, 8);
    for (int i = 0; i < 3; i++) MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, log_deletion, &keys[i], log);
    CHECK(attribute(w.win, keys[0]) == NULL);
    MPI_Win_set_attr(w.win, keys[0], "a");
    MPI_Win_set_attr(w.win, keys[0], "b");
    MPI_Win_set_attr(w.win, keys[1], "c");
    MPI_Win_set_attr(w.win, keys[2], stubborn);
    CHECK_EQUAL(*(char *)attribute(w.win, keys[0]), 'b');
    CHECK_CLASS(MPI_Win_delete_attr(w.win, keys[2]), MPI_ERR_OTHER);
    CHECK(attribute(w.win, keys[2]) == stubborn);
    stubborn[0] = 'd';
    MPI_Win_delete_attr(w.win, keys[2]);
    for (int i = 0; i < 3; i++) MPI_Win_free_keyval(&keys[i]);
    CHECK_EQUAL(keys[0], MPI_KEYVAL_INVALID);
    window_close(&w);
    CHECK(strcmp(log, "adcb") == 0);
}

TEST(names_are_kept_and_cut_to_fit)
{
    char name[2 * MPI_MAX_OBJECT_NAME] = "x";
    int length = -1;
    struct window w = window_open(ALLOCATE, 8);
    MPI_Win_get_name(w.win, name, &length);
    CHECK(length == 0 && name[0] == '\0');
    MPI_Win_set_name(w.win, " grid  ");
    MPI_Win_get_name(w.win, name, &length);
    CHECK(length == 5 && strcmp(name, " grid") == 0);
    memset(name, 'n', sizeof name - 1);
    MPI_Win_set_name(w.win, name);
    MPI_Win_get_name(w.win, name, &length);
    CHECK_EQUAL(length, MPI_MAX_OBJECT_NAME - 1);
    window_close(&w);
    MPI_Win_get_name(MPI_WIN_NULL, name, &length);
    CHECK(strcmp(name, "MPI_WIN_NULL") == 0);
}

#ifdef MPI_ABI
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint
#endif

TEST(handles_convert_to_integers_and_back)
{
    struct window w = window_open(ALLOCATE, 8);
    CHECK(MPI_Win_f2c(MPI_Win_c2f(w.win)) == w.win);
    CHECK(MPI_Win_f2c(MPI_Win_c2f(MPI_WIN_NULL)) == MPI_WIN_NULL);
    window_close(&w);
}

TEST(a_window_outlives_its_reordered_communicator_and_keeps_each_ranks_unit)
{
    MPI_Comm reversed;
    MPI_Group wanted;
    MPI_Group got;
    MPI_Win win;
    int cells[16] = {0};
    int comparison = 0;
    int me = ranks - 1 - rank;
    MPI_Comm_split(MPI_COMM_WORLD, 0, me, &reversed);
    MPI_Comm_group(reversed, &wanted);
    MPI_Win_create(cells, sizeof cells, (1 + me % 3) * (int)sizeof(int), MPI_INFO_NULL, reversed, &win);
    MPI_Comm_free(&reversed);

    MPI_Win_get_group(win, &got);
    MPI_Group_compare(got, wanted, &comparison);
    CHECK_EQUAL(comparison, MPI_IDENT);
    MPI_Group_free(&got);
    MPI_Group_free(&wanted);

    MPI_Win_fence(0, win);
    MPI_Put(&(int){100 + me}, 1, MPI_INT, (me + 1) % ranks, 2, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(cells[2 * (1 + me % 3)], 100 + (me + ranks - 1) % ranks);
    MPI_Win_free(&win);
}

TEST(shared_windows_are_adjacent_and_proc_null_finds_the_first_memory)
{
    MPI_Comm node;
    MPI_Win win;
    MPI_Aint size = 0;
    char *mine = NULL;
    char *first = NULL;
    int me = 0;
    int members = 0;
    int unit = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &me);
    MPI_Comm_size(node, &members);
    int empty = members > 1; /* rank 0 then has nothing */
    MPI_Win_allocate_shared(me < empty ? 0 : 3, 1 + me, MPI_INFO_NULL, node, &mine, &win);
    if (me >= empty) mine[2] = (char)me;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &first);
    CHECK(size == 3 && unit == 1 + empty);
    for (int member = empty; member < members; member++) CHECK_EQUAL(first[3 * (member - empty) + 2], member);
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
}

TEST(an_empty_part_that_stands_alone_has_no_address)
{
    MPI_Info info = info_of((const char *[]){"alloc_shared_noncontig", "true", NULL});
    MPI_Win win;
    MPI_Aint size = -1;
    void *base = NULL;
    int unit = 0;
    MPI_Win_allocate_shared(0, 1, info, MPI_COMM_SELF, &base, &win);
    MPI_Info_free(&info);
    check_info(win, "alloc_shared_noncontig", "true");
    info = info_of((const char *[]){"alloc_shared_noncontig", "false", NULL});
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    check_info(win, "alloc_shared_noncontig", "false");
    MPI_Win_shared_query(win, 0, &size, &unit, &base);
    CHECK(size == 0 && base == NULL);
    MPI_Win_free(&win);
}

TEST(any_mapped_window_can_be_queried)
{
    const char *place = getenv("LAUNCH_PLACE");
    bool shares_memory = place && strcmp(place, "node") == 0;
    FOR_EACH_FLAVOUR
    {
        struct window w = window_open(flavour, sizeof(int));
        MPI_Aint size = -1;
        int unit = 0;
        int *theirs = NULL;
        *(int *)w.base = 7 + rank;
        MPI_Win_fence(0, w.win);
        int code = MPI_Win_shared_query(w.win, next, &size, &unit, &theirs);
        CHECK_CLASS(code, flavour >= DYNAMIC ? MPI_ERR_RMA_FLAVOR : MPI_SUCCESS);
        if (flavour == CREATE)
            CHECK_EQUAL(size, 0);
        else if (flavour < DYNAMIC && shares_memory)
            CHECK_EQUAL(size, sizeof(int));
        if (size > 0) CHECK_EQUAL(*theirs, 7 + next);
        window_close(&w);
    }
}

#if MPI_VERSION >= 4
TEST(large_count_calls_and_types_work)
{
    MPI_Win win;
    MPI_Datatype column;
    int *cells = NULL;
    int old[2] = {-1, -1};
    MPI_Win_allocate_c(6 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cells, &win);
    MPI_Type_create_subarray_c(2, (MPI_Count[]){2, 3}, (MPI_Count[]){2, 1}, (MPI_Count[]){0, 1}, MPI_ORDER_C,
                               MPI_INT, &column);
    MPI_Type_commit(&column);
    memset(cells, 0, 6 * sizeof(int));
    MPI_Win_fence(0, win);
    MPI_Put_c((int[]){1, 2}, 2, MPI_INT, next, 0, 1, column, win);
    MPI_Win_fence(0, win);
    MPI_Get_accumulate_c((int[]){10, 20}, 2, MPI_INT, old, 2, MPI_INT, next, 0, 1, column, MPI_SUM, win);
    MPI_Win_fence(0, win);
    CHECK(old[0] == 1 && old[1] == 2);
    CHECK(memcmp(cells, (int[]){0, 11, 0, 0, 22, 0}, 6 * sizeof(int)) == 0);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Count beyond = ((MPI_Count)1 << 32) + 1; /* as an int it would be 1, and fit */
    CHECK_CLASS(MPI_Get_c(old, beyond, MPI_INT, next, 0, beyond, MPI_INT, win), MPI_ERR_RMA_RANGE);
    MPI_Type_free(&column);
    MPI_Win_free(&win);
}
#endif

/* A communicator that is made from the group may hand the same handle out again. */
TEST(each_reference_to_a_windows_group_lasts_until_it_is_freed)
{
    for (int round = 0; round < 20; round++) {
        struct window w = window_open(ALLOCATE, 8);
        MPI_Group groups[4];
        MPI_Comm made;
        for (int i = 0; i < 3; i++) MPI_Win_get_group(w.win, &groups[i]);
        MPI_Comm_create(MPI_COMM_WORLD, groups[0], &made);
        MPI_Comm_group(made, &groups[3]);
        MPI_Comm_free(&made);
        for (int i = 0; i < 4; i++) {
            int size = 0;
            if (i == round % 4) window_close(&w);
            MPI_Group other = group_of(0); /* would take the handle of one that was freed too soon */
            MPI_Group *last = &groups[(i + round / 4) % 4];
            MPI_Group_size(*last, &size);
            CHECK_EQUAL(size, ranks);
            MPI_Group_free(last);
            CHECK(*last == MPI_GROUP_NULL);
            MPI_Group_free(&other);
        }
    }
}
