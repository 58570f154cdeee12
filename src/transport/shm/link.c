/* The life of the links: getting at a peer's heap, joining its inbox, and noticing that it has gone. */
#include "transport/shm/link.h"

#include "base/error.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROBE_NS = 250000000,
    PROBED_AT_LEAST = 32, /* each time, and enough to have seen all after the next number of times */
    PROBES_PER_ROUND = 8,
    RESEND_NS = 2000000,       /* after a note has found no room */
    ASK_AGAIN_NS = 2000000000, /* after a request has gone unanswered */
    NOTES_PER_LOOK = 64,
};

_Static_assert(sizeof(shm_address) == NODE_ADDRESS_BYTES, "a team exchanges addresses of that size");

static void tick_by(shm_transport *self, int64_t when)
{
    if (when >= self->tick_at) return;
    self->tick_at = when;
    sockets_set_timer(&self->sockets, min64(max64(when - clock_ns(), 1), PROBE_NS));
}

/* Notes */

static void set_asking(shm_link *link, bool asking)
{
    link_transport(link)->asking += asking - link->asking;
    link->asking = asking;
}

static void mark_gone(shm_link *link)
{
    link->gone = true;
    tick_by(link_transport(link), 0);
}

/* A request wakes the peer too. Returns an errno value. */
static int send_note(shm_link *link)
{
    shm_transport *self = link_transport(link);
    int error = sockets_send(&self->sockets, link->address.name, link->asking ? NOTE_REQUEST : NOTE_WAKE);
    if (error == ECONNREFUSED) mark_gone(link);
    link->unwoken = error;
    if (error || link->asking)
        tick_by(self, link->resend_at = clock_ns() + (error ? RESEND_NS : ASK_AGAIN_NS));
    return error;
}

void link_wake(shm_link *link)
{
    if (!link->gone) send_note(link);
}

/* Peers' heaps */

static uint64_t identity_of(const struct stat *file)
{
    return file->st_ino ^ file->st_dev << 32;
}

/* Through /proc, or -1. In another pid namespace the path names somebody else's file, which must not even be
 * opened; and the peer may use the number again at any time. */
static int open_file(const shm_address *address)
{
    char path[48];
    struct stat found;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", address->pid, address->file);
    if (stat(path, &found) || identity_of(&found) != address->identity) return -1;
    int file = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0 || (fstat(file, &found) == 0 && identity_of(&found) == address->identity)) return file;
    close(file);
    return -1;
}

static void forget_file(shm_transport *self, unsigned slot)
{
    if (self->files[slot].link) close(self->files[slot].descriptor);
    self->files[slot].link = NULL;
}

static void keep_file(shm_link *link, int descriptor)
{
    shm_transport *self = link_transport(link);
    unsigned slot = self->files_taken++ % FILES_KEPT;
    forget_file(self, slot);
    self->files[slot].link = link;
    self->files[slot].descriptor = descriptor;
}

/* The descriptor of the peer's heap. Gives -1 once the peer has been asked for it. */
static rma_status find_file(shm_link *link, int *file)
{
    shm_transport *self = link_transport(link);
    for (unsigned slot = 0; slot < FILES_KEPT; slot++)
        if (self->files[slot].link == link && (*file = self->files[slot].descriptor) >= 0) return RMA_OK;
    *file = -1;
    if (link->asking || link->gone) return RMA_OK;
    forget_file(self, self->files_taken % FILES_KEPT);
    if ((*file = open_file(&link->address)) >= 0) {
        keep_file(link, *file);
        return RMA_OK;
    }
    set_asking(link, true);
    int error = send_note(link);
    if (error != EMFILE && error != ENFILE) return RMA_OK;
    set_asking(link, false);
    return FAIL(RMA_ERR_SYSTEM, "no descriptor for a peer's memory; raise ulimit -n");
}

/* Leaves `held` NULL while the peer's heap is not in reach. */
static rma_status map(shm_link *link, const heap_place *place, int64_t peers, node_mapping **held)
{
    extent range = mapping_extent(link->mappings.all, place, peers);
    int file = -1;
    if (!(*held = mapping_find(&link->mappings, range))) TRY(find_file(link, &file));
    return file < 0 ? RMA_OK : mapping_create(&link->mappings, file, range, held);
}

rma_status node_map(endpoint *peer, const heap_place *place, node_mapping **held, void **address)
{
    shm_link *link = (shm_link *)peer;
    if (link->reported) return FAIL(RMA_ERR_PEER, "the memory of a process that has ended cannot be mapped");
    TRY(map(link, place, HASH_COUNT(link_transport(link)->links), held));
    if (*held) *address = mapping_address(*held, place->offset);
    return RMA_OK;
}

bool node_has_spare_mappings(const transport *self)
{
    return ((const shm_transport *)self)->mappings.count < MAPPINGS_AMPLE;
}

static rma_status map_head(shm_link *link)
{
    int64_t at = link->address.inbox;
    if (link->head) return RMA_OK;
    TRY(map(link, &(heap_place){.start = at, .length = sizeof *link->head}, 0, &link->head_mapping));
    if (link->head_mapping) link->head = mapping_address(link->head_mapping, at);
    return RMA_OK;
}

/* Takes a ring in the peer's inbox, as soon as its heap is in reach. */
static rma_status join(shm_link *link)
{
    int64_t at = link->address.inbox;
    if (link->writer.ring) return RMA_OK;
    TRY(map_head(link));
    if (!link->head) return RMA_OK;
    if (!link->seat.offset) link->seat = inbox_join(link->head, link_transport(link)->rings);
    at += link->seat.offset;
    TRY(map(link, &(heap_place){.start = at, .length = ring_size(link->seat.shape)}, 0, &link->ring_mapping));
    if (!link->ring_mapping) return RMA_OK;
    link->writer = (ring_end){.ring = mapping_address(link->ring_mapping, at), .shape = link->seat.shape};
    link->endpoint.message_max = link->seat.shape.message_max;
    return RMA_OK;
}

static rma_status link_find(shm_transport *self, uint64_t id, const shm_address *address, shm_link **found)
{
    HASH_FIND_WORD(self->links, address->name, *found);
    if (*found) return RMA_OK;
    shm_link link = {.endpoint.transport = &self->transport,
                     .id = id,
                     .address = *address,
                     .mappings.all = &self->mappings};
    *found = HASH_INSERT(self->links, address.name, link);
    return *found ? RMA_OK : FAIL(RMA_ERR_NO_MEMORY, "no memory for a link");
}

rma_status link_connect(shm_transport *self, uint64_t id, const shm_address *address, shm_link **found)
{
    TRY(link_find(self, id, address, found));
    return (*found)->gone ? RMA_OK : join(*found);
}

rma_status node_word(transport *base, uint64_t id, const void *address, _Atomic uint64_t **word)
{
    shm_transport *self = (shm_transport *)base;
    inbox_head *head = self->inbox.head;
    if (id != self->host->self) {
        shm_address other;
        shm_link *link;
        TRY(link_find(self, id, memcpy(&other, address, sizeof other), &link));
        TRY(map_head(link));
        head = link->head;
    }
    *word = head ? &head->word : NULL;
    return RMA_OK;
}

static void send_farewell(shm_transport *self, uint64_t name)
{
    sockets_send(&self->sockets, name, self->inbox.head->failed ? NOTE_FAILED : NOTE_CLOSED);
}

void node_refuse(transport *base, const void *address)
{
    shm_address other;
    memcpy(&other.name, address, sizeof other.name);
    ((shm_transport *)base)->inbox.head->failed = true; /* in case the note finds no room */
    send_farewell((shm_transport *)base, other.name);
}

/* A peer waits for what this process lacks the means to do, so it must count itself as dead. */
static void give_up(shm_transport *self, shm_link *link, uint64_t name, const char *reason)
{
    self->host->lost(self->host->argument, self->host->self, reason);
    node_refuse(&self->transport, &name);
    if (link) mark_gone(link);
}

static void take_note(shm_transport *self, note *got)
{
    shm_link *link;
    HASH_FIND_WORD(self->links, got->sender, link);
    if (got->truncated)
        give_up(self, link, got->sender, "no descriptor for a peer's memory; raise ulimit -n");
    if (got->kind == NOTE_REQUEST && got->descriptor >= 0)
        sockets_answer(&self->sockets, got, self->host->heap->segments.file);
    if (link && got->kind >= NOTE_CLOSED) {
        *(got->kind == NOTE_CLOSED ? &link->closed : &link->failed) = true;
        mark_gone(link);
    }
    if (link && got->kind == NOTE_HEAP && link->asking) {
        if (got->descriptor < 0) {
            tick_by(self, link->resend_at = clock_ns() + RESEND_NS);
            return;
        }
        set_asking(link, false);
        link->address.pid = got->pid; /* as this process knows it */
        keep_file(link, got->descriptor);
        if (join(link) != RMA_OK) give_up(self, link, got->sender, rma_last_error());
    } else if (got->descriptor >= 0) {
        close(got->descriptor);
    }
}

/* Peers that go */

static void probe_if_due(shm_transport *self, int64_t now)
{
    if (now < self->probe_at) return;
    self->probe_at = now + PROBE_NS / 2;
    int64_t count = HASH_COUNT(self->links);
    for (int64_t left = min64(count, max64(PROBED_AT_LEAST, count / PROBES_PER_ROUND + 1)); left; left--) {
        shm_link *link = self->next_probed ? self->next_probed : self->links;
        self->next_probed = link->hh.next;
        link->failed |= link->head && link->head->failed;
        if (!link->gone && (link->failed || !sockets_find(&self->sockets, link->address.name)))
            mark_gone(link);
    }
}

/* For transport_host.lost(). */
static const char *ending_of(const shm_link *link)
{
    if (link->failed) return "it lacks the descriptors or memory to answer";
    return link->closed || (link->head && atomic_load(&link->head->closed)) ? NULL : "its process has ended";
}

bool node_has_died(transport *base, const void *address)
{
    shm_link *link;
    HASH_FIND_WORD(((shm_transport *)base)->links, *(const char *)address, link);
    return !node_reaches(base, address) && (!link || ending_of(link));
}

/* Gives back what the peer holds here, but for the mappings that windows still use. */
static void report(shm_transport *self, shm_link *link)
{
    link->reported = true;
    self->host->lost(self->host->argument, link->id, ending_of(link));
    send_farewell(self, link->address.name); /* in case it lives, and waits for this worker */
    set_asking(link, false);
    for (unsigned slot = 0; slot < FILES_KEPT; slot++)
        if (self->files[slot].link == link) forget_file(self, slot);
    mapping_blank(link->head_mapping);
    mapping_blank(link->ring_mapping);
    mappings_abandon(&link->mappings);
}

static void tick(shm_transport *self, int64_t now)
{
    probe_if_due(self, now);
    self->tick_at = INT64_MAX;
    tick_by(self, now + PROBE_NS);
    for (shm_link *link = self->links; link; link = link->hh.next) {
        if (link->gone && !link->reported) {
            inbox_drain(&self->inbox);
            report(self, link);
        } else if (!link->gone && (link->asking || link->unwoken)) {
            if (now >= link->resend_at) send_note(link);
            if (link->asking || link->unwoken) tick_by(self, link->resend_at);
        }
    }
}

void links_serve(shm_transport *self)
{
    note got;
    for (int left = NOTES_PER_LOOK; left && sockets_receive(&self->sockets, &got); left--)
        take_note(self, &got);
    int64_t now = clock_ns();
    if (now >= self->tick_at) tick(self, now);
}

/* The whole */

rma_status links_open(shm_transport *self)
{
    struct stat file = {0};
    heap *memory = self->host->heap;
    self->tick_at = INT64_MAX;
    inbox_forsake(&self->inbox);
    TRY(sockets_open(&self->sockets));
    TRY(inbox_open(&self->inbox, self->host, self->sockets.name));
    fstat(memory->segments.file, &file);
    self->transport.descriptor = self->sockets.set;
    tick_by(self,
            clock_ns() + PROBE_NS); /* even without links, for a sender that dies as it wakes this worker */
    self->address = (shm_address){self->sockets.name, heap_offset(memory, self->inbox.head),
                                  identity_of(&file), getpid(), memory->segments.file};
    return RMA_OK;
}

void node_forsake(transport *base)
{
    shm_transport *self = (shm_transport *)base;
    inbox_forsake(&self->inbox);
    sockets_close(&self->sockets);
    for (unsigned slot = 0; slot < FILES_KEPT; slot++) forget_file(self, slot);
    base->descriptor = -1;
    self->asking = 0;
    self->tick_at = INT64_MAX;
}

static void link_free(shm_link *link)
{
    mappings_destroy(&link->mappings);
    free(link);
}

/* A peer that gets no note finds out when it tries to wake this worker, or else by its timer. */
void links_close(shm_transport *self)
{
    self->inbox.head->closed = self->inbox.head->asleep = true;
    for (const shm_link *link = self->links; link; link = link->hh.next)
        if (!link->gone) send_farewell(self, link->address.name);
    node_forsake(&self->transport);
    HASH_DESTROY(self->links, link_free);
}

bool node_reaches(const transport *self, const void *address)
{
    shm_address other;
    memcpy(&other, address, sizeof other);
    return sockets_find(&((const shm_transport *)self)->sockets, other.name);
}
