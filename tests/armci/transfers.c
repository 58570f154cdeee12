/* ARMCI's transfers. */
#include "check.h"

#include <complex.h>
#include <string.h>

enum { LONGS = 40000, BLOCKS_MAX = 64, ALLOCATIONS = 2 };
enum { PUT, GET, ADD, KINDS };

/* The next process's parts, and what they should hold. */
static long *remote[ALLOCATIONS], model[ALLOCATIONS][LONGS], local[LONGS], want[LONGS];

static void apply(int kind, long scale, long *there, const long *here, int longs)
{
    for (int i = 0; i < longs; i++) {
        if (kind == GET)
            want[here - local + i] = there[i];
        else
            there[i] = kind == PUT ? here[i] : there[i] + scale * here[i];
    }
}

static void try_strided(uint64_t *state, int kind, long scale, armci_hdl_t *handle)
{
    int levels = (int)draw_below(state, 4), which = (int)draw_below(state, ALLOCATIONS), blocks = 1;
    int longs = 1 + (int)draw_below(state, levels || draw_below(state, 4) ? 12 : LONGS / 2),
        start = (int)draw_below(state, 30);
    int counts[4] = {longs * (int)sizeof(long)}, strides[2][3] = {{0}};
    for (int i = 0; i < levels; i++) {
        blocks *= counts[i + 1] = 1 + (int)draw_below(state, 5);
        for (int end = 0; end < 2; end++)
            strides[end][i] = (i ? strides[end][i - 1] * counts[i] : counts[0]) +
                              (int)(draw_below(state, 3) * (int)sizeof(long));
    }
    for (int block = 0; block < blocks; block++) {
        int at[2] = {0, start};
        for (int i = 0, left = block; i < levels; left /= counts[++i])
            for (int end = 0; end < 2; end++)
                at[end] += left % counts[i + 1] * strides[end][i] / (int)sizeof(long);
        apply(kind, scale, model[which] + at[1], local + at[0], longs);
    }
    long *there = remote[which] + start;
#define ISSUE(form, ...) \
    (handle ? ARMCI_Nb##form(__VA_ARGS__, next, handle) : ARMCI_##form(__VA_ARGS__, next))
    if (kind == PUT && !levels) ISSUE(Put, local, there, *counts);
    if (kind == GET && !levels) ISSUE(Get, there, local, *counts);
    if (kind == ADD && !levels) ISSUE(Acc, ARMCI_ACC_LNG, &scale, local, there, *counts);
    if (kind == PUT && levels) ISSUE(PutS, local, strides[0], there, strides[1], counts, levels);
    if (kind == GET && levels) ISSUE(GetS, there, strides[1], local, strides[0], counts, levels);
    if (kind == ADD && levels)
        ISSUE(AccS, ARMCI_ACC_LNG, &scale, local, strides[0], there, strides[1], counts, levels);
}

/* The blocks lie in both allocations, and those that are read or added to may repeat. */
static void try_vector(uint64_t *state, int kind, long scale, armci_hdl_t *handle)
{
    void *here[2][BLOCKS_MAX], *there[2][BLOCKS_MAX];
    armci_giov_t vectors[2];
    long *free_local = local;
    for (int v = 0; v < 2; v++) {
        int longs = 1 + (int)draw_below(state, 3), count = (int)draw_below(state, BLOCKS_MAX + 1), which = 0;
        for (int i = 0; i < count; i++, free_local += longs) {
            int64_t at = kind == PUT ? free_local - local : draw_below(state, 40);
            if (!draw_below(state, 8)) which = !which;
            here[v][i] = free_local;
            there[v][i] = remote[which] + at;
            apply(kind, scale, model[which] + at, free_local, longs);
        }
        vectors[v] = (armci_giov_t){kind == GET ? there[v] : here[v], kind == GET ? here[v] : there[v],
                                    longs * (int)sizeof(long), count};
    }
    if (kind == PUT) ISSUE(PutV, vectors, 2);
    if (kind == GET) ISSUE(GetV, vectors, 2);
    if (kind == ADD) ISSUE(AccV, ARMCI_ACC_LNG, &scale, vectors, 2);
}

static void try_word(uint64_t *state, int kind, long value)
{
    int64_t at = draw_below(state, 30);
    long old = value;
    if (kind == GET)
        old = ARMCI_GetValueLong(remote[0] + at, next);
    else
        ARMCI_Rmw(kind == PUT ? ARMCI_SWAP_LONG : ARMCI_FETCH_AND_ADD_LONG, &old, remote[0] + at, (int)value,
                  next);
    CHECK(old == model[0][at]);
    if (kind != GET) model[0][at] = kind == PUT ? value : old + value;
}

void transfers_agree_with_a_model_without_any_fence(void)
{
    void *parts[ALLOCATIONS][PROCESSES_MAX];
    uint64_t state = (uint64_t)me + 1;
    for (int i = 0; i < ALLOCATIONS; i++) {
        ARMCI_Malloc(parts[i], sizeof *model);
        remote[i] = parts[i][next];
        ARMCI_Put(model[i], remote[i], sizeof *model, next);
    }
    for (int round = 0; round < 1500; round++) {
        armci_hdl_t handle, *chosen = draw_below(&state, 2) ? &handle : NULL;
        int kind = (int)draw_below(&state, KINDS), form = (int)draw_below(&state, 4),
            wait = (int)draw_below(&state, 4);
        long scale = draw_below(&state, 4) - 1;
        for (int i = 0; i < 200; i++) want[i] = local[i] = draw_below(&state, 1000);
        ARMCI_INIT_HANDLE(&handle);
        if (form == 0) try_word(&state, kind, scale);
        if (form == 1) try_vector(&state, kind, scale, chosen);
        if (form > 1) try_strided(&state, kind, scale, chosen);
        if (chosen && wait == 0) ARMCI_Wait(&handle);
        if (chosen && wait == 1) ARMCI_WaitProc(next);
        if (chosen && wait == 2) ARMCI_WaitAll();
        while (chosen && wait == 3 && ARMCI_Test(&handle)) continue;
        CHECK(!memcmp(local, want, sizeof want));
        for (int i = 0; kind == GET && i < LONGS; i++)
            want[i] = local[i] %= 1000; /* so that no sum overflows */
    }
    for (int i = 0; i < ALLOCATIONS; i++) {
        ARMCI_Get(remote[i], local, sizeof local, next);
        CHECK(!memcmp(local, model[i], sizeof local));
        ARMCI_Free(parts[i][me]);
    }
}

void every_type_accumulates_with_its_scale(void)
{
    void *parts[PROCESSES_MAX];
#define TRY_TYPE(T, code, scale)                                                               \
    {                                                                                          \
        T source[] = {1, 2, 3}, factor = scale, *own;                                          \
        ARMCI_Malloc(parts, me ? 0 : sizeof source);                                           \
        CHECK(!(own = parts[me]) == (me > 0));                                                 \
        ARMCI_Acc(code, &factor, source, parts[0], sizeof source, 0);                          \
        ARMCI_Barrier();                                                                       \
        for (int i = 0; own && i < 3; i++) CHECK(own[i] == (T)processes * factor * source[i]); \
        ARMCI_Free(own);                                                                       \
    }
    TRY_TYPE(int, ARMCI_ACC_INT, -3)
    TRY_TYPE(long, ARMCI_ACC_LNG, 1L << 40)
    TRY_TYPE(float, ARMCI_ACC_FLT, 0.5F)
    TRY_TYPE(double, ARMCI_ACC_DBL, 1)
    TRY_TYPE(float complex, ARMCI_ACC_CPL, 1 + 2 * I)
    TRY_TYPE(double complex, ARMCI_ACC_DCP, 2 - I)
}

void a_flag_follows_its_data(void)
{
    void *data[PROCESSES_MAX], *flags[PROCESSES_MAX];
    ARMCI_Malloc(data, sizeof local);
    ARMCI_Malloc(flags, sizeof(int));
    for (int round = 1; round < 20; round++) {
        local[LONGS - 1] = round;
        ARMCI_Put_flag(local, data[next], sizeof local, flags[next], round, next);
        for (int seen = 0; seen != round; ARMCIX_Progress())
            ARMCI_Rmw(ARMCI_FETCH_AND_ADD, &seen, flags[me], 0, me);
        CHECK(((long *)data[me])[LONGS - 1] == round);
        armci_msg_barrier();
    }
    ARMCI_Free(flags[me]);
    ARMCI_Free(data[me]);
}

void more_requests_than_are_kept_all_complete(void)
{
    enum { COUNT = 3000 };
    void *parts[PROCESSES_MAX];
    armci_hdl_t handles[2];
    ARMCI_Malloc(parts, sizeof local);
    for (int i = 0; i < COUNT; i++) ((long *)parts[me])[i] = me + i;
    ARMCI_Barrier();
    memset(handles, 0x5a, sizeof handles); /* as a program that does not initialise them may have */
    for (int i = 0; i < COUNT; i++)
        ARMCI_NbGet((long *)parts[next] + i, local + i, sizeof(long), next, &handles[i % 2]);
    for (int half = 0; half < 2; half++) {
        ARMCI_Wait(&handles[half]);
        for (int i = half; i < COUNT; i += 2) CHECK(local[i] == next + i);
    }
    ARMCI_Free(parts[me]);
}

void strided_copies_go_both_ways(void)
{
    char array[] = "ab.cd.ef", packed[7] = "";
    armci_write_strided(array, 1, (int[]){3}, (int[]){2, 3}, packed);
    CHECK(!strcmp(packed, "abcdef"));
    armci_read_strided(array, 1, (int[]){3}, (int[]){2, 3}, (char[]){"uvwxyz"});
    CHECK(!strcmp(array, "uv.wx.yz"));
}

void a_write_does_not_overtake_a_get(void)
{
    enum { ROWS = 8, ROW = 512 };
    static long fresh[2 * ROWS * ROW];
    void *parts[PROCESSES_MAX];
    int strides[] = {2 * ROW * sizeof(long)}, counts[] = {ROW * sizeof(long), ROWS};
    ARMCI_Malloc(parts, sizeof fresh);
    ARMCI_Put(fresh, parts[next], sizeof fresh, next);
    for (long round = 0; round < 20; round++) {
        armci_hdl_t handle;
        for (int i = 0; i < 2 * ROWS * ROW; i++) fresh[i] = round + 1;
        ARMCI_NbGetS(parts[next], strides, local, counts, counts, 1, next, &handle);
        ARMCI_Put(fresh, parts[next], sizeof fresh, next);
        ARMCI_Wait(&handle);
        for (int i = 0; i < ROWS * ROW; i++) CHECK(local[i] == round);
    }
    ARMCI_Free(parts[me]);
}

void a_get_may_overlap_its_source(void)
{
    void *parts[PROCESSES_MAX];
    ARMCI_Malloc(parts, sizeof "ab.cd.ef.gh");
    char *own = memcpy(parts[me], "ab.cd.ef.gh", sizeof "ab.cd.ef.gh");
    ARMCI_GetS(own, (int[]){3}, own + 3, (int[]){3}, (int[]){2, 3}, 1, me);
    CHECK(!strcmp(own, "ab.ab.cd.ef"));
    ARMCI_Free(own);
}
