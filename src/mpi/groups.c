/* Lends out groups, and sees them freed.
 *
 * Runtimes ask for a window's group at every access. MPI has no call that adds a reference to a group, and a
 * copy takes time for each rank. So the shim counts the references that it adds, and keeps as many frees from
 * the host. */
#include "groups.h"
#include "table.h"

struct references {
    atomic_long count;
    bool threaded; /* else it spares the atomic instructions, which cost more than all the rest */
};

static struct table added; /* by handle. They stay, since hosts use a handle again */
static _Atomic uint64_t generation = 1;
static atomic_bool generation_read;

uint64_t groups_generation(void)
{
    if (!generation_read) generation_read = true;
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

static int keep_copy(_Atomic MPI_Group *kept, MPI_Group model, int size, bool threaded)
{
    MPI_Group copy;
    int all[1][3] = {{0, size - 1, 1}};
    TRY(error_from_host(host.Group_range_incl(model, 1, all, &copy)));
    struct references *own = table_find(&added, (uintptr_t)copy);
    if (!own) own = table_add(&added, (uintptr_t)copy, &(struct references){0}, sizeof *own);
    if (own) own->threaded = threaded;
    if (!own || !atomic_compare_exchange_strong(kept, &(MPI_Group){0}, copy)) host.Group_free(&copy);
    return error_unless_allocated(own);
}

/* False if the count would fall below 0. */
static bool change(struct references *own, long by)
{
    long seen = atomic_load_explicit(&own->count, memory_order_relaxed);
    if (seen + by >= 0 && !own->threaded) atomic_store_explicit(&own->count, seen + by, memory_order_relaxed);
    while (seen + by >= 0 && own->threaded && !atomic_compare_exchange_weak(&own->count, &seen, seen + by)) {
    }
    return seen + by >= 0;
}

int groups_lend(_Atomic MPI_Group *kept, MPI_Group model, int size, bool threaded, MPI_Group *lent)
{
    if (!*kept) TRY(keep_copy(kept, model, size, threaded));
    *lent = *kept;
    change(table_find(&added, (uintptr_t)*lent), 1);
    return MPI_SUCCESS;
}

int groups_free(MPI_Group *group)
{
    struct references *own = group ? table_find(&added, (uintptr_t)*group) : NULL;
    if (own && change(own, -1)) {
        *group = MPI_GROUP_NULL;
        return MPI_SUCCESS;
    }
    if (generation_read) generation++;
    return host.Group_free(group);
}

void groups_stop(void)
{
    table_each(&added, table_remove);
}

EXPORT(int, Group_free, (MPI_Group * group))
{
    host_bind();
    return groups_free(group);
}
