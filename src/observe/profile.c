/* Adds up the program's calls, and prints the sums. */
#include "observe/profile.h"

#include "base/hash.h"
#include "base/spinlock.h"

#include <unistd.h>

enum { WINDOWS_SHOWN = 20 };

typedef struct row {
    uint64_t key;
    char name[WINDOW_NAME];
    int64_t calls, bytes, nanoseconds;
    UT_hash_handle hh;
} row;

static spinlock lock;
static row *by_call, *by_window;

static row *row_named(row **table, const char *name)
{
    uint64_t key = hash_text(0, name);
    row *found;
    HASH_FIND_WORD(*table, key, found);
    if (!found && (found = HASH_INSERT(*table, key, (row){.key = key})))
        snprintf(found->name, sizeof found->name, "%s", name);
    return found;
}

/* It reads the clock last, since the program's own timers see these look-ups too. */
void profile_add(const caller *call, int64_t start)
{
    spinlock_take(&lock);
    row *rows[] = {row_named(&by_call, call->name),
                   *call->window ? row_named(&by_window, call->window) : NULL};
    int64_t nanoseconds = clock_ns() - start;
    for (size_t i = 0; i < LENGTH(rows); i++) {
        if (!rows[i]) continue;
        rows[i]->calls++;
        rows[i]->bytes += call->bytes;
        rows[i]->nanoseconds += nanoseconds;
    }
    spinlock_release(&lock);
}

int64_t profile_clear(void)
{
    int64_t nanoseconds = 0;
    for (const row *each = by_call; each; each = each->hh.next) nanoseconds += each->nanoseconds;
    HASH_DESTROY(by_call, free);
    HASH_DESTROY(by_window, free);
    return nanoseconds;
}

static int longest_first(const row *left, const row *right)
{
    return (left->nanoseconds < right->nanoseconds) - (left->nanoseconds > right->nanoseconds);
}

static void print_row(FILE *out, const char *kind, const char *quote, const row *sums)
{
    int64_t microseconds = sums->nanoseconds / 1000;
    fprintf(out,
            "librma: profile of rank %" PRId64 ": %s=%s%s%s calls=%" PRId64 " bytes=%" PRId64 " time=%" PRId64
            ".%06ds\n",
            process_label, kind, quote, sums->name, quote, sums->calls, sums->bytes, microseconds / 1000000,
            (int)(microseconds % 1000000));
}

void profile_report(void)
{
    char *text;
    size_t bytes;
    FILE *out = process_label < 0 ? NULL : open_memstream(&text, &bytes);
    if (!out) return;
    spinlock_take(&lock);
    HASH_SORT(by_call, longest_first);
    HASH_SORT(by_window, longest_first);
    for (const row *each = by_call; each; each = each->hh.next) print_row(out, "call", "", each);
    row rest = {.name = "others"};
    int shown = 0;
    for (const row *each = by_window; each; each = each->hh.next) {
        if (shown++ < WINDOWS_SHOWN) {
            print_row(out, "window", "\"", each);
            continue;
        }
        rest.calls += each->calls;
        rest.bytes += each->bytes;
        rest.nanoseconds += each->nanoseconds;
    }
    if (rest.calls) print_row(out, "window", "", &rest);
    spinlock_release(&lock);
    if (fclose(out) != 0) return;
    /* One call, so that the lines of ranks do not mix. Another thread may hold the stream. */
    (void)!write(STDERR_FILENO, text, strlen(text));
    free(text);
}
