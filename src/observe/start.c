/* Starts to observe the program's calls when the library is loaded, if a setting asks for that, and reports
 * at the end of the process. */
#include "base/error.h"
#include "check/check.h"
#include "linker/object.h"
#include "observe/entries.h"
#include "observe/profile.h"
#include "runtime/bootstrap.h"

#include <dlfcn.h>
#include <limits.h>
#include <unistd.h>

static _Atomic pid_t process; /* that has yet to report. A forked child has nothing to */

/* Returns the status to end with. */
static int report(int status, bool aborted)
{
    static bool faulty;
    if (atomic_compare_exchange_strong(&process, &(pid_t){getpid()}, 0)) {
        faulty = check_finish(aborted);
        profile_report();
    }
    return faulty && status == 0 ? CHECK_EXIT_STATUS : status;
}

static int report_before_abort(int status)
{
    return report(status, true);
}

/* The C library lets an exit handler change the status, and still runs the other handlers. */
static void finish(int status, void *unused)
{
    (void)unused;
    if (report(status, false) != status) exit(CHECK_EXIT_STATUS);
}

/* A program that uses MPI beside another front end may synchronise by its messages, which only the shim can
 * follow. Opened this late, that serves none of MPI's calls. */
static void load_shim(void)
{
    loaded_object object;
    char path[PATH_MAX];
    for (int i = 0; object_numbered(i, &object); i++)
        if (strncmp(basename(object.dlpi_name), "librma_mpi_", strlen("librma_mpi_")) == 0) return;
    if (dlsym(RTLD_DEFAULT, "PMPI_Init") && object_at(&bootstrap_before_abort, &object)) {
        snprintf(path, sizeof path, "%.*slibrma_mpi_any.so",
                 (int)(basename(object.dlpi_name) - object.dlpi_name), object.dlpi_name);
        dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
    dlerror(); /* a failed look-up is not the program's error to find */
}

static rma_status start(const settings *values)
{
    process = getpid();
    if (values->check) TRY(check_start(values));
    if (!entries_interpose(values))
        return FAIL(RMA_ERR_SYSTEM, "this system does not let librma see the program's calls");
    on_exit(finish, NULL);
    bootstrap_before_abort = report_before_abort;
    if (values->check) load_shim();
    return RMA_OK;
}

/* A bad setting is for the first context to refuse. */
__attribute__((constructor)) static void start_if_asked(void)
{
    static const char *const asking[] = {"RMA_CHECK", "RMA_PROFILE", "RMA_STALL", "RMA_TRACE"};
    settings values;
    bool any = false;
    for (size_t i = 0; i < LENGTH(asking); i++) any |= getenv(asking[i]) != NULL;
    if (!any || settings_read(&values) != RMA_OK) return;
    if (!values.check && !values.profile && !values.stall && !*values.trace) return;
    if (start(&values) == RMA_OK || !(values.check || values.profile)) return;
    fprintf(stderr, "librma: %s cannot start: %s\n", values.check ? "RMA_CHECK" : "RMA_PROFILE",
            rma_last_error());
    if (values.check) _exit(EXIT_FAILURE); /* a job that was not checked must not look clean */
}
