/* What the cases on scale share, beside the behaviour harness: measures of memory, and figures. */
#ifndef SCALE_SCALE_H
#define SCALE_SCALE_H

#include "base/base.h"
#include "behaviour/harness.h"
#include "inside.h"

#include <stdio.h>

/* Whether sizes mean anything: a sanitizer pads every block, and keeps freed ones for a while. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEASURES_MEMORY false
#else
#define MEASURES_MEMORY true
#endif

#define AT_MOST(got, most)                                                                             \
    do {                                                                                               \
        long long at_most_got = (got), at_most = (most);                                               \
        if (at_most_got > at_most) fail_at(HERE(#got), "%lld, but may be %lld", at_most_got, at_most); \
    } while (0)

/* A size in /proc/self/status, such as "VmHWM:", in bytes. */
static inline int64_t status_bytes(const char *name)
{
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status);
    int64_t kib = -1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, name, strlen(name)) == 0) kib = strtoll(line + strlen(name), NULL, 10);
    fclose(status);
    CHECK(kib >= 0);
    return kib * KIB;
}

/* Prints a line for bench/scale, on rank 0. */
static inline void figure(const char *name, double value)
{
    if (job.rank == 0) printf("figure %s %.2f\n", name, value);
}

#endif
