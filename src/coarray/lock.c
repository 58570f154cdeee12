/* A lock variable is a ticket lock in one word. The engine's mutex does not serve: it needs a word of its
 * holder's for every lock that it may hold at once, and its queue cannot be left when the holder stops. And
 * this UNLOCK waits for nothing, so an uncontended lock, put and unlock take one round trip. */
#include "lock.h"

#include <stdlib.h>

#include "atomics.h"

/* The upper half counts the tickets given out. The lower has two flags and the ticket that is being served,
 * and only the holder changes it. */
enum { HOLDER_FAILED = 1, HOLDER_STOPPED = 2, TICKET_SHIFT = 2 };
static const uint64_t ONE_TICKET = UINT64_C(1) << 32;

typedef struct claim {
    place at;
    char *word;
    uint32_t ticket; /* shifted, as in the lower half */
    uint32_t lower;  /* as last seen */
    int64_t look_at;
} claim;

static claim *held;
static int held_count, held_room;

static uint32_t next_ticket(uint64_t word)
{
    return (uint32_t)(word >> 32) << TICKET_SHIFT;
}

static uint32_t ahead_of(uint32_t ticket, uint32_t lower)
{
    return (ticket - (lower >> TICKET_SHIFT << TICKET_SHIFT)) >> TICKET_SHIFT;
}

static uint64_t look(const claim *it)
{
    return atomics_fetch_word(&it->at, it->word, 0, RMA_NO_OP);
}

static claim *find_held(const claim *like)
{
    for (claim *each = held; each && each < held + held_count; each++)
        if (each->word == like->word && each->at.rank == like->at.rank) return each;
    return NULL;
}

/* The further back in the queue, the less often it looks. */
static bool is_served(void *argument)
{
    claim *it = argument;
    int64_t start = it->at.mapped ? 0 : image_clock_ns();
    if (start < it->look_at) return false;
    it->lower = (uint32_t)look(it);
    uint32_t ahead = ahead_of(it->ticket, it->lower);
    if (!it->at.mapped) it->look_at = start + ahead * (image_clock_ns() - start);
    return !ahead || it->lower & HOLDER_STOPPED;
}

static bool try_to_take(claim *it)
{
    for (uint64_t word = look(it), seen; !ahead_of(next_ticket(word), (uint32_t)word); word = seen) {
        seen = atomics_swap_word(&it->at, it->word, word, word + ONE_TICKET);
        it->ticket = next_ticket(word);
        it->lower = (uint32_t)word;
        if (seen == word) return true;
    }
    return false;
}

static bool find(claim *it, coarray *of, size_t index, int image, const int *stat)
{
    it->look_at = 0;
    /* A critical construct excludes the images of all teams, and outlives the image that has its word. */
    bool is_critical = of && of->is_critical;
    return atomics_find(&it->at, &it->word, of, is_critical ? job.initial : job.current, image,
                        index * sizeof(uint64_t), sizeof(uint64_t), is_critical ? NULL : stat);
}

static bool lock(claim *it, int *acquired)
{
    if (find_held(it))
        return fault(STAT_LOCKED, "LOCK: this image already holds the lock on image %d", it->at.image);
    if (acquired) {
        if (!(*acquired = try_to_take(it))) return true;
    } else {
        uint64_t word = atomics_fetch_word(&it->at, it->word, ONE_TICKET, RMA_SUM);
        it->ticket = next_ticket(word);
        it->lower = (uint32_t)word;
        if (ahead_of(it->ticket, it->lower))
            must(rma_wait_until(job.context, "a coarray lock on",
                                image_initial_rank(it->at.of->pool->owner, it->at.rank), is_served, it));
        if (it->lower & HOLDER_STOPPED)
            return fault(STAT_STOPPED_IMAGE, "LOCK: the image that holds the lock on image %d has stopped",
                         it->at.image);
    }
    if (held_count == held_room &&
        !(held = realloc(held, (size_t)(held_room = 2 * held_room + 4) * sizeof *held)))
        FATAL("no memory for a lock");
    held[held_count++] = *it;
    return !(it->lower & HOLDER_FAILED) ||
           fault(STAT_UNLOCKED_FAILED_IMAGE, "LOCK: the image that held the lock on image %d has failed",
                 it->at.image);
}

/* Adding the difference leaves the upper half alone, also when the lower wraps. */
static void give_up(claim *it, uint32_t lower)
{
    atomics_release(&it->at, it->word, (uint64_t)lower - it->lower);
    *it = held[--held_count];
}

static bool unlock(const claim *wanted)
{
    claim *it = find_held(wanted);
    if (it) {
        give_up(it, it->ticket + (1 << TICKET_SHIFT));
        return true;
    }
    uint64_t word = look(wanted);
    return ahead_of(next_ticket(word), (uint32_t)word)
               ? fault(STAT_LOCKED_OTHER_IMAGE, "UNLOCK: another image holds the lock on image %d",
                       wanted->at.image)
               : fault(STAT_UNLOCKED, "UNLOCK: the lock on image %d is not locked", wanted->at.image);
}

void locks_forget(const coarray *old)
{
    for (int i = held_count - 1; i >= 0; i--)
        if (held[i].at.of == old) held[i] = held[--held_count];
}

void locks_abandon(int status)
{
    while (held_count)
        give_up(held, status == STAT_FAILED_IMAGE ? (held->ticket + (1 << TICKET_SHIFT)) | HOLDER_FAILED
                                                  : held->ticket | HOLDER_STOPPED);
}

ENTRY(void, lock, coarray *of, size_t index, int image, int *acquired, int *stat, char *message, size_t room)
{
    claim it;
    if (acquired) *acquired = false;
    fault_report(find(&it, of, index, image, stat) && lock(&it, acquired), (outcome){stat, message, room});
}

ENTRY(void, unlock, coarray *of, size_t index, int image, int *stat, char *message, size_t room)
{
    claim it;
    fault_report(find(&it, of, index, image, stat) && unlock(&it), (outcome){stat, message, room});
}
