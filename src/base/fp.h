/* The floating-point environment of the library's arithmetic and of its dependencies'.
 *
 * It is IEEE 754's default, whatever the calling thread has set: rounding to nearest, subnormals kept, full
 * x87 precision and no traps. So an update gives the same bits whichever thread applies it. The caller gets
 * its own modes and exception flags back. The registers are written only if they
 * differ.
 *
 * The compiler orders only memory against these calls, so operands must be loaded and results stored between
 * them. */
#pragma once

#include "base/base.h"

#if defined(__x86_64__)

enum {
    MXCSR_DEFAULT = 0x1f80,
    MXCSR_FLAGS = 0x3f,
    X87_DEFAULT = 0x37f,
    X87_FLAGS = 0x80ff, /* with the bits that mark a trap as pending */
};

typedef uint32_t fp_narrow_state;

typedef struct fp_state {
    fp_narrow_state sse;
    uint16_t control, status;
} fp_state;

/* As fp_enter() and fp_leave(), for code with no number wider than a double and no call out of librma. */
static ALWAYS_INLINE fp_narrow_state fp_enter_narrow(void)
{
    fp_narrow_state caller;
    __asm__ volatile("stmxcsr %0" : "=m"(caller) : : "memory");
    if (UNLIKELY((caller & ~(uint32_t)MXCSR_FLAGS) != MXCSR_DEFAULT)) {
        uint32_t wanted = MXCSR_DEFAULT | (caller & MXCSR_FLAGS);
        __asm__ volatile("ldmxcsr %0" : : "m"(wanted) : "memory");
    }
    return caller;
}

static ALWAYS_INLINE void fp_leave_narrow(const fp_narrow_state *caller)
{
    fp_narrow_state now;
    __asm__ volatile("stmxcsr %0" : "=m"(now) : : "memory");
    if (UNLIKELY(now != *caller)) __asm__ volatile("ldmxcsr %0" : : "m"(*caller) : "memory");
}

static ALWAYS_INLINE fp_state fp_enter(void)
{
    fp_state caller = {.sse = fp_enter_narrow()};
    __asm__ volatile("fnstcw %0; fnstsw %1" : "=m"(caller.control), "=m"(caller.status) : : "memory");
    /* A trap that was enabled after its flag was raised is pending, and fldcw would take it. */
    if (UNLIKELY(caller.control != X87_DEFAULT))
        __asm__ volatile("fnclex; fldcw %0" : : "m"((uint16_t){X87_DEFAULT}) : "memory");
    return caller;
}

static ALWAYS_INLINE void fp_leave(const fp_state *caller)
{
    uint16_t control, status;
    __asm__ volatile("fnstcw %0; fnstsw %1" : "=m"(control), "=m"(status) : : "memory");
    if (UNLIKELY(control != caller->control || ((status ^ caller->status) & X87_FLAGS))) {
        struct {
            uint32_t control, status, rest[5];
        } x87;
        __asm__ volatile("fnstenv %0" : "=m"(x87));
        x87.control = caller->control;
        x87.status ^= (x87.status ^ caller->status) & X87_FLAGS;
        __asm__ volatile("fldenv %0" : : "m"(x87) : "memory");
    }
    fp_leave_narrow(&caller->sse);
}

#define FP_NARROW_SCOPE \
    const fp_narrow_state fp_caller __attribute__((cleanup(fp_leave_narrow), unused)) = fp_enter_narrow()

#elif defined(__aarch64__)

typedef struct fp_state {
    uint64_t control, status;
} fp_state;

static ALWAYS_INLINE fp_state fp_read(void)
{
    fp_state now;
    __asm__ volatile("mrs %0, fpcr; mrs %1, fpsr" : "=r"(now.control), "=r"(now.status) : : "memory");
    return now;
}

static ALWAYS_INLINE fp_state fp_enter(void)
{
    fp_state caller = fp_read();
    if (UNLIKELY(caller.control)) __asm__ volatile("msr fpcr, xzr" : : : "memory");
    return caller;
}

static ALWAYS_INLINE void fp_leave(const fp_state *caller)
{
    fp_state now = fp_read();
    if (UNLIKELY(now.status != caller->status))
        __asm__ volatile("msr fpsr, %0" : : "r"(caller->status) : "memory");
    if (UNLIKELY(now.control != caller->control))
        __asm__ volatile("msr fpcr, %0" : : "r"(caller->control) : "memory");
}

#define FP_NARROW_SCOPE FP_SCOPE

#else

#include <fenv.h>

typedef fenv_t fp_state;

static inline fp_state fp_enter(void)
{
    fp_state caller;
    fegetenv(&caller);
    fesetenv(FE_DFL_ENV);
    return caller;
}

static inline void fp_leave(const fp_state *caller)
{
    fesetenv(caller);
}

#define FP_NARROW_SCOPE FP_SCOPE

#endif

/* By trying it, which raises "inexact". Any other mode leaves one of the two where it was. */
static ALWAYS_INLINE bool fp_rounds_to_nearest(void)
{
    static const volatile double up = 0x1.8p-53, down = -0x1.8p-53;
    return 1.0 + up > 1.0 && -1.0 + down < -1.0;
}

/* The rest of the block runs in the default environment, and so does a thread that it starts. It must not
 * call the program's code. */
#define FP_SCOPE const fp_state fp_caller __attribute__((cleanup(fp_leave), unused)) = fp_enter()
