/* The checker's small utilities. */
#include "check/support.h"

#include <fnmatch.h>

pthread_mutex_t check_state_lock = PTHREAD_MUTEX_INITIALIZER;

void *check_got(void *memory)
{
    if (memory) return memory;
    fputs("librma: RMA_CHECK has run out of memory\n", stderr);
    abort();
}

bool key_set_add(key_set **set, uint64_t key)
{
    key_set *found;
    HASH_FIND_WORD(*set, key, found);
    return !found && CHECK_INSERT(*set, key, (key_set){.key = key});
}

uint64_t check_digest(uint64_t digest, const void *data, int64_t bytes)
{
    const char *at = data;
    uint64_t word;
    for (; bytes >= 8; at += 8, bytes -= 8) {
        memcpy(&word, at, 8);
        digest = ((digest << 29 | digest >> 35) ^ word) * 0x9e3779b97f4a7c15U;
    }
    word = 0;
    memcpy(&word, at, (size_t)bytes);
    return hash_mix(digest, word);
}

bool check_file_matches(const char *path, const char *pattern)
{
    return fnmatch(pattern, basename(path), FNM_EXTMATCH) == 0;
}
