/* The part of CUDA's driver ABI that librma uses. tests/cuda/declarations.c holds it against cuda.h. */
#pragma once

#include <stddef.h>

#define DRIVER_SONAME "libcuda.so.1"

typedef unsigned driver_result; /* 0 is success */
typedef unsigned long long driver_address;
typedef struct CUctx_st *driver_context;
typedef struct CUstream_st *driver_stream;

/* X(our name, value, the toolkit's name) */
#define DRIVER_CONSTANTS(X)                                        \
    X(DRIVER_OUT_OF_MEMORY, 2, CUDA_ERROR_OUT_OF_MEMORY)           \
    X(DRIVER_NOT_READY, 600, CUDA_ERROR_NOT_READY)                 \
    X(DRIVER_CAPTURE_RELAXED, 2, CU_STREAM_CAPTURE_MODE_RELAXED)   \
    X(DRIVER_ASK_SYNC, 6, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)        \
    X(DRIVER_TYPE_DEVICE, 2, CU_MEMORYTYPE_DEVICE)                 \
    X(DRIVER_TYPE_UNIFIED, 4, CU_MEMORYTYPE_UNIFIED)               \
    X(DRIVER_ASK_TYPE, 2, CU_POINTER_ATTRIBUTE_MEMORY_TYPE)        \
    X(DRIVER_ASK_DEVICE, 9, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)   \
    X(DRIVER_ASK_START, 11, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) \
    X(DRIVER_ASK_SIZE, 12, CU_POINTER_ATTRIBUTE_RANGE_SIZE)        \
    X(DRIVER_STREAM_NON_BLOCKING, 1, CU_STREAM_NON_BLOCKING)       \
    X(DRIVER_HOST_PORTABLE, 1, CU_MEMHOSTALLOC_PORTABLE)

#define DRIVER_CONSTANT(name, value, original) name = (value),
enum { DRIVER_CONSTANTS(DRIVER_CONSTANT) };

/* CUDA_MEMCPY2D */
typedef struct driver_end {
    size_t x, y;
    unsigned type;
    void *host;
    driver_address address;
    void *array;
    size_t pitch;
} driver_end;

typedef struct driver_rows {
    driver_end from, to;
    size_t length, count;
} driver_rows;

/* X(symbol, parameters...). Each returns a driver_result. */
#define DRIVER_CALLS(X)                                                      \
    X(cuInit, unsigned)                                                      \
    X(cuGetErrorString, driver_result, const char **)                        \
    X(cuDeviceGet, int *, int)                                               \
    X(cuDevicePrimaryCtxRetain, driver_context *, int)                       \
    X(cuCtxPushCurrent_v2, driver_context)                                   \
    X(cuCtxPopCurrent_v2, driver_context *)                                  \
    X(cuPointerGetAttributes, unsigned, unsigned *, void **, driver_address) \
    X(cuPointerSetAttribute, const void *, unsigned, driver_address)         \
    X(cuThreadExchangeStreamCaptureMode, unsigned *)                         \
    X(cuStreamIsCapturing, driver_stream, unsigned *)                        \
    X(cuStreamQuery, driver_stream)                                          \
    X(cuMemHostAlloc, void **, size_t, unsigned)                             \
    X(cuStreamCreate, driver_stream *, unsigned)                             \
    X(cuStreamSynchronize, driver_stream)                                    \
    X(cuMemcpyAsync, driver_address, driver_address, size_t, driver_stream)  \
    X(cuMemcpy2DAsync_v2, const driver_rows *, driver_stream)

#define DRIVER_POINTER(symbol, ...) driver_result (*symbol)(__VA_ARGS__);
#define DRIVER_NAME(symbol, ...) #symbol,
