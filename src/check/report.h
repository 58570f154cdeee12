/* The findings. Handlers make some, and can neither wait nor send, so all are queued and printed later. */
#pragma once

#include "check/site.h"

/* A site, or a store that the program made "before" or "after" one. */
typedef struct party {
    uint64_t site;
    const char *store;
} party;

/* It reads: FIRST `verb` SECOND DETAILS. A second party whose site is 0 is left out. */
typedef struct finding {
    party first;
    const char *verb;
    party second;
    bool warning;
    void *window; /* for `is_first`, or NULL */
} finding;

/* With the state lock: queues the finding, unless the same parties and verb have been there before. */
__attribute__((format(printf, 2, 3))) void report_add(finding found, const char *details, ...);

/* Without it: the same for something that the program's current call does. */
__attribute__((format(printf, 4, 5))) void report_here(void *window, bool warning, const char *verb,
                                                       const char *details, ...);

/* With it: whether this process hears of the finding with that key for the first time. */
bool report_is_first(uint64_t key);

/* Without it, and one thread at a time: prints those in the queue that are not suppressed, and for whose
 * window `is_first` holds. It may be NULL. */
void report_print(bool (*is_first)(void *window, uint64_t key));

/* Likewise: whether a suppression fits the site. */
bool report_suppresses(const site_text *text);

bool report_has_faults(void);

rma_status report_read_suppressions(const char *path);
