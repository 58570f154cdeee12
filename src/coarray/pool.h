/* Coarrays, the windows that they lie in, and the operations on those that are not complete yet. */
#pragma once

#include "image.h"
#include "section.h"

/* What this image knows of another's part of a pool. */
typedef struct part {
    char *_Atomic mapped; /* NULL unless loads and stores serve */
    atomic_bool examined;
    bool on_node, pending, has_puts;
    int64_t low, high; /* the pending writes lie between these offsets */
} part;

/* A window of one team, from which that team's coarrays are allocated. */
typedef struct pool {
    struct pool *next, *next_pending;
    team *owner;
    rma_win *win;
    rma_heap *heap;
    char *base;
    int64_t bytes;
    bool takes_instructions;
    bool has_calls, has_accesses; /* among what is pending */
    int coarrays, pending_count;
    int *pending_ranks;
    part parts[];
} pool;

/* What the compiler's token points to. */
typedef struct coarray {
    struct coarray *next;
    pool *pool;
    char *memory;
    int64_t bytes, element_bytes;
    bool is_intrinsic; /* of such a type, so that it holds no addresses */
    bool is_critical;
    bool is_alias;      /* another coarray owns the memory */
    bool is_described;  /* `shape` is final */
    descriptor *holder; /* the allocatable variable's own descriptor */
    void **token;       /* in that */
    descriptor shape;
} coarray;

/* A coarray on one image. */
typedef struct place {
    coarray *of;
    rma_win *win;
    int image;    /* as the program named it */
    int rank;     /* in the window */
    char *mapped; /* its start, or NULL */
} place;

enum { HANDLER_CHAIN, HANDLER_ACCESSOR, HANDLER_COMPONENT, HANDLER_COUNT };

/* Every pool gets these. */
extern rma_handler pool_handlers[HANDLER_COUNT];

/* Sets the `pool` and `memory` of a coarray, if one of the team's pools has room. Local. */
bool pool_take(team *owner, coarray *made);

/* Adds a pool with room for so many bytes. Collective. */
bool pool_add(team *owner, int64_t bytes);

/* Collective, after a synchronisation. Without `all_active`, it stays local and keeps the pool. */
void pool_give_back(coarray *old, bool all_active);

/* The pool of the current team or an ancestor that holds an address, or NULL. */
const pool *pool_holding(const void *address);

bool place_find_slowly(place *found, coarray *of, const team *in, int image);

static inline bool place_find(place *found, coarray *of, const team *in, int image)
{
    if (UNLIKELY(!of || of->pool->owner != in || (unsigned)image - 1 >= (unsigned)in->size ||
                 !of->pool->parts[image - 1].examined))
        return place_find_slowly(found, of, in, image);
    char *mapped = of->pool->parts[image - 1].mapped;
    *found =
        (place){of, of->pool->win, image, image - 1, mapped ? mapped + (of->memory - of->pool->base) : NULL};
    return true;
}

/* Only a statement with STAT= pays for asking whether the image has failed. */
static inline bool place_is_alive(const place *at, const int *stat)
{
    return LIKELY(!stat) || image_status(at->of->pool->owner, at->rank) != STAT_FAILED_IMAGE ||
           image_fault(STAT_FAILED_IMAGE, "access to a coarray", at->image);
}

static inline bool place_is_own(const place *at)
{
    return at->rank == at->of->pool->owner->me;
}

/* The window's offset of an address in this image's own coarray. */
static inline int64_t place_offset(const place *at, const char *address)
{
    return address - at->of->pool->base;
}

COLD bool place_fault_outside(int image, range touched, range object, const char *kind);

static inline bool place_check(const place *at, range touched)
{
    range all = {at->of->memory, at->of->memory + at->of->bytes};
    return LIKELY(touched.low >= all.low && touched.high <= all.high && touched.low <= touched.high) ||
           place_fault_outside(at->image, touched, all, "coarray");
}

/* An image sees its own accesses in order, and the engine's are not. So each one that goes through the engine
 * is announced before it starts. */
typedef enum access_kind { ACCESS_GET, ACCESS_PUT, ACCESS_FETCH, ACCESS_UPDATE, ACCESS_CALL } access_kind;
void place_announce(const place *at, access_kind kind, range touched);

/* The same for a call whose answer is awaited. */
void place_announce_question(const place *at);

/* Ends a segment: completes this image's writes. Those to the image of initial rank `signalled` may stay
 * pending, if a notification to that image is the only way in which another can learn of the segment's end.
 */
enum { NO_IMAGE = -1 };
void pools_complete(int signalled);

/* Before loads or stores in another image. A request that is on its way there may write the same memory
 * through a pointer component. */
extern atomic_bool pools_await_neighbour;
static inline void place_settle(const place *at)
{
    if (UNLIKELY(atomic_load_explicit(&pools_await_neighbour, memory_order_relaxed)) && !place_is_own(at))
        pools_complete(NO_IMAGE);
}
