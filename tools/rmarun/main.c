/* rmarun: starts a job on this node. This file reads the command line. */
#include "rmarun.h"

#include <err.h>
#include <getopt.h>
#include <rma/config.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum { RANKS_MAX = 4096 };

static const char usage[] =
    "Usage: rmarun [OPTION...] PROGRAM [ARGUMENT...]\n"
    "Runs the ranks of a librma or OpenSHMEM job on this node.\n"
    "\n"
    "Options:\n"
    "  -n, --ranks=N          start N ranks, up to 4096 (default 1); -np N works too\n"
    "  -b, --bind-to=WHAT     auto: share the cores out evenly, or bind nothing if\n"
    "                         ranks outnumber them (default); core or hwthread: one\n"
    "                         for each rank; none\n"
    "      --report-bindings  print each rank's CPUs on standard error\n"
    "  -k, --keep-going       when a rank fails, tell the others and let them run on\n"
    "  -h, --help             print this text\n"
    "  -V, --version          print the version\n"
    "\n"
    "Rank 0 gets standard input, and all ranks get rmarun's signals. Each finds its\n"
    "rank in RMARUN_RANK and their number in RMARUN_SIZE.\n"
    "\n"
    "The exit status is that of the first rank to fail (128 + N for signal N), 125 if\n"
    "rmarun itself fails, 126 if PROGRAM cannot be run and 127 if it is not found.\n";

static int parse_ranks(const char *text)
{
    char *end;
    long ranks = strtol(text, &end, 10);
    if (end[strspn(end, " \t\n")] || ranks < 1 || ranks > RANKS_MAX)
        errx(EXIT_LAUNCHER, "the number of ranks is \"%s\", but must be 1 to %d", text, RANKS_MAX);
    return (int)ranks;
}

static binding parse_binding(const char *text)
{
#define BINDING_MATCH(value, word) \
    if (strcasecmp(text, word) == 0) return value;
#define BINDING_WORD(value, word) " " word
    BINDINGS(BINDING_MATCH)
    errx(EXIT_LAUNCHER, "--bind-to is \"%s\", but must be one of:" BINDINGS(BINDING_WORD), text);
}

static void parse_options(int argc, char **argv, job *plan)
{
    static const struct option options[] = {
        {"ranks", required_argument, NULL, 'n'},   {"np", required_argument, NULL, 'n'},
        {"bind-to", required_argument, NULL, 'b'}, {"report-bindings", no_argument, NULL, 'r'},
        {"keep-going", no_argument, NULL, 'k'},    {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {0}};
    for (int option; (option = getopt_long_only(argc, argv, "+n:b:khV", options, NULL)) != -1;) {
        switch (option) {
        case 'n': plan->size = parse_ranks(optarg); break;
        case 'b': plan->binding = parse_binding(optarg); break;
        case 'r': plan->report_bindings = true; break;
        case 'k': plan->keep_going = true; break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        case 'V': puts("rmarun (librma) " RMA_VERSION); exit(EXIT_SUCCESS);
        default: errx(EXIT_LAUNCHER, "see rmarun --help");
        }
    }
    if (optind == argc) errx(EXIT_LAUNCHER, "no program to run; see rmarun --help");
    plan->command = argv + optind;
}

int main(int argc, char **argv)
{
    static job plan = {.size = 1};
    setvbuf(stderr, NULL, _IOLBF, 0); /* whole lines, since the ranks write there too */
    parse_options(argc, argv, &plan);

    /* What rmarun sets for its own libraries must not reach the ranks. */
    size_t variables = 0;
    while (environ[variables]) variables++;
    plan.environment = calloc(variables + 1, sizeof(char *));
    if (!plan.environment) err(EXIT_LAUNCHER, "cannot copy the environment");
    memcpy(plan.environment, environ, variables * sizeof(char *));

    ranks_block_signals();
    binding_plan(&plan);
    server_start(&plan);
    /* The server has made no files. Finalising it could crash, if a rank was killed while it connected. */
    _exit(ranks_run(&plan));
}
