/* The cache of decoded datatypes, and how it learns that one is gone, since hosts reuse handles at once.
 *
 * In Open MPI a handle has one owner, so MPI_Type_free says it, at far less than an attribute costs there.
 * Other hosts share a handle between owners (MPI_Type_get_contents adds one), so an attribute does. */
#include "datatype.h"

struct table datatype_table;

static void evict(void *entry)
{
    const struct description *description = entry;
    if (description->element == RMA_TYPE_MIXED) rma_layout_free((rma_layout *)description->layout);
    table_remove(entry);
}

/* Threads that met a type at the same moment have an entry each. */
static void forget(MPI_Datatype type)
{
    for (const struct description *entry; type && (entry = datatype_cached(type)) && !entry->predefined;)
        evict((void *)entry);
}

#ifdef OPEN_MPI
EXPORT(int, Type_free, (MPI_Datatype * type))
{
    host_bind();
    return datatype_free(type);
}
#else
static int watch_key;
static _Thread_local bool replacing; /* an attribute that another thread set, whose type lives on */

static int on_free(MPI_Datatype type, int key, void *value, void *state)
{
    (void)type, (void)key, (void)state;
    if (!replacing) forget((MPI_Datatype)(intptr_t)value);
    return MPI_SUCCESS;
}
#endif

int datatype_free(MPI_Datatype *type)
{
#ifdef OPEN_MPI
    if (type) forget(*type);
#endif
    return host.Type_free(type);
}

int datatype_remember(MPI_Datatype type, const struct description *description,
                      const struct description **cached)
{
#ifndef OPEN_MPI
    replacing = true;
    int code =
        description->predefined ? MPI_SUCCESS : host.Type_set_attr(type, watch_key, (void *)(intptr_t)type);
    replacing = false;
    TRY(error_from_host(code));
#endif
    *cached = table_add(&datatype_table, (uintptr_t)type, description, sizeof *description);
    return error_unless_allocated(*cached);
}

int datatype_start(void)
{
#ifdef OPEN_MPI
    return MPI_SUCCESS;
#else
    return host.Type_create_keyval(MPI_TYPE_NULL_COPY_FN, on_free, &watch_key, NULL);
#endif
}

void datatype_stop(void)
{
    table_each(&datatype_table, evict);
}
