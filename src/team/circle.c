/* Trees and recursive doubling. Each takes a logarithmic number of rounds, but for the all-to-all. */
#include "team/circle.h"

enum {
    PIECE = 256 << 10, /* that a tree passes on while the next one comes */
    HALVING_MIN =
        32 << 10, /* from which a reduction saves more by moving less than it loses by twice the rounds */
    SENT_AHEAD_MAX = 4 << 10, /* of an all-to-all's block, for all to be sent before any is awaited */
};

static const arc NOTHING;

static rma_status swap(const circle *ring, int64_t to, arc out, int64_t from, arc in, bool spoilt)
{
    return mail_swap(&ring->call, to < 0 || !ring->ranks ? (int)to : ring->ranks[to], out,
                     from < 0 || !ring->ranks ? (int)from : ring->ranks[from], in, spoilt);
}

static rma_status send_to(const circle *ring, int64_t to, const char *data, int64_t bytes)
{
    return swap(ring, to, arc_of(data, bytes), -1, NOTHING, false);
}

static rma_status receive_from(const circle *ring, int64_t from, char *data, int64_t bytes)
{
    return swap(ring, -1, NOTHING, from, arc_of(data, bytes), false);
}

/* Room for a partner's data. */
typedef struct scratch {
    char *data;
    _Alignas(max_align_t) char small[512];
} scratch;

static rma_status scratch_take(scratch *room, int64_t bytes)
{
    room->data = bytes <= (int64_t)sizeof room->small ? room->small : malloc((size_t)bytes);
    return room->data
               ? RMA_OK
               : FAIL(RMA_ERR_NO_MEMORY, "no memory for %" PRId64 " bytes of a collective call", bytes);
}

static void scratch_end(const scratch *room)
{
    if (room->data != room->small) free(room->data);
}

#define SCRATCH(name, bytes)                            \
    scratch name __attribute__((cleanup(scratch_end))); \
    TRY(scratch_take(&(name), bytes))

/* The blocks of `count` ranks from `first` on, round the circle. */
static arc arc_of_ranks(const circle *ring, char *all, const blocks *sizes, int64_t first, int64_t count)
{
    int64_t total = block_start(sizes, ring->size), start = block_start(sizes, first), end = first + count;
    return (arc){
        all, total, start,
        (end <= ring->size ? block_start(sizes, end) : total + block_start(sizes, end - ring->size)) - start};
}

/* Bruck's algorithm, in place, so that it needs no memory. A rank that finds that the calls differ goes on,
 * so that all hear of it and none waits. */
rma_status circle_allgather(const circle *ring, char *all, const blocks *sizes)
{
    int64_t me = ring->me, size = ring->size;
    bool differ = false;
    for (int64_t have = 1; have < size; have *= 2) {
        int64_t source = (me + have) % size, count = min64(have, size - have);
        rma_status status = swap(ring, (me + size - have) % size, arc_of_ranks(ring, all, sizes, me, count),
                                 source, arc_of_ranks(ring, all, sizes, source, count), differ);
        if (UNLIKELY(status != RMA_OK && status != RMA_ERR_COUNT)) return status;
        differ |= status != RMA_OK;
    }
    return differ ? RMA_ERR_COUNT : RMA_OK;
}

/* A rank's place in a binomial tree. Its children are 1, 2, 4 and so on after it, below `span`. */
typedef struct branch {
    int64_t distance, span; /* from the root; and how many ranks it heads, itself included */
    int64_t parent;         /* or -1 */
} branch;

static branch branch_of(const circle *ring, int root)
{
    int64_t size = ring->size, distance = (ring->me - root + size) % size, lowest = distance & -distance;
    return distance ? (branch){distance, min64(lowest, size - distance), (ring->me - lowest + size) % size}
                    : (branch){0, size, -1};
}

/* A piece is sent as a part of the whole, since a transport may send from where it lies only what has bytes
 * before it. */
static rma_status send_piece(const circle *ring, int64_t to, const char *whole, int64_t start, int64_t bytes)
{
    return swap(ring, to, (arc){address_at(whole, 0), start + bytes, start, bytes}, -1, NOTHING, false);
}

rma_status circle_broadcast(const circle *ring, char *data, int64_t bytes, int root)
{
    branch own = branch_of(ring, root);
    int64_t farthest = own.span > 1 ? INT64_C(1) << (63 - __builtin_clzl((uint64_t)own.span - 1)) : 0;
    FOR_EACH_PIECE(bytes, PIECE)
    {
        if (own.parent >= 0) TRY(receive_from(ring, own.parent, address_at(data, done), piece));
        for (int64_t child = farthest; child; child /= 2)
            TRY(send_piece(ring, (ring->me + child) % ring->size, data, done, piece));
    }
    return RMA_OK;
}

/* The first child's piece is received where the sum is to be, unless the caller's own lies there. */
rma_status circle_reduce(const circle *ring, const char *source, char *result, int64_t bytes,
                         const reduction *how, int root)
{
    branch own = branch_of(ring, root);
    int64_t most = min64(bytes, PIECE);
    SCRATCH(room, own.span > 1 ? 2 * most : 0);
    if (ring->size == 1) work_copy(result, source, bytes);
    FOR_EACH_PIECE(bytes, PIECE)
    {
        const char *mine = address_at(source, done);
        char *sum = own.parent < 0 ? address_at(result, done) : room.data + most;
        for (int64_t child = 1; child < own.span; child *= 2) {
            bool begins = child == 1 && sum != mine;
            TRY(receive_from(ring, (ring->me + child) % ring->size, begins ? sum : room.data, piece));
            reduction_apply(how, sum, begins ? mine : room.data, piece);
        }
        if (own.parent >= 0)
            TRY(own.span > 1 ? send_to(ring, own.parent, sum, piece)
                             : send_piece(ring, own.parent, source, done, piece));
    }
    return RMA_OK;
}

rma_status circle_gather(const circle *ring, const char *mine, char *all, int64_t bytes, int root)
{
    branch own = branch_of(ring, root);
    if (own.span == 1 && own.parent >= 0) return send_to(ring, own.parent, mine, bytes);
    SCRATCH(headed, own.parent < 0 ? 0 : own.span * bytes);
    arc place = {own.parent < 0 ? all : headed.data, own.span * bytes, own.parent < 0 ? root * bytes : 0,
                 bytes};
    work_copy(address_at(place.buffer, place.start), mine, bytes);
    for (int64_t child = 1, start = place.start; child < own.span; child *= 2) {
        place.start = (start + child * bytes) % place.around;
        place.bytes = min64(child, own.span - child) * bytes;
        TRY(swap(ring, -1, NOTHING, (ring->me + child) % ring->size, place, false));
    }
    return own.parent < 0 ? RMA_OK : send_to(ring, own.parent, headed.data, place.around);
}

/* A circle folded to a power of two: each of the first `extras` odd ranks hands its part to the even one
 * before it, and waits for the result. The others are the players. */
typedef struct pairing {
    int players, extras, player;
} pairing;

static int partner_of(pairing folded, int bit)
{
    int player = folded.player ^ bit;
    return player < folded.extras ? 2 * player : player + folded.extras;
}

/* The lower rank's values are always the left operand, so that all get the same bits. */
static rma_status double_up(const circle *ring, pairing folded, char *data, char *other, int64_t bytes,
                            const reduction *how)
{
    char *mine = data;
    for (int bit = 1; bit < folded.players; bit *= 2) {
        int partner = partner_of(folded, bit);
        TRY(swap(ring, partner, arc_of(mine, bytes), partner, arc_of(other, bytes), false));
        char *left = partner < ring->me ? other : mine;
        other = partner < ring->me ? mine : other;
        reduction_apply(how, mine = left, other, bytes);
    }
    work_copy(data, mine, bytes);
    return RMA_OK;
}

/* Halving leaves each player with one finished slice, and doubling spreads the slices (Rabenseifner). */
static rma_status halve(const circle *ring, pairing folded, int bit, char *data, char *other, int64_t bytes,
                        const reduction *how)
{
    if (bit == folded.players) return RMA_OK;
    int partner = partner_of(folded, bit);
    int64_t half = bytes / 2 & -how->extent;
    arc low = arc_of(data, half), high = arc_of(data + half, bytes - half);
    arc kept = ring->me < partner ? low : high, given = ring->me < partner ? high : low;
    TRY(swap(ring, partner, given, partner, arc_of(other, kept.bytes), false));
    reduction_apply(how, kept.buffer, other, kept.bytes);
    TRY(halve(ring, folded, 2 * bit, kept.buffer, other, kept.bytes, how));
    return swap(ring, partner, kept, partner, given, false);
}

rma_status circle_allreduce(const circle *ring, char *data, int64_t bytes, const reduction *how)
{
    int me = ring->me, players = 1 << (31 - __builtin_clz((unsigned)ring->size)),
        extras = ring->size - players;
    bool paired = me < 2 * extras;
    if (paired && me % 2) {
        TRY(send_to(ring, me - 1, data, bytes));
        return receive_from(ring, me - 1, data, bytes);
    }
    pairing folded = {players, extras, paired ? me / 2 : me - extras};
    SCRATCH(other, paired || bytes < HALVING_MIN ? bytes : bytes / 2 + how->extent);
    if (paired) {
        TRY(receive_from(ring, me + 1, other.data, bytes));
        reduction_apply(how, data, other.data, bytes);
    }
    TRY(bytes < HALVING_MIN ? double_up(ring, folded, data, other.data, bytes, how)
                            : halve(ring, folded, 1, data, other.data, bytes, how));
    return paired ? send_to(ring, me + 1, data, bytes) : RMA_OK;
}

/* After the round at a distance, `sum` covers the caller and twice that many ranks before it, less one. */
rma_status circle_scan(const circle *ring, const char *source, char *result, int64_t bytes,
                       const reduction *how, bool inclusive)
{
    SCRATCH(room, inclusive ? bytes : 2 * bytes);
    char *other = room.data, *sum = inclusive ? result : room.data + bytes;
    if (ring->size == 1) work_copy(sum, source, bytes);
    for (int64_t distance = 1, me = ring->me; distance < ring->size; distance *= 2) {
        TRY(swap(ring, me + distance < ring->size ? me + distance : -1,
                 arc_of(distance == 1 ? source : sum, bytes), max64(me - distance, -1), arc_of(other, bytes),
                 false));
        if (distance == 1) work_copy(sum, source, bytes);
        if (me < distance) continue;
        reduction_apply(how, sum, other, bytes);
        if (!inclusive && distance == 1) work_copy(result, other, bytes);
        if (!inclusive && distance > 1) reduction_apply(how, result, other, bytes);
    }
    return RMA_OK;
}

rma_status circle_alltoall(const circle *ring, const char *source, char *result, int64_t bytes)
{
    int64_t me = ring->me, size = ring->size;
    bool ahead = bytes <= SENT_AHEAD_MAX && size > 2;
    work_copy(result + me * bytes, source + me * bytes, bytes);
    for (int64_t i = 1; ahead && i < size; i++)
        TRY(send_to(ring, (me + i) % size, source + (me + i) % size * bytes, bytes));
    for (int64_t i = 1; i < size; i++) {
        int64_t to = (me + i) % size, from = (me + size - i) % size;
        TRY(swap(ring, ahead ? -1 : to, (arc){address_at(source, 0), size * bytes, to * bytes, bytes}, from,
                 arc_of(result + from * bytes, bytes), false));
    }
    return RMA_OK;
}
