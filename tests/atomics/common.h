/* What the tests of the op table and of updates share. */
#ifndef TESTS_ATOMICS_COMMON_H
#define TESTS_ATOMICS_COMMON_H

#include "atomics/op_model.h"
#include "atomics/update.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { UNTOUCHED = 0xa5 };

// clang-format off
#define EACH_TYPE(type) for (rma_type type = RMA_BYTE; (int)(type) <= MODEL_LAST_TYPE; (type)++)
#define EACH_OP(op) for (rma_op op = RMA_NO_OP; (int)(op) <= MODEL_LAST_OP; (op)++)
#define EACH_DEFINED(type, op) EACH_TYPE(type) EACH_OP(op) if (model_defined(op, type))
// clang-format on

static inline void fill_elements(uint64_t *seed, rma_type type, char *array, size_t count)
{
    for (size_t i = 0; i < count; i++) model_value(seed, type, array + i * model_extent(type));
}

/* Copies a native element's data into packed form and returns the size of that. */
static inline size_t pack_element(rma_type type, char *packed, const char *native)
{
    size_t size = 0;
    for (size_t byte = 0; byte < model_extent(type); byte++)
        if (!model_is_padding(type, byte)) packed[size++] = native[byte];
    return size;
}

/* Fails unless the element is the expected one. Then gives it the model's very bits, where NaNs and x87's
 * unused bytes may differ, so that a caller can go on to compare whole buffers with their padding. */
static inline void settle_element(rma_op op, rma_type type, char *found, const char *expected)
{
    if (memcmp(found, expected, model_extent(type)) == 0) return;
    if (!model_equal(type, found, expected))
        fail_msg("%s on %s is wrong with %s kernels", rma_op_name(op), rma_type_name(type), op_active->name);
    for (size_t byte = 0; byte < model_extent(type); byte++)
        if (!model_is_padding(type, byte)) found[byte] = expected[byte];
}

#endif
