/* The structures and constants that gfortran's code passes to a coarray library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Defines one of the functions that the compiler calls. */
#define ENTRY(type, name, ...) __attribute__((visibility("default"))) type _gfortran_caf_##name(__VA_ARGS__)

enum { RANK_MAX = 15 };

enum {
    TYPE_INTEGER = 1,
    TYPE_LOGICAL,
    TYPE_REAL,
    TYPE_COMPLEX,
    TYPE_DERIVED,
    TYPE_CHARACTER,
    TYPE_UNSIGNED = 14
};

enum {
    STAT_UNLOCKED = 0, /* an error, although gfortran gives it the value of success */
    STAT_LOCKED = 1,
    STAT_LOCKED_OTHER_IMAGE = 2,
    STAT_NO_TEAM = 1,
    STAT_INVALID = 3,
    STAT_NOT_ALLOCATED = 4,
    STAT_NO_MEMORY = 5014,
    STAT_STOPPED_IMAGE = 6000,
    STAT_FAILED_IMAGE = 6001,
    STAT_UNLOCKED_FAILED_IMAGE = 6002,
};

/* An array descriptor. The compiler's own have only as many dimensions as their variable. */
typedef struct descriptor {
    char *base;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; /* the unit of the strides, in bytes */
    struct dimension {
        ptrdiff_t stride, lower, upper;
    } dimensions[RANK_MAX];
} descriptor;

static inline size_t descriptor_bytes(int rank)
{
    return offsetof(descriptor, dimensions) + (size_t)rank * sizeof(struct dimension);
}

/* Up to gfortran 14: one subscript of a section that has a vector subscript. */
typedef struct subscript {
    size_t count; /* of a vector, or 0 for a triplet */
    union {
        struct {
            const void *values;
            int kind;
        } vector;
        struct {
            ptrdiff_t first, last, step;
        } triplet;
    };
} subscript;

enum { REFERENCE_COMPONENT, REFERENCE_ARRAY, REFERENCE_FIXED_ARRAY };
enum { PICK_END, PICK_VECTOR, PICK_ALL, PICK_RANGE, PICK_ONE, PICK_FROM, PICK_UP_TO };

/* Up to gfortran 14: one link in the chain from a coarray to a part of it. In a fixed array, subscripts count
 * elements from its start. */
typedef struct chain_link {
    const struct chain_link *next;
    int type;
    size_t item_bytes;
    union {
        struct {
            ptrdiff_t offset, token_offset; /* the latter is 0 unless it is allocatable or a pointer */
        } component;
        struct {
            unsigned char picks[RANK_MAX];
            int fixed_type;
            union pick {
                struct {
                    ptrdiff_t first, last, step;
                } triplet;
                struct {
                    const void *values;
                    size_t count;
                    int kind;
                } vector;
            } dimensions[RANK_MAX];
        } array;
    };
} chain_link;

/* Where a statement wants its outcome; either pointer may be NULL. */
typedef struct outcome {
    int *stat;
    char *message;
    size_t room;
} outcome;
