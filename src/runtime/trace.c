/* Buffers a context's events, and puts them into the words of the Trace Event Format. */
#include "runtime/trace.h"

#include "base/error.h"
#include "base/hash.h"
#include "runtime/timeline.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

enum {
    SLICES = 512,
    OLDEST_NS = 250000000,  /* that events wait, so that the trace of a job that hangs shows where */
    NAME_TEXT = 6 * 64 + 1, /* a name of 64 bytes, all of them escaped */
    WAIT_TEXT = 128,        /* of the name of a wait or a window, escaped */
    SLICE_TEXT = 480,       /* at most */
};

struct trace {
    pthread_mutex_t lock;
    timeline line;
    pid_t process; /* a forked child must not write its parent's events again */
    bool stopped;
    int64_t written_at;
    int count;
    trace_slice slices[SLICES];
    pid_t threads[SLICES];
    char windows[SLICES][WINDOW_NAME];
    char text[SLICES * SLICE_TEXT];
    trace *prev, *next;
};

static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
static trace *all;

/* The job matters more than its trace, so an error here only ends the trace. */
static void append(trace *events, size_t bytes)
{
    if (events->stopped || events->process != getpid()) return;
    char earlier[ERROR_TEXT];
    memcpy(earlier, rma_last_error(), sizeof earlier);
    events->stopped = timeline_append(&events->line, events->text, bytes) != RMA_OK;
    if (events->stopped) fprintf(stderr, "librma: RMA_TRACE ends here: %s\n", rma_last_error());
    error_describe("%s", earlier);
}

/* The length of the UTF-8 character that starts a text, or 0 if it is none or is ASCII. */
static int character_length(const unsigned char *text)
{
    int length = *text < 0xc2 ? 0 : *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : *text < 0xf5 ? 4 : 0;
    for (int i = 1; i < length; i++)
        if ((text[i] & 0xc0) != 0x80) return 0;
    if (length < 3) return length;
    int start = text[0] << 8 | text[1]; /* too long a form, a surrogate, or past the last character */
    return start < 0xe0a0 || (start >= 0xeda0 && start < 0xee00) || (start >= 0xf000 && start < 0xf090) ||
                   start >= 0xf490
               ? 0
               : length;
}

/* The start of a name as the inside of a JSON string. A byte that is not UTF-8 is taken for Latin-1. */
static const char *escape(const char *name, char *text, size_t room)
{
    char *end = text;
    for (const unsigned char *at = (const unsigned char *)name; *at && end + 7 <= text + room;) {
        bool plain = *at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\';
        int length = plain ? 1 : character_length(at);
        end = length ? mempcpy(end, at, (size_t)length) : end + sprintf(end, "\\u%04x", *at);
        at += length ? length : 1;
    }
    *end = '\0';
    return text;
}

/* Times are microseconds. Their digits are made here, since "%f" would follow the program's locale. */
static int print_slice(char *text, const timeline *line, pid_t thread, const trace_slice *slice)
{
    int64_t start = max64(slice->start - line->origin, 0), length = slice->end - slice->start;
    int used = sprintf(
        text, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"ts\":%" PRId64 ".%03d,\"dur\":%" PRId64 ".%03d,",
        line->track, thread, start / 1000, (int)(start % 1000), length / 1000, (int)(length % 1000));
    char name[WAIT_TEXT];
    escape(slice->name, name, sizeof name);
    if (slice->is_call)
        used += sprintf(text + used, "\"cat\":\"call\",\"name\":\"%s\",\"args\":{", name);
    else if (slice->route)
        used += sprintf(text + used,
                        "\"cat\":\"access\",\"name\":\"%s\",\"args\":{\"rank\":%d,\"bytes\":%" PRId64
                        ",\"route\":\"%.16s\",",
                        name, slice->rank, slice->bytes, slice->route);
    else if (slice->rank < 0)
        used += sprintf(text + used, "\"cat\":\"wait\",\"name\":\"wait for %s\",\"args\":{", name);
    else
        used +=
            sprintf(text + used, "\"cat\":\"wait\",\"name\":\"wait for %s rank %d\",\"args\":{\"rank\":%d,",
                    name, slice->rank, slice->rank);
    if (!*slice->window) {
        used -= text[used - 1] == ',';
        return used + sprintf(text + used, "}}");
    }
    return used + sprintf(text + used, "\"window\":\"%s\"}}", escape(slice->window, name, sizeof name));
}

static void drain(trace *events)
{
    size_t used = 0;
    for (int i = 0; i < events->count && !events->stopped; i++)
        used +=
            (size_t)print_slice(events->text + used, &events->line, events->threads[i], &events->slices[i]);
    if (used) append(events, used);
    events->count = 0;
    events->written_at = clock_ns();
}

/* A program that gives up after an error is one whose trace is wanted. */
__attribute__((destructor)) static void drain_all(void)
{
    /* It only tries the locks, since in a forked child their holders may be gone. */
    if (pthread_mutex_trylock(&all_lock)) return;
    for (trace *events = all; events; events = events->next) {
        if (pthread_mutex_trylock(&events->lock)) continue;
        drain(events);
        pthread_mutex_unlock(&events->lock);
    }
    pthread_mutex_unlock(&all_lock);
}

rma_status trace_open(const settings *values, trace **opened)
{
    trace *events = calloc(1, sizeof *events);
    if (!events) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a trace");
    rma_status status = timeline_open(&events->line, values->trace, values->trace_limit);
    if (status != RMA_OK) {
        free(events);
        return status;
    }
    pthread_mutex_init(&events->lock, NULL);
    events->process = getpid();
    events->written_at = clock_ns();
    pthread_mutex_lock(&all_lock);
    DL_APPEND(all, events);
    pthread_mutex_unlock(&all_lock);
    *opened = events;
    return RMA_OK;
}

void trace_name(trace *events, int64_t rank)
{
    char host[HOST_NAME_MAX + 1] = "", host_text[NAME_TEXT], program_text[NAME_TEXT];
    gethostname(host, sizeof host - 1);
    pthread_mutex_lock(&events->lock);
    int used = sprintf(
        events->text,
        ",\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"rank %" PRId64
        ": %s, process %d on %s\"}}"
        ",\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":%" PRId64 "}}",
        events->line.track, rank, escape(program_invocation_short_name, program_text, NAME_TEXT),
        events->process, escape(host, host_text, NAME_TEXT), events->line.track, rank);
    append(events, (size_t)used);
    pthread_mutex_unlock(&events->lock);
}

void trace_add(trace *events, const trace_slice *slice, bool continues)
{
    static _Thread_local pid_t thread;
    static _Thread_local int latest;
    if (!thread) thread = gettid();
    pthread_mutex_lock(&events->lock);
    if (continues && latest < events->count && events->threads[latest] == thread &&
        events->slices[latest].end == slice->start) {
        events->slices[latest].end = slice->end;
    } else {
        latest = events->count++;
        events->slices[latest] = *slice;
        events->slices[latest].window = strcpy(events->windows[latest], slice->window);
        events->threads[latest] = thread;
    }
    if (events->count == SLICES || slice->end - events->written_at > OLDEST_NS) drain(events);
    pthread_mutex_unlock(&events->lock);
}

void trace_close(trace *events)
{
    pthread_mutex_lock(&all_lock);
    DL_DELETE(all, events);
    pthread_mutex_unlock(&all_lock);
    drain(events);
    timeline_close(&events->line);
    pthread_mutex_destroy(&events->lock);
    free(events);
}
