/* Put, get, atomics and flush. Each is a job that becomes work requests as its link has room.
 *
 * The local side of a transfer goes inline if it is tiny, from where it lies if that is in a window or
 * worth registering for the occasion, and else through bounce buffers, whose copies overlap the wire. */
#include "transport/verbs/verbs.h"

enum {
    JOBS_MAX = 64,
    SMALLEST_BLOCK = 1,
    BORROW_MIN = 1 << 20,  /* below this, copying costs less than registering */
    BORROW_MAX = 16 << 20, /* at a time, so that the next registration overlaps this one's transfer */
    BORROWED_MAX = 2,
};

struct verbs_job {
    verbs_job *next;
    enum ibv_wr_opcode opcode;
    transport_key key;
    uint64_t sequence;
    const transport_block *block, *end;
    size_t done; /* of the current block */
    transport_memory *memory;
    bool bounced; /* wherever its local side lies */
    bool unregistrable;
    bool marked;  /* its completion is wanted even if it is not awaited */
    bool awaited; /* else it is a put that has so far only made copies */
    uint64_t compare_add, swap;
    transport_block own_blocks[];
};

bool verbs_answers(endpoint *to)
{
    verbs_link *link = link_of(to);
    if (link->state == LINK_UP && !link->retired) queue_ping(link);
    return link->state == LINK_UP && link->retired;
}

size_t verbs_direct_threshold(endpoint *to, bool put)
{
    (void)to, (void)put;
    return SMALLEST_BLOCK;
}

rma_status verbs_import_key(endpoint *to, const void *packed, size_t bytes, transport_key **key)
{
    return module_copy_key(verbs_of(to->transport)->host, packed, bytes, sizeof **key, key);
}

static char *local_of(const verbs_job *job)
{
    return address_at(job->block->local, (int64_t)job->done);
}

static size_t left_of(const verbs_job *job)
{
    return job->block->bytes - job->done;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The span of the next blocks if enough of them ascend densely, else 0. */
static size_t span_to_borrow(const verbs_job *job)
{
    uintptr_t start = (uintptr_t)local_of(job);
    size_t span = least(left_of(job), BORROW_MAX);
    size_t data = span;
    for (const transport_block *block = job->block + 1; block < job->end; block++) {
        size_t offset = (uintptr_t)block->local - start;
        if (offset < span || offset > BORROW_MAX || block->bytes > BORROW_MAX - offset ||
            offset + block->bytes > 4 * (data + block->bytes))
            break;
        span = offset + block->bytes;
        data += block->bytes;
    }
    return data >= BORROW_MIN ? span : 0;
}

/* Leaves in job->memory the registration for its next bytes, or NULL to bounce. False to wait. */
static bool find_memory(verbs_link *link, verbs_job *job)
{
    if (job->memory && memory_holds(job->memory, local_of(job), 1)) return true;
    memory_drop(job->memory);
    job->memory = memory_find(link_owner(link), local_of(job), left_of(job));
    size_t span = job->memory || job->unregistrable ? 0 : span_to_borrow(job);
    if (span && link->borrowed >= BORROWED_MAX) return false;
    if (span) job->memory = memory_borrow(link, local_of(job), span, job->opcode == IBV_WR_RDMA_READ);
    /* Looking again for each piece would cost the square of their number. */
    job->unregistrable |= !job->memory;
    return true;
}

/* Adds up to `most` of the job's next bytes to a request's list, and returns how many. */
static size_t gather(verbs_link *link, verbs_job *job, struct ibv_sge *entry, verbs_work *work, size_t most)
{
    char *local = local_of(job);
    size_t bytes = least(left_of(job), most);
    if (job->memory) {
        const struct ibv_mr *region = job->memory->region;
        if (!memory_holds(job->memory, local, 1)) return 0;
        bytes = least(bytes, (uintptr_t)region->addr + region->length - (uintptr_t)local);
        *entry = (struct ibv_sge){(uintptr_t)local, (uint32_t)bytes, region->lkey};
        return bytes;
    }
    verbs_buffer *buffer = buffer_take(link_owner(link), &link->bounce_buffers);
    if (!buffer) return 0;
    buffer->bytes = (uint32_t)least(bytes, VERBS_BUFFER);
    buffer->next = work->buffers;
    work->buffers = buffer;
    if (job->opcode == IBV_WR_RDMA_WRITE)
        memcpy(buffer->data, local, buffer->bytes);
    else
        buffer->copy_to = local;
    *entry = (struct ibv_sge){(uintptr_t)buffer->data, buffer->bytes, buffer->key};
    return buffer->bytes;
}

static void skip(verbs_job *job, size_t bytes)
{
    if ((job->done += bytes) < job->block->bytes) return;
    job->block++;
    job->done = 0;
}

/* Lists in one request as much as is adjacent at the peer. False if it must wait. */
static bool fill(verbs_link *link, verbs_job *job, struct ibv_send_wr *request, verbs_work *work)
{
    const verbs_transport *verbs = link_owner(link);
    if (job->opcode == IBV_WR_RDMA_WRITE && left_of(job) <= link->inline_max) {
        request->sg_list[request->num_sge++] =
            (struct ibv_sge){(uintptr_t)local_of(job), (uint32_t)left_of(job), 0};
        request->send_flags = IBV_SEND_INLINE;
        skip(job, left_of(job));
        return true;
    }
    if (!job->bounced && !find_memory(link, job)) return false;
    uint64_t remote = job->block->remote + job->done;
    size_t room = verbs->device.port.max_msg_sz;
    while (job->block < job->end && job->block->remote + job->done == remote && room &&
           (uint32_t)request->num_sge < link->gather) {
        size_t bytes = gather(link, job, &request->sg_list[request->num_sge], work, room);
        if (!bytes) break;
        request->num_sge++;
        remote += bytes;
        room -= bytes;
        skip(job, bytes);
    }
    if (!request->num_sge) return false;
    if ((work->memory = job->memory)) work->memory->users++;
    job->awaited |= job->memory != NULL;
    return true;
}

/* Returns whether the whole job is in the chain. */
static bool run(verbs_chain *chain, verbs_job *job)
{
    while (job->block < job->end) {
        if (!queue_has_room(chain->link)) return false;
        verbs_work *work = NULL;
        struct ibv_send_wr *request = chain_open(chain, job->opcode, &work);
        uint64_t remote = job->key.base + job->block->remote + job->done;
        if (job->opcode == IBV_WR_RDMA_WRITE || job->opcode == IBV_WR_RDMA_READ) {
            request->wr.rdma.remote_addr = remote;
            request->wr.rdma.rkey = (uint32_t)job->key.remote;
        } else {
            request->wr.atomic.remote_addr = remote;
            request->wr.atomic.compare_add = job->compare_add;
            request->wr.atomic.swap = job->swap;
            request->wr.atomic.rkey = (uint32_t)job->key.remote;
        }
        if (!fill(chain->link, job, request, work)) return false;
        if (job->block == job->end && (job->awaited || job->marked)) work->sequence = job->sequence;
        /* A full list leaves at once, so that the next is filled while it travels. */
        bool full = (uint32_t)request->num_sge == chain->link->gather;
        chain_close(chain);
        if (full) chain_post(chain);
    }
    memory_drop(job->memory);
    job->memory = NULL;
    return true;
}

static void pop(verbs_link *link)
{
    verbs_job *job = link->jobs;
    if (!(link->jobs = job->next)) link->jobs_end = &link->jobs;
    link->job_count--;
    memory_drop(job->memory);
    free(job);
}

void jobs_advance(verbs_chain *chain)
{
    while (chain->link->jobs && run(chain, chain->link->jobs)) pop(chain->link);
}

void jobs_abandon(verbs_link *link)
{
    while (link->jobs) pop(link);
}

/* Runs a job from the caller's stack, and keeps what is left of it. */
static bool submit(verbs_link *link, verbs_job *job, uint64_t *sequence)
{
    if (link->job_count == JOBS_MAX || link->state >= LINK_FAILED) return false;
    job->sequence = *sequence = ++link->issued;
    verbs_chain chain;
    chain_begin(&chain, link);
    bool posted = !link->jobs && run(&chain, job);
    chain_post(&chain);
    if (!posted || link->borrowed) verbs_watch_sends(link);
    if (LIKELY(posted)) {
        if (!job->awaited) *sequence = 0;
        return true;
    }
    size_t count = (size_t)(job->end - job->block);
    verbs_job *kept = malloc(sizeof *kept + count * sizeof(transport_block));
    if (!kept) {
        memory_drop(job->memory);
        link_fail(link, "no memory to queue a transfer");
        return true;
    }
    *kept = *job;
    kept->block = memcpy(kept->own_blocks, job->block, count * sizeof(transport_block));
    kept->end = kept->block + count;
    kept->awaited = true;
    *link->jobs_end = kept;
    link->jobs_end = &kept->next;
    link->job_count++;
    return true;
}

bool verbs_transfer(endpoint *to, bool put, const transport_block *blocks, size_t count, transport_key *key,
                    uint64_t *sequence)
{
    verbs_job job = {.opcode = put ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                     .key = *key,
                     .block = blocks,
                     .end = blocks + count,
                     .marked = put && link_of(to)->address.acks_placement,
                     .awaited = !put && count > 0};
    verbs_link *link = link_of(to);
    if (!submit(link, &job, sequence)) return false;
    if (job.marked) link->flush_sequence = job.sequence;
    link->unflushed |= put && !job.marked;
    return true;
}

static verbs_job fetch_job(enum ibv_wr_opcode opcode, const transport_block *word, transport_key key)
{
    return (verbs_job){
        .opcode = opcode, .key = key, .block = word, .end = word + 1, .bounced = true, .awaited = true};
}

bool verbs_atomic(endpoint *to, nic_op op, size_t width, uint64_t operand, uint64_t expected, void *result,
                  uint64_t offset, transport_key *key, uint64_t *sequence)
{
    transport_block word = {result, offset, width};
    verbs_job job =
        fetch_job(op == NIC_ADD ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, &word, *key);
    job.compare_add = op == NIC_ADD ? operand : expected;
    job.swap = operand;
    return submit(link_of(to), &job, sequence);
}

/* A write completes when the peer's adapter has it. A read, which follows at once, returns only when
 * earlier writes have left the adapter for memory. An adapter that is software needs no such read. */
bool verbs_flush(endpoint *to, uint64_t *sequence)
{
    verbs_link *link = link_of(to);
    if (link->unflushed) {
        transport_block word = {NULL, 0, sizeof(uint64_t)};
        verbs_job job = fetch_job(IBV_WR_RDMA_READ, &word, link->address.probe);
        if (!submit(link, &job, &link->flush_sequence)) return false;
        link->unflushed = false;
    }
    *sequence = link->flush_sequence;
    return true;
}
