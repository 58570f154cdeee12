/* rma-check: tests and times a machine's real routes, under whichever launcher starts it. */
#include "check.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: LAUNCHER rma-check [OPTION...]\n"
    "Tests and times every route between the ranks of a job, and says what is wrong with its set-up.\n"
    "Start it as you start your program, on two or more nodes with two or more ranks on each.\n"
    "It exits with 0 if every result is right.\n"
    "\n"
    "Options:\n"
    "  -j, --json              print one JSON object, to attach to a bug report\n"
    "  -p, --patience=SECONDS  fail if a step takes so long (default 30)\n"
    "  -h, --help              print this text\n"
    "  -V, --version           print the version\n";

static void parse(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"patience", required_argument, NULL, 'p'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'V'},
                                            {0}};
    bool as_json = false;
    long patience = 30;
    char *end;
    for (int option; (option = getopt_long(argc, argv, "jp:hV", options, NULL)) != -1;) {
        switch (option) {
        case 'j': as_json = true; break;
        case 'p':
            patience = strtol(optarg, &end, 10);
            if (patience < 1 || patience > 86400 || end[*end == 's'])
                errx(EXIT_USAGE, "the patience is \"%s\", but must be 1 to 86400 seconds", optarg);
            break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        case 'V': printf("rma-check (librma) %s\n", rma_version()); exit(EXIT_SUCCESS);
        default: errx(EXIT_USAGE, "see rma-check --help");
        }
    }
    if (optind < argc) errx(EXIT_USAGE, "it takes no argument; see rma-check --help");
    report_open(as_json, (int)patience);
}

/* The next rank after `from`, round the team, that has the same place on another node. -1 if there is none.
 * These form a ring for each place, so none is the target of two. */
static int next_elsewhere(const int *places, int from)
{
    int size = rma_team_size(world), rank = from;
    do rank = (rank + 1) % size;
    while (places[rank] != places[from]);
    return rank == from ? -1 : rank;
}

int main(int argc, char **argv)
{
    parse(argc, argv);
    must(rma_init(&world));
    report_step("meeting the other ranks");
    int rank = rma_team_rank(world), size = rma_team_size(world), nodes = 0, neighbour = rank;
    int *places = calloc(2 * (size_t)size, sizeof *places), *filled = places + size;
    if (!places) report_failure("there is no memory");
    for (int each = 0; each < size; each++) nodes += !(places[each] = filled[rma_team_node(world, each)]++);
    do neighbour = (neighbour + 1) % size;
    while (rma_team_node(world, neighbour) != rma_team_node(world, rank));
    if (neighbour == rank) neighbour = -1;

    report_job(nodes);
    check_setup(neighbour, *rma_context_network(rma_team_context(world)));
    for (memory kind = 0; kind < MEMORY_ADAPTER && size == 1; kind++) try_route("in one process", 0, kind);
    for (memory kind = 0; kind < MEMORY_ADAPTER && nodes < size; kind++)
        try_route("within a node", neighbour, kind);
    for (memory kind = 0; kind < MEMORIES && nodes > 1; kind++)
        try_route("between nodes", next_elsewhere(places, rank), kind);
    free(places);
    report_step("ending");
    must(rma_barrier(world));
    report_close();
    rma_team *ended = world;
    world = NULL;
    must(rma_finalize(ended));
    return EXIT_SUCCESS;
}
