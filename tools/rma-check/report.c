/* The report, as text or as JSON, and the watchdog that ends a job whose data never arrives. */
#include "check.h"

#include <jansson.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT = 512 };

rma_team *world;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over the rest, between the watchdog and main() */
static json_t *root;                                     /* NULL for text */
static char step[TEXT] = "starting";
static int seconds_in_step, patience_s, own_rank = -1;

/* In one write, since several ranks may fail at once and be killed at any time. */
static bool print_json(void)
{
    char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    size_t bytes = text ? strlen(text) + 1 : 0;
    if (text) text[bytes - 1] = '\n';
    bool written = text && write(STDOUT_FILENO, text, bytes) == (ssize_t)bytes;
    free(text);
    return written;
}

/* With the lock held. The peers may be out of reach, so the rank that finds a fault reports it alone. */
_Noreturn static void end_job(const char *cause)
{
    if (root) {
        json_object_set_new(root, "passed", json_false());
        json_object_set_new(root, "failure",
                            json_pack("{si ss? ss?}", "rank", own_rank, "step", step, "cause", cause));
        print_json();
    }
    fflush(stdout);
    fprintf(stderr, "rma-check: FAILED on rank %d, %s: %s\n", own_rank, step, cause);
    rma_job_abort(EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}

/* Rank 0 goes first, so that there is mostly one report. */
static void *watch(void *unused)
{
    for (;;) {
        sleep(1);
        pthread_mutex_lock(&lock);
        if (++seconds_in_step > patience_s + (own_rank != 0))
            end_job("there is no answer: the network drops data, or a rank has stopped. Check the firewall, "
                    "the MTU and "
                    "RoCE's flow control, or choose another adapter or RMA_TRANSPORT");
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void report_open(bool as_json, int patience)
{
    pthread_t watchdog;
    patience_s = patience;
    setlinebuf(stdout); /* another rank's failure may end this one at any time */
    if (as_json) root = json_pack("{ss s[] s[]}", "version", rma_version(), "routes", "advice");
    if (pthread_create(&watchdog, NULL, watch, NULL) != 0) report_failure("cannot start a thread");
}

void report_step(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    vsnprintf(step, sizeof step, format, arguments);
    seconds_in_step = 0;
    if (world) own_rank = rma_team_rank(world);
    pthread_mutex_unlock(&lock);
    va_end(arguments);
}

void report_failure(const char *format, ...)
{
    char cause[2 * TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&lock);
    end_job(cause);
}

void must(rma_status status)
{
    if (status != RMA_OK) report_failure("%s: %s", rma_status_string(status), rma_last_error());
}

static void append(const char *list, json_t *value)
{
    pthread_mutex_lock(&lock);
    json_array_append_new(json_object_get(root, list), value);
    pthread_mutex_unlock(&lock);
}

void report_advice(const char *text)
{
    char mine[TEXT], (*all)[TEXT] = calloc((size_t)rma_team_size(world), TEXT);
    if (!all) report_failure("there is no memory");
    strncpy(mine, text, TEXT - 1)[TEXT - 1] = '\0';
    must(rma_allgather(world, mine, all, TEXT));
    int first = 0, count = 0;
    for (int rank = rma_team_size(world); rank--;)
        if (*all[rank]) first = rank, count++;
    if (count && own_rank == 0 && root)
        append("advice", json_pack("{si si ss?}", "rank", first, "ranks", count, "text", all[first]));
    else if (count && own_rank == 0)
        printf("Advice for rank %d%s: %s\n\n", first, count > 1 ? " and others" : "", all[first]);
    free(all);
}

void report_job(int nodes)
{
    const char *network = rma_context_network(rma_team_context(world));
    if (root) { /* on every rank, since any may report a failure */
        pthread_mutex_lock(&lock);
        json_object_update_new(root, json_pack("{si si ss?}", "ranks", rma_team_size(world), "nodes", nodes,
                                               "network", network));
        pthread_mutex_unlock(&lock);
        return;
    }
    if (own_rank != 0) return;
    printf("librma %s, %d ranks on %d node%s\nNetwork: %s\n\n", rma_version(), rma_team_size(world), nodes,
           nodes == 1 ? "" : "s", *network ? network : "none is needed");
}

void report_route(const char *pair, const char *memory_name, const char *route, int ranks,
                  const figures *slowest)
{
    static bool headed;
    if (own_rank != 0) return;
    if (root) {
        append("routes",
               json_pack("{ss ss ss si sf sf sf sf sf sf}", "pair", pair, "memory", memory_name, "route",
                         route, "pairs", ranks, "put_us", slowest->put_us, "get_us", slowest->get_us,
                         "fetch_add_us", slowest->add_us, "busy_target_us", slowest->busy_us, "put_mb_per_s",
                         slowest->put_mbs, "get_mb_per_s", slowest->get_mbs));
        return;
    }
    if (!headed)
        printf("The slowest pair of each kind, with all pairs at work. Times are medians for 8 bytes, in "
               "microseconds.\n"
               "%-14s %-10s %-7s %6s %9s %9s %9s %12s %9s %9s\n",
               "Pair", "Memory", "Route", "Pairs", "Put", "Get", "Fetch-add", "Busy target", "Put MB/s",
               "Get MB/s");
    headed = true;
    printf("%-14s %-10s %-7s %6d %9.2f %9.2f %9.2f %12.2f %9.0f %9.0f\n", pair, memory_name, route, ranks,
           slowest->put_us, slowest->get_us, slowest->add_us, slowest->busy_us, slowest->put_mbs,
           slowest->get_mbs);
}

void report_close(void)
{
    pthread_mutex_lock(&lock);
    if (root) json_object_set_new(root, "passed", json_true());
    bool lost = own_rank == 0 && root && !print_json();
    if (own_rank == 0 && !root) puts("\nAll results are right.");
    json_decref(root);
    root = NULL;
    if (lost || fflush(stdout) || ferror(stdout)) end_job("the report cannot be written");
    pthread_mutex_unlock(&lock);
}
