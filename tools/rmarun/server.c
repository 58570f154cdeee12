/* The embedded PMIx server. All ranks are local, so the library has all the data of their exchanges. */
#include "rmarun.h"

#include <dlfcn.h>
#include <err.h>
#include <pmix.h>
#include <pmix_server.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

static pmix_nspace_t job_name;
static atomic_bool *connected; /* by rank */
static atomic_int abort_status = -1;
static char **rank_environment;

static void check(pmix_status_t status, const char *what)
{
    if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED)
        errx(EXIT_LAUNCHER, "cannot %s: %s", what, PMIx_Error_string(status));
}

static pmix_proc_t member(int rank)
{
    pmix_proc_t process;
    PMIX_LOAD_PROCID(&process, job_name, (pmix_rank_t)rank);
    return process;
}

static pmix_status_t on_connect(const pmix_proc_t *process, void *flag, pmix_op_cbfunc_t done, void *argument)
{
    (void)process, (void)done, (void)argument;
    atomic_store((atomic_bool *)flag, true);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalize(const pmix_proc_t *process, void *flag, pmix_op_cbfunc_t done,
                                 void *argument)
{
    (void)process, (void)done, (void)argument;
    atomic_store((atomic_bool *)flag, false);
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_abort(const pmix_proc_t *process, void *flag, int status, const char message[],
                              pmix_proc_t victims[], size_t count, pmix_op_cbfunc_t done, void *argument)
{
    (void)flag, (void)message, (void)victims, (void)count;
    /* A status that only its upper bits make a failure must not look like success. */
    int none = -1, code = status & 0xff ? status & 0xff : status != 0;
    if (atomic_compare_exchange_strong(&abort_status, &none, code) && code)
        warnx("rank %u aborted the job with status %d", process->rank, status);
    kill(getpid(), SIGCHLD); /* wakes the main thread */
    if (done) done(PMIX_SUCCESS, argument);
    return PMIX_SUCCESS;
}

/* Every rank that is still connected has arrived. The ranks notice one that has ended by its lack of data.
 * cmake/sanitizers.c names this function. */
static pmix_status_t finish_fence(const pmix_proc_t parties[], size_t count, const pmix_info_t info[],
                                  size_t info_count, char *data, size_t bytes, pmix_modex_cbfunc_t done,
                                  void *argument)
{
    (void)parties, (void)count, (void)info, (void)info_count, (void)bytes;
    free(data);
    done(PMIX_SUCCESS, NULL, 0, argument, NULL, NULL);
    return PMIX_SUCCESS;
}

static void add(void *list, const char *key, const void *value, pmix_data_type_t type)
{
    check(PMIx_Info_list_add(list, key, value, type), "describe the job");
}

/* Consumes the list. */
static pmix_data_array_t to_array(void *list)
{
    pmix_data_array_t array;
    check(PMIx_Info_list_convert(list, &array), "describe the job");
    PMIx_Info_list_release(list);
    return array;
}

static void register_job(int size)
{
    char host[HOST_NAME_MAX + 1] = "", *ranks, *node_map, *rank_map;
    size_t length;
    FILE *text = open_memstream(&ranks, &length);
    if (!text || gethostname(host, sizeof host) != 0) err(EXIT_LAUNCHER, "cannot describe the job");
    for (int rank = 0; rank < size; rank++) fprintf(text, rank ? ",%d" : "%d", rank);
    fclose(text);
    check(PMIx_generate_regex(host, &node_map), "describe the node");
    check(PMIx_generate_ppn(ranks, &rank_map), "describe the ranks");

    void *list = PMIx_Info_list_start();
    static const char *const sizes[] = {PMIX_UNIV_SIZE, PMIX_JOB_SIZE, PMIX_MAX_PROCS};
    for (size_t i = 0; i < LENGTH(sizes); i++) add(list, sizes[i], &(uint32_t){(uint32_t)size}, PMIX_UINT32);
    add(list, PMIX_NODE_MAP, node_map, PMIX_REGEX);
    add(list, PMIX_PROC_MAP, rank_map, PMIX_REGEX);
    pmix_data_array_t facts = to_array(list);
    check(PMIx_server_register_nspace(job_name, size, facts.array, facts.size, NULL, NULL),
          "register the job");
    PMIx_Data_array_destruct(&facts);
    free(ranks);
    free(node_map);
    free(rank_map);

    /* All of them before any starts, or the first fence would not wait for the rest. */
    for (int rank = 0; rank < size; rank++) {
        pmix_proc_t process = member(rank);
        check(PMIx_server_register_client(&process, geteuid(), getegid(), &connected[rank], NULL, NULL),
              "register a rank");
    }
}

typedef void event_logger(int severity, const char *message);

/* PMIx may close a killed rank's socket before it tells libevent, whose warning would puzzle the user. */
static void log_event_errors(int severity, const char *message)
{
    enum { EVENT_LOG_ERR = 3 };
    if (severity >= EVENT_LOG_ERR) warnx("libevent: %s", message);
}

void server_start(const job *plan)
{
    void (*set_logger)(event_logger *) =
        (void (*)(event_logger *))dlsym(RTLD_DEFAULT, "event_set_log_callback");
    if (set_logger) set_logger(log_event_errors);
    snprintf(job_name, sizeof job_name, "rmarun-%d", getpid()); /* the ranks know rmarun by it */
    connected = calloc((size_t)plan->size, sizeof *connected);
    if (!connected) err(EXIT_LAUNCHER, "cannot start the PMIx server");
    /* The other stores keep files, which a killed launcher would leave behind. */
    setenv("PMIX_MCA_gds", "hash", 1);
    setenv("PMIX_MCA_psec", "native", 1);

    static pmix_server_module_t module = {.client_connected = on_connect,
                                          .client_finalized = on_finalize,
                                          .abort = on_abort,
                                          .fence_nb = finish_fence};
    static pmix_topology_t topology = {.source = "hwloc"};
    topology.topology = plan->machine;
    pmix_info_t options[] = {
        {.key = PMIX_TOPOLOGY2, .value = {PMIX_TOPO, {.topo = &topology}}},
        {.key = PMIX_SERVER_REMOTE_CONNECTIONS, .value = {PMIX_BOOL, {.flag = false}}},
        {.key = PMIX_SERVER_TOOL_SUPPORT, .value = {PMIX_BOOL, {.flag = false}}},
    };
    check(PMIx_server_init(&module, options, LENGTH(options)),
          "start the PMIx server on the loopback interface");
    register_job(plan->size);
}

static void set_variable(const char *name, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    pmix_status_t status;
    PMIX_SETENV(status, name, text, &rank_environment);
    check(status, "set a rank's environment");
}

char **server_admit(const job *plan, int rank)
{
    PMIX_ARGV_FREE(rank_environment);
    rank_environment = NULL;
    for (char **entry = plan->environment; *entry; entry++) {
        /* An outer launcher's server must not be found instead of this one. */
        if (strncmp(*entry, "PMI_", 4) == 0) continue;
        if (strncmp(*entry, "PMIX_", 5) == 0 && strncmp(*entry, "PMIX_MCA_", 9) != 0) continue;
        pmix_status_t status;
        PMIX_ARGV_APPEND(status, rank_environment, *entry);
        check(status, "set a rank's environment");
    }
    set_variable("RMARUN_RANK", rank);
    set_variable("RMARUN_SIZE", plan->size);
    pmix_proc_t process = member(rank);
    check(PMIx_server_setup_fork(&process, &rank_environment), "set a rank's environment");
    return rank_environment;
}

bool server_expects(int rank)
{
    return atomic_load(&connected[rank]);
}

int server_abort_status(void)
{
    return atomic_load(&abort_status);
}

void server_announce_end(int rank, bool failed)
{
    pmix_proc_t process = member(rank);
    pmix_info_t facts[] = {
        {.key = PMIX_EVENT_AFFECTED_PROC, .value = {PMIX_PROC, {.proc = &process}}},
        {.key = PMIX_EVENT_NON_DEFAULT, .value = {PMIX_BOOL, {.flag = true}}},
    };
    pmix_status_t status = PMIx_Notify_event(failed ? PMIX_ERR_PROC_ABORTED : PMIX_EVENT_PROC_TERMINATED,
                                             &process, PMIX_RANGE_LOCAL, facts, LENGTH(facts), NULL, NULL);
    check(status, "announce the end of a rank");
}
