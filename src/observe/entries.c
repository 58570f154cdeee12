/* Sends the program's calls through the stubs, and keeps `thread_caller` true.
 *
 * It changes each exported symbol, for later look-ups, and each reference that is bound already. Calls within
 * a library are bound at link time and stay direct. */
#include "observe/entries.h"

#include "check/check.h"
#include "linker/object.h"
#include "observe/profile.h"
#include "observe/stubs.h"
#include "protocol/target.h"
#include "runtime/caller.h"

#include <fnmatch.h>
#include <rma/check.h>

typedef struct entry {
    const char *symbol, *name; /* the second without the prefix of a profiling interface */
    void *original, *function;
    bool takes_window; /* as its first argument */
    bool polls;
} entry;

static entry *entries;
static unsigned count;
static bool checking, profiling, tracing, naming;
static int64_t unmeasured_ns; /* of a stub's time, which the program's own timers see too */

/* The frame of the outermost call. One that longjmp() has left lies no higher than the next. */
static _Thread_local const stub_frame *outermost __attribute__((tls_model("initial-exec")));

static void note_window(void **argument)
{
    const rma_win *win = *argument;
    if (!win) return;
    if (checking && !check_is_live(win)) {
        *argument = NULL; /* which the call refuses */
        return;
    }
    if (!naming) return;
    memcpy(thread_caller.window, win->window->name, WINDOW_NAME);
    thread_caller.monitor = win->context->monitor;
}

static void *enter(unsigned index, stub_frame *frame)
{
    const entry *call = &entries[index];
    if (!outermost || frame >= outermost) {
        if (profiling || tracing) frame->start = clock_ns();
        caller *now = &thread_caller;
        outermost = frame;
        now->name = call->name;
        now->monitor = NULL;
        now->bytes = 0;
        now->window[0] = now->awaited[0] = 0;
    }
    if (call->takes_window) note_window(&frame->arguments[0]);
    return call->function;
}

static void leave(unsigned index, stub_frame *frame)
{
    if (checking && entries[index].polls) rma_check_poll();
    if (frame != outermost) return;
    caller *now = &thread_caller;
    if (tracing && !now->bytes) monitor_call(now->monitor, frame->start, clock_ns());
    if (profiling) profile_add(now, frame->start - unmeasured_ns);
    outermost = NULL;
    now->name = NULL;
    now->window[0] = 0;
}

static bool matches(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static void *add(const char *symbol, void *function)
{
    void *stub = stub_numbered(count), *checked = checking ? check_substitute(symbol) : NULL;
    const char *name = symbol + (matches(symbol, "@(PMPI|PARMCI|pshmem|parmci)*"));
    if (!stub) return NULL;
    entries[count++] = (entry){
        symbol, name, function, checked ? checked : function,
        matches(name, "rma_@(?(r)@(put|get|accumulate|fetch_op|compare_swap)*|access_notify|call|flush*|"
                      "?(un)lock*|fence|post*|start*|complete|wait_signal|win_!(allocate*|create*))"),
        /* A program makes these while it waits for its own memory to change. */
        matches(name, "@(MPI_Win_sync|shmem_*@(wait|test|signal_fetch)*)")};
    return stub;
}

void *rma_check_name_call(const char *name, void *function)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!entries || !name || !function) return function;
    pthread_mutex_lock(&lock);
    unsigned index = count;
    while (index && (entries[index - 1].original != function || strcmp(entries[index - 1].symbol, name) != 0))
        index--;
    char *kept = index ? NULL : strdup(name);
    void *stub = index ? stub_numbered(index - 1) : kept ? add(kept, function) : NULL;
    pthread_mutex_unlock(&lock);
    if (!stub) free(kept);
    return stub ? stub : function;
}

static bool interpose_symbols(const loaded_object *library)
{
    struct symbols symbols = object_symbols(library);
    for (Elf64_Sym *each = symbols.list; each < symbols.list + symbols.count; each++) {
        const char *name = symbols.names + each->st_name;
        if (each->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(each->st_info) != STT_FUNC ||
            ELF64_ST_BIND(each->st_info) == STB_LOCAL || strncmp(name, "rma_check_", 10) == 0)
            continue;
        void *stub = add(name, (void *)(library->dlpi_addr + each->st_value));
        Elf64_Addr value = (uintptr_t)stub - library->dlpi_addr;
        if (stub) object_overwrite(library, &each->st_value, &value, sizeof value);
        if (each->st_value != value) return false;
    }
    return true;
}

static bool rebind(const loaded_object *object, const loaded_object *library, unsigned first)
{
    for (struct reference at = {0}; object_next_reference(object, &at);) {
        void *bound;
        memcpy(&bound, at.slot, sizeof bound);
        for (unsigned i = object_holds(library, bound) ? first : count; i < count; i++) {
            if (entries[i].original != bound || strcmp(entries[i].symbol, at.name) != 0) continue;
            void *stub = stub_numbered(i);
            object_overwrite(object, at.slot, &stub, sizeof stub);
            if (memcmp(at.slot, &stub, sizeof stub) != 0) return false;
        }
    }
    return true;
}

static void do_nothing(void)
{
}

/* The least of a few trials, since an interrupt may lengthen any. */
static void calibrate(void)
{
    enum { TRIALS = 8, CALLS = 200 };
    void (*empty)(void) = (void (*)(void))add("", (void *)do_nothing);
    int64_t least = INT64_MAX;
    for (int trial = 0; empty && trial < TRIALS; trial++) {
        int64_t start = clock_ns();
        for (int i = 0; i < CALLS; i++) empty();
        least = min64(least, (clock_ns() - start - profile_clear()) / CALLS);
    }
    unmeasured_ns = empty ? least : 0;
}

bool entries_interpose(const settings *values)
{
    checking = values->check;
    profiling = values->profile;
    tracing = *values->trace;
    naming = profiling || tracing || values->stall;
    stubs_call = (stub_hooks){enter, leave};
    if (!(entries = calloc(STUB_COUNT, sizeof *entries))) return false;
    if (profiling) calibrate();
    loaded_object library, object;
    for (int i = 0; object_numbered(i, &library); i++) {
        /* The shim's stand-in only passes calls on to a shim. */
        if (!matches(basename(library.dlpi_name), "librma@(.so*|[-_]!(mpi_any.*))")) continue;
        unsigned first = count;
        if (!interpose_symbols(&library)) return false;
        for (int j = 0; object_numbered(j, &object); j++)
            if (!rebind(&object, &library, first)) return false;
    }
    return true;
}
