/* uthash and utlist, set up so that a lack of memory is an error and not the end of the process. */
#pragma once

#include "base/base.h"

/* Every key starts with a 64-bit word. */
static inline unsigned hash_word(const void *key)
{
    uint64_t word;
    memcpy(&word, key, sizeof word);
    word *= 0x9e3779b97f4a7c15U;
    return (unsigned)((word ^ word >> 29) * 0xbf58476d1ce4e5b9U >> 32);
}

/* Fold a word or a text into a 64-bit key. */
static inline uint64_t hash_mix(uint64_t key, uint64_t word)
{
    key = (key + 1) * 0xbf58476d1ce4e5b9U;
    key = (key ^ key >> 31 ^ word) * 0x9e3779b97f4a7c15U;
    return key ^ key >> 32;
}

static inline uint64_t hash_text(uint64_t key, const char *text)
{
    for (; *text; text++) key = key * 0x100000001b3U + (unsigned char)*text;
    return hash_mix(key, 0);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = hash_word(key))
#include <uthash.h>
#include <utlist.h>

#define HASH_FIND_WORD(table, word, found) HASH_FIND(hh, table, &(word), sizeof(uint64_t), found)
#define HASH_ADD_WORD(table, field, item) HASH_ADD(hh, table, field, sizeof(uint64_t), item)
/* Whether the latest add of `item` found the memory that it needed. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

/* Adds a copy of a struct, whose key is `field`. Yields the copy, or NULL when out of memory. */
#define HASH_INSERT(table, field, ...)                                  \
    __extension__({                                                     \
        __typeof__(table) copy = malloc(sizeof *copy);                  \
        if (copy) *copy = (__VA_ARGS__);                                \
        if (copy) HASH_ADD(hh, table, field, sizeof copy->field, copy); \
        copy &&HASH_ADDED(copy) ? copy : (free(copy), NULL);            \
    })

/* Empties a table, and passes each item to `release`. */
#define HASH_DESTROY(table, release) \
    for (__typeof__(table) item; (item = (table)); release(item)) HASH_DEL(table, item)
