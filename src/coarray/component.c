/* Compiled code passes a component's memory to free() and realloc() wherever it does not know that it has a
 * coarray's, as in MOVE_ALLOC or through a dummy argument. So that memory must come from malloc(), and a
 * token may be stale or garbage. A token is the block's address with a mark, and counts only while the
 * component's own pointer, which lies before it in the same object, has that address. */
#include "component.h"

#include <malloc.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"

enum { MARK_SHIFT = 48, MARK = 0x7ffc /* as a real number, a rare NaN */, WORD = sizeof(uintptr_t) };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks; /* a tree of disjoint ranges, some of which compiled code has freed */

static int compare(const void *one, const void *other)
{
    const range *a = one, *b = other;
    return a->high <= b->low ? -1 : b->high <= a->low;
}

/* With the lock held. */
static void forget(range all)
{
    for (range **found; (found = tfind(&all, &blocks, compare));) {
        range *old = *found;
        tdelete(old, &blocks, compare);
        free(old);
    }
}

range component_block(const void *address)
{
    pthread_mutex_lock(&lock);
    range **found = tfind(&(range){(char *)address, (char *)address + 1}, &blocks, compare);
    range block = found ? **found : (range){NULL, NULL};
    pthread_mutex_unlock(&lock);
    return block;
}

static char *object_holding(const void *address)
{
    const pool *in = pool_holding(address);
    return in ? in->base : component_block(address).low;
}

bool component_owns_token(void *const *token)
{
    return object_holding(token);
}

static uintptr_t load(const char *address)
{
    uintptr_t word;
    memcpy(&word, address, sizeof word);
    return word;
}

/* Where the pointer lies that a token stands for, at `start` or later; NULL if it stands for none. */
static char *pointer_of(char *token, const char *start)
{
    uintptr_t marked = load(token), address = marked ^ (uintptr_t)MARK << MARK_SHIFT;
    if (marked >> MARK_SHIFT != MARK || !address) return NULL;
    for (char *at = token - WORD; at >= start && load(at) != marked; at -= WORD)
        if (load(at) == address) return at;
    return NULL;
}

void *component_allocate(void **token, size_t bytes)
{
    char *memory = malloc(bytes ? bytes : 1);
    if (!memory) return NULL;
    range *block = must_allocate(sizeof *block);
    *block = (range){memory, memory + (bytes ? bytes : 1)};
    pthread_mutex_lock(&lock);
    forget(*block);
    if (!tsearch(block, &blocks, compare)) free(block);
    pthread_mutex_unlock(&lock);
    if (token) *token = (void *)((uintptr_t)memory ^ (uintptr_t)MARK << MARK_SHIFT);
    return memory;
}

void component_free(void **token)
{
    char *start = object_holding(token), *pointer = start ? pointer_of((char *)token, start) : NULL;
    *token = NULL;
    if (!pointer) return;
    char *memory = (char *)load(pointer);
    pthread_mutex_lock(&lock);
    forget((range){memory, memory + 1});
    pthread_mutex_unlock(&lock);
    free(memory);
}

/* The answer is empty for an address that is no block's. */
rma_status component_serve(rma_invocation *call)
{
    char *memory = (char *)load(call->payload);
    size_t bytes = component_block(memory).low == memory ? malloc_usable_size(memory) : 0;
    char *answer = message_answer(call, (int64_t)bytes);
    if (answer && bytes) memcpy(answer, memory, bytes);
    return message_served(call, true);
}

/* The blocks of one statement. Pointer components may form cycles, so each is fetched once. */
typedef struct fetched {
    range theirs, copy;
    struct fetched *next_unscanned;
} fetched;

typedef struct fetching {
    const place *from;
    void *tree;
    fetched *unscanned;
} fetching;

static bool fetch(fetching *self, char *pointer, char *token)
{
    char *theirs = (char *)load(pointer);
    fetched **known = tfind(&(range){theirs, theirs + 1}, &self->tree, compare),
            *block = known ? *known : NULL;
    message request, answer;
    message_begin(&request);
    message_begin(&answer);
    message_add(&request, &theirs, sizeof theirs);
    bool good =
        block || message_ask(self->from, HANDLER_COMPONENT, &request, sizeof answer.small / 2, &answer);
    if (good && answer.bytes) {
        char *copy = component_allocate(NULL, (size_t)answer.bytes);
        block = must_allocate(sizeof *block);
        *block = (fetched){{theirs, theirs + 1}, {copy, copy + answer.bytes}, self->unscanned};
        if (!copy || !tsearch(block, &self->tree, compare))
            FATAL("no memory for a component from image %d", self->from->image);
        memcpy(copy, answer.data, (size_t)answer.bytes);
        self->unscanned = block;
    }
    if (block) {
        memcpy(pointer, &block->copy.low, WORD);
        memcpy(token, &(uintptr_t){(uintptr_t)block->copy.low ^ (uintptr_t)MARK << MARK_SHIFT}, WORD);
    }
    message_end(&answer);
    return good;
}

static bool scan(fetching *self, range object)
{
    for (char *token = object.low + WORD, *pointer; token + WORD <= object.high; token += WORD)
        if (UNLIKELY(load(token) >> MARK_SHIFT == MARK) && (pointer = pointer_of(token, object.low)) &&
            !fetch(self, pointer, token))
            return false;
    return true;
}

static bool scan_along(fetching *self, const section *all, char *first, int dimension)
{
    if (dimension < 0) return scan(self, (range){first, first + all->element.bytes});
    for (int64_t i = 0; i < all->axes[dimension].count; i++)
        if (!scan_along(self, all, first + axis_offset(&all->axes[dimension], i), dimension - 1))
            return false;
    return true;
}

bool component_fetch_all(const place *from, const section *copies)
{
    if (copies->element.type != TYPE_DERIVED || copies->element.bytes % WORD || copies->element.bytes == WORD)
        return true;
    fetching self = {from, NULL, NULL};
    bool good = scan_along(&self, copies, copies->base, copies->rank - 1);
    for (fetched *block; good && (block = self.unscanned); good = scan(&self, block->copy))
        self.unscanned = block->next_unscanned;
    tdestroy(self.tree, free);
    return good;
}
