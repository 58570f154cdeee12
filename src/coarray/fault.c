/* Errors, and error termination. */
#include "fault.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int fault_image;
bool fault_exiting;

fault_record *fault_latest(void)
{
    static _Thread_local fault_record latest;
    return &latest;
}

bool fault(int code, const char *format, ...)
{
    fault_record *latest = fault_latest();
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(latest->text, sizeof latest->text, format, arguments);
    va_end(arguments);
    latest->code = code;
    return false;
}

void fault_print(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (fault_image)
        (void)fprintf(stderr, "librma: image %d: %s\n", fault_image, text);
    else
        (void)fprintf(stderr, "librma: %s\n", text);
}

/* Only exit() writes Fortran's files out even from inside an I/O statement. The launcher then ends the other
 * images, unless the status looks like success. */
void fault_exit(int status)
{
    fault_exiting = true;
    exit(status);
}

void fault_deliver(outcome where)
{
    const fault_record *latest = fault_latest();
    if (!where.stat) FATAL("%s", latest->text);
    *where.stat = latest->code;
    if (!where.message) return;
    memset(where.message, ' ', where.room);
    memcpy(where.message, latest->text, strnlen(latest->text, where.room));
}

void fault_in_engine(rma_status status)
{
    /* The job's status should be that of the image that ended first, so its launcher gets a head start. */
    if (status == RMA_ERR_PEER) sleep(1);
    FATAL("%s%s", rma_last_error(), status == RMA_ERR_PEER ? " (image numbers are ranks plus 1)" : "");
}

void *must_allocate(int64_t bytes)
{
    void *memory = malloc(bytes ? (size_t)bytes : 1);
    if (!memory) FATAL("no memory for %" PRId64 " bytes", bytes);
    return memory;
}

void *must_allocate_zeroed(int64_t count, size_t bytes)
{
    void *memory = calloc(count ? (size_t)count : 1, bytes);
    if (!memory) FATAL("no memory for %" PRId64 " items of %zu bytes", count, bytes);
    return memory;
}
