/* A target's books on its part of one window: the accesses that some rank may still be unordered with, which
 * each new one is held against. All under the state lock.
 *
 * An access comes before another if the other's clock at its start knows a moment at which the first was
 * done. An origin delivers its accesses before it lets anyone know of such a moment, so a later one never
 * arrives first. */
#pragma once

#include "check/clock.h"
#include "check/watch.h"

typedef enum use {
    USE_GET,
    USE_PEEK, /* an update that only reads */
    USE_NO_PUT,
    USE_PUT, /* from here on they write */
    USE_UPDATE,
    USE_STORE,
    USE_SHARED, /* from here on they are epochs of locks, and use LOCK_BLOCK */
    USE_EXCLUSIVE,
    USE_UNTAKEN_SHARED,
    USE_UNTAKEN_EXCLUSIVE
} use;

#define LOCK_BLOCK ((block){-2, -1})

/* As it travels. */
typedef struct access_note {
    uint64_t site, serial;
    stamp done;      /* by its origin; the time is 0 while it is outstanding */
    uint64_t digest; /* of a put of one block, or 0 */
    int64_t stamps, blocks;
    uint8_t use, type;
    bool is_flag;  /* whoever sees its value comes after its start */
    bool is_again; /* it only brings `done` */
} access_note;

typedef struct ledger {
    const char *name;
    void *window; /* for findings */
    int rank;
    span *trees[2]; /* of those that only read, and of the others */
    int64_t size;   /* in spans */
    struct entry *entries;
    struct piece *landing; /* watched writes that this rank does not know to be done */
    watch memory;
    uint64_t compared_at; /* the site of the latest comparison */
    bool stored;
} ledger;

/* Reports the conflicts of an access, and enters it. */
void ledger_add(ledger *book, const access_note *note, vclock *start, const block *list);

/* Adds to a clock what the flags in a range bring, to a reader that has seen them by that moment. */
void ledger_read_flags(ledger *book, block range, stamp seen, vclock **clock);

/* The same for all flags that have come to this process since it last asked. */
void ledger_poll_flags(stamp seen, vclock **clock);

/* Enters this rank's stores since the last call, as made at `now` and done at `done`. Returns whether there
 * are any. */
bool ledger_find_stores(ledger *book, uint64_t site, vclock *now, stamp done);

/* Takes the watched writes that `now` knows to be done as landed. If the rank has had no `chance` to store
 * since it learnt that, a put's data must still be there. */
void ledger_settle(ledger *book, const vclock *now, bool chance);

/* Drops the accesses that `floor` knows to be done. */
void ledger_forget(ledger *book, const vclock *floor);

void ledger_close(ledger *book);
