/* Runs the cases that the command line chooses, and reports the first failure. */
#include "harness.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char usage[] =
    "usage: behaviour [OPTION...] [CASE | GROUP]...\n"
    "  --list           print every GROUP and CASE\n"
    "  --skip NAME      leave out a case or group; may be repeated\n"
    "  --flavour NAME   only allocated, shared, malloc, mem_alloc, dynamic or dynamic_mem windows\n"
    "  --quick          fewer rounds and smaller transfers\n"
    "  --nic-atomics    set RMA_WIN_NIC_ATOMICS on every window\n"
    "  --undumpable     have the kernel refuse cross-memory attach\n"
    "  --seed N         for the random cases (default 1)\n"
    "  --soak SECONDS   keep the group 'mixed' going, on further seeds, for this long on each flavour\n"
    "  --patience SECONDS   after which a case counts as stuck (default 120; 0 for never)\n";

static const char *const flavour_names[FLAVOURS] = {"allocated", "shared",  "malloc",
                                                    "mem_alloc", "dynamic", "dynamic_mem"};

enum { EXIT_USAGE = 2, EXIT_SKIPPED = 77, SKIPS_MAX = 256 };

job_state job = {.patience = 120, .seed = 1, .options = RMA_WIN_OPTIONS_INIT};

static test_case *cases, **last_case = &cases;
static char **names, *skips[SKIPS_MAX];
static int name_count, skip_count, only_flavour = -1;
static char running[256] = "start-up", seed_text[32];
static const char *unmet_need;
static _Thread_local char noted[256];

void case_register(test_case *added)
{
    *last_case = added;
    last_case = &added->next;
}

void case_skip(const char *need)
{
    unmet_need = need;
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(noted, sizeof noted, format, arguments);
    va_end(arguments);
}

void fail_at(const char *file, int line, const char *text, const char *format, ...)
{
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    fprintf(stderr, "FAILED %s, seed %" PRIu64 "%s%s\n  %s:%d: %s\n  %s\n", running, job.seed,
            *noted ? ", at " : "", noted, file, line, text, detail);
    _exit(EXIT_FAILURE);
}

static void report_signal(int number)
{
    char line[sizeof running + sizeof seed_text + 16];
    char *end = stpcpy(stpcpy(stpcpy(line, number == SIGALRM ? "STUCK " : "CRASHED "), running), seed_text);
    _exit(write(STDERR_FILENO, line, (size_t)(end - line)) < 0 ? EXIT_USAGE : EXIT_FAILURE);
}

void watchdog_reset(void)
{
    snprintf(seed_text, sizeof seed_text, ", seed %" PRIu64 "\n", job.seed);
    alarm(job.patience);
}

static const char *group_of(const test_case *c, int *length)
{
    const char *group = basename(c->file);
    *length = (int)strcspn(group, ".");
    return group;
}

static bool answers_to(const test_case *c, const char *name)
{
    int length;
    const char *group = group_of(c, &length);
    bool in_group = strncmp(name, group, (size_t)length) == 0 && !name[length];
    return strcmp(name, c->name) == 0 || (in_group && !(c->flags & BY_NAME_ONLY));
}

static bool chosen(const test_case *c)
{
    bool named = !name_count && !(c->flags & BY_NAME_ONLY);
    for (int i = 0; i < name_count; i++) named |= answers_to(c, names[i]);
    for (int i = 0; i < skip_count; i++) named &= !answers_to(c, skips[i]);
    return named;
}

_Noreturn static void refuse(const char *what, const char *text)
{
    fprintf(stderr, "behaviour: %s: %s\n%s", what, text, usage);
    exit(EXIT_USAGE);
}

static char *known_name(char *name)
{
    for (const test_case *c = cases; c; c = c->next)
        if (answers_to(c, name)) return name;
    refuse("no such case or group", name);
}

static int known_flavour(const char *name)
{
    for (int f = 0; f < FLAVOURS; f++)
        if (strcmp(name, flavour_names[f]) == 0) return f;
    refuse("no such flavour", name);
}

static uint64_t number(const char *text)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno || end == text || *end || *text == '-') refuse("not a number", text);
    return value;
}

_Noreturn static void list_cases(void)
{
    for (const test_case *c = cases; c; c = c->next) {
        int length;
        const char *group = group_of(c, &length);
        printf("%.*s %s%s\n", length, group, c->name, c->flags & BY_NAME_ONLY ? " (only by name)" : "");
    }
    exit(EXIT_SUCCESS);
}

static void parse(int argc, char **argv)
{
    static const struct option options[] = {
        {"help", no_argument, NULL, 'h'},
        {"list", no_argument, NULL, 'l'},
        {"skip", required_argument, NULL, 'x'},
        {"flavour", required_argument, NULL, 'f'},
        {"quick", no_argument, NULL, 'q'},
        {"nic-atomics", no_argument, NULL, 'n'},
        {"undumpable", no_argument, NULL, 'u'},
        {"seed", required_argument, NULL, 's'},
        {"soak", required_argument, NULL, 'k'},
        {"patience", required_argument, NULL, 'p'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        case 'l': list_cases();
        case 'x':
            if (skip_count == SKIPS_MAX) refuse("too many to skip", optarg);
            skips[skip_count++] = known_name(optarg);
            break;
        case 'f': only_flavour = known_flavour(optarg); break;
        case 'q': job.quick = true; break;
        case 'n': job.options.flags |= RMA_WIN_NIC_ATOMICS; break;
        case 'u': EQUAL(prctl(PR_SET_DUMPABLE, 0), 0); break;
        case 's': job.seed = number(optarg); break;
        case 'k': job.soak_seconds = (int64_t)number(optarg); break;
        case 'p': job.patience = (unsigned)number(optarg); break;
        default: refuse("bad option", argv[optind - 1]);
        }
    }
    names = argv + optind;
    name_count = argc - optind;
    for (int i = 0; i < name_count; i++) known_name(names[i]);
}

void give_up_capability(int capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    EQUAL(syscall(SYS_capget, &header, sets), 0);
    sets[0].effective &= ~(1U << capability);
    sets[0].permitted &= ~(1U << capability);
    EQUAL(syscall(SYS_capset, &header, sets), 0);
}

static void join_job(void)
{
    OK(rma_init(&job.world));
    job.context = rma_team_context(job.world);
    job.rank = rma_team_rank(job.world);
    job.size = rma_team_size(job.world);
    job.next = (job.rank + 1) % job.size;
    job.previous = (job.rank + job.size - 1) % job.size;
    job.one_node = true;
    for (int rank = 0; rank < job.size; rank++) job.one_node &= rma_team_node(job.world, rank) == 0;
    const char *transport = getenv("RMA_TRANSPORT");
    job.network_forced = transport && strcasecmp(transport, "auto") != 0 && strcasecmp(transport, "shm") != 0;

    /* Ranks that each believed themselves alone would pass every case. */
    const char *ranks = getenv("LAUNCH_RANKS"), *place = getenv("LAUNCH_PLACE");
    if (ranks) EQUAL(job.size, number(ranks));
    if (place) EQUAL(job.one_node, job.size == 1 || strcmp(place, "hosts") != 0);
}

double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns whether the case ran on some flavour. */
static bool run(const test_case *c)
{
    bool each = c->flags & EACH_FLAVOUR, ran = false;
    const char *need = "another flavour";
    double start = seconds();
    for (int f = 0; f < (each ? FLAVOURS : 1); f++) {
        if (each && ((f == SHARED && !job.one_node) || (only_flavour >= 0 && f != only_flavour))) continue;
        job.flavour = (flavour)f;
        snprintf(running, sizeof running, "%s%s%s on rank %d of %d", c->name, each ? " --flavour " : "",
                 each ? flavour_names[f] : "", job.rank, job.size);
        unmet_need = NULL;
        *noted = 0;
        watchdog_reset();
        c->run();
        barrier();
        scratch_release();
        ran |= !unmet_need;
        if (unmet_need) need = unmet_need;
    }
    if (job.rank == 0 && ran) printf("passed  %s (%.2f s)\n", c->name, seconds() - start);
    if (job.rank == 0 && !ran) printf("skipped %s: needs %s\n", c->name, need);
    return ran;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* Faulting fresh pages in for each case's buffers would take longer than the cases. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 256 * MIB);
    /* With this capability root could attach to an undumpable process, which no ordinary user can. */
    give_up_capability(CAP_SYS_PTRACE);
    parse(argc, argv);
    signal(SIGALRM, report_signal);
    static const int crashes[] = {SIGSEGV, SIGBUS,
                                  SIGABRT}; /* a soak's seed would be lost with the process */
    for (int i = 0; job.soak_seconds && i < COUNT_OF(crashes); i++) signal(crashes[i], report_signal);
    watchdog_reset();
    join_job();
    int passed = 0;
    for (const test_case *c = cases; c; c = c->next)
        if (chosen(c)) passed += run(c);
    if (job.rank == 0)
        printf("%d cases passed on %d ranks with seed %" PRIu64 "\n", passed, job.size, job.seed);
    snprintf(running, sizeof running, "shutdown on rank %d", job.rank);
    OK(rma_finalize(job.world));
    prctl(PR_SET_DUMPABLE, 1); /* the leak checker traces its own process */
    return passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}
