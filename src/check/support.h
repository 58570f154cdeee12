/* What every part of the checker uses: its memory, its inner lock, and sets of keys. */
#pragma once

#include "base/hash.h"

#include <pthread.h>

/* Guards what handlers touch. Nothing calls the engine under it. */
extern pthread_mutex_t check_state_lock;

/* Holds that lock to the end of the block. */
#define STATE_LOCKED                                                             \
    pthread_mutex_t *state_held __attribute__((cleanup(check_unlock), unused)) = \
        (pthread_mutex_lock(&check_state_lock), &check_state_lock)

static inline void check_unlock(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

/* Passes on memory that has been asked for. Without it the checker would lose operations that it holds back,
 * so it ends the process. */
void *check_got(void *memory);

/* Zeroed. */
static inline void *check_allocate(size_t bytes)
{
    return check_got(calloc(1, bytes ? bytes : 1));
}

#define CHECK_INSERT(table, field, ...) ((__typeof__(table))check_got(HASH_INSERT(table, field, __VA_ARGS__)))

typedef struct key_set {
    uint64_t key;
    UT_hash_handle hh;
} key_set;

/* Returns whether the key is new. */
bool key_set_add(key_set **set, uint64_t key);

uint64_t check_digest(uint64_t digest, const void *data, int64_t bytes);

/* Whether the file name at the end of a path fits an extended shell pattern. */
bool check_file_matches(const char *path, const char *pattern);
