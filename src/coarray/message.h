/* Requests that the image which owns the memory carries out, since only it can follow the addresses there. */
#pragma once

#include "pool.h"

/* A payload under construction, or an answer. */
typedef struct message {
    char *data;
    int64_t bytes, room;
    _Alignas(16) char small[2048];
} message;

static inline void message_begin(message *it)
{
    it->data = it->small;
    it->bytes = 0;
    it->room = sizeof it->small;
}

void message_end(message *it);

/* Empties a message, and returns its first bytes in memory from malloc(). */
char *message_keep(message *it, int64_t bytes);

/* Appends a copy of `data`, or only room if that is NULL, aligned for any type. Returns its position. */
int64_t message_add(message *it, const void *data, int64_t bytes);

/* Has the handler run before the segment ends. A fault there ends the job. */
bool message_tell(const place *at, int handler, const message *request);

/* Waits for the handler's answer, or takes over its fault. The handler runs again if its answer is longer
 * than `expected`, so only one that changes nothing may give any. */
bool message_ask(const place *at, int handler, const message *request, int64_t expected, message *answer);

/* For a handler: room for an answer of so many bytes, or NULL if the origin must ask again. */
char *message_answer(rma_invocation *call, int64_t bytes);

/* What a handler returns. */
rma_status message_served(rma_invocation *call, bool succeeded);
