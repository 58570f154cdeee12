/* The host's datatypes and ops as the engine's layouts, element types and ops. */
#ifndef MPI_DATATYPE_H
#define MPI_DATATYPE_H

#include "errors.h"

/* What the shim knows of a datatype. */
struct description {
    const rma_layout *layout;
    rma_type element; /* of a predefined type that is one element; else RMA_TYPE_MIXED */
    int16_t bytes;    /* of a predefined type without padding; else 0 */
    bool predefined;
    bool empty; /* it has no data */
};

/* The cache is a hash table that threads read and fill without a lock. Entries are never unlinked: a
 * freed type's entry is emptied and serves the next type of its bucket. A reader may only look up a live
 * type, so an entry that matches cannot change under it. */
struct datatype {
    _Atomic uintptr_t key; /* the handle; stored last, with release */
    struct description is;
    struct datatype *_Atomic next;
};

enum { DATATYPE_BUCKET_BITS = 12 };
INTERNAL struct datatype datatype_table[1 << DATATYPE_BUCKET_BITS];

static ALWAYS_INLINE struct datatype *datatype_bucket(MPI_Datatype type)
{
    return &datatype_table[(uint32_t)(uintptr_t)type * UINT32_C(0x9e3779b1) >> (32 - DATATYPE_BUCKET_BITS)];
}

/* NULL if the type is not cached. The handle 0 finds an entry that is all zeros. */
static ALWAYS_INLINE const struct description *datatype_cached(MPI_Datatype type)
{
    const struct datatype *entry = datatype_bucket(type);
    while (UNLIKELY(atomic_load_explicit(&entry->key, memory_order_acquire) != (uintptr_t)type)) {
        entry = atomic_load_explicit(&entry->next, memory_order_acquire);
        if (!entry) return NULL;
    }
    return &entry->is;
}

/* Adds a type to the cache, which takes over its layout even on failure. */
int datatype_remember(MPI_Datatype type, const struct description *description,
                      const struct description **cached);

/* Asks the host what a type and its members are, and caches them; decode.c. */
int datatype_learn(MPI_Datatype type, const struct description **description);

/* The description stays valid until the program frees the type. */
static inline int datatype_find(MPI_Datatype type, const struct description **description)
{
    *description = datatype_cached(type);
    return LIKELY(*description && type) ? MPI_SUCCESS : datatype_learn(type, description);
}

/* Frees a derived type, as MPI_Type_free does. */
int datatype_free(MPI_Datatype *type);

/* With the first window, and after the host has ended. */
int datatype_start(void);
void datatype_stop(void);

/* Describe a named type, and one from MPI_Type_create_f90_* or MPI_Type_get_value_index; predefined.c. */
int datatype_describe_named(MPI_Datatype type, struct description *description);
int datatype_describe_f90(MPI_Datatype type, int combiner, const int64_t *arguments,
                          struct description *description);
int datatype_describe_pair(MPI_Datatype type, rma_type value, rma_type index,
                           struct description *description);

#define OP_INVALID ((rma_op)-1)

/* The engine's op, or OP_INVALID. The common ones come first. */
static ALWAYS_INLINE rma_op datatype_op(MPI_Op op)
{
#define MATCH_OP(name) op == MPI_##name ? RMA_##name:
    if (LIKELY(op == MPI_SUM)) return RMA_SUM;
    // clang-format off
    return MATCH_OP(REPLACE) MATCH_OP(NO_OP) MATCH_OP(MAX) MATCH_OP(MIN) MATCH_OP(BOR)
           MATCH_OP(BAND) MATCH_OP(BXOR) MATCH_OP(PROD) MATCH_OP(LOR) MATCH_OP(LAND) MATCH_OP(LXOR)
           MATCH_OP(MAXLOC) MATCH_OP(MINLOC) OP_INVALID;
    // clang-format on
}

#endif
