/* CUDA devices, through the driver API, which is called in the default floating-point environment. */
#include "memory/device.h"

#include "base/error.h"
#include "base/fp.h"
#include "memory/driver.h"
#include "memory/loader.h"
#include "runtime/library.h"

#include <pthread.h>

typedef struct driver_calls {
    DRIVER_CALLS(DRIVER_POINTER)
} driver_calls;

static driver_calls driver;
static atomic_bool bound; /* publishes `driver` */

static rma_status bind_driver(void)
{
    static const char *const names[] = {DRIVER_CALLS(DRIVER_NAME) NULL};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (atomic_load_explicit(&bound, memory_order_acquire)) return RMA_OK;
    driver_calls found;
    TRY(library_load(DRIVER_SONAME, names, &found));
    pthread_mutex_lock(&lock);
    if (!atomic_load_explicit(&bound, memory_order_relaxed)) driver = found;
    atomic_store_explicit(&bound, true, memory_order_release);
    pthread_mutex_unlock(&lock);
    return RMA_OK;
}

static rma_status judge(const char *call, driver_result result)
{
    if (LIKELY(result == 0)) return RMA_OK;
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return FAIL(result == DRIVER_OUT_OF_MEMORY ? RMA_ERR_NO_MEMORY : RMA_ERR_SYSTEM, "%s: %s (CUDA error %u)",
                call, text ? text : "failed", result);
}

#define CALL(symbol, ...) judge(#symbol, driver.symbol(__VA_ARGS__))

rma_status memory_start_driver(void)
{
    if (!RMA_CUDA_AWARE_SUPPORT)
        return FAIL(RMA_ERR_SYSTEM, "this librma was built without CUDA (RMA_WITH_CUDA)");
    FP_SCOPE;
    int device;
    TRY(bind_driver());
    memory_watch(NULL);
    TRY(CALL(cuInit, 0));
    return CALL(cuDeviceGet, &device, 0);
}

/* A driver that the program has not started answers with an error, and has no memory. */
void device_find(const void *address, memory_region *region)
{
    FP_SCOPE;
    unsigned questions[] = {DRIVER_ASK_TYPE, DRIVER_ASK_DEVICE, DRIVER_ASK_START, DRIVER_ASK_SIZE}, type = 0;
    int device = 0;
    driver_address start = 0;
    size_t size = 0;
    void *answers[] = {&type, &device, &start, &size};
    if (bind_driver() != RMA_OK ||
        driver.cuPointerGetAttributes(LENGTH(questions), questions, answers, (uintptr_t)address) != 0 ||
        type != DRIVER_TYPE_DEVICE)
        return;
    /* With unified addresses, any device's lane can copy any device's memory. */
    region->kind = (memory_kind)(device > 0 && device < UINT8_MAX ? 1 + device : 1);
    if ((uintptr_t)address - start < size) *region = (memory_region){region->kind, start, start + size};
}

/* The stream does not wait for the default one, or a kernel that waits for a put would wait for ever. */
static rma_status equip(memory_lane *lane)
{
    if (!lane->stream) {
        driver_stream stream;
        TRY(CALL(cuStreamCreate, &stream, DRIVER_STREAM_NON_BLOCKING));
        lane->stream = stream;
    }
    void *pinned;
    TRY(CALL(cuMemHostAlloc, &pinned, (size_t)LANE_BUFFERS * LANE_BYTES, DRIVER_HOST_PORTABLE));
    for (int i = 0; i < LANE_BUFFERS; i++) lane->buffers[i] = address_at(pinned, i * LANE_BYTES);
    return RMA_OK;
}

/* The primary context, since memory from pools has none of its own and a program may destroy any other. */
rma_status device_enter(memory_lane *lane)
{
    FP_SCOPE;
    assert(lane->kind != MEMORY_HOST);
    if (!lane->context) {
        int device;
        driver_context context;
        TRY(CALL(cuDeviceGet, &device, lane->kind - 1));
        TRY(CALL(cuDevicePrimaryCtxRetain, &context, device));
        lane->context = context;
    }
    TRY(CALL(cuCtxPushCurrent_v2, lane->context));
    rma_status status = lane->buffers[0] ? RMA_OK : equip(lane);
    if (status != RMA_OK) device_leave();
    return status;
}

void device_leave(void)
{
    FP_SCOPE;
    driver_context popped;
    driver.cuCtxPopCurrent_v2(&popped);
}

static driver_end end_at(const char *address, int64_t pitch)
{
    return (driver_end){.type = DRIVER_TYPE_UNIFIED, .address = (uintptr_t)address, .pitch = (size_t)pitch};
}

rma_status device_copy(memory_lane *lane, const device_rows *rows)
{
    FP_SCOPE;
    driver_rows copy = {end_at(rows->from, rows->from_pitch), end_at(rows->to, rows->to_pitch),
                        (size_t)rows->length, (size_t)rows->count};
    return rows->count == 1
               ? CALL(cuMemcpyAsync, copy.to.address, copy.from.address, copy.length, lane->stream)
               : CALL(cuMemcpy2DAsync_v2, &copy, lane->stream);
}

rma_status device_wait(memory_lane *lane)
{
    FP_SCOPE;
    return CALL(cuStreamSynchronize, lane->stream);
}
