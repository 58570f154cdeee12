/* Starts the ranks, passes signals on to them, and ends the job when one fails.
 *
 * The ranks stay in rmarun's process group, so the terminal treats the job as one program. */
#include "rmarun.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 2, /* from SIGTERM to SIGKILL */
    OTHER_FILES = 32,  /* descriptors that the server needs whatever the job's size */
};

static sigset_t handled, original_mask;

static struct {
    const job *plan;
    pid_t *pids; /* by rank; 0 before it starts and after it ends */
    int running;
    int status;
    bool ending;
    bool asked_to_end; /* the ranks have had a signal that says so */
} state;

void ranks_block_signals(void)
{
    static const int signals[] = {SIGCHLD, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(&handled);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        /* What nohup or a shell has set to be ignored stays so. */
        struct sigaction action;
        if (signals[i] == SIGCHLD || signals[i] == SIGALRM) signal(signals[i], SIG_DFL);
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&handled, signals[i]);
    }
    /* PMIx's thread may write to a rank that has just ended. */
    sigset_t blocked = handled;
    sigaddset(&blocked, SIGPIPE);
    sigprocmask(SIG_BLOCK, &blocked, &original_mask);
}

static void signal_ranks(int number)
{
    for (int rank = 0; rank < state.plan->size; rank++)
        if (state.pids[rank]) kill(state.pids[rank], number);
}

static void end_job(void)
{
    if (state.ending) return;
    state.ending = true;
    if (!state.asked_to_end) signal_ranks(SIGTERM);
    alarm(GRACE_SECONDS);
}

/* PMIx accepts ranks' connections without close-on-exec, so a later rank would inherit them and keep them
 * open. Only what could be inherited before the first rank started is passed on. */
static fd_set inheritable;

static void note_inheritable(void)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < FD_SETSIZE; descriptor++)
        if (fcntl(descriptor, F_GETFD) == 0) FD_SET(descriptor, &inheritable);
}

static void withhold_the_rest(void)
{
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    for (int descriptor = STDERR_FILENO + 1; descriptor < FD_SETSIZE; descriptor++)
        if (FD_ISSET(descriptor, &inheritable)) fcntl(descriptor, F_SETFD, 0);
}

/* In the child. Returns only on failure, with errno set. */
static void become_rank(int rank, pid_t launcher, char **environment)
{
    const job *plan = state.plan;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launcher) return;
    if (rank > 0) {
        close(STDIN_FILENO);
        if (open("/dev/null", O_RDONLY) != STDIN_FILENO) return;
    }
    if (plan->cpus && hwloc_set_cpubind(plan->machine, plan->cpus[rank], HWLOC_CPUBIND_THREAD) != 0) return;
    withhold_the_rest();
    sigprocmask(SIG_SETMASK, &original_mask, NULL);
    execvpe(plan->command[0], plan->command, environment);
}

/* Returns 0 once the rank runs its program, or the errno of the failure, negated if it is the launcher's own.
 */
static int start_rank(int rank)
{
    if (rank == 0) note_inheritable();
    char **environment = server_admit(state.plan, rank);
    int report[2], error = 0;
    if (pipe2(report, O_CLOEXEC) != 0) return -errno;
    pid_t launcher = getpid(), child = fork();
    if (child == 0) {
        become_rank(rank, launcher, environment);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0 ? EXIT_LAUNCHER : EXIT_CANNOT_RUN);
    }
    if (child < 0) error = -errno;
    close(report[1]);
    if (child > 0) {
        state.pids[rank] = child;
        state.running++;
        if (read(report[0], &error, sizeof error) < 0) error = errno;
    }
    close(report[0]);
    return error;
}

static void heed_abort(void)
{
    if (state.ending || server_abort_status() < 0) return;
    if (!state.status) state.status = server_abort_status();
    end_job();
}

static void note_end(int rank, int how)
{
    state.pids[rank] = 0;
    state.running--;
    heed_abort();
    if (state.ending) return;

    int status = WIFSIGNALED(how) ? EXIT_SIGNAL + WTERMSIG(how) : WEXITSTATUS(how);
    if (WIFSIGNALED(how)) {
        if (!state.asked_to_end)
            warnx("rank %d was killed by signal %d (%s)", rank, WTERMSIG(how), strsignal(WTERMSIG(how)));
    } else if (status) {
        warnx("rank %d exited with status %d", rank, status);
    } else if (server_expects(rank)) {
        /* Peers that wait for it notice by themselves, and fail if they still needed it. */
        server_announce_end(rank, true);
        return;
    }
    if (!state.status) state.status = status;
    if (status && !state.plan->keep_going)
        end_job();
    else if (state.running)
        server_announce_end(rank, status != 0);
}

static void reap(void)
{
    heed_abort();
    int how;
    for (pid_t child; (child = waitpid(-1, &how, WNOHANG)) > 0;)
        for (int rank = 0; rank < state.plan->size; rank++)
            if (state.pids[rank] == child) note_end(rank, how);
}

/* A rank may be a script. What it started falls to rmarun when it ends, and goes with the job. */
static void kill_orphans(void)
{
    for (bool found = true; found;) {
        FILE *children = fopen("/proc/thread-self/children", "re");
        if (!children) return;
        char *word = NULL;
        size_t room = 0;
        found = false;
        while (getdelim(&word, &room, ' ', children) > 0) {
            /* waitpid() vouches that it is a child: /proc may be that of another PID namespace. */
            pid_t child = (pid_t)strtol(word, NULL, 10),
                  gone = child > 0 ? waitpid(child, NULL, WNOHANG) : -1;
            if (gone == 0 && kill(child, SIGKILL) == 0) gone = waitpid(child, NULL, 0);
            found |= gone > 0;
        }
        free(word);
        fclose(children);
    }
}

static void handle(const siginfo_t *event)
{
    switch (event->si_signo) {
    case SIGCHLD: reap(); return;
    case SIGALRM: signal_ranks(state.ending ? SIGKILL : SIGALRM); return;
    case SIGUSR1:
    case SIGUSR2: break;
    default: state.asked_to_end = true;
    }
    /* The keyboard's signals have reached the whole process group already. */
    bool typed = event->si_code == SI_KERNEL && (event->si_signo == SIGINT || event->si_signo == SIGQUIT);
    if (!typed) signal_ranks(event->si_signo);
}

int ranks_run(const job *plan)
{
    state.plan = plan;
    state.pids = calloc((size_t)plan->size, sizeof *state.pids);
    if (!state.pids || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) err(EXIT_LAUNCHER, "cannot start the ranks");
    /* The server needs a descriptor for each rank. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < (rlim_t)plan->size + OTHER_FILES) {
        if (files.rlim_max < (rlim_t)plan->size + OTHER_FILES)
            errx(EXIT_LAUNCHER, "%d ranks need %d descriptors, but `ulimit -Hn` is %d", plan->size,
                 plan->size + OTHER_FILES, (int)files.rlim_max);
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    for (int rank = 0; rank < plan->size && !state.ending; rank++) {
        int error = start_rank(rank);
        if (!error) continue;
        if (error < 0)
            warnx("cannot make a process for rank %d: %s", rank, strerror(-error));
        else
            warnx("cannot run %s: %s", plan->command[0], strerror(error));
        state.status = error < 0 ? EXIT_LAUNCHER : error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        end_job();
    }
    while (state.running) {
        siginfo_t event;
        if (sigwaitinfo(&handled, &event) > 0) handle(&event);
    }
    if (state.ending || state.status || state.asked_to_end) kill_orphans();
    return state.status;
}
