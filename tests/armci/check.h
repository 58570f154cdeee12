/* What ARMCI's tests share. Every process runs every test, and the first failed check ends the job. */
#pragma once

#include "support/random.h"

#include <armcix.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

static inline void check_failed(const char *file, int line, const char *text)
{
    fprintf(stderr, "WRONG on process %d at %s:%d: %s\n", armci_msg_me(), file, line, text);
    armci_msg_abort(3);
    abort();
}

enum { PROCESSES_MAX = 16 };
extern int me, processes, next;

void transfers_agree_with_a_model_without_any_fence(void);
void every_type_accumulates_with_its_scale(void);
void a_flag_follows_its_data(void);
void more_requests_than_are_kept_all_complete(void);
void strided_copies_go_both_ways(void);
void a_write_does_not_overtake_a_get(void);
void a_get_may_overlap_its_source(void);
