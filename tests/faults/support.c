/* What the fault cases share, beyond the behaviour harness. */
#include "support.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BOARD_BYTES = 1 << 20, NAME_BYTES = 64, RANKS_MAX = 512 };

static struct {
    pthread_barrier_t meeting;
    sem_t alarms[RANKS_MAX];
    char blocks[BOARD_BYTES];
} * board;

void board_open(void)
{
    if (board) return;
    /* Hosts made of namespaces share their processes, but not their temporary folders. */
    int file = memfd_create("board", MFD_CLOEXEC);
    EQUAL(ftruncate(file, sizeof *board), 0);
    char name[NAME_BYTES] = "", *names = zeroes((int64_t)job.size * NAME_BYTES);
    snprintf(name, sizeof name, "/proc/%d/fd/%d", getpid(), file);
    OK(rma_allgather(job.world, name, names, NAME_BYTES));
    int first = open(names, O_RDWR | O_CLOEXEC);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, first, 0);
    CHECK(board != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    if (job.rank == 0) EQUAL(pthread_barrier_init(&board->meeting, &shared, (unsigned)job.size), 0);
    CHECK(job.size <= RANKS_MAX && sem_init(&board->alarms[job.rank], true, 0) == 0);
    barrier();
    close(first);
    close(file);
}

void board_barrier(void)
{
    pthread_barrier_wait(&board->meeting);
}

void board_sleep(void)
{
    while (sem_wait(&board->alarms[job.rank])) continue;
}

void board_wake(int rank)
{
    EQUAL(sem_post(&board->alarms[rank]), 0);
}

int board_allgather(const void *mine, void *all, size_t bytes, void *unused)
{
    (void)unused;
    CHECK(bytes * (size_t)job.size <= BOARD_BYTES);
    memcpy(board->blocks + bytes * (size_t)job.rank, mine, bytes);
    board_barrier();
    memcpy(all, board->blocks, bytes * (size_t)job.size);
    board_barrier();
    return 0;
}

int board_count(bool condition)
{
    bool all[job.size];
    int count = 0;
    board_allgather(&condition, all, sizeof condition, NULL);
    for (int rank = 0; rank < job.size; rank++) count += all[rank];
    return count;
}

rma_status board_team(rma_context *context, rma_team **team)
{
    return rma_team_create(context, job.rank, job.size, board_allgather, NULL, team);
}

void check_lost(const char *file, int line, const char *text, rma_status got, int rank)
{
    char failed[32], unreachable[32];
    snprintf(failed, sizeof failed, "rank %d has failed: ", rank);
    snprintf(unreachable, sizeof unreachable, "rank %d: ", rank);
    check_status(file, line, text, got, RMA_ERR_PEER);
    if (!strstr(rma_last_error(), failed) && !strstr(rma_last_error(), unreachable))
        fail_at(file, line, text, "\"%s\" does not name rank %d", rma_last_error(), rank);
}

void *map(int64_t bytes)
{
    void *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

void unmap(void *memory, int64_t bytes)
{
    EQUAL(munmap(memory, (size_t)bytes), 0);
}

static char *trap;
static int trap_signal;

static void spring_trap(int number)
{
    (void)number;
    raise(trap_signal);
    mprotect(trap, MIB / 2, PROT_READ); // NOLINT(bugprone-signal-handler)
}

rma_status accumulate_with_signal(const window *w, int rank, int signal)
{
    uint64_t *ones = map(MIB);
    for (int64_t i = 0; i < MIB / WORD; i++) ones[i] = 1;
    trap = (char *)ones + MIB / 2;
    trap_signal = signal;
    EQUAL(mprotect(trap, MIB / 2, PROT_NONE), 0);
    struct sigaction before;
    EQUAL(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = spring_trap}, &before), 0);
    /* With gaps, so that the library reads the source itself on every route. */
    rma_layout *gaps;
    OK(rma_layout_vector(MIB / WORD / 2, 1, 2 * WORD, rma_layout_of(RMA_UINT64), &gaps));
    rma_status status = rma_accumulate_layout(w->win, &(rma_remote){rank, 0, 1, gaps},
                                              &(rma_local){ones, 1, gaps}, RMA_SUM, NULL);
    THEN(status, rma_flush(w->win, rank));
    EQUAL(sigaction(SIGSEGV, &before, NULL), 0);
    rma_layout_free(gaps);
    unmap(ones, MIB);
    return status;
}

static bool is_stopped(pid_t process)
{
    char name[64], line[512] = "";
    snprintf(name, sizeof name, "/proc/%d/stat", process);
    FILE *file = fopen(name, "re");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strstr(line, ") T ") != NULL;
}

void await_stop(pid_t process)
{
    while (!is_stopped(process)) pause_ms(5);
    pause_ms(50); /* its other threads stop a moment later */
}

int descriptors(void)
{
    DIR *list = opendir("/proc/self/fd");
    CHECK(list);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(list));) count += entry->d_name[0] != '.';
    closedir(list);
    return count - 1;
}

void survive(void)
{
    printf("rank %d survived\n", job.rank);
    exit(EXIT_SUCCESS);
}
