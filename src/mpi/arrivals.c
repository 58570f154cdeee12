/* Tells this rank's arrivals at collectives, and waits for those of its neighbours.
 *
 * A rank adds 1 to its word when it enters any collective and when it leaves, so the word is odd in between.
 * For each neighbour a rank knows the least that its word will be in their next common collective. */
#include "arrivals.h"

#include <pthread.h>
#include <utlist.h>

enum {
    BYTES_MAX = 8192,       /* with more from each rank, those that come early had better begin */
    PATIENCE_NS = 10000000, /* without an arrival or a request */
    PATIENCES_PER_WAIT = 1000,
    POLLS_PER_TURN = 16, /* of the host */
};

/* In a word: its process has been in two collectives at once, so that it tells nothing any more. */
#define MUTE (UINT64_C(1) << 63)

struct neighbour {
    const _Atomic uint64_t *word;
    uint64_t goal;
    int world_rank;
    struct neighbour *next;
};

/* A communicator's attribute: the neighbours in it. */
struct members {
    int met; /* as it was then */
    int own_rank, count;
    struct member {
        struct neighbour *neighbour;
        int rank;
    } list[];
};

_Atomic uint64_t *_Atomic arrivals_word;
_Thread_local int arrivals_freeing;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct neighbour *neighbours;
static atomic_int met; /* their number */
static int members_key;

/* The thread that is alone inside owns the next two and the goals. */
static atomic_int inside;
static uint64_t steps;
static int64_t patience = PATIENCE_NS;
static atomic_bool mute;

/* Neighbours */

static int translate(MPI_Group from, int rank, MPI_Group to)
{
    int translated = MPI_UNDEFINED;
    host.Group_translate_ranks(from, 1, &rank, to, &translated);
    return translated;
}

static int free_members(MPI_Comm comm, int key, void *members, void *state)
{
    (void)comm, (void)key, (void)state;
    free(members);
    return MPI_SUCCESS;
}

static void add_neighbour(rma_team *team, int rank, int world_rank)
{
    struct neighbour *other = NULL;
    LL_SEARCH_SCALAR(neighbours, other, world_rank, world_rank);
    if (other || world_rank == MPI_UNDEFINED || !(other = malloc(sizeof *other))) return;
    *other = (struct neighbour){NULL, 1, world_rank, neighbours};
    if (rma_team_word(team, rank, (void *)&other->word) == RMA_OK) {
        neighbours = other;
        met++;
    } else {
        free(other);
    }
}

void arrivals_meet(rma_team *team, MPI_Group group)
{
    MPI_Group world;
    _Atomic uint64_t *word = NULL;
    int own = rma_team_rank(team);
    if (!host_has_world() || rma_team_word(team, own, (void *)&word) != RMA_OK ||
        host.Comm_group(MPI_COMM_WORLD, &world) != MPI_SUCCESS)
        return;
    pthread_mutex_lock(&lock);
    if (arrivals_word ||
        host.Comm_create_keyval(host_do_not_copy, free_members, &members_key, NULL) == MPI_SUCCESS)
        arrivals_word = word;
    for (int rank = 0; rank < rma_team_size(team); rank++)
        if (rank != own && rma_team_node(team, rank) == rma_team_node(team, own))
            add_neighbour(team, rank, translate(group, rank, world));
    pthread_mutex_unlock(&lock);
    host.Group_free(&world);
}

/* The neighbours are not freed, since a thread of a session may be waiting for one. */
void arrivals_stop(void)
{
    static struct neighbour *former;
    pthread_mutex_lock(&lock);
    arrivals_word = NULL;
    LL_CONCAT(former, neighbours);
    neighbours = NULL;
    pthread_mutex_unlock(&lock);
}

static void list_members(MPI_Comm comm, struct members *made)
{
    MPI_Group world;
    MPI_Group group;
    int inter = 1;
    if (host.Comm_test_inter(comm, &inter) != MPI_SUCCESS || inter) return;
    host.Comm_rank(comm, &made->own_rank);
    host.Comm_group(MPI_COMM_WORLD, &world);
    host.Comm_group(comm, &group);
    for (struct neighbour *other = neighbours; other; other = other->next) {
        int rank = translate(world, other->world_rank, group);
        if (rank != MPI_UNDEFINED) made->list[made->count++] = (struct member){other, rank};
    }
    host.Group_free(&group);
    host.Group_free(&world);
}

/* NULL if there is no memory, or while another thread meets a team, which may need this one's collective. */
static const struct members *members_of(MPI_Comm comm)
{
    struct members *found = NULL;
    int cached = 0;
    if (!comm || comm == MPI_COMM_NULL ||
        host.Comm_get_attr(comm, members_key, (void *)&found, &cached) != MPI_SUCCESS)
        return NULL;
    if (LIKELY(cached && found->met == met)) return found;
    if (pthread_mutex_trylock(&lock) != 0) return NULL;
    if ((found = malloc(sizeof *found + (size_t)met * sizeof *found->list))) {
        *found = (struct members){.met = met};
        list_members(comm, found);
    }
    pthread_mutex_unlock(&lock);
    if (!found || host.Comm_set_attr(comm, members_key, found) == MPI_SUCCESS) return found;
    free(found);
    return NULL;
}

/* Waiting */

static bool is_among(const struct needs *needs, int own_rank, int rank)
{
    switch (needs->kind) {
    case NEEDS_ROOT: return rank == needs->root;
    case ROOT_NEEDS_ALL: return own_rank == needs->root;
    case NEEDS_LOWER: return rank < own_rank;
    default: return true;
    }
}

/* `size` is that of the type, or -1 until it is known. Only ranks that receive have a valid one. */
static bool is_needed(const struct needs *needs, int own_rank, int rank, int *size)
{
    if (!is_among(needs, own_rank, rank)) return false;
    if (*size < 0 && (!needs->type || needs->type == MPI_DATATYPE_NULL ||
                      host.Type_size(needs->type, size) != MPI_SUCCESS))
        return false;
    int64_t bytes = (int64_t)*size * (needs->counts ? needs->counts[rank] : needs->count);
    return bytes > 0 && (bytes <= BYTES_MAX || needs->kind == NEEDS_ROOT);
}

/* A neighbour that needs this rank too cannot be past the collective, which shows how far it has got in
 * others. */
static bool has_arrived(struct neighbour *other, bool mutual)
{
    uint64_t word = atomic_load_explicit(other->word, memory_order_relaxed);
    if (mutual && word < MUTE && (word | 1) > other->goal) other->goal = word | 1;
    return word >= other->goal;
}

struct arrival {
    struct neighbour *awaited;
    bool mutual, given_up;
    unsigned polls;
    bool served;
    int64_t began, active;
};

static bool is_over(void *argument)
{
    struct arrival *wait = argument;
    if (has_arrived(wait->awaited, wait->mutual)) return true;
    wait->served |= rma_progress(progress_polled);
    if (++wait->polls % POLLS_PER_TURN) return false;
    progress_host(NULL);
    int64_t time = progress_clock();
    if (!wait->began) wait->began = wait->active = time;
    if (wait->served) wait->active = time;
    wait->served = false;
    return wait->given_up =
               time - wait->active >= patience || time - wait->began >= patience * PATIENCES_PER_WAIT;
}

static int64_t await_members(const struct members *members, const struct needs *needs)
{
    const struct member *end = members->list + members->count;
    struct arrival wait = {.mutual = needs->kind == NEEDS_ALL && !needs->counts};
    int size = -1;
    for (const struct member *each = members->list; each < end; each++)
        __builtin_prefetch(each->neighbour->word);
    for (const struct member *each = members->list; each < end; each++) {
        wait.awaited = each->neighbour;
        if (!wait.given_up && is_needed(needs, members->own_rank, each->rank, &size))
            progress_serve_until(is_over, &wait);
        /* The goal may have been wrong, and one that is too low does no harm. */
        each->neighbour->goal = wait.given_up ? 1 : each->neighbour->goal + 2;
    }
    return wait.given_up ? progress_clock() : 0;
}

static void tell(void)
{
    _Atomic uint64_t *word = arrivals_word;
    if (!word) return;
    if (!mute) atomic_store_explicit(word, ++steps, memory_order_relaxed);
    if (UNLIKELY(mute)) *word = MUTE;
}

int64_t arrivals_enter(MPI_Comm comm, const struct needs *needs)
{
    if (UNLIKELY(inside++) || mute) {
        mute = true;
        tell();
        return 0;
    }
    tell();
    rma_push(progress_polled);
    const struct members *members = progress_by_calls() && !arrivals_freeing ? members_of(comm) : NULL;
    return members ? await_members(members, needs) : 0;
}

void arrivals_leave(int64_t gave_up_at)
{
    if (LIKELY(!mute)) {
        /* If the others were there all along, the program orders its collectives differently on each rank. */
        if (gave_up_at && progress_clock() - gave_up_at < patience / 8) patience /= 2;
        tell();
    }
    inside--;
}
