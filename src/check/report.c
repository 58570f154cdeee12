/* Queues, suppresses and prints findings. */
#include "check/report.h"

#include "base/error.h"
#include "check/symbols.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdarg.h>
#include <unistd.h>

typedef struct queued {
    finding found;
    const site_text *sites[2];
    char verb[256], details[512];
    struct queued *prev, *next;
} queued;

typedef struct pattern {
    struct pattern *next;
    char text[];
} pattern;

static queued *queue;
static atomic_bool any_queued, any_fault;
static key_set *queued_before, *printed_before;
static pattern *suppressions;

static void add(finding found, const char *details, va_list arguments)
{
    if (!key_set_add(&queued_before, hash_text(hash_mix(found.first.site, found.second.site), found.verb)))
        return;
    queued *made = check_allocate(sizeof *made);
    *made = (queued){.found = found, .sites = {site_find(found.first.site), site_find(found.second.site)}};
    snprintf(made->verb, sizeof made->verb, "%s", found.verb);
    vsnprintf(made->details, sizeof made->details, details, arguments);
    DL_APPEND(queue, made);
    any_queued = true;
}

void report_add(finding found, const char *details, ...)
{
    va_list arguments;
    va_start(arguments, details);
    add(found, details, arguments);
    va_end(arguments);
}

void report_here(void *window, bool warning, const char *verb, const char *details, ...)
{
    finding found = {
        .first = {site_here()->text->id, NULL}, .verb = verb, .warning = warning, .window = window};
    va_list arguments;
    va_start(arguments, details);
    STATE_LOCKED;
    add(found, details, arguments);
    va_end(arguments);
}

bool report_is_first(uint64_t key)
{
    return key_set_add(&printed_before, key);
}

bool report_has_faults(void)
{
    return any_fault;
}

/* Suppressions */

rma_status report_read_suppressions(const char *path)
{
    FILE *file = fopen(path, "re");
    char *line = NULL;
    for (size_t room = 0; file && getline(&line, &room, file) >= 0;) {
        const char *start = line + strspn(line, " \t");
        size_t length = strlen(start);
        while (length && isspace((unsigned char)start[length - 1])) length--;
        if (!length || *start == '#') continue;
        pattern *made = check_allocate(sizeof *made + length + 1);
        memcpy(made->text, start, length);
        LL_PREPEND(suppressions, made);
    }
    rma_status status = file && !ferror(file)
                            ? RMA_OK
                            : FAIL(RMA_ERR_SETTING, "RMA_CHECK_SUPPRESS names \"%.200s\": %m", path);
    free(line);
    if (file) fclose(file);
    return status;
}

/* A pattern may leave out the leading folders of a path. */
static bool is_suppressed(const char *name)
{
    for (const char *tail = name; tail; tail = strchr(tail, '/'), tail += tail != NULL)
        for (const pattern *each = suppressions; each; each = each->next)
            if (fnmatch(each->text, tail, 0) == 0) return true;
    return false;
}

/* Printing */

typedef struct wording {
    char head[768], stack[SITE_FRAMES * (sizeof(symbol) + 32)];
    uint64_t key; /* the same on every rank */
    bool suppressed;
} wording;

static void put_into_words(party who, const site_text *text, wording *words)
{
    symbol innermost = {.place = "an unknown place"};
    char *end = words->stack;
    const char *line = text->frames;
    for (int depth = 0; depth < SITE_FRAMES && *line; depth++, line += strcspn(line, "\n") + 1) {
        char *rest, path[PATH_MAX];
        uint64_t address = strtoull(line, &rest, 16);
        snprintf(path, sizeof path, "%.*s", (int)strcspn(rest + 1, "\n"), rest + 1);
        symbol frame = symbol_at(path, address);
        if (!depth) innermost = frame;
        words->suppressed |= is_suppressed(frame.place) || is_suppressed(frame.function);
        end += depth ? sprintf(end, "        from %s at %s\n", frame.function, frame.place)
                     : sprintf(end, "    rank %" PRId64 " in %s at %s\n", text->rank, frame.function,
                               frame.place);
    }
    const char *call = who.store ? "a store" : text->call;
    snprintf(words->head, sizeof words->head, "%s on rank %" PRId64 " %s %s", call, text->rank,
             who.store ? who.store : "at", innermost.place);
    words->key = hash_text(hash_text(0, call), innermost.place);
}

bool report_suppresses(const site_text *text)
{
    wording *words = suppressions ? check_allocate(sizeof *words) : NULL;
    if (words) put_into_words((party){0}, text, words);
    bool suppressed = words && words->suppressed;
    free(words);
    return suppressed;
}

static void print(const queued *item, bool (*is_first)(void *window, uint64_t key))
{
    wording *words = check_allocate(2 * sizeof *words);
    for (int i = 0; i < 2; i++)
        if (item->sites[i])
            put_into_words(i ? item->found.second : item->found.first, item->sites[i], &words[i]);
    uint64_t key = hash_text(words[0].key + words[1].key, item->verb);
    bool wanted = !words[0].suppressed && !words[1].suppressed;
    if (wanted && !item->found.warning) any_fault = true;
    if (wanted && is_first) {
        wanted = is_first(item->found.window, key);
    } else if (wanted) {
        STATE_LOCKED;
        wanted = report_is_first(key);
    }
    if (wanted) /* one call, so that the lines of ranks do not mix */
        dprintf(STDERR_FILENO, "librma: check: %s%s %s%s%s%s\n%s%s", item->found.warning ? "warning: " : "",
                words[0].head, item->verb, item->sites[1] ? " " : "", words[1].head, item->details,
                words[0].stack, words[1].stack);
    free(words);
}

void report_print(bool (*is_first)(void *window, uint64_t key))
{
    if (!any_queued) return;
    pthread_mutex_lock(&check_state_lock);
    queued *taken = queue, *each, *next;
    queue = NULL;
    any_queued = false;
    pthread_mutex_unlock(&check_state_lock);
    DL_FOREACH_SAFE (taken, each, next) {
        print(each, is_first);
        free(each);
    }
}
