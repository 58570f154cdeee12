/* The C library and the small things that every layer uses. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <rma/status.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Returns the status of `call` from the calling function, unless it is RMA_OK. */
#define TRY(call)                                              \
    do {                                                       \
        rma_status try_status = (call);                        \
        if (UNLIKELY(try_status != RMA_OK)) return try_status; \
    } while (0)

enum { CACHE_LINE = 64 };

static inline int64_t min64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline int64_t round_up(int64_t value, int64_t unit)
{
    return (value + unit - 1) & -unit;
}

/* Adds as integers, since a layout may hold absolute addresses and be based at NULL. */
static inline char *address_at(const void *base, int64_t offset)
{
    return (char *)((uintptr_t)base + (uintptr_t)offset); // NOLINT(performance-no-int-to-ptr)
}

/* A sequentially consistent fence. On x86 the compiler's own locks the word that holds the return
 * address, which the return then has to wait for; this one takes a word below the stack instead. */
static inline void full_fence(void)
{
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
    __asm__ volatile("lock addl $0, -128(%%rsp)" ::: "memory", "cc");
#else
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
#endif
}

/* Without -mprfchw the compiler would ask for the line only to read it. Every x86-64 takes this. */
static inline void prefetch_to_write(const char *address)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*address));
#else
    __builtin_prefetch(address, 1);
#endif
}

static inline int64_t clock_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}
