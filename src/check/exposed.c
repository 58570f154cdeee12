/* Finds window memory that is freed or unmapped while it is exposed. */
#include "check/exposed.h"

#include "check/report.h"
#include "linker/object.h"
#include "runtime/caller.h"

#include <malloc.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static span *ranges;

typedef struct exposed_range {
    span in_tree; /* its owner is the `exposed` */
    struct exposed_range *prev, *next;
} exposed_range;

static block range_of(const void *base, int64_t bytes)
{
    return (block){(intptr_t)base, (intptr_t)base + bytes};
}

static void stop_watch(span *other, void *unused)
{
    (void)unused;
    STATE_LOCKED;
    watch_stop(&((exposed *)other->owner)->book->memory);
}

bool exposed_add(exposed *self, const void *base, int64_t bytes)
{
    if (!base || !bytes) return true;
    exposed_range *made = check_allocate(sizeof *made);
    made->in_tree = (span){.range = range_of(base, bytes), .tag = (uintptr_t)self, .owner = self};
    pthread_mutex_lock(&lock);
    bool alone = !spans_any(ranges, made->in_tree.range);
    spans_visit(ranges, made->in_tree.range, stop_watch, NULL);
    spans_add(&ranges, &made->in_tree);
    DL_APPEND(self->ranges, made);
    pthread_mutex_unlock(&lock);
    return alone;
}

typedef struct search {
    const exposed *owner;
    const void *base;
    exposed_range *found;
} search;

static void take_if_wanted(span *item, void *argument)
{
    search *wanted = argument;
    if (item->owner == wanted->owner && item->range.low == (intptr_t)wanted->base)
        wanted->found = CONTAINER_OF(item, exposed_range, in_tree);
}

void exposed_remove(exposed *self, const void *base)
{
    search wanted = {self, base, NULL};
    pthread_mutex_lock(&lock);
    if (base) spans_visit(ranges, range_of(base, 1), take_if_wanted, &wanted);
    for (exposed_range *gone; (gone = base ? wanted.found : self->ranges); wanted.found = NULL) {
        spans_remove(&ranges, &gone->in_tree);
        DL_DELETE(self->ranges, gone);
        free(gone);
    }
    pthread_mutex_unlock(&lock);
}

void exposed_check_free(const char *call, const void *base, size_t bytes)
{
    char name[WINDOW_NAME];
    if (!bytes) return;
    pthread_mutex_lock(&lock);
    const span *hit = spans_any(ranges, range_of(base, (int64_t)bytes));
    if (hit) memcpy(name, ((const exposed *)hit->owner)->book->name, sizeof name);
    pthread_mutex_unlock(&lock);
    if (!hit) return;
    const char *outer = thread_caller.name;
    if (!outer) thread_caller.name = call;
    report_here(NULL, false, "frees memory that is still exposed",
                ", at %p in window \"%s\": free the window or detach the memory first", base, name);
    thread_caller.name = outer;
}

static void checked_free(void *memory)
{
    exposed_check_free("free", memory, malloc_usable_size(memory));
    free(memory);
}

static void *checked_realloc(void *memory, size_t bytes)
{
    exposed_check_free("realloc", memory, malloc_usable_size(memory));
    return realloc(memory, bytes);
}

static int checked_munmap(void *memory, size_t bytes)
{
    exposed_check_free("munmap", memory, bytes);
    return munmap(memory, bytes);
}

static void lock_for_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* What a child frees is its own copy. */
static void forget_after_fork(void)
{
    static span *volatile parents; /* so that it does not look leaked */
    if (!parents) parents = ranges;
    ranges = NULL;
    pthread_mutex_unlock(&lock);
}

/* It leaves out the allocators, the libraries that hook them, and those that the checker calls. */
static void redirect(void)
{
#define CALL(name)                                                  \
    {                                                               \
#name, (void (*)(void))name, (void (*)(void))checked_##name \
    }
    const struct {
        const char *name;
        void (*own)(void), (*checked)(void);
    } calls[] = {CALL(free), CALL(realloc), CALL(munmap)};
    loaded_object object;
    pthread_atfork(lock_for_fork, unlock_after_fork, forget_after_fork);
    for (int i = 0; object_numbered(i, &object); i++) {
        if (check_file_matches(object.dlpi_name,
                               "@(ld-*|libc.*|libgcc*|librma*|transport-*|lib*san.*|lib*malloc*|"
                               "libuc[mpst]*|libfabric*|libopen-pal*|libmpi*)"))
            continue;
        for (size_t j = 0; j < LENGTH(calls); j++)
            /* A program at a fixed address may lend its own jump to the function to every library, this one
             * too. */
            if (!object_holds(&object, (void *)calls[j].own))
                object_redirect(&object, calls[j].name, calls[j].checked);
    }
}

void exposed_watch_frees(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, redirect);
}
