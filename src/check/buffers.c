/* Finds buffers that the program touches, or gives to another operation, while they are the library's. */
#include "check/buffers.h"

#include "check/report.h"

enum { SOURCE, RESULT };
enum { GUARDED_MAX = 16 << 20 }; /* bytes of one buffer */

/* As floating point of any width it is a NaN, and as an integer or an address far from anything. */
static const unsigned char poison[2] = {0xfb, 0xff};

static span *trees[2];

static char *start_of(const span *part)
{
    return address_at(NULL, part->range.low);
}

static void report_sharing(span *other, void *argument)
{
    const buffers *self = argument, *earlier = other->owner;
    if (earlier == self) return;
    STATE_LOCKED;
    report_add(
        (finding){{self->site->text->id, NULL},
                  "uses the buffer of",
                  {earlier->site->text->id, NULL},
                  .window = self->window},
        ", at %p for window \"%s\", while one of them may write to it: a local flush or a wait is missing "
        "between them",
        (void *)start_of(other), self->window->book.name);
}

/* Returns whether another operation holds some of it too, for reading or writing. */
static bool hold(buffers *self, int role, const side *memory, int64_t bytes)
{
    blocks where = blocks_of(memory, min64(bytes, GUARDED_MAX), NULL);
    struct held *own = &self->held[role];
    bool shared = false;
    *own = (struct held){check_allocate((size_t)where.count * sizeof(span)), where.count};
    for (int64_t i = 0; i < where.count; i++) {
        for (int tree = role == SOURCE; tree < 2; tree++) {
            span *other = spans_any(trees[tree], where.list[i]);
            if (other) report_sharing(other, self);
            /* Its changes are explained by now. */
            if (other) ((buffers *)other->owner)->poisoned = false, ((buffers *)other->owner)->digest = 0;
            shared |= other != NULL;
        }
        own->spans[i] = (span){.range = where.list[i], .tag = (uintptr_t)self, .owner = self};
        spans_add(&trees[role], &own->spans[i]);
    }
    free(where.list);
    return shared;
}

static uint64_t digest_of(const struct held *own)
{
    uint64_t digest = 0;
    for (const span *each = own->spans; each < own->spans + own->count; each++)
        digest = check_digest(digest, start_of(each), each->range.high - each->range.low);
    return digest;
}

/* Fills the memory with poison, or tells whether it still holds that. */
static bool poison_is_in(const struct held *own, bool fill)
{
    enum { STRETCH = 4096 };
    static unsigned char model[STRETCH + 1];
    for (int i = *model ? STRETCH + 1 : 0; i <= STRETCH; i++) model[i] = poison[i % 2];
    for (const span *each = own->spans; each < own->spans + own->count; each++) {
        for (int64_t at = each->range.low; at < each->range.high; at += STRETCH) {
            size_t bytes = (size_t)min64(STRETCH, each->range.high - at);
            if (fill) memcpy(address_at(NULL, at), model + at % 2, bytes);
            if (!fill && memcmp(address_at(NULL, at), model + at % 2, bytes) != 0) return false;
        }
    }
    return true;
}

/* Whether the result may be the very memory that the operation reads. */
static bool reads_in_place(const buffers *self, const operation *what, const target *to)
{
    if (to->region.route >= ROUTE_MESSAGES) return false;
    intptr_t base = (intptr_t)to->region.area.base;
    for (int64_t i = 0; i < self->held[RESULT].count; i++)
        if (block_meets(self->held[RESULT].spans[i].range, (block){base + what->low, base + what->high}))
            return true;
    return false;
}

void buffers_open(buffers *self, const operation *what, const target *to, bool has_source)
{
    if (operation_is_staged(what)) return;
    if (has_source && !hold(self, SOURCE, &what->source, what->bytes))
        self->digest = digest_of(&self->held[SOURCE]);
    if (!operation_reads(what) || hold(self, RESULT, &what->result, what->bytes) ||
        reads_in_place(self, what, to))
        return;
    int64_t bytes = min64(what->bytes, GUARDED_MAX);
    if (to->region.owner_checks)
        side_pack(&what->result, 0, self->before = check_allocate((size_t)bytes), bytes);
    self->poisoned = poison_is_in(&self->held[RESULT], true);
}

static void report_change(const buffers *self, const struct held *own, const char *verb)
{
    STATE_LOCKED;
    report_add(
        (finding){{self->site->text->id, NULL}, verb, .window = self->window},
        ", in the bytes from %p for window \"%s\": a local flush, a wait or the end of the epoch is missing "
        "before the program's store",
        (void *)start_of(own->spans), self->window->book.name);
}

void buffers_hand_over(buffers *self, const operation *what)
{
    if (self->poisoned && !poison_is_in(&self->held[RESULT], false))
        report_change(self, &self->held[RESULT], "has its result buffer written to before it is complete");
    if (self->before) side_unpack(&what->result, 0, self->before, min64(what->bytes, GUARDED_MAX));
    free(self->before);
    self->before = NULL;
    self->poisoned = false;
}

void buffers_close(buffers *self)
{
    if (self->digest && self->digest != digest_of(&self->held[SOURCE]))
        report_change(self, &self->held[SOURCE], "has its origin buffer changed before it is complete");
    for (int role = SOURCE; role <= RESULT; role++) {
        struct held *own = &self->held[role];
        for (int64_t i = 0; i < own->count; i++) spans_remove(&trees[role], &own->spans[i]);
        free(own->spans);
    }
    free(self->before);
    *self = (buffers){0};
}
