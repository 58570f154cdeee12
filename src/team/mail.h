/* Letters: the messages from one rank to another that collective calls are made of. All with the main
 * worker's lock held. In one step of a group, a rank gets at most one letter from each other. */
#pragma once

#include "channel/channel.h"

enum { RECORD_MAIL = RECORD_FIRST_REQUEST };

/* Of one sender's letters; a team accounts for two at most, and a window that is being freed for one. */
enum { MAIL_UNREAD_MAX = 1024 };

/* Bytes in a circular buffer of `around` bytes. They may run over its end into its start. */
typedef struct arc {
    char *buffer;
    int64_t around, start, bytes;
} arc;

/* A `spoilt` letter tells its reader that the ranks' calls differ. */
rma_status mail_send(const group *members, uint64_t step, int rank, const arc *data, bool spoilt);

/* RMA_ERR_COUNT if the letter is spoilt or has another size. */
rma_status mail_await(const group *members, uint64_t step, int rank, const arc *data);

/* The handler of RECORD_MAIL. It keeps a letter until its rank asks for it. */
bool mail_receive(channel *from, const record *head, const char *body, int64_t *progress);

/* Drops what is kept for a group, or for all if it is NULL. */
void mail_discard(rma_context *context, const group *members);
