/* What the groups of the OpenSHMEM test share. Every group runs on any number of PEs. */
#ifndef TESTS_SHMEM_SUITE_H
#define TESTS_SHMEM_SUITE_H

#include <shmem.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/random.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, __func__, #condition))
_Noreturn void fail(const char *file, int line, const char *function, const char *condition);

extern int me, pes;
extern int left, right; /* this PE's neighbours in a ring */
extern int repeats;     /* scales the random and the contended cases */

/* A group runs once with `area` in the heap and once with it among the static variables. */
enum { AREA_BYTES = 1 << 18 };

/* Zeroes the area between two barriers. */
void *cleared(void *area);

/* The specification's tables of types, written out again so that a gap in the library's would show. */
/* clang-format off */
#define AMO_TYPES(X) \
    X(int, int) X(long, long) X(longlong, long long) X(uint, unsigned) X(ulong, unsigned long) \
    X(ulonglong, unsigned long long) X(int32, int32_t) X(int64, int64_t) X(uint32, uint32_t) X(uint64, uint64_t) \
    X(size, size_t) X(ptrdiff, ptrdiff_t)
#define SHORTS(X) X(short, short) X(ushort, unsigned short)
#define FLOATS(X) X(float, float) X(double, double)
#define COMPLEXES(X) X(complexf, float _Complex) X(complexd, double _Complex)
#define RMA_TYPES(X) \
    AMO_TYPES(X) SHORTS(X) FLOATS(X) X(longdouble, long double) X(char, char) X(schar, signed char) \
    X(uchar, unsigned char) X(int8, int8_t) X(int16, int16_t) X(uint8, uint8_t) X(uint16, uint16_t)
/* clang-format on */

#define GROUPS(X) \
    X(transfers) X(atomics) X(waits) X(locks) X(collectives) X(teams) X(memory) X(threads) X(contexts)
#define DECLARE_GROUP(NAME) void test_##NAME(void *area);
GROUPS(DECLARE_GROUP)

#endif
