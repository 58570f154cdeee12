/* Calling a Fortran function whose type is known only at run time. */
#include "operation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { RESULT_BY_REFERENCE = 1, ARGUMENTS_BY_VALUE = 4 };

#if RMA_LONG_DOUBLE_DIGITS == 113
typedef long double _Complex complex_quad;
#else
typedef float _Complex __attribute__((mode(TC))) complex_quad;
#endif

#define NUMBERS(X)                      \
    X(i1, int8_t, TYPE_INTEGER)         \
    X(i2, int16_t, TYPE_INTEGER)        \
    X(i4, int32_t, TYPE_INTEGER)        \
    X(i8, int64_t, TYPE_INTEGER)        \
    X(i16, __int128, TYPE_INTEGER)      \
    X(r4, float, TYPE_REAL)             \
    X(r8, double, TYPE_REAL)            \
    X(r16, quad, TYPE_REAL)             \
    X(c4, float _Complex, TYPE_COMPLEX) \
    X(c8, double _Complex, TYPE_COMPLEX) X(c16, complex_quad, TYPE_COMPLEX)

#define DEFINE_APPLY(name, T, type)                                                             \
    static void apply_##name(const operation *it, char *into, const char *other, int64_t count) \
    {                                                                                           \
        T *a = (void *)into;                                                                    \
        const T *b = (const void *)other;                                                       \
        for (int64_t i = 0; i < count; i++)                                                     \
            a[i] = it->flags & ARGUMENTS_BY_VALUE                                               \
                       ? ((T(*)(T, T))it->function)(a[i], b[i])                                 \
                       : ((T(*)(const T *, const T *))it->function)(a + i, b + i);              \
    }
NUMBERS(DEFINE_APPLY)

/* Of a function that writes its result to memory. Only a string of one character can come by value. */
static void apply_in_memory(const operation *it, char *into, const char *other, int64_t count)
{
    size_t bytes = (size_t)it->element.bytes,
           length = it->element.kind ? bytes / (size_t)it->element.kind : 0;
    char *result = must_allocate(it->element.bytes);
    for (int64_t i = 0; i < count; i++, into += bytes, other += bytes) {
        uintptr_t a = (uintptr_t)into, b = (uintptr_t)other;
        if (it->flags & ARGUMENTS_BY_VALUE) {
            a = b = 0;
            memcpy(&a, into, bytes);
            memcpy(&b, other, bytes);
        }
        if (it->element.type == TYPE_CHARACTER)
            ((void (*)(char *, size_t, uintptr_t, uintptr_t, size_t, size_t))it->function)(result, length, a,
                                                                                           b, length, length);
        else
            ((void (*)(char *, uintptr_t, uintptr_t))it->function)(result, a, b);
        memcpy(into, result, bytes);
    }
    free(result);
}

static int compare_text(const char *a, const char *b, element text)
{
    if (text.kind == 1) return memcmp(a, b, (size_t)text.bytes);
    const uint32_t *x = (const void *)a, *y = (const void *)b;
    for (int64_t i = 0; i < text.bytes / 4; i++)
        if (x[i] != y[i]) return x[i] < y[i] ? -1 : 1;
    return 0;
}

static void apply_extreme(const operation *it, char *into, const char *other, int64_t count)
{
    for (int64_t i = 0, bytes = it->element.bytes; i < count; i++, into += bytes, other += bytes)
        if ((compare_text(other, into, it->element) < 0) == (it->op == RMA_MIN))
            memcpy(into, other, (size_t)bytes);
}

/* x86-64 returns a larger structure through a hidden first argument. Which registers a smaller one takes
 * depends on its components, of which the compiler says nothing. */
static bool returns_in_memory(const operation *it)
{
    if (it->element.type == TYPE_CHARACTER)
        return it->flags & RESULT_BY_REFERENCE &&
               (!(it->flags & ARGUMENTS_BY_VALUE) || it->element.bytes <= (int64_t)sizeof(uintptr_t));
#ifdef __x86_64__
    return it->element.type == TYPE_DERIVED && it->element.bytes > 16 && !(it->flags & ARGUMENTS_BY_VALUE);
#else
    return false;
#endif
}

bool operation_prepare(operation *it)
{
    int type = it->element.type;
    if (type == TYPE_LOGICAL || type == TYPE_UNSIGNED ||
        (type == TYPE_CHARACTER && !(it->flags & RESULT_BY_REFERENCE)))
        type = TYPE_INTEGER;
#define CHOOSE(name, T, its_type) type == (its_type) && it->element.bytes == sizeof(T) ? apply_##name:
    it->apply = !it->function           ? apply_extreme
                : returns_in_memory(it) ? apply_in_memory
                                        : NUMBERS(CHOOSE) NULL;
    return it->apply ||
           fault(STAT_INVALID,
                 "CO_REDUCE: the compiler does not tell how to call a function of this type of %" PRId64
                 " bytes; use a derived type of more than 16 bytes, without VALUE",
                 it->element.bytes);
}
