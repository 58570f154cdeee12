/* The PMI-1 client, for MPICH's Hydra and srun --mpi=pmi2: one line of "key=value" words each way, on an
 * inherited socket. While an MPI runs in the process, the socket is that library's, and librma goes through
 * it. */
#include "base/error.h"
#include "runtime/host_mpi.h"
#include "runtime/launcher.h"
#include "runtime/relay.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    LINE = 1024,
    STORE_NAME = 256,
    CHUNK = 256 /* bytes in one value, which holds twice as many digits */
};

static int channel, own_rank, job_size;
static char store[STORE_NAME];
static char reply[LINE];

/* The value of a word in the latest reply, up to the next space; `key` is like " rc=". */
static const char *reply_value(const char *key)
{
    const char *word = strstr(reply, key);
    return word ? word + strlen(key) : "";
}

static rma_status tell(const char *request, int length)
{
    if (TEMP_FAILURE_RETRY(send(channel, request, (size_t)length, MSG_NOSIGNAL)) != length)
        return FAIL(RMA_ERR_BOOTSTRAP, "cannot write to the launcher: %m");
    return RMA_OK;
}

__attribute__((format(printf, 1, 2))) static rma_status ask(const char *format, ...)
{
    char request[LINE];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(request, sizeof request, format, arguments);
    va_end(arguments);
    TRY(tell(request, length));

    size_t have = 0;
    do {
        ssize_t more = TEMP_FAILURE_RETRY(recv(channel, reply + have, sizeof reply - 1 - have, 0));
        if (more <= 0) return FAIL(RMA_ERR_BOOTSTRAP, "the launcher has stopped answering");
        have += (size_t)more;
    } while (reply[have - 1] != '\n');
    reply[have - 1] = '\0';
    if (strtol(reply_value(" rc="), NULL, 10) != 0)
        return FAIL(RMA_ERR_BOOTSTRAP, "the launcher refused a request: %.200s", reply);
    return RMA_OK;
}

static rma_status read_variable(const char *variable, int *number)
{
    const char *text = getenv(variable);
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : -1;
    if (value < 0 || value > INT_MAX || end == text || *end)
        return FAIL(RMA_ERR_BOOTSTRAP, "%s is not a number", variable);
    *number = (int)value;
    return RMA_OK;
}

static rma_status check_channel(void)
{
    if (!host_mpi_is("PMPI_Finalized")) return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "MPI_Finalize has closed the connection to the launcher");
}

static rma_status pmi1_join(int *rank, int *size)
{
    TRY(check_channel());
    TRY(read_variable("PMI_FD", &channel));
    TRY(read_variable("PMI_RANK", &own_rank));
    TRY(read_variable("PMI_SIZE", &job_size));
    if (own_rank >= job_size) return FAIL(RMA_ERR_BOOTSTRAP, "PMI_RANK is not below PMI_SIZE");
    *rank = own_rank;
    *size = job_size;
    if (host_mpi_is("PMPI_Initialized")) return RMA_OK;
    TRY(ask("cmd=init pmi_version=1 pmi_subversion=1\n"));
    TRY(ask("cmd=get_my_kvsname\n"));
    const char *name = reply_value(" kvsname=");
    snprintf(store, sizeof store, "%.*s", (int)strcspn(name, " "), name);
    return getenv("PMI_JOBID") ? host_mpi_share_socket(&channel) : RMA_OK; /* which only Slurm sets */
}

static rma_status publish(unsigned round, size_t offset, const uint8_t *data, size_t bytes)
{
    char digits[2 * CHUNK + 1];
    for (size_t i = 0; i < bytes; i++) snprintf(digits + 2 * i, 3, "%02x", data[i]);
    return ask("cmd=put kvsname=%s key=rma.%u.%d.%zu value=%s\n", store, round, own_rank, offset, digits);
}

static rma_status fetch(unsigned round, int rank, size_t offset, uint8_t *data, size_t bytes)
{
    TRY(ask("cmd=get kvsname=%s key=rma.%u.%d.%zu\n", store, round, rank, offset));
    const char *digits = reply_value(" value=");
    if (strspn(digits, "0123456789abcdef") != 2 * bytes)
        return FAIL(RMA_ERR_BOOTSTRAP, "rank %d sent data of another size at start-up", rank);
    for (size_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], '\0'}, NULL, 16);
    return RMA_OK;
}

static size_t chunk_bytes(size_t left)
{
    return left < CHUNK ? left : CHUNK;
}

static rma_status publish_and_meet(unsigned round, const uint8_t *mine, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CHUNK) TRY(publish(round, at, mine + at, chunk_bytes(bytes - at)));
    return ask("cmd=barrier_in\n");
}

static rma_status fetch_all(unsigned round, uint8_t *all, size_t bytes)
{
    for (int rank = 0; rank < job_size; rank++)
        for (size_t at = 0; at < bytes; at += CHUNK)
            TRY(fetch(round, rank, at, all + (size_t)rank * bytes + at, chunk_bytes(bytes - at)));
    return RMA_OK;
}

/* Rank 0's random number, in a round of its own. */
static rma_status agree_on(uint64_t *number)
{
    if (getrandom(number, sizeof *number, 0) < 0) return FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    TRY(publish_and_meet(UINT_MAX, (uint8_t *)number, own_rank == 0 ? sizeof *number : 0));
    return fetch(UINT_MAX, 0, 0, (uint8_t *)number, sizeof *number);
}

/* A node's requests all go through one process of the launcher, so only one rank there fetches. */
static rma_status pmi1_allgather(unsigned round, const void *mine, void *all, size_t bytes)
{
    static uint64_t job_name;
    TRY(check_channel());
    if (host_mpi_is("PMPI_Initialized")) return host_mpi_allgather(mine, all, bytes);
    if (round == 0) TRY(agree_on(&job_name));
    size_t total = (size_t)job_size * bytes;
    relay node = relay_join(job_name + round);
    rma_status status = publish_and_meet(round, mine, bytes);
    if (status == RMA_OK && !relay_receive(&node, all, total)) status = fetch_all(round, all, bytes);
    relay_leave(&node, job_size - 1, status == RMA_OK ? all : NULL, total);
    return status;
}

static rma_status pmi1_abort(int status)
{
    TRY(check_channel());
    if (host_mpi_is("PMPI_Initialized")) return host_mpi_abort(status);
    char request[LINE];
    return tell(request, snprintf(request, sizeof request, "cmd=abort exitcode=%d\n", status));
}

static void pmi1_leave(void)
{
    if (!host_mpi_is("PMPI_Initialized")) ask("cmd=finalize\n");
}

bool pmi1_socket_is_live(void)
{
    int descriptor, family = 0;
    struct ucred maker = {0};
    return read_variable("PMI_FD", &descriptor) == RMA_OK &&
           getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}) == 0 &&
           family == AF_UNIX &&
           getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) == 0 &&
           maker.pid != getpid();
}

const launcher launcher_pmi1 = {"PMI_FD", pmi1_join, pmi1_allgather, pmi1_abort, pmi1_leave};
