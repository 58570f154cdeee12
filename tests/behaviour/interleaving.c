/* Several windows and streams whose operations go to one peer in a seeded order. Each kind of completion
 * must cover its own handle's operations, whatever the other handles have completed meanwhile. */
#include "harness.h"

enum { WINDOWS = 2, HANDLES = 2 * WINDOWS, SLOTS = 4 };

/* A handle has its own slots to write, and a table to read that never changes. */
typedef struct handle {
    rma_win *win;
    const window *w;
    int64_t slots; /* their offset */
    struct {
        char *data;
        int64_t bytes;
    } written[SLOTS];
    struct {
        char *into;
        int64_t from, bytes;
    } reads[SLOTS];
    int writes, read_count;
} handle;

static void check_reads(handle *h, const char *table)
{
    for (int i = 0; i < h->read_count; i++)
        SAME(h->reads[i].into, table + h->reads[i].from, h->reads[i].bytes);
    h->read_count = 0;
}

/* Through another handle, which is complete only if the flush was. */
static void check_writes(handle *h, int64_t most, char *buffer)
{
    rma_win *witness;
    OK(rma_win_stream(h->w->win, &witness));
    for (int i = 0; i < h->writes; i++) {
        OK(rma_get(witness, job.next, at(h->w, job.next, h->slots + i * most), buffer, h->written[i].bytes));
        OK(rma_flush(witness, job.next));
        SAME(buffer, h->written[i].data, h->written[i].bytes);
    }
    OK(rma_win_free(witness));
    h->writes = 0;
}

CASE(a_flush_completes_its_own_handle_whatever_the_others_do, EACH_FLAVOUR)
{
    int64_t most = job.quick ? 64 * KIB : 256 * KIB;
    window windows[WINDOWS];
    handle handles[HANDLES] = {0};
    char *table = pattern(job.next, most), *data = pattern(-1 - job.rank, 2 * most), *buffer = zeroes(most);
    for (int i = 0; i < HANDLES; i++) {
        window *w = &windows[i / 2];
        if (i % 2 == 0) *w = window_open((1 + 2 * SLOTS) * most);
        memcpy(w->base, pattern(job.rank, most), (size_t)most);
        handles[i] = (handle){.win = w->win, .w = w, .slots = (1 + i % 2 * SLOTS) * most};
        if (i % 2) OK(rma_win_stream(w->win, &handles[i].win));
        for (int slot = 0; slot < SLOTS; slot++) handles[i].reads[slot].into = zeroes(most);
    }
    barrier();

    uint64_t state = seeded(job.rank);
    for (int step = 0; step < 100 + rounds(500); step++) {
        handle *h = &handles[draw_below(&state, HANDLES)];
        int64_t action = draw_below(&state, 10),
                bytes = draw_below(&state, 3) ? draw_size(&state, most) : most;
        note("step %d: action %ld of %ld bytes on handle %ld", step, action, bytes, h - handles);
        if (action < 3 && h->writes < SLOTS) {
            char *from = h->written[h->writes].data = data + draw_below(&state, most);
            h->written[h->writes].bytes = bytes;
            OK(rma_put(h->win, job.next, at(h->w, job.next, h->slots + h->writes++ * most), from, bytes));
        } else if (action < 7 && h->read_count < SLOTS) {
            int64_t from = h->reads[h->read_count].from = draw_below(&state, most - bytes + 1);
            char *into = memset(h->reads[h->read_count].into, 0, (size_t)bytes);
            rma_request *request = NULL;
            h->reads[h->read_count++].bytes = bytes;
            OK(action == 6 ? rma_rget(h->win, job.next, at(h->w, job.next, from), into, bytes, &request)
                           : rma_get(h->win, job.next, at(h->w, job.next, from), into, bytes));
            OK(rma_request_wait(&request));
            if (action == 6) SAME(into, table + from, bytes);
        } else if (action == 7) {
            OK(step % 2 ? rma_flush_local(h->win, job.next) : rma_flush_local_all(h->win));
            check_reads(h, table);
        } else {
            OK(step % 2 ? rma_flush(h->win, job.next) : rma_flush_all(h->win));
            check_reads(h, table);
            check_writes(h, most, buffer);
        }
    }
    for (int i = 0; i < HANDLES; i++) {
        OK(rma_flush(handles[i].win, job.next));
        check_reads(&handles[i], table);
        check_writes(&handles[i], most, buffer);
    }
    for (int i = WINDOWS - 1; i >= 0; i--) window_close(&windows[i]);
}
