/* The engine's barrier needs every rank, so this one is made of signals: it goes on past an image that has
 * ended, and tells all the others. */
#include "sync.h"

#include <stdlib.h>

#include "pool.h"

/* A round's word has the barrier's number, whether an image is missing, and the team's history. */
enum { MISSING_BIT = 32, NUMBER_SHIFT = 33 };

enum { BY_SYNC_IMAGES, BY_BARRIER };

/* Synchronises with each of those images. A stopped one is reported in preference to a failed one. */
static bool meet(team *in, int way, int count, const int *images, const char *statement)
{
    _Atomic uint64_t *words = in->words->meetings + way * in->size;
    uint64_t *met = in->met + way * in->size;
    for (int i = 0; i < count; i++) {
        int rank = images ? images[i] - 1 : (in->me + i) % in->size;
        if (rank != in->me) image_signal(in, rank, &words[in->me], 1, RMA_SUM);
    }
    int worst = 0, culprit = 0;
    for (int i = 0; i < count; i++) {
        int rank = images ? images[i] - 1 : i;
        if (rank == in->me) continue;
        int status = image_await(&(condition){"a coarray synchronisation with", in, rank,
                                              image_word_has_reached, &words[rank], ++met[rank]});
        if (status && (!worst || status < worst)) worst = status, culprit = rank + 1;
    }
    return !worst || image_fault(worst, statement, culprit);
}

static bool has_come(const condition *it)
{
    return !((atomic_load_explicit(it->word, memory_order_acquire) ^ it->value) >> NUMBER_SHIFT);
}

/* Dissemination. An image can be one barrier ahead of another, so each round has two words. */
bool sync_team(team *in, const char *statement)
{
    pools_complete(in->size == 2 ? image_initial_rank(in, !in->me) : NO_IMAGE);
    uint64_t mine = (uint64_t)++in->barriers << NUMBER_SHIFT | in->history, missing = UINT64_C(1)
                                                                                      << MISSING_BIT;
    for (int round = 0; (int64_t)1 << round < in->size; round++) {
        _Atomic uint64_t *word = &in->words->rounds[round].of_parity[in->barriers % 2];
        int to = in->me - in->size + (1 << round), from = in->me - (1 << round);
        to += to < 0 ? in->size : 0;
        from += from < 0 ? in->size : 0;
        image_signal(in, to, word, mine, RMA_REPLACE);
        in->surveyed_at = image_clock_ms(); /* while the signal travels */
        if (UNLIKELY(image_await(&(condition){"a coarray barrier with", in, from, has_come, word, mine}))) {
            mine |= missing;
            continue;
        }
        uint64_t theirs = atomic_load_explicit(word, memory_order_relaxed);
        if (UNLIKELY((uint32_t)theirs != in->history))
            FATAL("%s: this image and image %d have allocated different coarrays, or different sizes",
                  statement, from + 1);
        mine |= theirs & missing;
    }
    if (LIKELY(!(mine & missing))) return true;
    meet(in, BY_BARRIER, in->size, NULL, statement);
    in->surveyed_at = image_clock_ms();
    return false;
}

static bool check_set(const team *in, int count, const int *images)
{
    static bool *named; /* all false between calls */
    if (!named) named = must_allocate_zeroed(job.initial->size + 1, sizeof *named);
    int good = 0;
    for (; good < count && image_check(in, images[good]); named[images[good++]] = true)
        if (named[images[good]]) {
            fault(STAT_INVALID, "SYNC IMAGES names image %d twice", images[good]);
            break;
        }
    for (int i = 0; i < good; i++) named[images[i]] = false;
    return good == count;
}

bool sync_images(int count, const int *images)
{
    team *in = job.current;
    if (count >= 0 && !check_set(in, count, images)) return false;
    pools_complete(count == 1 && *images - 1 != in->me ? image_initial_rank(in, *images - 1) : NO_IMAGE);
    return meet(in, BY_SYNC_IMAGES, count < 0 ? in->size : count, count < 0 ? NULL : images, "SYNC IMAGES");
}

void sync_memory(void)
{
    pools_complete(NO_IMAGE);
    if (job.networked) rma_progress(job.context); /* a program may spin on this */
    atomic_thread_fence(memory_order_seq_cst);
}
