/* The cache of decoded datatypes, and how it learns that one is gone, since hosts reuse handles at once.
 *
 * In Open MPI a handle has one owner, so MPI_Type_free says it, at far less than an attribute costs there.
 * Other hosts share a handle between owners (MPI_Type_get_contents adds one), so an attribute does. */
#include "datatype.h"

#include <pthread.h>
#include <stdlib.h>

struct datatype datatype_table[1 << DATATYPE_BUCKET_BITS];

enum { VACANT = 0, FILLING = 1 }; /* no family has these handles */

static void entry_clear(struct datatype *entry)
{
    if (entry->is.element == RMA_TYPE_MIXED) rma_layout_free((rma_layout *)entry->is.layout);
    entry->is = (struct description){0};
    atomic_store_explicit(&entry->key, VACANT, memory_order_release); /* pairs with entry_claim() */
}

static struct datatype *entry_claim(struct datatype *bucket)
{
    for (struct datatype *entry = bucket; entry; entry = entry->next) {
        uintptr_t vacant = VACANT;
        if (entry->key == VACANT && atomic_compare_exchange_strong(&entry->key, &vacant, FILLING))
            return entry;
    }
    struct datatype *entry = calloc(1, sizeof *entry);
    if (!entry) return NULL;
    entry->key = FILLING;
    struct datatype *second = bucket->next;
    do entry->next = second;
    while (!atomic_compare_exchange_weak(&bucket->next, &second, entry));
    return entry;
}

/* Threads that met a type at the same moment have an entry each. */
static void forget(MPI_Datatype type)
{
    for (struct datatype *entry = datatype_bucket(type); entry; entry = entry->next)
        if (entry->key == (uintptr_t)type && entry->is.layout && !entry->is.predefined) entry_clear(entry);
}

#ifdef OPEN_MPI

int datatype_start(void)
{
    return MPI_SUCCESS;
}

static int watch(MPI_Datatype type)
{
    (void)type;
    return MPI_SUCCESS;
}

int datatype_free(MPI_Datatype *type)
{
    if (type) forget(*type);
    return host.Type_free(type);
}

EXPORT(int, Type_free, (MPI_Datatype * type))
{
    host_bind();
    return datatype_free(type);
}

#else

static int watch_key;

static int on_free(MPI_Datatype type, int key, void *value, void *state)
{
    (void)type, (void)key, (void)state;
    forget((MPI_Datatype)(intptr_t)value);
    return MPI_SUCCESS;
}

int datatype_start(void)
{
    return host.Type_create_keyval(MPI_TYPE_NULL_COPY_FN, on_free, &watch_key, NULL);
}

/* Setting an attribute again would delete the first, under a thread that is using its entry. */
static int watch(MPI_Datatype type)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *value = NULL;
    int watched = 0;
    pthread_mutex_lock(&lock);
    int code = host.Type_get_attr(type, watch_key, &value, &watched);
    if (code == MPI_SUCCESS && !watched) code = host.Type_set_attr(type, watch_key, (void *)(intptr_t)type);
    pthread_mutex_unlock(&lock);
    return error_from_host(code);
}

int datatype_free(MPI_Datatype *type)
{
    return host.Type_free(type);
}

#endif

void datatype_stop(void)
{
    for (size_t i = 0; i < LENGTH(datatype_table); i++)
        for (struct datatype *entry = &datatype_table[i]; entry; entry = entry->next)
            if (entry->key != VACANT) entry_clear(entry);
}

int datatype_remember(MPI_Datatype type, const struct description *description,
                      const struct description **cached)
{
    struct datatype *entry = entry_claim(datatype_bucket(type));
    if (!entry) {
        rma_layout_free((rma_layout *)description->layout);
        return error_unless_allocated(entry);
    }
    entry->is = *description;
    int code = description->predefined ? MPI_SUCCESS : watch(type);
    if (code != MPI_SUCCESS) {
        entry_clear(entry);
        return code;
    }
    atomic_store_explicit(&entry->key, (uintptr_t)type, memory_order_release);
    *cached = &entry->is;
    return MPI_SUCCESS;
}
