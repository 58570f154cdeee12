/* Every argument and result of MPI's calls is an integer or a pointer, and the caller pops the stack. So on
 * the 64-bit ABIs one signature, as long as the longest call's, passes any of them on. The surplus words are
 * the caller's own data, which may be read but not written, as a tail call would. */
#pragma once

#include <stdint.h>

typedef uintptr_t word;
#define PARAMETERS \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
typedef word any_call(PARAMETERS);
