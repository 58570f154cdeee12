/* What the fuzzers share: checks that abort, which makes libFuzzer keep the input, and their first inputs. */
#ifndef TESTS_TRUST_REQUIRE_H
#define TESTS_TRUST_REQUIRE_H

#include <limits.h>
#include <rma/status.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define REQUIRE(condition) ((condition) ? (void)0 : require_fail(__FILE__, __LINE__, #condition))
#define SUCCEEDS(call) REQUIRE((call) == RMA_OK)

_Noreturn static inline void require_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: false: %s\n  the latest error: %s\n", file, line, condition, rma_last_error());
    abort();
}

/* The folder that ends a fuzzer's command line, or NULL if it is only to repeat some inputs. */
static inline const char *corpus_of(int argc, char **argv)
{
    struct stat facts;
    return argc > 1 && stat(argv[argc - 1], &facts) == 0 && S_ISDIR(facts.st_mode) ? argv[argc - 1] : NULL;
}

static inline void corpus_add(const char *folder, const void *input, size_t bytes)
{
    static int count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%d", folder, count++);
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(input, 1, bytes, file) == bytes && fclose(file) == 0);
}

#endif
