/* Letters: the messages from one rank to another that collective calls are made of. All with the main
 * worker's lock held. Those of one step of a group, from one rank, are read in the order of their sending. */
#pragma once

#include "channel/channel.h"

enum { RECORD_MAIL = RECORD_FIRST_REQUEST };

/* Of one sender's letters in one team, which holds back a rank that runs ahead, long before it has sent that
 * many. */
enum { MAIL_UNREAD_MAX = 1024 };

/* Bytes in a circular buffer of `around` bytes. They may run over its end into its start. */
typedef struct arc {
    char *buffer;
    int64_t around, start, bytes;
} arc;

static inline arc arc_of(const void *data, int64_t bytes)
{
    return (arc){address_at(data, 0), bytes, 0, bytes};
}

/* What the letters of one step of a collective call bear. */
typedef struct postmark {
    const group *members;
    uint64_t step;
    uint64_t signature; /* of the call, or 0 for the library's own */
} postmark;

/* Sends `out` to the rank `to`, and receives `in` from the rank `from`. Either may be -1. A `spoilt` letter
 * tells its reader that the ranks' calls differ. RMA_ERR_COUNT if the one that comes is spoilt, or has
 * another size or signature. */
rma_status mail_swap(const postmark *call, int to, arc out, int from, arc in, bool spoilt);

/* The handler of RECORD_MAIL. It keeps a letter until its rank asks for it. */
bool mail_receive(channel *from, const record *head, const char *body, int64_t *progress);

/* Drop what is kept for a group, and for all as a context ends. */
void mail_discard(const group *members);
void mail_discard_all(rma_context *context);
