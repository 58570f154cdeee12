/* What is wrong with a node's set-up, and how to cure it. */
#include "check.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

enum { TEXT = 512, MEMLOCK_ENOUGH = 1 << 30 };

/* The fastest active port of an RDMA device whose name matches, in Gb/s. `found` gets that device's name. */
static double fastest_port(const char *devices, char found[TEXT])
{
    char path[TEXT];
    glob_t ports;
    double best = 0;
    snprintf(path, sizeof path, "/sys/class/infiniband/%s/ports/*", devices);
    glob(path, 0, NULL, &ports);
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        char lines[2][64] = {"", ""};
        for (int fact = 0; fact < 2; fact++) {
            snprintf(path, sizeof path, "%s/%s", ports.gl_pathv[i], fact ? "rate" : "state");
            FILE *file = fopen(path, "re");
            if (file && !fgets(lines[fact], sizeof lines[fact], file)) *lines[fact] = '\0';
            if (file) fclose(file);
        }
        if (!strstr(lines[0], ": ACTIVE") || strtod(lines[1], NULL) <= best) continue;
        best = strtod(lines[1], NULL);
        const char *name = ports.gl_pathv[i] + strlen("/sys/class/infiniband/");
        snprintf(found, TEXT, "%.*s", (int)strcspn(name, "/"), name);
    }
    globfree(&ports);
    return best;
}

/* What the library says of the transport that the job uses. */
typedef struct transport_facts {
    const char *network;
    char device[TEXT];
    bool rdma, native; /* the second: libfabric drives Omni-Path, which has only messages */
} transport_facts;

static void take_fact(const rma_fact *fact, void *argument)
{
    transport_facts *facts = argument;
    if (strcmp(fact->path[0], "transports") != 0 ||
        strncmp(fact->path[1], facts->network, strlen(fact->path[1])) != 0 || !fact->path[3])
        return;
    if (strcmp(fact->path[3], "direct") == 0) facts->rdma = fact->number;
    if (strcmp(fact->path[3], "provider") == 0)
        facts->native = strncmp(fact->text, "opx", 3) == 0 || strncmp(fact->text, "psm2", 4) == 0;
    if (strcmp(fact->path[3], "device") == 0) snprintf(facts->device, TEXT, "%s", fact->text);
}

static void judge_adapter(char advice[TEXT], char memlock[TEXT])
{
    transport_facts facts = {.network = rma_context_network(rma_team_context(world))};
    char best[TEXT], chosen[TEXT];
    struct rlimit locked;
    double rate = fastest_port("*", best);
    must(rma_info_walk("transports", take_fact, &facts));
    double chosen_rate = *facts.device ? fastest_port(facts.device, chosen) : 0;
    /* UCX keeps off the adapters after they have had no answer. */
    bool kept_off = strncmp(facts.network, "ucx", 3) == 0 && strstr(facts.network, "no answer");
    if (rate > 0 && (!(facts.rdma || facts.native) || kept_off))
        snprintf(advice, TEXT,
                 "the node has the adapter %.64s, but the job uses no RDMA. The line on the network and "
                 "`rma-info transports` say why",
                 best);
    else if (chosen_rate > 0 && chosen_rate < rate)
        snprintf(
            advice, TEXT,
            "it uses %.64s at %g Gb/s, but %.64s has %g. If that one reaches the other nodes, name it in "
            "RMA_VERBS_DEVICE",
            chosen, chosen_rate, best, rate);
    if ((rate > 0 || facts.rdma) && getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
        locked.rlim_cur < MEMLOCK_ENOUGH)
        snprintf(memlock, TEXT,
                 "it may lock only %llu KiB of memory, so larger windows go without RDMA. Run `ulimit -l "
                 "unlimited`, "
                 "or have the administrator raise memlock in limits.conf or LimitMEMLOCK for slurmd",
                 (unsigned long long)locked.rlim_cur / 1024);
}

static void judge_attach(int neighbour, char advice[TEXT])
{
    struct mark {
        int64_t pid, rank;
        const struct mark *address;
    } mine = {getpid(), rma_team_rank(world), &mine}, seen = {0},
      *all = calloc((size_t)rma_team_size(world), sizeof *all);
    if (!all) report_failure("there is no memory");
    must(rma_allgather(world, &mine, all, sizeof mine));
    errno = ESRCH;
    if (neighbour >= 0 &&
        (process_vm_readv((pid_t)all[neighbour].pid, &(struct iovec){&seen, sizeof seen}, 1,
                          &(struct iovec){(void *)all[neighbour].address, sizeof seen}, 1, 0) < 0 ||
         memcmp(&seen, &all[neighbour], sizeof seen) != 0))
        snprintf(
            advice, TEXT,
            "cross-memory attach is refused (%m), so large transfers to private memory on the node are "
            "slower. Set "
            "kernel.yama.ptrace_scope=0, or give a container the host's PID namespace and process_vm_readv");
    must(rma_barrier(world));
    free(all);
}

void check_setup(int neighbour, bool networked)
{
    char adapter[TEXT] = "", memlock[TEXT] = "", attach[TEXT] = "";
    int rank = rma_team_rank(world);
    report_step("looking at the set-up");
    if (networked && rma_team_node(world, rank) == rank) judge_adapter(adapter, memlock);
    judge_attach(neighbour, attach);
    report_advice(adapter);
    report_advice(memlock);
    report_advice(attach);
    report_advice(
        rank || networked ? "" : "the job has one node, so no network is tried. Start it on two or more");
}
