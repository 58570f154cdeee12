/* Makes and combines vector clocks. */
#include "check/clock.h"

static vclock *allocate(int64_t room)
{
    vclock *made = check_got(malloc(sizeof *made + (size_t)room * sizeof(stamp)));
    atomic_init(&made->references, 1);
    made->count = 0;
    return made;
}

vclock *vclock_make(const stamp *stamps, int64_t count)
{
    vclock *made = allocate(count);
    for (; made->count < count; made->count++) made->stamps[made->count] = stamps[made->count];
    return made;
}

vclock *vclock_retain(vclock *clock)
{
    if (clock) clock->references++;
    return clock;
}

void vclock_drop(vclock *clock)
{
    if (clock && --clock->references == 0) free(clock);
}

uint64_t vclock_time(const vclock *clock, uint64_t process)
{
    for (int64_t low = 0, high = clock ? clock->count : 0; low < high;) {
        int64_t middle = (low + high) / 2;
        if (clock->stamps[middle].process == process) return clock->stamps[middle].time;
        if (clock->stamps[middle].process < process)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

bool vclock_knows_all(const vclock *clock, const stamp *stamps, int64_t count)
{
    while (count && vclock_knows(clock, stamps[count - 1])) count--;
    return !count;
}

void vclock_join(vclock **clock, const stamp *stamps, int64_t count)
{
    if (vclock_knows_all(*clock, stamps, count)) return;
    int64_t had = *clock ? (*clock)->count : 0;
    vclock *made = allocate(had + count);
    for (int64_t i = 0, j = 0; i < had || j < count;) {
        bool old = j == count || (i < had && (*clock)->stamps[i].process <= stamps[j].process);
        stamp next = old ? (*clock)->stamps[i++] : stamps[j++];
        if (!made->count || made->stamps[made->count - 1].process != next.process)
            made->stamps[made->count++] = next;
        else if (made->stamps[made->count - 1].time < next.time)
            made->stamps[made->count - 1] = next;
    }
    vclock_drop(*clock);
    *clock = made;
}

void vclock_meet(vclock **clock, const vclock *other)
{
    if (!*clock) return;
    vclock *made = allocate((*clock)->count);
    for (const stamp *each = (*clock)->stamps; each < (*clock)->stamps + (*clock)->count; each++) {
        uint64_t time = vclock_time(other, each->process);
        if (time) made->stamps[made->count++] = (stamp){each->process, time < each->time ? time : each->time};
    }
    vclock_drop(*clock);
    *clock = made;
}
