/* Finds the program's frames on the stack, and describes each stack once. */
#include "check/site.h"

#include "linker/object.h"
#include "runtime/caller.h"
#include "runtime/library.h"

#include <limits.h>
#include <unwind.h>

enum { STACK_FRAMES = 20, BUCKETS = 512, WAYS = 16, PATIENCE_NS = 100000000 };

typedef struct known_text {
    uint64_t id;
    const site_text *text;
    UT_hash_handle hh;
} known_text;

typedef struct stack {
    uint64_t key;
    site *site;
    int depth;
    void *returns[STACK_FRAMES];
    void *const *slots[STACK_FRAMES];
} stack;

#define UNWINDER(X) X(_Unwind_Backtrace) X(_Unwind_GetIP) X(_Unwind_GetCFA)
static struct {
    UNWINDER(LIBRARY_POINTER)
} unwinder;

uint64_t check_process;
static site *sites;
static known_text *texts;

const site_text *site_find(uint64_t id)
{
    known_text *found;
    HASH_FIND_WORD(texts, id, found);
    return found ? found->text : NULL;
}

const site_text *site_learn(const site_text *text)
{
    const site_text *kept = site_find(text->id);
    if (kept) return kept;
    kept = memcpy(check_allocate(site_text_bytes(text)), text, site_text_bytes(text));
    return CHECK_INSERT(texts, id, (known_text){.id = text->id, .text = kept})->text;
}

/* Leaves out the frames of librma, its front ends and MPI's language bindings. */
static site_text *describe(void *const *returns, int depth, const char *call)
{
    enum { LINE = PATH_MAX + 24 };
    site_text *text = check_allocate(sizeof *text + (size_t)SITE_FRAMES * LINE);
    char *end = text->frames;
    for (int i = 0, taken = 0; i < depth && taken < SITE_FRAMES; i++) {
        loaded_object object;
        char path[PATH_MAX];
        if (!object_at(returns[i], &object)) continue;
        if (taken && check_file_matches(object.dlpi_name, "libc.so*")) break;
        if (check_file_matches(object.dlpi_name, "@(librma[-_.]*|libmpi*|lib?san.*)") ||
            !realpath(*object.dlpi_name ? object.dlpi_name : "/proc/self/exe", path))
            continue;
        /* The address before the return address lies in the call. */
        end += sprintf(end, "%" PRIxPTR " %s\n", (uintptr_t)returns[i] - 1 - object.dlpi_addr, path);
        taken++;
    }
    text->id = hash_text(hash_text(check_process, call), text->frames);
    text->rank = max64(process_label, 0);
    snprintf(text->call, sizeof text->call, "%s", call);
    return text;
}

static site *site_of(const stack *found, const char *call)
{
    uint64_t key = check_digest((uintptr_t)call, found->returns, found->depth * (int64_t)sizeof(void *));
    site *known;
    pthread_mutex_lock(&check_state_lock);
    HASH_FIND_WORD(sites, key, known);
    pthread_mutex_unlock(&check_state_lock);
    if (known) return known;

    site_text *text = describe(found->returns, found->depth, call);
    STATE_LOCKED;
    HASH_FIND_WORD(sites, key, known);
    if (!known)
        known = CHECK_INSERT(sites, stack,
                             (site){.stack = key, .patience_ns = PATIENCE_NS, .text = site_learn(text)});
    free(text);
    return known;
}

/* Unwinding takes microseconds. So a stack that has been seen is recognised by its return addresses, which
 * lie where they lay before. */

static _Unwind_Reason_Code take_frame(struct _Unwind_Context *frame, void *argument)
{
    stack *found = argument;
    found->returns[found->depth] = (void *)unwinder._Unwind_GetIP(frame);
    found->slots[found->depth] = (void *const *)unwinder._Unwind_GetCFA(frame) - 1;
    return found->returns[found->depth] && ++found->depth < STACK_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The first frame is site_here()'s own, whose callee has gone. */
__attribute__((no_sanitize("address", "thread"))) static bool is_current(const stack *seen)
{
    for (int i = 1; i < seen->depth; i++)
        if (*seen->slots[i] != seen->returns[i]) return false;
    return true;
}

static void load_unwinder(void)
{
    static const char *const names[] = {UNWINDER(LIBRARY_NAME) NULL};
    if (library_load("libgcc_s.so.1", names, &unwinder) != RMA_OK) unwinder._Unwind_Backtrace = NULL;
}

site *site_here(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static stack *seen[BUCKETS][WAYS]; /* the latest first */
    const char *call = thread_caller.name ? thread_caller.name : "a call";
    uint64_t key = hash_mix((uintptr_t)call, (uintptr_t)__builtin_frame_address(0));
    stack **ways = seen[key % BUCKETS], found = {.key = key};
    pthread_mutex_lock(&check_state_lock);
    for (int i = 0; i < WAYS && ways[i] && !found.site; i++)
        if (ways[i]->key == key && is_current(ways[i])) found.site = ways[i]->site;
    pthread_mutex_unlock(&check_state_lock);
    if (found.site) return found.site;

    pthread_once(&once, load_unwinder);
    if (unwinder._Unwind_Backtrace) unwinder._Unwind_Backtrace(take_frame, &found);
    found.site = site_of(&found, call);
    if (!is_current(&found)) return found.site; /* as on a processor that keeps them elsewhere */
    STATE_LOCKED;
    stack *kept = ways[WAYS - 1] ? ways[WAYS - 1] : check_allocate(sizeof *kept);
    memmove(ways + 1, ways, (WAYS - 1) * sizeof *ways);
    *(ways[0] = kept) = found;
    return found.site;
}
