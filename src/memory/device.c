/* CUDA devices, through the driver API, which is called in the default floating-point environment. */
#include "memory/device.h"

#include "base/backoff.h"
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
    memory_look_for_driver();
    TRY(CALL(cuInit, 0));
    return CALL(cuDeviceGet, &device, 0);
}

bool memory_driver_is_started(void)
{
    int device;
    return memory_has_driver() && bind_driver() == RMA_OK && driver.cuDeviceGet(&device, 0) == 0;
}

/* A driver that the program has not started answers with an error, and has no memory. */
void device_find(const void *address, memory_region *region)
{
    FP_SCOPE;
    unsigned questions[] = {DRIVER_ASK_TYPE, DRIVER_ASK_DEVICE, DRIVER_ASK_START, DRIVER_ASK_SIZE,
                            DRIVER_ASK_SYNC};
    unsigned type = 0, synchronous = 0;
    int device = 0;
    driver_address start = 0;
    size_t size = 0;
    void *answers[] = {&type, &device, &start, &size, &synchronous};
    if (bind_driver() != RMA_OK ||
        driver.cuPointerGetAttributes(LENGTH(questions), questions, answers, (uintptr_t)address) != 0 ||
        type != DRIVER_TYPE_DEVICE)
        return;
    /* With unified addresses, any device's lane can copy any device's memory. */
    region->kind = (memory_kind)(device > 0 && device < UINT8_MAX ? 1 + device : 1);
    if ((uintptr_t)address - start < size)
        *region = (memory_region){.kind = region->kind, .low = start, .high = start + size};
    region->unsettled = !synchronous;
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
static rma_status push_context(memory_lane *lane)
{
    if (!lane->context) {
        int device;
        driver_context context;
        TRY(CALL(cuDeviceGet, &device, lane->kind - 1));
        TRY(CALL(cuDevicePrimaryCtxRetain, &context, device));
        lane->context = context;
    }
    return CALL(cuCtxPushCurrent_v2, lane->context);
}

/* In any other mode, a wait or an allocation would break the graph that another thread is capturing. */
rma_status device_enter(memory_lane *lane)
{
    FP_SCOPE;
    assert(lane->kind != MEMORY_HOST);
    TRY(push_context(lane));
    lane->capture_mode = DRIVER_CAPTURE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&lane->capture_mode);
    rma_status status = lane->buffers[0] ? RMA_OK : equip(lane);
    if (status != RMA_OK) device_leave(lane);
    return status;
}

void device_leave(memory_lane *lane)
{
    FP_SCOPE;
    driver_context popped;
    driver.cuThreadExchangeStreamCaptureMode(&lane->capture_mode);
    driver.cuCtxPopCurrent_v2(&popped);
}

/* Such copies are on the default stream, which must not be asked while a stream that it waits for is
 * captured. The wait has an end, since a kernel there may be waiting for this very call. */
void device_settle(const void *address)
{
    enum { PATIENCE_NS = 1000000000 };
    FP_SCOPE;
    unsigned capturing = 0;
    driver.cuPointerSetAttribute(&(unsigned){1}, DRIVER_ASK_SYNC, (uintptr_t)address);
    for (backoff pace = {0}; pace.waited < PATIENCE_NS; backoff_pause(&pace))
        if (driver.cuStreamIsCapturing(NULL, &capturing) != 0 || capturing ||
            driver.cuStreamQuery(NULL) != DRIVER_NOT_READY)
            return;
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
