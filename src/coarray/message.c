/* A reply is an answer, or a fault_record, followed by a trailer. */
#include "message.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct trailer {
    int64_t needed; /* the answer's size, or FAULTED */
} trailer;

enum { FAULTED = -1 };

void message_end(message *it)
{
    if (it->data != it->small) free(it->data);
}

int64_t message_add(message *it, const void *data, int64_t bytes)
{
    int64_t start = (it->bytes + 15) & ~(int64_t)15;
    if (start + bytes > it->room) {
        char *larger = must_allocate(it->room = start + bytes + (int64_t)sizeof it->small);
        memcpy(larger, it->data, (size_t)it->bytes);
        message_end(it);
        it->data = larger;
    }
    memset(it->data + it->bytes, 0, (size_t)(start - it->bytes));
    if (data) memcpy(it->data + start, data, (size_t)bytes);
    it->bytes = start + bytes;
    return start;
}

static bool check_size(const place *at, int64_t bytes)
{
    return bytes <= RMA_CALL_MAX ||
           fault(STAT_INVALID,
                 "this kind of access to image %d can move 1 GiB at most, not %" PRId64 " bytes", at->image,
                 bytes);
}

bool message_tell(const place *at, int handler, const message *request)
{
    if (!check_size(at, request->bytes)) return false;
    place_announce(at, ACCESS_CALL, (range){NULL, NULL});
    must(rma_call(at->win, at->rank, handler, request->data, request->bytes, NULL, NULL));
    return true;
}

bool message_ask(const place *at, int handler, const message *request, int64_t expected, message *answer)
{
    place_announce_question(at);
    for (trailer end = {expected}; check_size(at, request->bytes);) {
        int64_t room =
            (end.needed > (int64_t)sizeof(fault_record) ? end.needed : (int64_t)sizeof(fault_record)) +
            (int64_t)sizeof end;
        if (!check_size(at, room)) return false;
        answer->bytes = 0;
        message_add(answer, NULL, room);
        must(rma_call(at->win, at->rank, handler, request->data, request->bytes,
                      &(rma_reply){answer->data, room, &answer->bytes}, NULL));
        must(rma_flush_local(at->win, at->rank));
        memcpy(&end, answer->data + (answer->bytes -= (int64_t)sizeof end), sizeof end);
        if (end.needed == answer->bytes) return true;
        if (end.needed != FAULTED) continue;
        memcpy(fault_latest(), answer->data, sizeof(fault_record));
        break;
    }
    return false;
}

static char *reply(rma_invocation *call, int64_t bytes, trailer end)
{
    memcpy((char *)call->reply + bytes, &end, sizeof end);
    call->reply_bytes = bytes + (int64_t)sizeof end;
    return call->reply;
}

char *message_answer(rma_invocation *call, int64_t bytes)
{
    if (bytes + (int64_t)sizeof(trailer) <= call->reply_room) return reply(call, bytes, (trailer){bytes});
    reply(call, 0, (trailer){bytes});
    return NULL;
}

rma_status message_served(rma_invocation *call, bool succeeded)
{
    if (!call->reply_room && !succeeded) {
        fault_print("from image %d: %s", call->origin + 1, fault_latest()->text);
        return RMA_ERR_RANGE;
    }
    if (!succeeded)
        memcpy(reply(call, sizeof(fault_record), (trailer){FAULTED}), fault_latest(), sizeof(fault_record));
    if (call->reply_room && !call->reply_bytes) reply(call, 0, (trailer){0});
    return RMA_OK;
}

char *message_keep(message *it, int64_t bytes)
{
    char *kept = it->data == it->small ? memcpy(must_allocate(bytes), it->data, (size_t)bytes) : it->data;
    message_begin(it);
    return kept;
}
