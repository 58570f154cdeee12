/* The images and their teams: who is where, who has ended, and how one waits for another. */
#pragma once

#include <stdatomic.h>

#include "fault.h"

enum { ROUNDS_MAX = 31 };

/* An image's part of its team's window. */
typedef struct team_words {
    struct {
        _Alignas(64) _Atomic uint64_t of_parity[2];
    } rounds[ROUNDS_MAX];
    _Atomic uint64_t ending;      /* in the initial team: 0, STAT_STOPPED_IMAGE or STAT_FAILED_IMAGE */
    _Atomic uint64_t predecessor; /* 1 plus the `collectives` of the image before, once that has ended */
    _Alignas(64) _Atomic uint64_t meetings[]; /* how often each image has come, in each of the two ways */
} team_words;

/* What one image asks of FORM TEAM. */
typedef struct seat {
    int number, index;
} seat;

typedef struct team {
    struct team *parent, *children, *elder; /* the last two list the teams that one has formed */
    uint64_t child_count;
    rma_team *ranks;
    rma_win *win;
    team_words *words;
    int me, size; /* ranks count from 0, and images from 1 */
    int number;
    uintptr_t handle;    /* by which it was last entered */
    int64_t surveyed_at; /* when this image last learned which of its images had ended */
    int *in_parent;      /* each image's rank there */
    seat *seats;         /* of all of the parent's images, with the indices that they got */
    uint64_t *met;       /* what `meetings` will be when the others have caught up */
    uint64_t collectives;
    uint32_t barriers;
    uint32_t history; /* a checksum of the sizes of its coarrays */
    bool allocation_failed;
    team_words **mapped; /* by rank and as they are needed, if instructions serve; else NULL */
    struct pool *pools;
    struct coarray *coarrays; /* the allocatable ones, latest first */
} team;

extern struct job {
    rma_context *context;
    team *initial, *current;
    bool networked; /* some image is not mapped, so this one has requests to serve */
} job;

/* Whether the images use instructions on the window's words. One that fails to map a part uses the engine,
 * whose updates of single words are instructions too. */
static inline bool window_takes_instructions(const rma_win *win)
{
    return (rma_win_flags(win) & (RMA_WIN_ALL_MAPPED | RMA_WIN_OBSERVED)) == RMA_WIN_ALL_MAPPED;
}

/* Gives a team its window. Collective. */
void team_open(team *it, rma_team *ranks);

static inline int image_initial_rank(const team *in, int rank)
{
    for (; in->parent; in = in->parent) rank = in->in_parent[rank];
    return rank;
}

static inline bool image_check(const team *in, int image)
{
    return LIKELY((unsigned)image - 1 < (unsigned)in->size) ||
           fault(STAT_INVALID, "there is no image %d: the team has %d", image, in->size);
}

/* 0, or how that image has ended. */
int image_status(const team *in, int rank);

/* The same, as far as this image knows without asking. */
int image_known_status(const team *in, int rank);

/* A coarse time in milliseconds, for `surveyed_at`. */
int64_t image_clock_ms(void);

/* Records a status as a fault. */
bool image_fault(int status, const char *statement, int image);

/* Replaces or adds to a word of an image, after this thread's earlier writes to that image. */
void image_signal(team *in, int rank, const _Atomic uint64_t *word, uint64_t value, rma_op op);

/* What a wait is for: `done` must hold, which only `rank` can bring about, or any other image if that is -1.
 */
typedef struct condition {
    const char *name;
    const team *in;
    int rank;
    bool (*done)(const struct condition *);
    const _Atomic uint64_t *word;
    uint64_t value;
} condition;

bool image_word_has_reached(const condition *it);

/* Returns 0, or the status of an image that has ended without meeting the condition. */
int image_await(const condition *awaited);

/* Tells the images that ask, and those that might wait in a collective, that this one has ended. */
void image_end(int status);

/* The context's wait hook. Ends the job if this image is in a collective that another will never join. */
void image_watch_collectives(void *unused);

int64_t image_clock_ns(void);
