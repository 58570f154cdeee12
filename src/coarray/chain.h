/* Up to gfortran 14: following a chain of references, in this image's memory. */
#pragma once

#include "message.h"

typedef struct walk {
    const chain_link *next; /* NULL at the end */
    const char *origin;     /* what the chain's addresses are relative to: NULL, or a payload */
    int image;              /* for messages */
    section part;           /* reached so far; the caller sets its type and kind */
    range object;           /* the coarray or component that this lies in */
    bool in_component;
    const section *wanted; /* unless NULL, the last component is allocated if need be, to take that shape */
    bool may_reshape;      /* also if it has another */
} walk;

/* Follows a chain as far as it is alike on all images: up to the first allocatable or pointer component. */
bool chain_begin(walk *it, const place *at, const chain_link *chain, int type, int kind);

/* Follows the rest, and checks the bounds. */
bool chain_finish(walk *it);

/* Appends the rest of a chain with addresses relative to the message. Returns its position. */
int64_t chain_write(const walk *it, message *to);
