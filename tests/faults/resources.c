/* Resources run out. A sweep runs one program again and again, and lets the shortage begin later each time.
 */
#include "shortage.h"
#include "support.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif
#include <sys/sysinfo.h>
#include <unistd.h>

enum { WORDS = 2048 };

typedef struct program {
    rma_context *context;
    rma_team *team, *reversed;
    rma_win *allocated, *created, *shared, *dynamic;
    uint64_t *base, *shared_base, private[WORDS], attached[WORDS], data[WORDS];
} program;

static rma_status make_team(program *p)
{
    return board_team(p->context, &p->team);
}

static rma_status split(program *p)
{
    return rma_team_split(p->team, 0, -job.rank, &p->reversed);
}

static rma_status allocate(program *p)
{
    return rma_win_allocate(p->team, 17 * MIB, NULL, &p->base, &p->allocated);
}

static rma_status create(program *p)
{
    return rma_win_create(p->team, p->private, sizeof p->private, NULL, &p->created);
}

static rma_status share(program *p)
{
    return job.one_node ? rma_win_allocate_shared(p->team, WORD, NULL, &p->shared_base, &p->shared) : RMA_OK;
}

static rma_status create_dynamic(program *p)
{
    return rma_win_create_dynamic(p->team, NULL, &p->dynamic);
}

static rma_status attach(program *p)
{
    return rma_win_attach(p->dynamic, p->attached, sizeof p->attached);
}

static rma_status fence(program *p)
{
    return rma_fence(p->allocated);
}

static rma_status transfer(program *p)
{
    rma_layout *gaps = NULL;
    rma_request *request = NULL;
    uint64_t sent = (uint64_t)job.rank + 1, got = 0;
    for (int i = 0; i < WORDS; i++) p->data[i] = sent;
    rma_status status = rma_layout_vector(WORDS / 2, 1, 2 * WORD, rma_layout_of(RMA_UINT64), &gaps);
    THEN(status, rma_put_layout(p->created, &(rma_remote){job.next, 0, 1, gaps},
                                &(rma_local){p->data, 1, gaps}, NULL));
    THEN(status, rma_flush(p->created, job.next));
    THEN(status, rma_rget(p->created, job.next, (WORDS - 2) * WORD, &got, WORD, &request));
    THEN(status, rma_request_wait(&request));
    rma_layout_free(gaps);
    if (status == RMA_OK) EQUAL(got, sent);
    return status;
}

static rma_status lock(program *p)
{
    rma_status status = rma_lock(p->created, 0, RMA_LOCK_EXCLUSIVE);
    if (status != RMA_OK) return status;
    status = rma_put(p->created, 0, WORD, p->data, WORD);
    rma_status unlocked = rma_unlock(p->created, 0);
    return status ? status : unlocked;
}

static rma_status free_window(program *p)
{
    rma_status status = rma_win_free(p->allocated);
    p->allocated = NULL;
    return status;
}

#define STEP(name, collective)  \
    {                           \
#name, name, collective \
    }
static const struct {
    const char *name;
    rma_status (*run)(program *p);
    bool collective;
} steps[] = {STEP(make_team, true), STEP(split, true),          STEP(allocate, true),   STEP(create, true),
             STEP(share, true),     STEP(create_dynamic, true), STEP(attach, false),    STEP(fence, true),
             STEP(transfer, false), STEP(lock, false),          STEP(free_window, true)};

/* Begins a shortage that lets `granted` requests pass. Ends it, and says whether it was felt. */
typedef struct shortage {
    void (*begin)(int granted);
    bool (*end)(void);
} shortage;

static bool has_failed_for_all(const program *p)
{
    int errors = board_count(p->team && rma_barrier(p->team) != RMA_OK);
    if (errors) EQUAL(board_count(rma_barrier(p->team) == RMA_ERR_PEER), job.size);
    return errors;
}

/* Returns whether the program can go on. After an error either the team has failed for all, or the step has
 * failed for all that depend on each other and works when it is tried again. */
static bool take_step(program *p, int step, const shortage *lack, bool *felt)
{
    rma_status status = steps[step].run(p);
    if (status != RMA_OK) CHECK(*rma_last_error());
    int failures = board_count(status != RMA_OK);
    if (!failures) return true;
    lack->end();
    *felt = true;
    board_barrier();
    if (has_failed_for_all(p)) return false;
    if (steps[step].collective) EQUAL(failures, job.size);
    if (status != RMA_OK) status = steps[step].run(p);
    if (!board_count(status != RMA_OK)) return true;
    CHECK(has_failed_for_all(p)); /* the news was still on its way */
    return false;
}

/* Returns whether any rank felt the shortage. */
static bool run_program(const shortage *lack, bool here, int granted)
{
    static program p;
    p = (program){0};
    int open = descriptors();
    int64_t blocks = blocks_in_use(), mapped = bytes_mapped();
    if (here) lack->begin(granted);
    bool felt = board_count(rma_context_create(NULL, &p.context) != RMA_OK), going = !felt;
    for (int step = 0; step < COUNT_OF(steps) && going; step++) {
        note("%s, with %d granted", steps[step].name, granted);
        going = take_step(&p, step, lack, &felt);
    }
    felt |= here && lack->end();
    board_barrier();
    rma_win *left[] = {p.allocated, p.created, p.shared, p.dynamic};
    for (int i = 0; i < COUNT_OF(left); i++)
        if (left[i]) rma_win_free(left[i]);
    board_barrier();
    if (p.context) OK(rma_context_destroy(p.context));
    EQUAL(descriptors(), open);
    EQUAL(blocks_in_use(), blocks);
    EQUAL(bytes_mapped(), mapped);
    return board_count(felt);
}

/* `short_rank` is negative for all. */
static void sweep(const shortage *lack, int short_rank, int stride, int least)
{
    board_open();
    board_barrier();
    int granted = (int)(job.seed % (uint64_t)stride);
    while (run_program(lack, short_rank < 0 || short_rank == job.rank, granted)) {
        granted += stride;
        watchdog_reset();
    }
    if (job.rank == 0) printf("the program needs %d\n", granted);
    CHECK(granted >= least); /* else the shortage does not reach the library */
}

static void refuse_one(int granted)
{
    shortage_begin(granted, false);
}

static void refuse_all(int granted)
{
    shortage_begin(granted, true);
}

CASE(any_one_allocation_may_fail, ONCE)
{
    sweep(&(shortage){refuse_one, shortage_end}, job.size - 1, job.quick ? 5 : 1, 50);
}

CASE(memory_may_run_out_on_one_rank, ONCE)
{
    sweep(&(shortage){refuse_all, shortage_end}, 0, job.quick ? 5 : 1, 50);
}

CASE(memory_may_run_out_on_all_ranks, ONCE)
{
    sweep(&(shortage){refuse_all, shortage_end}, -1, job.quick ? 5 : 1, 50);
}

static struct rlimit usual;

static void limit_descriptors(int granted)
{
    int limit = 0;
    for (int free_ones = 0; (free_ones += fcntl(limit, F_GETFD) < 0) <= granted;) limit++;
    EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)limit, usual.rlim_max}), 0);
}

static bool allow_descriptors(void)
{
    EQUAL(setrlimit(RLIMIT_NOFILE, &usual), 0);
    return false;
}

CASE(descriptors_may_run_out_on_one_rank_or_all, ONCE)
{
    EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    sweep(&(shortage){limit_descriptors, allow_descriptors}, job.size - 1, job.quick ? 3 : 1, 6);
    sweep(&(shortage){limit_descriptors, allow_descriptors}, -1, job.quick ? 3 : 1, 6);
}

CASE(a_rank_that_cannot_start_fails_the_start_of_all, ONCE)
{
    rma_team *world;
    if (job.rank == job.size - 1) shortage_begin(0, false);
    FAILS(RMA_ERR_NO_MEMORY, rma_init(&world));
    EQUAL(shortage_end(), job.rank == job.size - 1);
}

/* With `bytes` on the last rank and then on all, creation fails everywhere, and leaves the team as it was. */
static void check_refused(int64_t bytes, rma_status want, const char *words)
{
    for (int all = 0; all < 2; all++) {
        void *base;
        rma_win *win;
        FAILS(want,
              rma_win_allocate(job.world, all || job.rank == job.size - 1 ? bytes : WORD, NULL, &base, &win));
        note("%s", rma_last_error());
        CHECK(strstr(rma_last_error(), words));
    }
    window w = window_open(MIB / 2);
    word_update(&w, job.next, MIB / 2 / WORD - 1, 1, RMA_SUM);
    settle(&w);
    EQUAL(w.words[MIB / 2 / WORD - 1], 1);
    window_close(&w);
}

static int64_t machine_bytes(void)
{
    struct sysinfo machine;
    EQUAL(sysinfo(&machine), 0);
    return (int64_t)((machine.totalram + machine.totalswap) * machine.mem_unit);
}

CASE(a_window_larger_than_the_machine_is_refused, ONCE)
{
    check_refused(machine_bytes() + 1, RMA_ERR_NO_MEMORY, "the machine has");
    check_refused(INT64_MAX, RMA_ERR_NO_MEMORY, "the machine has");
}

/* For a machine whose accounting is strict, with a limit far below its size. */
CASE(a_window_beyond_the_commit_limit_is_refused, BY_NAME_ONLY)
{
    check_refused(machine_bytes() / 2, RMA_ERR_NO_MEMORY, "will not commit");
}

/* UCX loses the handler of a socket on which it has failed to accept, which is no leak of librma's. */
static rma_status team_without_leak_check(rma_context *context, rma_team **team)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable();
    rma_status status = board_team(context, team);
    __lsan_enable();
    return status;
#else
    return board_team(context, team);
#endif
}

/* Ranks connect on first use, so this shortage meets the first call that they make together. UCX cannot be
 * opened again in a process where it has failed to accept, so there this comes last and happens once. */
CASE(descriptors_may_run_out_before_the_first_contact, ONCE)
{
    NEEDS(!getenv("RMA_TRANSPORT") || strcmp(getenv("RMA_TRANSPORT"), "verbs") != 0); /* it takes none */
    NEEDS(!getenv("STRICT_LIKE")); /* nor do libfabric's adapters */
    EQUAL(getrlimit(RLIMIT_NOFILE, &usual), 0);
    board_open();
    for (int all = 0; all <= (job.one_node && !job.network_forced); all++) {
        rma_context *context;
        rma_team *team;
        OK(rma_context_create(NULL, &context));
        OK(team_without_leak_check(context, &team));
        if (all || job.rank == 0) limit_descriptors(0);
        board_barrier();
        CHECK(rma_barrier(team) != RMA_OK);
        OK(rma_context_destroy(context));
        allow_descriptors();
        board_barrier();
    }
}
