/* A stand-in for libcuda.so.1, with two devices. It is as strict as the driver's manual allows:
 *
 * - Device addresses fault when the CPU touches them; their data lies elsewhere.
 * - An asynchronous copy happens only when its stream is synchronised.
 * - A blocking copy to a device ends only when the default stream is asked, unless SYNC_MEMOPS is set.
 * - Waiting for a stream breaks another thread's capture of a graph, but in the relaxed mode.
 * - A copy needs a current context, one allocation at each end, and pitches that hold its rows. */
#include "gpu.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC visibility push(default)
#define DECLARE(symbol, ...) driver_result symbol(__VA_ARGS__);
DRIVER_CALLS(DECLARE)
PROGRAM_CALLS(DECLARE)
stand_in_controls stand_in;
#pragma GCC visibility pop

enum { INVALID_VALUE = 1, NOT_INITIALISED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
enum { LAUNCH_FAILED = 719, TYPE_HOST = 1 };
enum { DEVICES = 2, BLOCKS_MAX = 1024, DEPTH_MAX = 8, ARENA = 1 << 30, GRAIN = 512, PINNED = -1 };

struct CUctx_st {
    int device;
};

struct CUstream_st {
    driver_rows *queue;
    size_t count, capacity;
    struct CUstream_st *next;
};

typedef struct block {
    uintptr_t start;
    size_t bytes;
    int device; /* or PINNED */
    char *data;
    unsigned synchronous;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool started;
static uintptr_t arena;
static size_t arena_used;
static block blocks[BLOCKS_MAX];
static int block_count;
static driver_stream streams;
static struct CUctx_st contexts[DEVICES] = {{0}, {1}};
static _Thread_local driver_context stack[DEPTH_MAX];
static _Thread_local int depth;
static _Thread_local unsigned capture_mode;
static struct late_copy {
    char *to, *data;
    size_t bytes;
} late; /* the one copy on the default stream that has not ended */

/* Puts `next` in its place, and tells whether there was one. */
static bool replace_late_copy(struct late_copy next)
{
    pthread_mutex_lock(&lock);
    bool was_busy = late.data != NULL;
    if (was_busy) memcpy(late.to, late.data, late.bytes);
    free(late.data);
    late = next;
    pthread_mutex_unlock(&lock);
    return was_busy;
}

static bool end_late_copy(void)
{
    return replace_late_copy((struct late_copy){0});
}

static block find(uintptr_t address)
{
    block found = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < block_count; i++)
        if (address - blocks[i].start < blocks[i].bytes) found = blocks[i];
    pthread_mutex_unlock(&lock);
    return found;
}

/* Small allocations touch each other, as the driver's do. Returns the address, or 0. */
static uintptr_t allocate(size_t bytes, int device)
{
    block made = {.bytes = bytes, .device = device};
    pthread_mutex_lock(&lock);
    if (block_count < BLOCKS_MAX && bytes <= ARENA - arena_used && (made.data = malloc(bytes))) {
        made.start = device == PINNED ? (uintptr_t)made.data : arena + arena_used;
        if (device != PINNED) arena_used += (bytes + GRAIN - 1) / GRAIN * GRAIN;
        blocks[block_count++] = made;
    }
    pthread_mutex_unlock(&lock);
    return made.start;
}

driver_result cuInit(unsigned flags)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (flags) return INVALID_VALUE;
    if (visible && !*visible) return NO_DEVICE;
    pthread_mutex_lock(&lock);
    if (!arena) arena = (uintptr_t)mmap(NULL, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    started = arena != (uintptr_t)MAP_FAILED;
    pthread_mutex_unlock(&lock);
    return started ? 0 : DRIVER_OUT_OF_MEMORY;
}

driver_result cuGetErrorString(driver_result result, const char **text)
{
    *text = result == NO_DEVICE ? "the stand-in has no device" : "the stand-in refuses";
    return 0;
}

driver_result cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return !started ? NOT_INITIALISED : ordinal < 0 || ordinal >= DEVICES ? INVALID_DEVICE : 0;
}

driver_result cuDevicePrimaryCtxRetain(driver_context *context, int device)
{
    driver_result result = cuDeviceGet(&device, device);
    if (!result) *context = &contexts[device];
    return result;
}

driver_result cuCtxPushCurrent_v2(driver_context context)
{
    if (!context || depth == DEPTH_MAX) return INVALID_CONTEXT;
    stack[depth++] = context;
    return 0;
}

driver_result cuCtxPopCurrent_v2(driver_context *context)
{
    if (!depth) return INVALID_CONTEXT;
    *context = stack[--depth];
    return 0;
}

driver_result cuCtxGetCurrent(driver_context *context)
{
    *context = depth ? stack[depth - 1] : NULL;
    return 0;
}

driver_result cuCtxSynchronize(void)
{
    end_late_copy();
    return depth ? 0 : INVALID_CONTEXT;
}

driver_result cuThreadExchangeStreamCaptureMode(unsigned *mode)
{
    unsigned before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

driver_result cuStreamIsCapturing(driver_stream stream, unsigned *status)
{
    *status = 0;
    return stream ? INVALID_VALUE : 0;
}

driver_result cuStreamQuery(driver_stream stream)
{
    bool was_busy = end_late_copy();
    return stream || !depth ? INVALID_VALUE : was_busy ? DRIVER_NOT_READY : 0;
}

driver_result cuPointerSetAttribute(const void *value, unsigned attribute, driver_address at)
{
    if (attribute != DRIVER_ASK_SYNC) return INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < block_count; i++)
        if (at - blocks[i].start < blocks[i].bytes) blocks[i].synchronous = *(const unsigned *)value;
    pthread_mutex_unlock(&lock);
    return 0;
}

driver_result cuPointerGetAttributes(unsigned count, unsigned *questions, void **answers, driver_address at)
{
    if (!started) return NOT_INITIALISED;
    stand_in.questions++;
    block found = find(at);
    unsigned type = !found.start ? 0 : found.device == PINNED ? TYPE_HOST : DRIVER_TYPE_DEVICE;
    for (unsigned i = 0; i < count; i++) {
        switch (questions[i]) {
        case DRIVER_ASK_TYPE: *(unsigned *)answers[i] = type; break;
        case DRIVER_ASK_DEVICE: *(int *)answers[i] = found.device; break;
        case DRIVER_ASK_START: *(driver_address *)answers[i] = found.start; break;
        case DRIVER_ASK_SYNC: *(unsigned *)answers[i] = found.synchronous; break;
        case DRIVER_ASK_SIZE: *(size_t *)answers[i] = found.bytes; break;
        default: return INVALID_VALUE;
        }
    }
    return 0;
}

driver_result cuMemAlloc_v2(driver_address *address, size_t bytes)
{
    if (!depth || !bytes) return depth ? INVALID_VALUE : INVALID_CONTEXT;
    return (*address = allocate(bytes, stack[depth - 1]->device)) ? 0 : DRIVER_OUT_OF_MEMORY;
}

driver_result cuMemHostAlloc(void **memory, size_t bytes, unsigned flags)
{
    if (!depth || flags > DRIVER_HOST_PORTABLE) return depth ? INVALID_VALUE : INVALID_CONTEXT;
    return (*memory = (void *)allocate(bytes, PINNED)) ? 0 : DRIVER_OUT_OF_MEMORY;
}

driver_result cuMemFree_v2(driver_address address)
{
    driver_result result = INVALID_VALUE;
    end_late_copy();
    pthread_mutex_lock(&lock);
    for (int i = 0; i < block_count && result; i++) {
        if (blocks[i].start != address) continue;
        free(blocks[i].data);
        blocks[i] = blocks[--block_count];
        result = 0;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

driver_result cuStreamCreate(driver_stream *stream, unsigned flags)
{
    if (!depth || flags != DRIVER_STREAM_NON_BLOCKING) return depth ? INVALID_VALUE : INVALID_CONTEXT;
    if (!(*stream = calloc(1, sizeof **stream))) return DRIVER_OUT_OF_MEMORY;
    pthread_mutex_lock(&lock);
    (*stream)->next = streams;
    streams = *stream;
    pthread_mutex_unlock(&lock);
    return 0;
}

/* Points `end->host` at its data. Pageable memory would make an asynchronous copy a slow, blocking one. */
static bool resolve(driver_end *end, const driver_rows *rows, bool pageable_too)
{
    block found = find(end->address);
    end->host = found.start ? found.data + (end->address - found.start) : (void *)(uintptr_t)end->address;
    if (end->type != DRIVER_TYPE_UNIFIED || end->x || end->y || end->pitch < rows->length) return false;
    if (!found.start) return pageable_too && end->address - arena >= ARENA;
    return end->address - found.start + (rows->count - 1) * end->pitch + rows->length <= found.bytes;
}

static void perform(const driver_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        memcpy((char *)rows->to.host + i * rows->to.pitch, (char *)rows->from.host + i * rows->from.pitch,
               rows->length);
}

/* Without a stream the copy is done at once. */
static driver_result submit(driver_rows rows, driver_stream stream)
{
    if (!depth) return INVALID_CONTEXT;
    if (!resolve(&rows.from, &rows, !stream) || !resolve(&rows.to, &rows, !stream)) return INVALID_VALUE;
    if (!stream) {
        block target = find(rows.to.address);
        end_late_copy();
        if (target.start && target.device != PINNED && !target.synchronous) {
            struct late_copy copy = {.to = rows.to.host, .data = malloc(rows.length), .bytes = rows.length};
            rows.to.host = copy.data;
            perform(&rows);
            replace_late_copy(copy);
            return 0;
        }
        perform(&rows);
        return 0;
    }
    if (stream->count == stream->capacity) {
        stream->capacity = 2 * stream->capacity + 16;
        driver_rows *grown = realloc(stream->queue, stream->capacity * sizeof rows);
        if (!grown) abort();
        stream->queue = grown;
    }
    stream->queue[stream->count++] = rows;
    stand_in.copies++;
    return 0;
}

driver_result cuMemcpyAsync(driver_address to, driver_address from, size_t bytes, driver_stream stream)
{
    driver_rows rows = {.from = {.type = DRIVER_TYPE_UNIFIED, .pitch = bytes}, .length = bytes, .count = 1};
    rows.to = rows.from;
    rows.from.address = from;
    rows.to.address = to;
    return submit(rows, stream);
}

driver_result cuMemcpy(driver_address to, driver_address from, size_t bytes)
{
    return cuMemcpyAsync(to, from, bytes, NULL);
}

driver_result cuMemcpy2DAsync_v2(const driver_rows *rows, driver_stream stream)
{
    return rows->from.pitch > INT32_MAX || rows->to.pitch > INT32_MAX ? INVALID_VALUE : submit(*rows, stream);
}

driver_result cuStreamSynchronize(driver_stream stream)
{
    bool failing = stand_in.failing;
    if (stand_in.capturing && capture_mode != DRIVER_CAPTURE_RELAXED) stand_in.capture_broken = true;
    for (size_t i = 0; i < stream->count && !failing; i++) perform(&stream->queue[i]);
    stream->count = 0;
    return failing ? LAUNCH_FAILED : 0;
}
