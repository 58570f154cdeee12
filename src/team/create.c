/* Making teams. Members exchange their ids, agree on a network, and exchange their addresses on it. */
#include "team/create.h"

#include "base/error.h"
#include "channel/channel.h"
#include "channel/monitor.h"
#include "runtime/bootstrap.h"
#include "team/network.h"
#include "transport/candidates.h"

#include <sys/random.h>
#include <sys/sysinfo.h>

typedef struct introduction {
    uint64_t id, node, host_name;
    char node_address[NODE_ADDRESS_BYTES];
    uint64_t team;  /* rank 0's counts */
    int16_t choice; /* its RMA_TRANSPORT */
    int8_t fabric, check;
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
    for (int rank = 0; rank < team->group.size; rank++) order[rank] = rank;
    qsort_r(order, (size_t)team->group.size, sizeof *order, compare_nodes, all);
    for (int i = 0, first = 0; i < team->group.size; i++) {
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
    for (int rank = 0; rank < team->group.size; rank++) {
        unknown |= !all[rank].node;
        doubt |= all[rank].host_name != all[team->nodes[rank]].host_name;
    }
    if (!unknown && !doubt) return RMA_OK;
    const transport *near = context_main(team->group.context)->transports[TRANSPORT_NODE];
    int first = 0;
    while (first < team->group.rank && !((unknown || all[first].node == all[team->group.rank].node) &&
                                         node_reaches(near, all[first].node_address)))
        first++;
    uint64_t *nodes;
    TRY(gathering_exchange(ranks, RMA_OK, &all[first].id, sizeof *nodes, &nodes));
    for (int rank = 0; rank < team->group.size; rank++) all[rank].node = nodes[rank];
    free(nodes);
    find_nodes(team, all, order);
    return RMA_OK;
}

/* Every rank reaches the same verdict, since it rests only on what was gathered. */
static rma_status needs_network(const rma_team *team, const introduction *all, bool *needed)
{
    *needed = team->group.size > 1 && transport_forces_network(all[0].choice);
    for (int rank = 1; rank < team->group.size; rank++) {
        if (all[rank].version != all[0].version)
            return FAIL(RMA_ERR_BOOTSTRAP, "ranks 0 and %d run different releases of librma", rank);
        if (all[rank].choice != all[0].choice)
            return FAIL(RMA_ERR_SETTING, "RMA_TRANSPORT differs between ranks 0 and %d", rank);
        if (all[rank].check != all[0].check)
            return FAIL(RMA_ERR_SETTING, "RMA_CHECK differs between ranks 0 and %d", rank);
        if (all[rank].node == all[0].node) continue;
        if (all[0].choice == transport_choice(TRANSPORT_NODE))
            return FAIL(RMA_ERR_TRANSPORT, "RMA_TRANSPORT=%s, but ranks 0 and %d are on different nodes",
                        transport_name(TRANSPORT_NODE), rank);
        *needed = true;
    }
    return RMA_OK;
}

static rma_status add_members(rma_team *team, const introduction *all)
{
    rma_context *context = team->group.context;
    if (all[team->group.rank].id != context->id)
        return FAIL(RMA_ERR_BOOTSTRAP, "the allgather did not put this process at rank %d", team->group.rank);
    for (int rank = 0, spare_cores = get_nprocs(); rank < team->group.size; rank++) {
        bool near = all[rank].node == all[team->group.rank].node;
        if (near && --spare_cores < 0) backoff_oversubscribed = true;
        TRY(peer_add(context, all[rank].id, near, &team->group.members[rank]));
        if (near)
            TRY(peer_set_address(context, team->group.members[rank], TRANSPORT_NODE, all[rank].node_address,
                                 sizeof all[rank].node_address));
    }
    return RMA_OK;
}

static rma_status team_join(rma_team *team, const gathering *ranks, const introduction *all)
{
    rma_context *context = team->group.context;
    bool networked, fabric = true, forced = transport_forces_network(context->settings.transport);
    TRY(needs_network(team, all, &networked));
    for (int rank = 0; rank < team->group.size; rank++) fabric &= all[rank].fabric;
    team->group.id = all[0].team;
    rma_status status = add_members(team, all);
    if (networked) status = network_choose(team, ranks, fabric, status);
    if (networked && team->network == TRANSPORT_NODE) return status;
    for (int rank = 0; rank < team->group.size && status == RMA_OK; rank++) {
        peer *member = team->group.members[rank];
        peer_set_route(member, member->near && !forced ? TRANSPORT_NODE : team->network);
    }
    if (context->options.label < 0)
        monitor_label(context->monitor, context->options.label = team->group.rank);
    /* After this agreement every member knows every other, and so takes its messages. */
    return gathering_agree(ranks, status);
}

rma_status rma_team_create(rma_context *context, int rank, int size, rma_allgather_fn allgather,
                           void *argument, rma_team **made)
{
    if (!context || !allgather || !made) return FAIL(RMA_ERR_ARG, "rma_team_create: a NULL argument");
    TRY(refuse_in_handler());
    if (rank < 0 || rank >= size) return FAIL(RMA_ERR_RANK, "rank %d is not in a team of %d", rank, size);
    gathering ranks = {.rank = rank, .size = size, .allgather = allgather, .argument = argument};
    introduction mine = {.id = context->id,
                         .node = context->node.id,
                         .host_name = context->node.host_name,
                         .choice = (int16_t)context->settings.transport,
                         .fabric = candidates_see_fabric(),
                         .check = (int8_t)context->settings.check,
                         .version = PROTOCOL_VERSION};
    memcpy(mine.node_address, context_main(context)->transports[TRANSPORT_NODE]->address,
           sizeof mine.node_address);

    rma_team *team;
    introduction *all = NULL;
    rma_status status = team_allocate(context, rank, size, &team);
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
        team_discard(team);
        return status;
    }
    group_watch(&team->group);
    *made = team;
    return RMA_OK;
}

rma_status rma_team_world(rma_context *context, rma_team **team)
{
    if (!context || !team) return FAIL(RMA_ERR_ARG, "rma_team_world: a NULL argument");
    /* It stays open until the context ends, since a launcher takes its closing for the rank's orderly end. */
    if (!context->job.bootstrap)
        TRY(bootstrap_open(&context->job.bootstrap, &context->job.rank, &context->job.size));
    return rma_team_create(context, context->job.rank, context->job.size, bootstrap_allgather,
                           context->job.bootstrap, team);
}

rma_status team_decline_world(rma_status status)
{
    held_error first = {0};
    error_hold(&first, status);
    bootstrap *job;
    gathering ranks = {.allgather = bootstrap_allgather};
    if (bootstrap_open(&job, &ranks.rank, &ranks.size) == RMA_OK) {
        ranks.argument = job;
        gathering_exchange(&ranks, error_resume(&first), NULL, sizeof(introduction), NULL);
        bootstrap_close(job);
    }
    return error_resume(&first);
}

typedef struct preference {
    int colour, key, rank;
} preference;

static int compare_preferences(const void *left, const void *right)
{
    const preference *a = left, *b = right;
    return a->key == b->key ? a->rank - b->rank : a->key < b->key ? -1 : 1;
}

/* The members know each other from the parent, so a part of it needs no further exchange. `ranks` are `pitch`
 * apart, and the caller's is among them. */
static rma_status team_select(rma_team *parent, const int *ranks, size_t pitch, int count, rma_team **made)
{
    int own = 0;
    while (ranks[(size_t)own * pitch] != parent->group.rank) own++;
    TRY(team_allocate(parent->group.context, own, count, made));
    rma_team *team = *made;
    int *first = calloc((size_t)parent->group.size, sizeof *first); /* by the parent's node, plus one */
    if (!first) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a team of %d", count);
    for (int rank = 0; rank < count; rank++, ranks += pitch) {
        int *node = &first[parent->nodes[*ranks]];
        if (!*node) *node = rank + 1;
        team->nodes[rank] = *node - 1;
        team->group.members[rank] = parent->group.members[*ranks];
    }
    free(first);
    team->network = parent->network;
    return RMA_OK;
}

static rma_status select_colour(rma_team *parent, preference *all, int colour, rma_team **made)
{
    int count = 0;
    for (int rank = 0; rank < parent->group.size; rank++)
        if (all[rank].colour == colour) all[count++] = all[rank];
    qsort(all, (size_t)count, sizeof *all, compare_preferences);
    return team_select(parent, &all->rank, sizeof *all / sizeof all->rank, count, made);
}

static uint64_t mix(uint64_t id, uint64_t word)
{
    id = (id ^ word) * 0x9e3779b97f4a7c15U;
    return id ^ id >> 32;
}

rma_status rma_team_subset(rma_team *parent, const int *ranks, int count, uint64_t tag, rma_team **made)
{
    if (!parent || !ranks || !made) return FAIL(RMA_ERR_ARG, "rma_team_subset: a NULL argument");
    int size = parent->group.size, named = 0;
    bool *seen = calloc((size_t)size, sizeof *seen);
    if (!seen) return FAIL(RMA_ERR_NO_MEMORY, "no memory for a team of %d", count);
    uint64_t id = mix(mix(parent->group.id, 0), tag);
    for (; named < count && ranks[named] >= 0 && ranks[named] < size && !seen[ranks[named]]; named++) {
        seen[ranks[named]] = true;
        id = mix(id, (uint64_t)ranks[named]);
    }
    bool is_member = seen[parent->group.rank];
    free(seen);
    if (named < count)
        return FAIL(RMA_ERR_RANK, "rank %d is named twice, or is not in a team of %d ranks", ranks[named],
                    size);
    if (!is_member)
        return FAIL(RMA_ERR_RANK, "the caller's rank, %d, is not in the subset", parent->group.rank);
    rma_team *team;
    rma_status status = team_select(parent, ranks, 1, count, &team);
    if (status != RMA_OK) {
        team_discard(team);
        return status;
    }
    team->group.id = id;
    group_watch(&team->group);
    *made = team;
    return RMA_OK;
}

rma_status rma_team_split(rma_team *parent, int colour, int key, rma_team **made)
{
    if (!parent) return FAIL(RMA_ERR_ARG, "rma_team_split: the parent is NULL");
    TRY(refuse_in_handler());
    gathering ranks = team_gathering(parent);
    rma_status status = made ? RMA_OK : FAIL(RMA_ERR_ARG, "rma_team_split: no place for the team");
    if (colour < RMA_NO_COLOUR) status = FAIL(RMA_ERR_ARG, "colour %d is negative", colour);
    preference *all;
    TRY(gathering_exchange(&ranks, status, &(preference){colour, key, parent->group.rank}, sizeof *all,
                           &all));

    rma_team *team = NULL;
    uint64_t id = 0, *ids = NULL;
    if (colour != RMA_NO_COLOUR) status = select_colour(parent, all, colour, &team);
    if (getrandom(&id, sizeof id, 0) < 0) status = FAIL(RMA_ERR_SYSTEM, "cannot draw an id: %m");
    status = gathering_exchange(&ranks, status, &id, sizeof id, &ids);
    if (status != RMA_OK) {
        team_discard(team);
    } else {
        if (team) {
            team->group.id = ids[all[0].rank];
            group_watch(&team->group);
        }
        if (made) *made = team;
    }
    free(ids);
    free(all);
    return status;
}
