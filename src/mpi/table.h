/* A table from the host's handles to small values, which threads search and change without a lock.
 *
 * It is a hash trie. Each entry has a cache line to itself and is never unlinked: once vacant, it serves the
 * next key whose path it lies on. A thread uses only the values of live handles, so none changes under it. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { TABLE_ROOT_BITS = 10, TABLE_CHILD_BITS = 2, TABLE_VALUE_BYTES = 16 };

struct entry {
    _Alignas(64) unsigned char value[TABLE_VALUE_BYTES];
    _Atomic uintptr_t key; /* stored last, with release */
    struct entry *_Atomic children[1 << TABLE_CHILD_BITS];
};

struct table {
    struct entry roots[1 << TABLE_ROOT_BITS];
};

/* A key's path follows these bits from the top. */
static inline uint32_t table_hash(uintptr_t key)
{
    return (uint32_t)key * UINT32_C(0x9e3779b1);
}

/* The key's value, or NULL. The key 0 may find one that is all zeros. */
static inline __attribute__((always_inline)) void *table_find(struct table *table, uintptr_t key)
{
    struct entry *entry = &table->roots[table_hash(key) >> (32 - TABLE_ROOT_BITS)];
    for (uint32_t path = table_hash(key) << TABLE_ROOT_BITS;; path <<= TABLE_CHILD_BITS) {
        if (__builtin_expect(atomic_load_explicit(&entry->key, memory_order_acquire) == key, 1)) return entry;
        entry = atomic_load_explicit(&entry->children[path >> (32 - TABLE_CHILD_BITS)], memory_order_acquire);
        if (!entry) return NULL;
    }
}

/* Returns the table's copy of the value, or NULL when out of memory. A key may be added more than once. */
void *table_add(struct table *table, uintptr_t key, const void *value, size_t bytes);
void table_remove(void *value);

/* Passes every value to `visit`, while no other thread uses the table. */
void table_each(struct table *table, void (*visit)(void *value));
