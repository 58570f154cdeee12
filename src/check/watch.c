/* Compares memory with its copy. The kernel reads it, since it may have holes and others may be writing. */
#include "check/watch.h"

#include <sys/uio.h>
#include <unistd.h>

enum { WATCHED_MAX = 256 << 10, LEAST_COST = 16 << 10, STRETCH = 256 };

/* In bytes compared. It bounds what a long run pays, to under a second. */
static int64_t allowance = INT64_C(1) << 30;

static bool read_memory(const watch *self, block range, char *into)
{
    size_t bytes = (size_t)(range.high - range.low);
    allowance -= max64((int64_t)bytes, LEAST_COST);
    return allowance > 0 && process_vm_readv(getpid(), &(struct iovec){into, bytes}, 1,
                                             &(struct iovec){address_at(self->base, range.low), bytes}, 1,
                                             0) == (ssize_t)bytes;
}

void watch_start(watch *self, const void *base, int64_t bytes)
{
    if (!bytes || allowance <= 0) return;
    *self = (watch){base, min64(bytes, WATCHED_MAX), check_allocate((size_t)min64(bytes, WATCHED_MAX))};
    if (!read_memory(self, (block){0, self->bytes}, self->copy)) watch_stop(self);
}

void watch_stop(watch *self)
{
    free(self->copy);
    *self = (watch){0};
}

void watch_compare(watch *self, block range, blocks *changed)
{
    static char *now;
    range = watch_clip(self, range);
    if (range.low >= range.high) return;
    if (!now) now = check_allocate(WATCHED_MAX);
    if (!read_memory(self, range, now + range.low)) {
        watch_stop(self);
        return;
    }
    for (int64_t low = range.low; low < range.high; low += STRETCH) {
        int64_t high = min64(low + STRETCH, range.high);
        if (memcmp(now + low, self->copy + low, (size_t)(high - low)) == 0) continue;
        for (int64_t at = low; changed && at < high; at++)
            if (now[at] != self->copy[at]) blocks_add(changed, at, at + 1);
        memcpy(self->copy + low, now + low, (size_t)(high - low));
    }
}
