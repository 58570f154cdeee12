/* Start-up beside an MPI library, of whichever ABI. */
#include "runtime/host_mpi.h"

#include "base/error.h"
#include "base/thread.h"
#include "linker/object.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

bool host_mpi_is(const char *query)
{
    int (*function)(int *) = (int (*)(int *))dlsym(RTLD_DEFAULT, query);
    int answer = 0;
    return function && function(&answer) == 0 && answer;
}

/* Handles are integers in MPICH's ABI and pointers in the others. A register takes either. */
typedef struct handles {
    uintptr_t world, byte;
} handles;

static handles find_handles(void)
{
    void *world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    if (world) return (handles){(uintptr_t)world, (uintptr_t)dlsym(RTLD_DEFAULT, "ompi_mpi_byte")};
    Dl_info library;
    bool standard = dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &library) &&
                    strstr(basename(library.dli_fname), "mpi_abi");
    return standard ? (handles){0x101, 0x247} : (handles){0x44000000, 0x4c00010d};
}

rma_status host_mpi_allgather(const void *mine, void *all, size_t bytes)
{
    typedef int allgather(const void *, int, uintptr_t, void *, int, uintptr_t, uintptr_t);
    allgather *function = (allgather *)dlsym(RTLD_DEFAULT, "PMPI_Allgather");
    handles mpi = find_handles();
    if (function && bytes <= INT_MAX &&
        function(mine, (int)bytes, mpi.byte, all, (int)bytes, mpi.byte, mpi.world) == 0)
        return RMA_OK;
    return FAIL(RMA_ERR_BOOTSTRAP, "MPI_Allgather has failed");
}

rma_status host_mpi_abort(int status)
{
    int (*function)(uintptr_t, int) = (int (*)(uintptr_t, int))dlsym(RTLD_DEFAULT, "PMPI_Abort");
    return function && function(find_handles().world, status) == 0
               ? RMA_OK
               : FAIL(RMA_ERR_BOOTSTRAP, "MPI_Abort has failed");
}

static struct pollfd ends[2]; /* towards the MPI, and towards Slurm */

static bool pass_on(int from, int to)
{
    char data[1024];
    ssize_t bytes = read(from, data, sizeof data);
    return bytes > 0 && send(to, data, (size_t)bytes, MSG_NOSIGNAL) == bytes;
}

/* From the MPI's greeting on, librma leaves the socket alone. A connection cannot change to PMI-2. */
static void *relay_for_mpi(void *unused)
{
    char text[128] = "";
    if (read(ends[0].fd, text, sizeof text - 1) <= 0) return unused;
    dprintf(ends[0].fd, "cmd=response_to_init rc=%d pmi_version=1 pmi_subversion=1\n",
            strstr(text, "pmi_version=1") ? 0 : -1);
    for (bool open = true; open && poll(ends, 2, -1) > 0;)
        for (int i = 0; i < 2; i++) open &= !ends[i].revents || pass_on(ends[i].fd, ends[!i].fd);
    close(ends[0].fd);
    return unused;
}

rma_status host_mpi_share_socket(int *channel)
{
    int pair[2], moved = fcntl(*channel, F_DUPFD_CLOEXEC, 0);
    pthread_t thread;
    if (moved < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0 ||
        dup2(pair[1], *channel) < 0)
        return FAIL(RMA_ERR_SYSTEM, "cannot share the launcher's socket: %m");
    close(pair[1]);
    ends[0] = (struct pollfd){pair[0], POLLIN, 0};
    ends[1] = (struct pollfd){ *channel = moved, POLLIN, 0};
    if ((errno = thread_start(&thread, relay_for_mpi, NULL)))
        return FAIL(RMA_ERR_SYSTEM, "cannot start a thread: %m");
    pthread_detach(thread);
    return RMA_OK;
}

static int never_initialized(void)
{
    return 0;
}

void host_mpi_share_pmix(void)
{
    loaded_object object;
    for (int i = 0; object_numbered(i, &object); i++)
        if (object_definition(&object, "ompi_mpi_init"))
            (void)object_redirect(&object, "PMIx_Initialized", (void (*)(void))never_initialized);
}
