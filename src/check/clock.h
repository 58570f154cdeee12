/* Vector clocks. One says, for each process that its holder has heard of, up to which of that process's
 * times. A clock never changes, and NULL is the empty one. */
#pragma once

#include "check/support.h"

/* A moment of one process. No clock knows of one whose time is 0. */
typedef struct stamp {
    uint64_t process, time;
} stamp;

typedef struct vclock {
    _Atomic int64_t references;
    int64_t count;
    stamp stamps[]; /* sorted by process */
} vclock;

vclock *vclock_make(const stamp *stamps, int64_t count);
vclock *vclock_retain(vclock *clock);
void vclock_drop(vclock *clock);

uint64_t vclock_time(const vclock *clock, uint64_t process);

static inline bool vclock_knows(const vclock *clock, stamp moment)
{
    return moment.time && vclock_time(clock, moment.process) >= moment.time;
}

bool vclock_knows_all(const vclock *clock, const stamp *stamps, int64_t count);

/* Replace a clock by one that knows what either does, or what both do. */
void vclock_join(vclock **clock, const stamp *stamps, int64_t count);
void vclock_meet(vclock **clock, const vclock *other);
