/* Tries the networks in turn. Each must open on every rank, and adapters must get an answer from another
 * node. */
#include "team/network.h"

#include "channel/pool.h"
#include "channel/wait.h"
#include "transport/candidates.h"

#include <sys/resource.h>

enum { ANSWER_S = 5 /* the peer has only just left the same exchange, and its progress thread answers */ };

/* What a rank has opened. */
typedef struct offer {
    uint32_t address_bytes;
    bool rdma, first, had_choice, unused;
} offer;

/* One network's trial. */
typedef struct trial {
    rma_team *team;
    const gathering *ranks;
    transport_plan plan;
    bool last;
    bool opened, silent, had_choice; /* its outcome */
    offer *offers;
    char *addresses;
    size_t pitch;
} trial;

/* Every rank asks the first rank of the next node. These pairs join all ranks, so they show any split. */
static int rank_to_ask(const rma_team *team)
{
    int own = team->nodes[team->group.rank], rank = own;
    do rank = (rank + 1) % team->group.size;
    while (team->nodes[rank] != rank);
    return rank == own ? -1 : rank;
}

static rma_status await_answer(const trial *run, transport *network, int rank)
{
    const group *members = &run->team->group;
    waiter wait = waiter_for(context_main(members->context), NULL, rank, "a first answer from");
    int64_t seconds = min64(ANSWER_S, members->context->settings.timeout),
            end = clock_ns() + seconds * 1000000000;
    endpoint *to;
    TRY(transport_connect(network, members->members[rank]->id, run->addresses + (size_t)rank * run->pitch,
                          run->offers[rank].address_bytes, &to));
    while (!network->ops->answers(to)) {
        if (to->lost || clock_ns() > end)
            return FAIL(RMA_ERR_TRANSPORT, "its adapter has had no answer from rank %d's in %" PRId64 " s",
                        rank, seconds);
        TRY(wait_turn(&wait));
    }
    return RMA_OK;
}

static rma_status try_reaching(trial *run, transport *network)
{
    worker *self = context_main(run->team->group.context);
    int rank = rank_to_ask(run->team);
    worker_lock(self);
    rma_status status = worker_leave(self, rank < 0 ? RMA_OK : await_answer(run, network, rank));
    /* A peer that cannot be reached has not failed. */
    status = gathering_agree(run->ranks, status == RMA_ERR_PEER ? RMA_ERR_TRANSPORT : status);
    run->silent = status == RMA_ERR_TRANSPORT;
    return status;
}

static rma_status gather_addresses(trial *run, const transport *network)
{
    char *mine = calloc(1, run->pitch);
    if (mine) memcpy(mine, network->address, network->address_bytes);
    rma_status status = mine ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for an address");
    status = gathering_exchange(run->ranks, status, mine, run->pitch, &run->addresses);
    free(mine);
    return status;
}

static rma_status try_network(trial *run, candidate tried, rma_status status)
{
    rma_context *context = run->team->group.context;
    offer mine = {0};
    if (status == RMA_OK && !run->last && (context->networks.silent >> tried.kind & 1) && !tried.alike &&
        !context_main(context)->transports[tried.kind] && tried.kind != TRANSPORT_UCX)
        status = FAIL(RMA_ERR_TRANSPORT, "its adapter found no answer for an earlier team");
    if (status == RMA_OK) status = pool_open_network(context, tried.kind, &run->plan, &mine.first);
    transport *network = context_main(context)->transports[tried.kind];
    if ((run->opened = status == RMA_OK))
        mine = (offer){(uint32_t)network->address_bytes, network->capabilities & CAP_DIRECT, mine.first,
                       network->had_choice, false};
    TRY(gathering_exchange(run->ranks, status, &mine, sizeof mine, &run->offers));
    bool first = false, rdma = true;
    for (const offer *each = run->offers; each < run->offers + run->ranks->size; each++) {
        run->pitch = (size_t)max64((int64_t)run->pitch, each->address_bytes);
        run->had_choice |= each->had_choice;
        first |= each->first;
        rdma &= each->rdma;
    }
    if (tried.needs_rdma && !rdma) return FAIL(RMA_ERR_TRANSPORT, "it has no RDMA on some rank");
    TRY(gather_addresses(run, network));
    /* TCP finds its own way, and an earlier team has tried what was open already. */
    return rdma && first && !run->last ? try_reaching(run, network) : RMA_OK;
}

static rma_status adopt(const trial *run, transport_kind kind)
{
    rma_team *team = run->team;
    team->network = kind;
    for (int rank = 0; rank < team->group.size; rank++)
        TRY(peer_set_address(team->group.context, team->group.members[rank], kind,
                             run->addresses + (size_t)rank * run->pitch, run->offers[rank].address_bytes));
    return RMA_OK;
}

/* This rank's place on its node, and the most pairs of a rank on one node and a rank elsewhere. */
static transport_plan survey(const rma_team *team, int64_t *pairs)
{
    int nodes = 0, neighbours = 0;
    transport_plan plan = {0};
    for (int rank = 0; rank < team->group.size; rank++) {
        bool near = team->nodes[rank] == team->nodes[team->group.rank];
        nodes += team->nodes[rank] == rank;
        neighbours += near;
        plan.spread += near && rank < team->group.rank;
    }
    plan.peers = team->group.size - neighbours;
    int64_t on_each = team->group.size / max64(nodes, 1); /* the mean, which is the same on all ranks */
    *pairs = on_each * (team->group.size - on_each);
    return plan;
}

/* A peer on another node takes up to three sockets for each worker, and all ranks may call on one for its
 * lock. The usual limit of 1,024 is only for the sake of select(), and stays as it is in a small job. */
static void allow_sockets(int peers)
{
    enum { PER_PEER = 32 };
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= (rlim_t)peers * PER_PEER) return;
    files.rlim_cur = files.rlim_max / PER_PEER < (rlim_t)peers ? files.rlim_max : (rlim_t)peers * PER_PEER;
    setrlimit(RLIMIT_NOFILE, &files);
}

static void explain(rma_context *context, transport_kind kind, const char *passed_over)
{
    pthread_mutex_lock(&context->pool_lock);
    if (!*context->networks.reason)
        snprintf(context->networks.reason, sizeof context->networks.reason, "%s%s%s", transport_name(kind),
                 transport_forces_network(context->settings.transport) ? ", as RMA_TRANSPORT says" : "",
                 passed_over);
    pthread_mutex_unlock(&context->pool_lock);
}

rma_status network_choose(rma_team *team, const gathering *ranks, bool fabric, rma_status status)
{
    rma_context *context = team->group.context;
    candidate list[CANDIDATES_MAX];
    char passed_over[sizeof context->networks.reason - 32] = "";
    held_error error = {0};
    int64_t pairs;
    trial run = {.plan = survey(team, &pairs)};
    allow_sockets(run.plan.peers);
    for (int i = 0, count = candidates_list(&context->settings, fabric, pairs, list); i < count; i++) {
        if (list[i].alike && !(run.silent && run.had_choice)) continue;
        run = (trial){.team = team, .ranks = ranks, .plan = run.plan, .last = i + 1 == count, .pitch = 1};
        run.plan.alike = list[i].alike;
        run.plan.no_rdma = context->networks.silent && !list[i].alike;
        rma_status outcome = try_network(&run, list[i], status);
        bool chosen = outcome == RMA_OK;
        if (chosen) outcome = adopt(&run, list[i].kind);
        free(run.offers);
        free(run.addresses);
        if (chosen) {
            explain(context, list[i].kind, passed_over);
            return outcome;
        }
        if (!list[i].last_resort) error.status = RMA_OK;
        error_hold(&error, outcome);
        size_t used = strlen(passed_over);
        snprintf(passed_over + used, sizeof passed_over - used, "; not %s, %s", transport_name(list[i].kind),
                 error.text);
        if (run.opened) pool_drop_network(context, list[i].kind);
        context->networks.silent |= (unsigned)run.silent << list[i].kind;
        if (outcome == RMA_ERR_BOOTSTRAP || outcome == RMA_ERR_PEER || outcome == RMA_ERR_NO_MEMORY) break;
    }
    return error_resume(&error);
}

const char *rma_context_network(rma_context *context)
{
    if (!context) return "";
    pthread_mutex_lock(&context->pool_lock);
    const char *reason = *context->networks.reason ? context->networks.reason : "";
    pthread_mutex_unlock(&context->pool_lock);
    return reason;
}
