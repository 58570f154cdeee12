/* A real context with windows of every flavour, whose only peer is played by the test.
 *
 * The network is a mock. At first it reflects: all that the context sends comes back as the peer's, so
 * teams and windows are made by the public calls, and the peer's windows have the same ids. Afterwards the
 * test says what arrives. No thread runs, so a run can be repeated exactly. */
#ifndef TESTS_TRUST_MIRROR_H
#define TESTS_TRUST_MIRROR_H

#include "channel/private.h"
#include "protocol/reply.h"
#include "protocol/transfer.h"

#define MIRROR_KEY UINT64_C(0x0123456789abcdf0) /* the peer's id */

enum {
    MIRROR_PEER = 1, /* its rank */
    MIRROR_PART = 1000,
    MIRROR_LARGE =
        TRANSFER_ZERO_COPY_MIN + MIRROR_PART, /* the created window, which can answer without a copy */
    MIRROR_REGIONS = 3,                       /* of MIRROR_PART bytes; the first two touch */
};

/* The first four are the flavours. The last is on a team that the peer is not in. */
enum { MIRROR_FOREIGN = FLAVOUR_DYNAMIC + 1, MIRROR_WINDOWS };

typedef struct mirror_state {
    rma_context *context;
    worker *worker; /* its main one */
    rma_team *team;
    rma_win *windows[MIRROR_WINDOWS];
    char *parts[MIRROR_WINDOWS], *regions[MIRROR_REGIONS];
    char *result; /* MIRROR_PART bytes for the context's own gets */
    bool reflecting;
    bool stalled;                       /* the network has no room */
    int sent;                           /* batches */
    char latest[TRANSPORT_MESSAGE_MIN]; /* of them */
    bool (*poll)(void);                 /* if not NULL, it delivers what arrives when nothing is reflected */
    void (*overhear)(const char *batch, size_t bytes); /* if not NULL, it sees what is reflected */
} mirror_state;

extern mirror_state mirror;

/* `kinds` has a bit for each window to make; the first one made always has the same id. Leaves it reflecting.
 */
void mirror_open(unsigned kinds);

/* Aborts if a byte beside a window, a region or the result has changed, or one of the foreign window. */
void mirror_close(void);

/* Hands a batch to the context as a transport does, unaligned and with nothing valid behind it. */
void mirror_deliver(const void *batch, size_t bytes);

/* Ends the peer, and with it every wait. With the lock held. */
void mirror_hang_up(void);

/* Attaches or detaches the last region. */
void mirror_toggle_region(void);

#endif
