/* What opening a transport leaves of the process as it was. The tests with a host run in a child, and come
 * first, since they need a process that has not loaded UCX. */
#include "station.h"

#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROLOGUE = 32, UNMAP_EVENT = 1 << 17 /* UCM_EVENT_VM_UNMAPPED */ };

static const char *const hooked[] = {"munmap", "mmap", "mremap", "madvise", "brk", "shmdt"};
static char prologues[LENGTH(hooked)][PROLOGUE];
static struct sigaction first_actions[NSIG];
static stack_t first_stack;
static size_t first_variables;

static char *code_of(size_t index)
{
    return dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), hooked[index]);
}

static size_t count_variables(void)
{
    size_t count = 0;
    while (environ[count]) count++;
    return count;
}

void remember_process(void)
{
    for (int number = 1; number < SIGRTMIN; number++) sigaction(number, NULL, &first_actions[number]);
    for (size_t i = 0; i < LENGTH(hooked); i++) memcpy(prologues[i], code_of(i), PROLOGUE);
    sigaltstack(NULL, &first_stack);
    first_variables = count_variables();
}

static bool memory_calls_are_unpatched(void)
{
    for (size_t i = 0; i < LENGTH(hooked); i++)
        if (memcmp(prologues[i], code_of(i), PROLOGUE) != 0) return false;
    return true;
}

static void assert_other_threads_block(int number)
{
    DIR *threads = opendir("/proc/self/task");
    assert_non_null(threads);
    for (struct dirent *entry; (entry = readdir(threads));) {
        char line[320];
        snprintf(line, sizeof line, "/proc/self/task/%s/comm", entry->d_name);
        FILE *file = fopen(line, "re");
        bool ours =
            file && fgets(line, sizeof line, file) && strcmp(line, "async\n") == 0; /* not a sanitizer's */
        if (file) fclose(file);
        snprintf(line, sizeof line, "/proc/self/task/%s/status", entry->d_name);
        if (!ours || !(file = fopen(line, "re"))) continue;
        while (fgets(line, sizeof line, file))
            if (strncmp(line, "SigBlk:", 7) == 0)
                assert_true(strtoull(line + 7, NULL, 16) >> (number - 1) & 1);
        fclose(file);
    }
    closedir(threads);
}

void no_signal_is_taken(void **state)
{
    (void)state;
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action = {0};
        Dl_info owner = {0};
        sigaction(number, NULL, &action);
        /* cmocka catches some while a test runs. */
        if (dladdr(address_at(NULL, (int64_t)(uintptr_t)action.sa_handler), &owner) &&
            strstr(owner.dli_fname, "cmocka"))
            continue;
        assert_true(action.sa_handler == first_actions[number].sa_handler);
    }
    stack_t stack;
    sigaltstack(NULL, &stack);
    assert_ptr_equal(stack.ss_sp, first_stack.ss_sp);
    assert_other_threads_block(SIGALRM);
}

void no_memory_call_is_patched_and_no_variable_set(void **state)
{
    (void)state;
    assert_true(memory_calls_are_unpatched());
    assert_int_equal(count_variables(), first_variables);
}

static void in_a_child(void (*run)(void))
{
    if (kind_under_test != TRANSPORT_UCX) {
        print_message("this concerns UCX only\n");
        skip();
    }
    pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        run();
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void open_one(int index)
{
    station_prepare(index);
    if (transport_open(kind_under_test, &stations[index].host, &stations[index].transport) != RMA_OK)
        fail_msg("%s", rma_last_error());
}

static _Atomic int unmappings;

static void count_unmapping(int type, void *event, void *argument)
{
    (void)type, (void)event, (void)argument;
    unmappings++;
}

/* As the registration cache of a host that uses UCX does. */
static void watch_unmappings(void)
{
    signed char (*watch)(int events, int priority, void (*)(int, void *, void *), void *argument);
    void *found = dlsym(dlopen("libucs.so.0", RTLD_NOW), "ucm_set_event_handler");
    assert_non_null(found);
    memcpy(&watch, &found, sizeof watch);
    assert_int_equal(watch(UNMAP_EVENT, 0, count_unmapping, NULL), 0);
}

static bool unmapping_is_seen(void)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int before = unmappings;
    munmap(page, 1);
    return unmappings > before;
}

static void host_comes_later(void)
{
    open_one(0);
    assert_true(memory_calls_are_unpatched());
    watch_unmappings();
    open_one(1);
    assert_true(unmapping_is_seen());
}

void a_host_that_takes_up_ucx_later_gets_its_hooks(void **state)
{
    (void)state;
    in_a_child(host_comes_later);
}

static void host_comes_first(void)
{
    struct sigaction before, after;
    watch_unmappings();
    sigaction(SIGHUP, NULL, &before);
    open_one(0);
    sigaction(SIGHUP, NULL, &after);
    assert_true(before.sa_handler == after.sa_handler);
    assert_true(unmapping_is_seen());

    /* A host with hooks of its own writes over UCX's, as this does. */
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < LENGTH(hooked); i++) {
        char *code = code_of(i), *start = code - (uintptr_t)code % page;
        assert_int_equal(mprotect(start, 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC), 0);
        memcpy(code, prologues[i], PROLOGUE);
        __builtin___clear_cache(code, code + PROLOGUE);
    }
    open_one(1);
    assert_true(memory_calls_are_unpatched());
}

void the_hooks_of_a_host_that_came_first_stay(void **state)
{
    (void)state;
    in_a_child(host_comes_first);
}
