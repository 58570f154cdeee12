/* The texts of statuses, and each thread's latest error. */
#include "base/error.h"

#include <stdarg.h>

static _Thread_local char latest[ERROR_TEXT];

void error_describe(const char *format, ...)
{
    char text[ERROR_TEXT] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(latest, text, sizeof text);
}

const char *rma_last_error(void)
{
    return latest;
}

const char *rma_status_string(rma_status status)
{
    switch (status) {
#define STATUS_CASE(name, value, text) \
    case name: return text;
        RMA_STATUSES(STATUS_CASE)
    }
    return "unknown status";
}
