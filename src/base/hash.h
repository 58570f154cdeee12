/* uthash and utlist, set up so that a lack of memory is an error and not the end of the process. */
#ifndef BASE_HASH_H
#define BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* Every key is one 64-bit word. */
static inline unsigned hash_word(const void *key)
{
    uint64_t word;
    memcpy(&word, key, sizeof word);
    word *= 0x9e3779b97f4a7c15U;
    return (unsigned)((word ^ word >> 29) * 0xbf58476d1ce4e5b9U >> 32);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = hash_word(key))
#include <uthash.h>
#include <utlist.h>

#define HASH_FIND_WORD(table, word, found) HASH_FIND(hh, table, &(word), sizeof(uint64_t), found)
#define HASH_ADD_WORD(table, field, item) HASH_ADD(hh, table, field, sizeof(uint64_t), item)
/* Whether the latest add of `item` found the memory that it needed. */
#define HASH_ADDED(item) ((item)->hh.tbl != NULL)

#endif
