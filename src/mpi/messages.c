/* Maps the host's messages and collectives to the checker's mailboxes.
 *
 * A message's mailbox lies at its receiver, and is named by its sender and tag. A collective's lies at its
 * lowest rank, and is named by its ranks and its number. A mailbox may hold later releases too, which can
 * hide a fault but never invents one. */
#include "messages.h"
#include "lifetime.h"
#include "progress.h"
#include "table.h"

#include <limits.h>
#include <pthread.h>

enum { COLLECTIVE_MAILBOXES = 61 };
enum kind_of_key { KEY_MESSAGE, KEY_RECEIVING, KEY_COLLECTIVE };

/* What is known of a communicator. */
struct circle {
    atomic_int references;
    int rank, inter;
    int lowest; /* of all its ranks in the world */
    uint32_t signature, collectives;
    int size;
    int world[]; /* for each rank that it sends to; MPI_UNDEFINED for one of another job */
};

static rma_win *_Atomic mailboxes;
static int own_rank;
static struct table circles;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void messages_start(void)
{
    struct comm_team *world = NULL;
    rma_win *made = NULL;
    if (mailboxes || lifetime_team(MPI_COMM_WORLD, &world) != MPI_SUCCESS ||
        rma_win_create_dynamic(world->team, NULL, &made) != RMA_OK)
        return;
    own_rank = rma_team_rank(world->team);
    progress_window_opened(lifetime_context); /* so that a rank answers while it waits in the host */
    mailboxes = made;
}

void messages_stop(void)
{
    mailboxes = NULL;
}

bool messages_are_followed(void)
{
    return mailboxes != NULL;
}

static uint64_t key_of(enum kind_of_key kind, uint32_t high, uint32_t low)
{
    return (uint64_t)kind << 61 | (uint64_t)(high % (1U << 29)) << 32 | low;
}

void messages_drop(struct circle *circle)
{
    if (circle && --circle->references == 0) free(circle);
}

/* Translates a group, and frees it. */
static struct circle *circle_of_group(MPI_Group group)
{
    MPI_Group world;
    int size = 0;
    host.Group_size(group, &size);
    struct circle *made = calloc(1, sizeof *made + 2 * (size_t)size * sizeof(int));
    if (made) {
        *made = (struct circle){.references = 1, .lowest = INT_MAX, .size = size};
        for (int i = 0; i < size; i++) made->world[size + i] = i;
        host.Comm_group(MPI_COMM_WORLD, &world);
        host.Group_translate_ranks(group, size, made->world + size, world, made->world);
        host.Group_free(&world);
    }
    for (int i = 0; made && i < size; i++) {
        if (made->world[i] == MPI_UNDEFINED) continue;
        uint32_t mixed = table_hash((uintptr_t)made->world[i] + 1);
        made->signature += table_hash(mixed ^ mixed >> 15);
        if (made->world[i] < made->lowest) made->lowest = made->world[i];
    }
    host.Group_free(&group);
    return made;
}

static struct circle *circle_create(MPI_Comm comm)
{
    MPI_Group group;
    int inter = 0;
    if (host.Comm_test_inter(comm, &inter) != MPI_SUCCESS) return NULL;
    host.Comm_group(comm, &group);
    struct circle *made = circle_of_group(group);
    if (made && inter) {
        struct circle *local = made;
        host.Comm_remote_group(comm, &group);
        if ((made = circle_of_group(group))) {
            made->signature += local->signature;
            if (local->lowest < made->lowest) made->lowest = local->lowest;
        }
        free(local);
    }
    if (made) made->inter = inter;
    if (made) host.Comm_rank(comm, &made->rank);
    return made;
}

static struct circle *circle_of(MPI_Comm comm)
{
    if (!mailboxes || !comm || comm == MPI_COMM_NULL) return NULL;
    pthread_mutex_lock(&lock);
    struct circle **kept = table_find(&circles, (uintptr_t)comm);
    pthread_mutex_unlock(&lock);
    if (kept) return *kept;
    struct circle *made = circle_create(comm);
    pthread_mutex_lock(&lock);
    if (made && !(kept = table_find(&circles, (uintptr_t)comm)))
        kept = table_add(&circles, (uintptr_t)comm, &made, sizeof made);
    pthread_mutex_unlock(&lock);
    if (!kept || *kept != made) free(made);
    return kept ? *kept : NULL;
}

struct circle *messages_hold(MPI_Comm comm)
{
    struct circle *circle = circle_of(comm);
    if (circle) circle->references++;
    return circle;
}

void messages_forget(MPI_Comm comm)
{
    pthread_mutex_lock(&lock);
    struct circle **kept = comm ? table_find(&circles, (uintptr_t)comm) : NULL;
    if (kept) messages_drop(*kept), table_remove(kept);
    pthread_mutex_unlock(&lock);
}

/* Negative for none. */
static int in_world(const struct circle *circle, int rank)
{
    return circle && rank >= 0 && rank < circle->size ? circle->world[rank] : -1;
}

struct receipt messages_send(const struct circle *circle, int rank, int tag, bool synchronous)
{
    int receiver = in_world(circle, rank);
    if (receiver < 0) return (struct receipt){0};
    rma_check_release(mailboxes, receiver, key_of(KEY_MESSAGE, (uint32_t)own_rank, (uint32_t)tag));
    return (struct receipt){synchronous ? RECEIPT_MAILBOX : RECEIPT_NONE, receiver,
                            key_of(KEY_RECEIVING, 0, 0)};
}

struct receipt messages_receive(const struct circle *circle)
{
    if (!circle) return (struct receipt){0};
    rma_check_release(mailboxes, own_rank, key_of(KEY_RECEIVING, 0, 0));
    return (struct receipt){.kind = RECEIPT_MESSAGE};
}

struct receipt messages_collective(struct circle *circle, enum flow flow, int root)
{
    if (!circle || (circle->size == 1 && !circle->inter)) return (struct receipt){0};
    bool is_root = circle->inter ? root == MPI_ROOT : root == circle->rank;
    uint64_t key = key_of(KEY_COLLECTIVE, circle->collectives++ % COLLECTIVE_MAILBOXES, circle->signature);
    if (flow != FLOW_FROM_ROOT || is_root) rma_check_release(mailboxes, circle->lowest, key);
    return (struct receipt){flow != FLOW_TO_ROOT || is_root ? RECEIPT_MAILBOX : RECEIPT_NONE, circle->lowest,
                            key};
}

void messages_redeem(const struct circle *circle, struct receipt *receipt, const MPI_Status *status)
{
    int sender = status && receipt->kind == RECEIPT_MESSAGE ? in_world(circle, status->MPI_SOURCE) : -1;
    if (sender >= 0)
        rma_check_acquire(mailboxes, own_rank,
                          key_of(KEY_MESSAGE, (uint32_t)sender, (uint32_t)status->MPI_TAG));
    if (status && receipt->kind == RECEIPT_MAILBOX) rma_check_acquire(mailboxes, receipt->rank, receipt->key);
    *receipt = (struct receipt){0};
}
