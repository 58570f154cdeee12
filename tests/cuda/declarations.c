/* Compiles only if librma's and the tests' declarations of the driver agree with the toolkit's. */
#include "gpu.h"

#include <cuda.h>

#define SAME_VALUE(name, value, original) _Static_assert((int)(name) == (int)(original), #original);
DRIVER_CONSTANTS(SAME_VALUE)

#define SAME_MEMBER(ours, theirs)                                                          \
    _Static_assert(offsetof(driver_rows, ours) == offsetof(CUDA_MEMCPY2D, theirs) &&       \
                       sizeof((driver_rows){0}.ours) == sizeof((CUDA_MEMCPY2D){0}.theirs), \
                   #theirs);
#define SAME_END(ours, theirs)                 \
    SAME_MEMBER(ours.x, theirs##XInBytes)      \
    SAME_MEMBER(ours.y, theirs##Y)             \
    SAME_MEMBER(ours.type, theirs##MemoryType) \
    SAME_MEMBER(ours.host, theirs##Host)       \
    SAME_MEMBER(ours.address, theirs##Device)  \
    SAME_MEMBER(ours.array, theirs##Array)     \
    SAME_MEMBER(ours.pitch, theirs##Pitch)
SAME_END(from, src)
SAME_END(to, dst)
SAME_MEMBER(length, WidthInBytes)
SAME_MEMBER(count, Height)
_Static_assert(sizeof(driver_rows) == sizeof(CUDA_MEMCPY2D), "CUDA_MEMCPY2D");

#define driver_rows CUDA_MEMCPY2D
#define SAME_CALL(symbol, ...) \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), driver_result(__VA_ARGS__)), #symbol);
DRIVER_CALLS(SAME_CALL)
PROGRAM_CALLS(SAME_CALL)
