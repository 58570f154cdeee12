/* Sites: the places in the program from which it calls, on this rank or another. They last to the end. */
#pragma once

#include "check/support.h"

enum { SITE_FRAMES = 4 };

/* As it travels. */
typedef struct site_text {
    uint64_t id;
    int64_t rank;
    char call[64];
    char frames[]; /* innermost first: for each a line with an address in a file, a blank, and the file's path
                    */
} site_text;

typedef struct site {
    uint64_t stack;      /* the key of one of this process's */
    int64_t patience_ns; /* for how long its operations may be held back */
    enum { SITE_NEW, SITE_CHECKED, SITE_SUPPRESSED } standing;
    const site_text *text;
    UT_hash_handle hh;
} site;

/* The random id of this process, which check_start() draws. */
extern uint64_t check_process;

/* The site of the program's current call. Without the state lock. */
site *site_here(void);

static inline size_t site_text_bytes(const site_text *text)
{
    return sizeof *text + strlen(text->frames) + 1;
}

/* These two need the state lock. The second gives NULL for an id that is not known. */
const site_text *site_learn(const site_text *text);
const site_text *site_find(uint64_t id);
