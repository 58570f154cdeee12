/* An image that has stopped or failed stays in the job until all have, so its memory can be read. It tells
 * hardly anyone: an image that has waited for it for a while asks. */
#include "image.h"

#include <time.h>

enum { FIRST_QUESTION_NS = 1000000, QUESTION_MAX_NS = 100000000, TURNS_PER_CLOCK = 16 };

struct job job;

static _Atomic short *known_endings; /* by initial rank */

void team_open(team *it, rma_team *ranks)
{
    it->ranks = ranks;
    it->me = rma_team_rank(ranks);
    it->size = rma_team_size(ranks);
    it->met = must_allocate_zeroed(2 * it->size, sizeof *it->met);
    rma_win_options options = RMA_WIN_OPTIONS_INIT;
    options.flags = RMA_WIN_HOST_BUFFERS;
    must(rma_win_allocate(ranks, (int64_t)(sizeof *it->words + 2 * (size_t)it->size * sizeof(uint64_t)),
                          &options, (void *)&it->words, &it->win));
    if (window_takes_instructions(it->win)) it->mapped = must_allocate_zeroed(it->size, sizeof *it->mapped);
    if (!it->parent) known_endings = must_allocate_zeroed(it->size, sizeof *known_endings);
}

void image_signal(team *in, int rank, const _Atomic uint64_t *word, uint64_t value, rma_op op)
{
    ptrdiff_t offset = (const char *)word - (char *)in->words;
    /* Others read `ending` through the engine. */
    if (!in->mapped || word == &in->words->ending ||
        (!in->mapped[rank] && rma_win_pointer(in->win, rank, (void *)&in->mapped[rank]) != RMA_OK)) {
        must(rma_put_notify(in->win, rank, 0, NULL, 0, in->win, offset, value, op));
        return;
    }

    _Atomic uint64_t *theirs = (void *)((char *)in->mapped[rank] + offset);
    if (op == RMA_SUM)
        atomic_fetch_add_explicit(theirs, value, memory_order_release);
    else
        atomic_store_explicit(theirs, value, memory_order_release);
}

int image_status(const team *in, int rank)
{
    rank = image_initial_rank(in, rank);
    uint64_t ending = (uint64_t)known_endings[rank];
    if (ending) return (int)ending;
    must(rma_fetch_op(job.initial->win, rank, offsetof(team_words, ending), &(uint64_t){0}, &ending,
                      RMA_UINT64, RMA_NO_OP));
    must(rma_flush_local(job.initial->win, rank));
    if (ending) known_endings[rank] = (short)ending;
    return (int)ending;
}

int image_known_status(const team *in, int rank)
{
    return known_endings[image_initial_rank(in, rank)];
}

int64_t image_clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * INT64_C(1000) + now.tv_nsec / 1000000;
}

bool image_fault(int status, const char *statement, int image)
{
    return fault(status, "%s: image %d has %s", statement, image,
                 status == STAT_FAILED_IMAGE ? "failed" : "stopped");
}

int64_t image_clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Pairs with the update in image_signal(). */
bool image_word_has_reached(const condition *it)
{
    return atomic_load_explicit(it->word, memory_order_acquire) >= it->value;
}

typedef struct waiting {
    const condition *awaited;
    unsigned turns;
    int64_t started, question_at;
    int status;
} waiting;

static int status_of_awaited(const condition *awaited)
{
    if (awaited->rank >= 0) return image_status(awaited->in, awaited->rank);
    int status = STAT_STOPPED_IMAGE;
    for (int i = 1; i < job.initial->size && status; i++)
        status = image_status(job.initial, (job.initial->me + i) % job.initial->size);
    return status;
}

static bool is_over(void *argument)
{
    waiting *self = argument;
    if (self->awaited->done(self->awaited)) return true;
    if (++self->turns % TURNS_PER_CLOCK) return false;
    int64_t now = image_clock_ns();
    if (!self->started) self->question_at = (self->started = now) + FIRST_QUESTION_NS;
    if (now < self->question_at) return false;
    self->question_at = now + (now - self->started < QUESTION_MAX_NS ? now - self->started : QUESTION_MAX_NS);
    return (self->status = status_of_awaited(self->awaited));
}

int image_await(const condition *awaited)
{
    int rank = awaited->rank < 0 ? -1 : image_initial_rank(awaited->in, awaited->rank);
    waiting self = {awaited, .status = rank < 0 ? 0 : known_endings[rank]};
    if (!self.status) must(rma_wait_until(job.context, awaited->name, rank, is_over, &self));
    /* An image completes its signals before it ends. */
    return self.status && !awaited->done(awaited) ? self.status : 0;
}

void image_end(int status)
{
    for (team *each = job.current; each; each = each->parent) {
        image_signal(each, (each->me + 1) % each->size, &each->words->predecessor, each->collectives + 1,
                     RMA_REPLACE);
        must(rma_flush_all(each->win));
    }
    image_signal(job.initial, job.initial->me, &job.initial->words->ending, (uint64_t)status, RMA_REPLACE);
    must(rma_flush(job.initial->win, job.initial->me));
}

/* If the images of a team have not all entered as many collectives, then somewhere around the ring one has
 * entered more than the one before it. */
void image_watch_collectives(void *unused)
{
    (void)unused;
    for (const team *each = job.current; each && !fault_exiting; each = each->parent) {
        uint64_t theirs = atomic_load_explicit(&each->words->predecessor, memory_order_relaxed);
        if (theirs && theirs <= each->collectives)
            FATAL("a collective subroutine without STAT= waits for image %d, which has stopped or failed",
                  each->me ? each->me : each->size);
    }
}
