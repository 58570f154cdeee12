/* From gfortran 15: the compiler makes a function for each coindexed reference, which reads or writes the
 * part that it names. These are run where they can reach the coarray. */
#pragma once

#include "message.h"

/* One coindexed reference. */
typedef struct coindexed {
    place at;
    int index;               /* of its function */
    const descriptor *shape; /* of this image's coarray, if the function takes one */
    void *subscripts;        /* the values of the reference's variables */
    size_t subscript_bytes;
    size_t *length; /* of a character coarray, and then of what was read */
} coindexed;

/* What is read or written. */
typedef struct value {
    char *scalar;      /* NULL for an array */
    descriptor *array; /* in what is read, its base is from malloc() */
    int64_t bytes;     /* of a scalar. Before a read: of one character of a string, or a guess for an array */
    const size_t *length;
    bool is_bound; /* `bytes` may be more than the scalar has */
} value;

/* A scalar is left where it is, which may be in `answer`. */
bool accessor_get(const coindexed *from, value *result, message *answer);

bool accessor_put(const coindexed *to, const value *given, bool waits);

/* With `by_pointer`, the function takes the address of a pointer to the coarray. */
bool accessor_is_present(const coindexed *on, bool by_pointer, int32_t *present);

/* A function that needs a vector subscript gets it from this pseudo-coarray, with a function of its own. */
extern coarray accessor_subscripts;
void accessor_get_subscript(int index, descriptor *result);

rma_status accessor_serve(rma_invocation *call);
