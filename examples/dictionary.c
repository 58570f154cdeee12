/* A hash table of words, spread over all ranks and served by remote calls. A word's owner chains it in its
 * own memory, so the table grows freely and each operation is one message. All ranks count the same words at
 * once, and then look them up.
 *
 *     rmarun -n 4 dictionary
 */
#include "must.h"

#include <string.h>

enum { COUNT, LOOK_UP }; /* the handlers */
enum { BUCKETS = 256, WORDS = 1000 };

typedef struct entry {
    struct entry *next;
    int64_t count;
    char word[];
} entry;

static uint64_t hash(const char *word)
{
    uint64_t sum = 0;
    while (*word) sum = (sum ^ (unsigned char)*word++) * 0x9e3779b97f4a7c15U;
    return sum >> 16;
}

/* The link to a word's entry, or the end of its chain. Handlers run one at a time, so they need no lock. */
static entry **find(const rma_invocation *call)
{
    entry **link = (entry **)call->argument + hash(call->payload) % BUCKETS;
    while (*link && strcmp((*link)->word, call->payload) != 0) link = &(*link)->next;
    return link;
}

static rma_status count(rma_invocation *call)
{
    entry **link = find(call);
    if (!*link) {
        if (!(*link = calloc(1, sizeof **link + (size_t)call->payload_bytes))) return RMA_ERR_NO_MEMORY;
        memcpy((*link)->word, call->payload, (size_t)call->payload_bytes);
    }
    (*link)->count++;
    return RMA_OK;
}

static rma_status look_up(rma_invocation *call)
{
    const entry *found = *find(call);
    *(int64_t *)call->reply = found ? found->count : 0;
    call->reply_bytes = sizeof(int64_t);
    return RMA_OK;
}

/* Sends the word for a number to its owner, without waiting. */
static void ask(rma_win *win, int handler, int number, const rma_reply *reply)
{
    char word[32];
    int length = snprintf(word, sizeof word, "word %d", number);
    int owner = (int)(hash(word) / BUCKETS % (uint64_t)rma_team_size(rma_win_team(win)));
    MUST(rma_call(win, owner, handler, word, length + 1, reply, NULL));
}

int main(void)
{
    static entry *buckets[BUCKETS];
    static int64_t counts[2 * WORDS];
    rma_team *world;
    rma_win *win;
    MUST(rma_init(&world));
    MUST(rma_win_create(world, NULL, 0, NULL, &win)); /* only its handlers are needed */
    MUST(rma_win_set_handler(win, COUNT, count, buckets));
    MUST(rma_win_set_handler(win, LOOK_UP, look_up, buckets));
    MUST(rma_barrier(world));

    for (int i = 0; i < WORDS; i++) ask(win, COUNT, i, NULL);
    MUST(rma_fence(win));

    /* Half of these were never counted. */
    for (int i = 0; i < 2 * WORDS; i++)
        ask(win, LOOK_UP, i, &(rma_reply){.data = &counts[i], .room = sizeof *counts});
    MUST(rma_flush_local_all(win));
    int wrong = 0, rank = rma_team_rank(world), size = rma_team_size(world);
    for (int i = 0; i < 2 * WORDS; i++) wrong += counts[i] != (i < WORDS ? size : 0);
    if (rank == 0 || wrong)
        printf("dictionary: %d ranks each counted %d words; %d look-ups of rank %d were wrong\n", size, WORDS,
               wrong, rank);

    MUST(rma_win_free(win));
    for (int i = 0; i < BUCKETS; i++)
        for (entry *next; buckets[i]; buckets[i] = next) {
            next = buckets[i]->next;
            free(buckets[i]);
        }
    MUST(rma_finalize(world));
    return wrong != 0;
}
