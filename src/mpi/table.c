/* Fills and empties the entries of a table of handles. */
#include "table.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { VACANT = 0, FILLING = 1 }; /* no family has these handles */

static struct entry *child_at(struct entry *_Atomic *link)
{
    struct entry *child = *link;
    struct entry *made = child ? NULL : aligned_alloc(sizeof *made, sizeof *made);
    if (!made) return child;
    if (atomic_compare_exchange_strong(link, &child, memset(made, 0, sizeof *made))) return made;
    free(made);
    return child;
}

void *table_add(struct table *table, uintptr_t key, const void *value, size_t bytes)
{
    assert(key > FILLING && bytes <= TABLE_VALUE_BYTES);
    struct entry *entry = &table->roots[table_hash(key) >> (32 - TABLE_ROOT_BITS)];
    for (uint32_t path = table_hash(key) << TABLE_ROOT_BITS; entry; path <<= TABLE_CHILD_BITS) {
        if (entry->key == VACANT &&
            atomic_compare_exchange_strong(&entry->key, &(uintptr_t){VACANT}, FILLING)) {
            memcpy(entry->value, value, bytes);
            atomic_store_explicit(&entry->key, key, memory_order_release);
            break;
        }
        entry = child_at(&entry->children[path >> (32 - TABLE_CHILD_BITS)]);
    }
    return entry;
}

void table_remove(void *value)
{
    struct entry *entry = value;
    assert(entry->key > FILLING);
    memset(entry->value, 0, sizeof entry->value);
    atomic_store_explicit(&entry->key, VACANT, memory_order_release); /* pairs with the next claim */
}

static void each_below(struct entry *entry, void (*visit)(void *value))
{
    if (entry->key != VACANT) visit(entry);
    for (int i = 0; i < 1 << TABLE_CHILD_BITS; i++)
        if (entry->children[i]) each_below(entry->children[i], visit);
}

void table_each(struct table *table, void (*visit)(void *value))
{
    for (int i = 0; i < 1 << TABLE_ROOT_BITS; i++) each_below(&table->roots[i], visit);
}
