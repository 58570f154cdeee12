/* Making teams: members exchange their ids, agree on a network, and exchange their addresses on it. */
#include "team/team.h"

#include "base/error.h"
#include "team/channel.h"
#include "team/monitor.h"

#include <stdlib.h>
#include <sys/random.h>

typedef struct introduction {
    uint64_t id, node, host_name;
    uint64_t shm_address;
    uint64_t team;  /* rank 0's counts */
    int32_t choice; /* its RMA_TRANSPORT */
    int32_t version;
} introduction;

static int compare_nodes(const void *left, const void *right, void *argument)
{
    const introduction *all = argument;
    int a = *(const int *)left, b = *(const int *)right;
    return all[a].node == all[b].node ? a - b : all[a].node < all[b].node ? -1 : 1;
}

/* `order` has room for a number for each rank. */
static void find_nodes(rma_team *team, introduction *all, int *order)
{
    for (int rank = 0; rank < team->size; rank++) order[rank] = rank;
    qsort_r(order, (size_t)team->size, sizeof *order, compare_nodes, all);
    for (int i = 0, first = 0; i < team->size; i++) {
        if (all[order[i]].node != all[order[first]].node) first = i;
        team->nodes[order[i]] = order[first];
    }
}

/* Ranks with one node id under two host names are containers, or machines cloned from one snapshot. Without
 * /proc a rank has no id. In both cases the sockets decide: a node is named after the first rank in reach. */
static rma_status settle_nodes(rma_team *team, const gathering *ranks, introduction *all, int *order)
{
    bool unknown = false, doubt = false;
    find_nodes(team, all, order);
    for (int rank = 0; rank < team->size; rank++) {
        unknown |= !all[rank].node;
        doubt |= all[rank].host_name != all[team->nodes[rank]].host_name;
    }
    if (!unknown && !doubt) return RMA_OK;
    int first = 0;
    while (first < team->rank &&
           !((unknown || all[first].node == all[team->rank].node) && shm_reaches(all[first].shm_address)))
        first++;
    uint64_t *nodes;
    TRY(gathering_exchange(ranks, RMA_OK, &all[first].id, sizeof *nodes, &nodes));
    for (int rank = 0; rank < team->size; rank++) all[rank].node = nodes[rank];
    free(nodes);
    find_nodes(team, all, order);
    return RMA_OK;
}

/* Every rank reaches the same verdict, since it rests only on what was gathered. */
static rma_status needs_network(const rma_team *team, const introduction *all, bool *needed)
{
    *needed = team->size > 1 && all[0].choice > CHOICE_SHM;
    for (int rank = 1; rank < team->size; rank++) {
        if (all[rank].version != all[0].version)
            return FAIL(RMA_ERR_BOOTSTRAP, "ranks 0 and %d run different releases of librma", rank);
        if (all[rank].choice != all[0].choice)
            return FAIL(RMA_ERR_SETTING, "RMA_TRANSPORT differs between ranks 0 and %d", rank);
        if (all[rank].node == all[0].node) continue;
        if (all[0].choice == CHOICE_SHM)
            return FAIL(RMA_ERR_TRANSPORT, "RMA_TRANSPORT=shm, but ranks 0 and %d are on different nodes",
                        rank);
        *needed = true;
    }
    return RMA_OK;
}

/* Opens a transport on every rank, and gathers the lengths of their addresses. */
static rma_status try_network(rma_team *team, const gathering *ranks, transport_kind kind, uint64_t **lengths)
{
    rma_status status = context_open_transport(team->context, kind);
    uint64_t length = status == RMA_OK ? team->context->transports[kind]->address_bytes : 0;
    TRY(gathering_exchange(ranks, status, &length, sizeof length, lengths));
    team->network = kind;
    return RMA_OK;
}

static rma_status choose_network(rma_team *team, const gathering *ranks, uint64_t **lengths)
{
    int choice = team->context->settings.transport;
    if (choice != CHOICE_UCX) {
        rma_status status = try_network(team, ranks, TRANSPORT_VERBS, lengths);
        if (choice == CHOICE_VERBS || status == RMA_OK || status == RMA_ERR_BOOTSTRAP ||
            status == RMA_ERR_PEER)
            return status;
    }
    return try_network(team, ranks, TRANSPORT_UCX, lengths);
}

/* Each member's address on the team's network. */
typedef struct directory {
    uint64_t *lengths;
    size_t pitch;
    char *addresses;
} directory;

static rma_status gather_addresses(rma_team *team, const gathering *ranks, directory *found)
{
    TRY(choose_network(team, ranks, &found->lengths));
    const transport *network = team->context->transports[team->network];
    found->pitch = 1;
    for (int rank = 0; rank < team->size; rank++)
        if (found->lengths[rank] > found->pitch) found->pitch = found->lengths[rank];
    char *mine = calloc(1, found->pitch);
    if (mine) memcpy(mine, network->address, network->address_bytes);
    rma_status status = mine ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for an address");
    status = gathering_exchange(ranks, status, mine, found->pitch, &found->addresses);
    free(mine);
    return status;
}

static rma_status add_members(rma_team *team, introduction *all, const directory *network)
{
    rma_context *context = team->context;
    if (all[team->rank].id != context->host.self)
        return FAIL(RMA_ERR_BOOTSTRAP, "the allgather did not put this process at rank %d", team->rank);
    for (int rank = 0; rank < team->size; rank++) {
        bool near = all[rank].node == all[team->rank].node;
        transport_kind route =
            near && context->settings.transport <= CHOICE_SHM ? TRANSPORT_SHM : team->network;
        TRY(peer_add(context, all[rank].id, near, route, &team->members[rank]));
        peer *member = team->members[rank];
        if (near)
            TRY(peer_set_address(member, TRANSPORT_SHM, &all[rank].shm_address,
                                 sizeof all[rank].shm_address));
        if (network->addresses)
            TRY(peer_set_address(member, team->network, network->addresses + (size_t)rank * network->pitch,
                                 network->lengths[rank]));
    }
    return RMA_OK;
}

static rma_status team_join(rma_team *team, const gathering *ranks, introduction *all)
{
    rma_context *context = team->context;
    bool networked;
    TRY(needs_network(team, all, &networked));
    directory network = {0};
    rma_status status = networked ? gather_addresses(team, ranks, &network) : RMA_OK;
    if (status == RMA_OK) {
        team->id = all[0].team;
        context_lock(context);
        status = add_members(team, all, &network);
        if (context->options.label < 0) monitor_label(context->monitor, context->options.label = team->rank);
        /* After this agreement every member knows every other, and so takes its messages. */
        status = gathering_agree(ranks, context_leave(context, status));
    }
    free(network.lengths);
    free(network.addresses);
    return status;
}

static void team_destroy(rma_team *team)
{
    if (!team) return;
    free(team->members);
    free(team->nodes);
    free(team);
}

static rma_status team_allocate(rma_context *context, const gathering *ranks, rma_team **made)
{
    rma_team *team = *made = calloc(1, sizeof *team);
    if (team) {
        *team = (rma_team){
            .context = context, .rank = ranks->rank, .size = ranks->size, .dead_rank = -1, .references = 1};
        team->members = calloc((size_t)team->size, sizeof(peer *));
        team->nodes = calloc((size_t)team->size, sizeof *team->nodes);
    }
    if (!team || !team->members || !team->nodes)
        return FAIL(RMA_ERR_NO_MEMORY, "no memory for a team of %d", ranks->size);
    return RMA_OK;
}

static void team_enlist(rma_team *team)
{
    rma_context *context = team->context;
    context_lock(context);
    DL_APPEND(context->teams, team);
    for (const peer *dead = context->dead; dead; dead = dead->next_dead) teams_fail(context, dead);
    context_unlock(context);
}

rma_status rma_team_create(rma_context *context, int rank, int size, rma_allgather_fn allgather,
                           void *argument, rma_team **made)
{
    if (!context || !allgather || !made) return FAIL(RMA_ERR_ARG, "rma_team_create: a NULL argument");
    if (rank < 0 || rank >= size) return FAIL(RMA_ERR_RANK, "rank %d is not in a team of %d", rank, size);
    gathering ranks = {.rank = rank, .size = size, .allgather = allgather, .argument = argument};
    introduction mine = {.id = context->host.self,
                         .node = context->node.id,
                         .host_name = context->node.host_name,
                         .choice = context->settings.transport,
                         .version = PROTOCOL_VERSION};
    memcpy(&mine.shm_address, context->transports[TRANSPORT_SHM]->address, sizeof mine.shm_address);

    rma_team *team;
    introduction *all = NULL;
    rma_status status = team_allocate(context, &ranks, &team);
    int *order = malloc((size_t)size * sizeof *order); /* now, while the others can still be told of a lack */
    if (!order) status = FAIL(RMA_ERR_NO_MEMORY, "no memory for a team of %d", size);
    if (getrandom(&mine.team, sizeof mine.team, 0) < 0)
        status = FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    status = gathering_exchange(&ranks, status, &mine, sizeof mine, &all);
    if (status == RMA_OK) status = settle_nodes(team, &ranks, all, order);
    free(order);
    if (status == RMA_OK) status = team_join(team, &ranks, all);
    free(all);
    if (status != RMA_OK) {
        team_destroy(team);
        return status;
    }
    team_enlist(team);
    *made = team;
    return RMA_OK;
}

void team_decline(const gathering *ranks, rma_status status)
{
    gathering_exchange(ranks, status, NULL, sizeof(introduction), NULL);
}

typedef struct preference {
    int colour, key, rank;
} preference;

static int compare_preferences(const void *left, const void *right)
{
    const preference *a = left, *b = right;
    return a->key == b->key ? a->rank - b->rank : a->key < b->key ? -1 : 1;
}

/* The members know each other from the parent, so a part of it needs no further exchange. */
static rma_status team_select(rma_team *parent, preference *all, int colour, rma_team **made)
{
    gathering ranks = {0};
    for (int rank = 0; rank < parent->size; rank++)
        if (all[rank].colour == colour) all[ranks.size++] = all[rank];
    qsort(all, (size_t)ranks.size, sizeof *all, compare_preferences);
    while (all[ranks.rank].rank != parent->rank) ranks.rank++;
    TRY(team_allocate(parent->context, &ranks, made));

    rma_team *team = *made;
    int *first = calloc((size_t)parent->size, sizeof *first); /* by the parent's node, plus one */
    if (!first) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a team of %d", team->size);
    for (int rank = 0; rank < team->size; rank++) {
        int *node = &first[parent->nodes[all[rank].rank]];
        if (!*node) *node = rank + 1;
        team->nodes[rank] = *node - 1;
        team->members[rank] = parent->members[all[rank].rank];
    }
    free(first);
    team->network = parent->network;
    return RMA_OK;
}

rma_status rma_team_split(rma_team *parent, int colour, int key, rma_team **made)
{
    if (!parent) return FAIL(RMA_ERR_ARG, "rma_team_split: the parent is NULL");
    gathering ranks = team_gathering(parent);
    rma_status status = made ? RMA_OK : FAIL(RMA_ERR_ARG, "rma_team_split: no place for the team");
    if (colour < RMA_NO_COLOUR) status = FAIL(RMA_ERR_ARG, "colour %d is negative", colour);
    preference *all;
    TRY(gathering_exchange(&ranks, status, &(preference){colour, key, parent->rank}, sizeof *all, &all));

    rma_team *team = NULL;
    uint64_t id = 0, *ids = NULL;
    if (colour != RMA_NO_COLOUR) status = team_select(parent, all, colour, &team);
    if (getrandom(&id, sizeof id, 0) < 0) status = FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    status = gathering_exchange(&ranks, status, &id, sizeof id, &ids);
    if (status != RMA_OK) {
        team_destroy(team);
    } else {
        if (team) {
            team->id = ids[all[0].rank];
            team_enlist(team);
        }
        if (made) *made = team;
    }
    free(ids);
    free(all);
    return status;
}

bool team_has(const rma_team *team, const peer *other)
{
    for (int rank = 0; rank < team->size; rank++)
        if (team->members[rank] == other) return true;
    return false;
}

void team_release(rma_team *team)
{
    rma_context *context = team->context;
    if (--team->references) return;
    if (atomic_load(&team->dead_rank) >= 0) atomic_fetch_sub(&context->failed_teams, 1);
    mail_discard(context, team);
    DL_DELETE(context->teams, team);
    team_destroy(team);
}

void rma_team_free(rma_team *team)
{
    if (!team) return;
    rma_context *context = team->context;
    context_lock(context);
    team_release(team);
    context_unlock(context);
}

void teams_destroy(rma_context *context)
{
    rma_team *team, *next;
    mail_discard(context, NULL);
    DL_FOREACH_SAFE (context->teams, team, next) team_destroy(team);
}

void teams_fail(rma_context *context, const peer *dead)
{
    for (rma_team *team = context->teams; team; team = team->next)
        for (int rank = 0; rank < team->size && atomic_load(&team->dead_rank) < 0; rank++) {
            if (team->members[rank] != dead) continue;
            atomic_store(&team->dead_rank, rank);
            atomic_fetch_add(&context->failed_teams, 1);
        }
    if (context->service) context->service->team_failed(context);
}

rma_status team_describe_failure(const rma_team *team)
{
    if (team->context->forked) return FAIL(RMA_ERR_PEER, "a forked child is no member of its parent's teams");
    int rank = atomic_load(&team->dead_rank);
    const char *reason = team->members[rank]->reason;
    return FAIL(RMA_ERR_PEER, "rank %d has failed: %s", rank,
                reason ? reason : "no memory is left for the reason");
}

rma_status teams_status(const rma_context *context)
{
    for (const rma_team *team = context->teams; team; team = team->next) TRY(team_status(team));
    return RMA_OK;
}

rma_status team_desert(rma_team *team, rma_status status)
{
    if (status != RMA_OK && status != RMA_ERR_PEER) peer_fail_self(team->context, rma_last_error());
    return status;
}

rma_status team_desert_unlocked(rma_team *team, rma_status status)
{
    context_lock(team->context);
    return context_leave(team->context, team_desert(team, status));
}

void team_settle(rma_team *team)
{
    for (int rank = 0; rank < team->size; rank++) {
        peer *member = team->members[rank];
        channel *with;
        /* One on this node needs no channel to reach mapped memory. */
        if (rank != team->rank && member->state == PEER_PRESENT &&
            (member->channel || member->route == TRANSPORT_SHM) &&
            channel_open(team->context, member, &with) == RMA_OK)
            channel_settle(with);
        /* One that counts as dead may live, so its transfers go on until they end or the transport loses it.
         */
        waiter wait = {.context = team->context, .what = "the last transfers of a failed window"};
        while (!peer_is_settled(member) && wait_turn(&wait) == RMA_OK) {
        }
    }
}

rma_status team_endpoint(rma_team *team, int rank, transport_kind kind, endpoint **found)
{
    peer *member = team->members[rank];
    rma_status status = peer_endpoint(team->context, member, kind, found);
    if (status == RMA_ERR_PEER) peer_fail(team->context, member, rma_last_error());
    return status == RMA_OK ? RMA_OK : FAIL(status, "rank %d: %s", rank, rma_last_error());
}

rma_status team_channel(rma_team *team, int rank, channel **opened)
{
    endpoint *reached;
    TRY(team_endpoint(team, rank, team->members[rank]->route, &reached));
    return channel_open(team->context, team->members[rank], opened);
}

int rma_team_rank(const rma_team *team)
{
    return team ? team->rank : -1;
}

int rma_team_size(const rma_team *team)
{
    return team ? team->size : 0;
}

int rma_team_node(const rma_team *team, int rank)
{
    return team && rank >= 0 && rank < team->size ? team->nodes[rank] : -1;
}

rma_context *rma_team_context(const rma_team *team)
{
    return team ? team->context : NULL;
}
