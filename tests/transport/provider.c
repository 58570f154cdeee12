/* A stand-in provider for libfabric, named "strict". It ends the process when its user breaks a rule of the
 * adapter that STRICT_LIKE names: cxi, efa or opx. It orders nothing, and carries each operation out late.
 *
 * Messages are datagrams on abstract sockets. Reads and writes go by cross-memory attach, and so need no
 * poll of the target. STRICT_FAULT has it "drop" or "corrupt" what is sent after the first STRICT_AFTER
 * operations (default 0). */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/providers/fi_prov.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { QUEUE = 24, REGIONS = 2048, PEERS = 256, TRANSFER_MAX = 1 << 20, MESSAGE_MAX = 64 << 10 };

#define RULE(condition) \
    ((condition) ? (void)0 : (warnx("strict provider: broken rule: %s", #condition), abort()))

static const struct adapter {
    const char *name;
    int mr_mode;
    uint64_t mode;
    size_t key_bytes;
    bool has_wait_object;
} adapters[] =
    {
        {"cxi", FI_MR_ENDPOINT | FI_MR_ALLOCATED, 0, 4, true},
        {"efa", FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_LOCAL, FI_CONTEXT2, 8, false},
        {"opx", 0, FI_CONTEXT2, 8, false},
},
  *like = adapters;

typedef struct region {
    struct fid_mr mr;
    uint64_t key, access;
    char *base;
    size_t bytes;
    bool used, bound, enabled;
} region;

typedef struct name {
    uint64_t id;
    pid_t pid;
    const region *regions;
} name;

typedef struct work {
    uint64_t verb;
    struct iovec local;
    struct fi_rma_iov remote;
    const region *registration;
    fi_addr_t peer;
    void *context;
} work;

/* Each of the objects exists once for a fabric. */
typedef struct fabric {
    struct fid_fabric fabric;
    struct fid_domain domain;
    struct fid_av av;
    struct fid_cq cq;
    struct fid_ep ep;
    name self, peers[PEERS];
    int socket, sockets[PEERS], peer_count;
    work sends[QUEUE], receives[QUEUE];
    int send_count, receive_count;
    long performed;
    struct fi_cq_err_entry failure;
    unsigned short seed[3];
    region regions[REGIONS];
} fabric;

#define OWNER(pointer, member) ((fabric *)(void *)((char *)(pointer)-offsetof(fabric, member)))

static struct sockaddr_un address_of(const name *owner)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "strict-%llx", (unsigned long long)owner->id);
    return address;
}

static int close_nothing(struct fid *object)
{
    (void)object;
    return 0;
}

/* Memory */

static int region_close(struct fid *object)
{
    ((region *)object)->used = ((region *)object)->enabled = false;
    return 0;
}

static int region_bind(struct fid *object, struct fid *to, uint64_t flags)
{
    RULE((like->mr_mode & FI_MR_ENDPOINT) && to->fclass == FI_CLASS_EP && !flags);
    ((region *)object)->bound = true;
    return 0;
}

static int region_control(struct fid *object, int command, void *argument)
{
    region *self = (region *)object;
    RULE(command == FI_ENABLE && !argument && self->bound);
    self->enabled = true;
    self->mr.key = self->key;
    return 0;
}

static int region_register(struct fid *domain, const void *base, size_t bytes, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **made, void *context)
{
    static struct fi_ops ops = {.close = region_close, .bind = region_bind, .control = region_control};
    fabric *self = OWNER(domain, domain);
    region *free_one = NULL;
    RULE(!offset && !flags && (like->key_bytes == 8 || key <= UINT32_MAX));
    if (like->mr_mode & FI_MR_PROV_KEY)
        key = (uint64_t)nrand48(self->seed) << 31 | (uint64_t)nrand48(self->seed);
    for (region *each = self->regions + REGIONS; each-- > self->regions;) {
        RULE(!each->used || each->key != key);
        if (!each->used) free_one = each;
    }
    if (!free_one) return -FI_ENOMEM;
    bool ready = !(like->mr_mode & FI_MR_ENDPOINT);
    *free_one = (region){{{FI_CLASS_MR, context, &ops}, free_one, ready ? key : FI_KEY_NOTAVAIL},
                         key,
                         access,
                         (char *)base,
                         bytes,
                         true,
                         false,
                         ready};
    *made = &free_one->mr;
    return 0;
}

static void check_local(const work *item)
{
    const region *held = item->registration;
    const char *start = item->local.iov_base;
    RULE(!(like->mr_mode & FI_MR_LOCAL) ||
         (held && held->enabled && (held->access & item->verb) && start >= held->base &&
          start + item->local.iov_len <= held->base + held->bytes));
    RULE(!(like->mode & FI_CONTEXT2) || ((struct fi_context2 *)item->context)->internal[7] == item->context);
}

/* Operations */

static ssize_t enqueue(work *queue, int *count, work item, size_t pieces)
{
    RULE(pieces == 1 && item.local.iov_len <= TRANSFER_MAX && item.context);
    if (*count == QUEUE) return -FI_EAGAIN;
    if (like->mode & FI_CONTEXT2)
        for (int i = 0; i < 8; i++) ((struct fi_context2 *)item.context)->internal[i] = item.context;
    check_local(&item);
    queue[(*count)++] = item;
    return 0;
}

static ssize_t post_receive(struct fid_ep *ep, const struct fi_msg *what, uint64_t flags)
{
    fabric *self = OWNER(ep, ep);
    RULE(flags & FI_COMPLETION);
    return enqueue(
        self->receives, &self->receive_count,
        (work){
            .verb = FI_RECV, .local = *what->msg_iov, .registration = *what->desc, .context = what->context},
        what->iov_count);
}

static ssize_t post_send(struct fid_ep *ep, const struct fi_msg *what, uint64_t flags)
{
    fabric *self = OWNER(ep, ep);
    RULE((flags & FI_COMPLETION) && what->msg_iov->iov_len <= MESSAGE_MAX);
    return enqueue(self->sends, &self->send_count,
                   (work){FI_SEND, *what->msg_iov, {0}, *what->desc, what->addr, what->context},
                   what->iov_count);
}

static ssize_t post_access(struct fid_ep *ep, const struct fi_msg_rma *what, uint64_t verb)
{
    fabric *self = OWNER(ep, ep);
    return enqueue(self->sends, &self->send_count,
                   (work){verb, *what->msg_iov, *what->rma_iov, *what->desc, what->addr, what->context},
                   what->iov_count);
}

static ssize_t post_read(struct fid_ep *ep, const struct fi_msg_rma *what, uint64_t flags)
{
    RULE(flags & FI_COMPLETION);
    return post_access(ep, what, FI_READ);
}

static ssize_t post_write(struct fid_ep *ep, const struct fi_msg_rma *what, uint64_t flags)
{
    RULE(flags & FI_DELIVERY_COMPLETE); /* or the completion would not say that the data has arrived */
    return post_access(ep, what, FI_WRITE);
}

/* Finds the bytes in the peer's table of regions. Returns an error number. */
static int locate(const name *peer, const work *item, struct iovec *there)
{
    enum { STRETCH = 64 };
    region table[STRETCH];
    for (const region *from = peer->regions; from < peer->regions + REGIONS; from += STRETCH) {
        if (process_vm_readv(peer->pid, &(struct iovec){table, sizeof table}, 1,
                             &(struct iovec){(void *)from, sizeof table}, 1, 0) < 0)
            return errno;
        for (const region *each = table; each < table + STRETCH; each++) {
            if (!each->enabled || each->key != item->remote.key) continue;
            uint64_t offset =
                item->remote.addr - (like->mr_mode & FI_MR_VIRT_ADDR ? (uintptr_t)each->base : 0);
            RULE(offset <= each->bytes && item->remote.len <= each->bytes - offset);
            RULE(each->access & (item->verb == FI_READ ? FI_REMOTE_READ : FI_REMOTE_WRITE));
            *there = (struct iovec){each->base + offset, item->remote.len};
            return 0;
        }
    }
    return EACCES;
}

static bool has_fault(const fabric *self, const char *fault)
{
    const char *wanted = getenv("STRICT_FAULT"), *after = getenv("STRICT_AFTER");
    return wanted && strcmp(wanted, fault) == 0 && self->performed >= (after ? strtol(after, NULL, 10) : 0);
}

/* Returns an error number; EAGAIN leaves the operation for later. */
static int perform(fabric *self, const work *item)
{
    const name *peer = &self->peers[item->peer];
    struct iovec there;
    check_local(item);
    if (item->verb != FI_READ && has_fault(self, "drop")) return 0;
    if (item->verb == FI_SEND) {
        struct sockaddr_un address = address_of(peer);
        return sendto(self->sockets[item->peer] < 0 ? self->socket : self->sockets[item->peer],
                      item->local.iov_base, item->local.iov_len, MSG_DONTWAIT, (struct sockaddr *)&address,
                      sizeof address) < 0
                   ? errno
                   : 0;
    }
    int error = locate(peer, item, &there);
    if (error) return error;
    if ((item->verb == FI_READ ? process_vm_readv : process_vm_writev)(peer->pid, &item->local, 1, &there, 1,
                                                                       0) != (ssize_t)there.iov_len)
        return EFAULT;
    if (item->verb == FI_READ && has_fault(self, "corrupt"))
        ((char *)item->local.iov_base)[there.iov_len / 2] ^= 4;
    return 0;
}

/* Each call receives one message or carries out one operation, chosen at random. */
static ssize_t read_completion(struct fid_cq *cq, void *entries, size_t count)
{
    fabric *self = OWNER(cq, cq);
    struct fi_cq_msg_entry *entry = entries;
    RULE(count > 0);
    if (self->failure.err) return -FI_EAVAIL;
    if (self->receive_count) {
        work *item = &self->receives[nrand48(self->seed) % self->receive_count];
        ssize_t bytes =
            recv(self->socket, item->local.iov_base, item->local.iov_len, MSG_DONTWAIT | MSG_TRUNC);
        if (bytes >= 0) {
            RULE((size_t)bytes <= item->local.iov_len);
            check_local(item);
            *entry = (struct fi_cq_msg_entry){item->context, FI_RECV, (size_t)bytes};
            *item = self->receives[--self->receive_count];
            return 1;
        }
    }
    for (int left = self->send_count, at = (int)nrand48(self->seed) % QUEUE; left; left--) {
        work *item = &self->sends[++at % self->send_count];
        int error = perform(self, item);
        if (error == EAGAIN) continue;
        self->performed++;
        *entry = (struct fi_cq_msg_entry){item->context, item->verb, 0};
        self->failure = (struct fi_cq_err_entry){.op_context = item->context, .err = error};
        *item = self->sends[--self->send_count];
        return error ? -FI_EAVAIL : 1;
    }
    return -FI_EAGAIN;
}

static ssize_t read_failure(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    fabric *self = OWNER(cq, cq);
    RULE(!flags && self->failure.err);
    entry->op_context = self->failure.op_context;
    entry->err = self->failure.err;
    self->failure.err = 0;
    return 1;
}

static ssize_t cancel(fid_t ep, void *context)
{
    fabric *self = OWNER(ep, ep);
    for (int i = 0; i < self->send_count; i++)
        if (self->sends[i].context == context) self->sends[i] = self->sends[--self->send_count];
    return 0;
}

/* Objects */

static int get_name(fid_t ep, void *address, size_t *bytes)
{
    RULE(*bytes >= sizeof(name));
    memcpy(address, &OWNER(ep, ep)->self, *bytes = sizeof(name));
    return 0;
}

static int bind_endpoint(struct fid *ep, struct fid *to, uint64_t flags)
{
    (void)ep, (void)flags;
    return to->fclass == FI_CLASS_AV || to->fclass == FI_CLASS_CQ ? 0 : -FI_EINVAL;
}

static int control(struct fid *object, int command, void *argument)
{
    if (command != FI_GETWAIT) return command == FI_ENABLE ? 0 : -FI_ENOSYS;
    *(int *)argument = OWNER(object, cq)->socket;
    return 0;
}

static struct fi_ops plain_ops = {.close = close_nothing, .bind = bind_endpoint, .control = control};

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
    static struct fi_ops_ep ops = {.cancel = cancel};
    static struct fi_ops_cm cm = {.getname = get_name};
    static struct fi_ops_msg messages = {.recvmsg = post_receive, .sendmsg = post_send};
    static struct fi_ops_rma rma = {.readmsg = post_read, .writemsg = post_write};
    *ep = &OWNER(domain, domain)->ep;
    **ep = (struct fid_ep){.fid = {FI_CLASS_EP, context, &plain_ops},
                           .ops = &ops,
                           .cm = &cm,
                           .msg = &messages,
                           .rma = info->caps & FI_RMA ? &rma : NULL};
    return 0;
}

/* A socket for each peer, since a sender's buffer is charged for what any receiver has not read. An adapter
 * needs no descriptor for a peer, so without one the endpoint's own serves. */
static int insert_address(struct fid_av *av, const void *address, size_t count, fi_addr_t *index,
                          uint64_t flags, void *context)
{
    fabric *self = OWNER(av, av);
    RULE(count == 1 && !flags && !context && self->peer_count < PEERS);
    self->sockets[self->peer_count] = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    memcpy(&self->peers[self->peer_count], address, sizeof(name));
    *index = (fi_addr_t)self->peer_count++;
    return 1;
}

static int open_addresses(struct fid_domain *domain, struct fi_av_attr *shape, struct fid_av **av,
                          void *context)
{
    (void)shape;
    static struct fi_ops_av ops = {.insert = insert_address};
    *av = &OWNER(domain, domain)->av;
    **av = (struct fid_av){{FI_CLASS_AV, context, &plain_ops}, &ops};
    return 0;
}

static int open_completions(struct fid_domain *domain, struct fi_cq_attr *shape, struct fid_cq **cq,
                            void *context)
{
    static struct fi_ops_cq ops = {.read = read_completion, .readerr = read_failure};
    if (shape->format != FI_CQ_FORMAT_MSG || (shape->wait_obj != FI_WAIT_NONE && !like->has_wait_object))
        return -FI_ENOSYS;
    *cq = &OWNER(domain, domain)->cq;
    **cq = (struct fid_cq){{FI_CLASS_CQ, context, &plain_ops}, &ops};
    return 0;
}

static int open_domain(struct fid_fabric *owner, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    (void)info;
    static struct fi_ops_domain ops = {
        .av_open = open_addresses, .cq_open = open_completions, .endpoint = open_endpoint};
    static struct fi_ops_mr memory = {.reg = region_register};
    *domain = &OWNER(owner, fabric)->domain;
    **domain = (struct fid_domain){{FI_CLASS_DOMAIN, context, &plain_ops}, &ops, &memory};
    return 0;
}

static int try_wait(struct fid_fabric *owner, struct fid **objects, int count)
{
    RULE(like->has_wait_object && count == 1 && *objects == &OWNER(owner, fabric)->cq.fid);
    return OWNER(owner, fabric)->failure.err ? -FI_EAGAIN : 0;
}

static int close_fabric(struct fid *object)
{
    fabric *self = OWNER(object, fabric);
    close(self->socket);
    while (self->peer_count) close(self->sockets[--self->peer_count]);
    free(self);
    return 0;
}

static int open_fabric(struct fi_fabric_attr *shape, struct fid_fabric **made, void *context)
{
    static struct fi_ops base = {.close = close_fabric};
    static struct fi_ops_fabric ops = {.domain = open_domain, .trywait = try_wait};
    fabric *self = calloc(1, sizeof *self);
    if (!self) return -FI_ENOMEM;
    self->fabric = (struct fid_fabric){{FI_CLASS_FABRIC, context, &base}, &ops, shape->api_version};
    self->self = (name){.pid = getpid(), .regions = self->regions};
    RULE(getentropy(&self->self.id, sizeof self->self.id) == 0);
    struct sockaddr_un address = address_of(&self->self);
    self->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (bind(self->socket, (struct sockaddr *)&address, sizeof address) != 0) {
        close_fabric(&self->fabric.fid);
        return -FI_EMFILE;
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    *made = &self->fabric;
    return 0;
}

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
                    const struct fi_info *hints, struct fi_info **made)
{
    (void)version, (void)node, (void)service, (void)flags;
    const char *wanted = getenv("STRICT_LIKE");
    const struct adapter *named = adapters;
    for (; wanted && strcmp(wanted, named->name) != 0; named++) RULE(named < adapters + 2);
    if (like != named) like = named; /* other threads may be using it by the second call */
    if (!hints || hints->ep_attr->type != FI_EP_RDM || (hints->caps & ~(FI_MSG | FI_RMA)) ||
        hints->tx_attr->msg_order || (like->mode & ~hints->mode) ||
        (like->mr_mode & ~hints->domain_attr->mr_mode))
        return -FI_ENODATA;
    struct fi_info *info = *made = fi_allocinfo();
    if (!info) return -FI_ENOMEM;
    info->caps = hints->caps;
    info->mode = like->mode;
    info->ep_attr->type = FI_EP_RDM;
    info->ep_attr->max_msg_size = TRANSFER_MAX;
    info->tx_attr->size = info->rx_attr->size = QUEUE;
    info->domain_attr->mr_mode = like->mr_mode;
    info->domain_attr->mr_key_size = like->key_bytes;
    info->domain_attr->name = strdup(like->name);
    info->fabric_attr->name = strdup("strict");
    return 0;
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
    static struct fi_provider provider = {.version = FI_VERSION(1, 0),
                                          .fi_version = FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION),
                                          .name = "strict",
                                          .getinfo = get_info,
                                          .fabric = open_fabric};
    return &provider;
}
