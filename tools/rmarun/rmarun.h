/* The parts of rmarun: the binding of ranks, the PMIx server, and the ranks' processes. */
#ifndef RMARUN_H
#define RMARUN_H

#include <hwloc.h>
#include <sched.h>
#include <stdbool.h>

/* As timeout(1) and env(1) have them. */
enum { EXIT_LAUNCHER = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL = 128 };

#define BINDINGS(X) X(BIND_AUTO, "auto") X(BIND_CORE, "core") X(BIND_THREAD, "hwthread") X(BIND_NONE, "none")
#define BINDING_VALUE(value, word) value,
typedef enum binding { BINDINGS(BINDING_VALUE) BINDING_COUNT } binding;

typedef struct job {
    int size;
    char **command;
    char **environment; /* as rmarun was given it */
    binding binding;
    bool report_bindings;
    bool keep_going;
    hwloc_topology_t machine;
    hwloc_cpuset_t *cpus; /* for each rank; NULL if the ranks are not bound */
} job;

/* Loads the topology and chooses each rank's CPUs. Like all of these, it exits on failure. */
void binding_plan(job *plan);

/* Starts the server's threads. */
void server_start(const job *plan);

/* The environment that leads a rank to the server. It is valid until the next call. */
char **server_admit(const job *plan, int rank);

/* Whether the rank has connected and not yet said goodbye. */
bool server_expects(int rank);

/* The exit status with which a rank has asked to end the job, or -1. A SIGCHLD announces it. */
int server_abort_status(void);

/* Tells the other ranks, so that none waits for this one. */
void server_announce_end(int rank, bool failed);

/* Holds back the signals that ranks_run() handles. It must come before any thread starts. */
void ranks_block_signals(void);

/* Starts the ranks and watches them until all have ended. Returns the job's exit status. */
int ranks_run(const job *plan);

#endif
