/* How an image joins the job and leaves it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "accessor.h"
#include "allocation.h"
#include "by_reference.h"
#include "component.h"
#include "host_mpi.h"
#include "lock.h"
#include "sync.h"
#include "team.h"

/* From libgfortran, which every program that calls this library has. */
void _gfortran_flush_i4(const int *unit);
void _gfortran_random_seed_i4(int *size, descriptor *put, descriptor *get);

static rma_team
    *leavers; /* all images once more, since others may still be in a collective of the first team */
static pid_t process;
static bool has_ended;
static uint64_t job_seed;

/* Normal termination. Other images can read this one's coarrays until all have ended. */
static void end(int status)
{
    if (!leavers || getpid() != process) return;
    rma_team *all = leavers;
    leavers = NULL;
    locks_abandon(status);
    pools_complete(NO_IMAGE);
    image_end(status);
    must(rma_barrier(all));
    host_mpi_end();
    must(rma_context_close(job.context));
    has_ended = true;
}

/* The program's exit handlers may still use its coarrays. */
__attribute__((destructor)) static void release(void)
{
    if (has_ended) rma_context_destroy(job.context);
}

/* The launcher may end this process as soon as another has left with a stop code. */
static void flush_and_end(int status)
{
    _gfortran_flush_i4(NULL);
    (void)fflush(NULL);
    end(status);
}

/* As after CALL EXIT, or at the end of a main program in C. */
static void note_exit(int status, void *unused)
{
    (void)unused;
    if (!(uint8_t)status && !fault_exiting) end(STAT_STOPPED_IMAGE);
}

/* Coarrays are registered by constructors, so this may come before main(). */
static void begin(void)
{
    static team initial;
    if (LIKELY(job.context)) return;
    rma_context_options options = RMA_CONTEXT_OPTIONS_INIT;
    options.wait_hook = image_watch_collectives;
    rma_team *world;
    must(rma_context_create(&options, &job.context));
    must(rma_team_world(job.context, &world));
    fault_image = rma_team_rank(world) + 1;
    team_open(&initial, world);
    teams_begin(&initial);
    job.initial = job.current = &initial;
    job.networked = !(rma_win_flags(initial.win) & RMA_WIN_ALL_MAPPED);
    pool_handlers[HANDLER_CHAIN] = by_reference_serve;
    pool_handlers[HANDLER_ACCESSOR] = accessor_serve;
    pool_handlers[HANDLER_COMPONENT] = component_serve;

    int *ranks = must_allocate_zeroed(initial.size, sizeof *ranks);
    for (int i = 0; i < initial.size; i++) ranks[i] = i;
    must(rma_team_subset(world, ranks, initial.size, 0, &leavers));
    free(ranks);
    if (getrandom(&job_seed, sizeof job_seed, 0) < 0) job_seed = (uint64_t)image_clock_ns();
    must(rma_broadcast(world, &job_seed, sizeof job_seed, 0));
    process = getpid();
}

/* No image may access a coarray before its owner has given it its initial value. */
ENTRY(void, init, const int *count, char **const *arguments)
{
    (void)count, (void)arguments;
    begin();
    host_mpi_begin();
    if (on_exit(note_exit, NULL) != 0) FATAL("no memory for an exit handler");
    fault_report(sync_team(job.initial, "the start of the program"), (outcome){0});
}

ENTRY(void, register, size_t size, registration kind, void **token, descriptor *holder, int *stat,
      char *message, size_t room)
{
    begin();
    fault_report(allocation_register(size, kind, token, holder, stat), (outcome){stat, message, room});
}

ENTRY(void, finalize, void)
{
    flush_and_end(STAT_STOPPED_IMAGE);
}

ENTRY(void, fail_image, void)
{
    flush_and_end(STAT_FAILED_IMAGE);
    exit(0);
}

ENTRY(void, stop_numeric, int code, bool quiet)
{
    if (!quiet) (void)fprintf(stderr, "STOP %d\n", code);
    flush_and_end(STAT_STOPPED_IMAGE);
    exit(code);
}

ENTRY(void, stop_str, const char *text, size_t length, bool quiet)
{
    if (!quiet && text) (void)fprintf(stderr, "STOP %.*s\n", (int)length, text);
    flush_and_end(STAT_STOPPED_IMAGE);
    exit(0);
}

ENTRY(void, error_stop, int code, bool quiet)
{
    if (!quiet) (void)fprintf(stderr, "ERROR STOP %d\n", code);
    if (!(uint8_t)code) { /* to the launcher, such an exit would be no reason to end the others */
        _gfortran_flush_i4(NULL);
        rma_job_abort(0);
    }
    fault_exit(code);
}

ENTRY(void, error_stop_str, const char *text, size_t length, bool quiet)
{
    if (!quiet) (void)fprintf(stderr, "ERROR STOP %.*s\n", (int)length, text ? text : "");
    fault_exit(1);
}

/* SplitMix64. */
static uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* It does not synchronise, so seeds that are alike on all images follow from one that they have shared. */
ENTRY(void, random_init, bool repeatable, bool image_distinct)
{
    static uint64_t calls[2];
    uint64_t state = repeatable ? 0 : job_seed + ++calls[image_distinct];
    state = next_random(&state) + (image_distinct ? (uint64_t)fault_image : 0);
    state = next_random(&state);
    int size;
    _gfortran_random_seed_i4(&size, NULL, NULL);
    uint32_t *words = must_allocate_zeroed(size, sizeof *words);
    for (int i = 0; i < size; i++) words[i] = (uint32_t)next_random(&state);
    descriptor seed;
    section_describe(&(section){(char *)words, {TYPE_INTEGER, 4, 4}, 1, {{.count = size}}}, &seed);
    _gfortran_random_seed_i4(NULL, &seed, NULL);
    free(words);
}
