/* Signals and letters between the members of a collective, and the algorithms that need nothing else. */
#include "group.h"

#include "active_set.h"
#include "transfer.h"
#include "update.h"
#include "watch.h"

_Static_assert(sizeof(line) == CACHE_LINE, "a round has one cache line");
_Static_assert((MOST_ROUNDS + 1) * sizeof(line) <= SHMEM_SYNC_SIZE * sizeof(long),
               "a pSync holds aligned lines");

static int rounds_of(int size)
{
    return 32 - __builtin_clz((unsigned)size);
}

/* Successive exchanges of letters alternate between two sets of lines. No member can be two exchanges ahead
 * of another, since each exchange synchronises them all. */
size_t group_team_bytes(int size)
{
    return 2 * (size_t)rounds_of(size) * sizeof(line);
}

static inline place place_in_line(const group *of, int member, int index, size_t field)
{
    place at = of->lines;
    at.rank = of->used ? member : group_pe(of, member);
    at.offset += index * CACHE_LINE + (int64_t)field;
    return at;
}

static inline line *my_line(const group *of, int index)
{
    return (line *)(void *)(of->lines.in->base + of->lines.offset) + index;
}

static inline place place_of_signal(const group *of, int member, int round, channel kind)
{
    return place_in_line(of, member, round, offsetof(line, signals) + kind * sizeof(uint64_t));
}

/* Each signal and letter leaves at once, and takes along whatever the program has left in a buffer. */
inline void group_signal(const group *of, int member, int round, channel kind, void *dest, const void *source,
                         size_t bytes)
{
    place signal = place_of_signal(of, member, round, kind);
    uint64_t value = of->used ? ++of->used->sent[round][kind] : 1;
    rma_op op = of->used ? RMA_REPLACE : RMA_SUM;
    if (!bytes && signal.in->direct) {
        update_direct(place_pointer(signal), sizeof value, op, value, false);
    } else {
        place to = bytes ? place_of(SHMEM_CTX_DEFAULT, dest, bytes, group_pe(of, member)) : signal;
        transfer_put_signal(&to, source, bytes, &signal, value, op, BLOCKING);
    }
    rma_push(job.context);
}

static inline void await_counter(const group *of, int member, const _Atomic uint64_t *counter, uint64_t least)
{
    if (watch_briefly(of->lines.in, counter, least)) return;
    watch_word("an OpenSHMEM barrier or collective to hear from", group_pe(of, member), (const void *)counter,
               sizeof *counter, SHMEM_CMP_GE, least);
}

inline void group_await(const group *of, int member, int round, channel kind)
{
    await_counter(of, member, &my_line(of, round)->signals[kind],
                  of->used ? ++of->used->taken[round][kind] : 1);
    if (of->used) return;
    place mine = place_of_signal(of, of->me, round, kind);
    update_fetch(&mine, sizeof(uint64_t), RMA_SUM, UINT64_MAX); /* the next signal may be in already */
}

/* Dissemination: after round k, a member has heard from the 2^(k+1) - 1 before it. */
void group_sync(const group *of)
{
    if (job_excused()) return;
    if (of->size == 1) rma_push(job.context);
    for (int round = 0; (of->size - 1) >> round; round++) {
        int ahead = of->me - of->size + (1 << round);
        group_signal(of, ahead < 0 ? ahead + of->size : ahead, round, RING, NULL, NULL, 0);
        int behind = of->me - (1 << round);
        group_await(of, behind < 0 ? behind + of->size : behind, round, RING);
    }
}

/* One exchange of letters. */
typedef struct mail {
    const group *of;
    int first_line;
    uint64_t stamp;
    size_t bytes;
} mail;

static inline mail mail_open(const group *of, size_t bytes)
{
    if (UNLIKELY(job.departed)) job_divert();
    /* Programs reuse a pSync without a barrier between, so its lines alternate too. */
    if (!of->used) {
        int rounds = rounds_of(of->size);
        return (mail){of, 2 * rounds <= MOST_ROUNDS && active_set_count_exchange(of) % 2 ? rounds : 0, 1,
                      bytes};
    }
    uint64_t stamp = ++of->used->exchanges;
    return (mail){of, stamp % 2 ? 0 : rounds_of(of->size), stamp, bytes};
}

static inline void mail_send(mail post, int member, int round, const void *letter)
{
    place to = place_in_line(post.of, member, post.first_line + round, offsetof(line, letter));
    place stamp = place_in_line(post.of, member, post.first_line + round, offsetof(line, stamp));
    if (to.in->direct) {
        memcpy(place_pointer(to), letter, LETTER_BYTES);
        update_direct(place_pointer(stamp), sizeof post.stamp, RMA_REPLACE, post.stamp, false);
    } else {
        transfer_put_signal(&to, letter, post.bytes, &stamp, post.stamp, RMA_REPLACE, BLOCKING);
    }
    rma_push(job.context);
}

/* Letters are kept in buffers of LETTER_BYTES, so that copies have a fixed size. */
static inline void mail_receive(mail post, int member, int round, void *letter)
{
    line *box = my_line(post.of, post.first_line + round);
    await_counter(post.of, member, &box->stamp, post.stamp);
    memcpy(letter, box->letter, LETTER_BYTES);
    if (post.of->used) return;
    memset(box->letter, 0, LETTER_BYTES);
    atomic_store_explicit(&box->stamp, 0, memory_order_release); /* the next letter lands after the zeroes */
}

/* Recursive doubling. The lower member's values are always the left operand, so all get the same bits. */
void group_reduce_small(const group *of, void *values, size_t count, size_t size, rma_type type, rma_op op)
{
    pairing folded = pairing_of(of);
    mail post = mail_open(of, count * size);
    _Alignas(max_align_t) char letters[2][CACHE_LINE] = {0};
    char *mine = memcpy(letters[0], values, post.bytes), *other = letters[1];
    if (folded.player < 0) {
        mail_send(post, of->me - 1, 0, mine);
        mail_receive(post, of->me - 1, 0, mine);
    } else {
        for (int round = !folded.paired; round <= folded.last; round++) {
            int partner = round ? pairing_partner(folded, round) : of->me + 1;
            if (round) mail_send(post, partner, round, mine);
            mail_receive(post, partner, round, other);
            char *left = partner < of->me ? other : mine;
            other = partner < of->me ? mine : other;
            mine = left;
            must(rma_reduce_local(mine, other, (int64_t)count, type, op));
        }
        if (folded.paired) mail_send(post, of->me + 1, 0, mine);
    }
    memcpy(values, mine, post.bytes);
}

void group_measure(const group *of, size_t bytes, extents *found)
{
    enum { TOTAL, OFFSET, WORDS = LETTER_BYTES / sizeof(size_t) };
    pairing folded = pairing_of(of);
    mail post = mail_open(of, 2 * sizeof(size_t));
    size_t sum[WORDS] = {bytes}, other[WORDS], below[MOST_ROUNDS];
    if (folded.player < 0) {
        mail_send(post, of->me - 1, 0, sum);
        mail_receive(post, of->me - 1, 0, sum);
        found->offset = sum[OFFSET];
        found->total = sum[TOTAL];
        return;
    }
    found->offset = 0;
    for (int round = !folded.paired; round <= folded.last; round++) {
        int partner = round ? pairing_partner(folded, round) : of->me + 1;
        if (round) mail_send(post, partner, round, sum);
        mail_receive(post, partner, round, other);
        found->mine[round] = sum[TOTAL];
        below[round] = found->offset;
        sum[TOTAL] += other[TOTAL];
        if (partner < of->me) found->offset += other[TOTAL];
    }
    for (int round = 1; round <= folded.last; round++) found->from[round] = found->offset - below[round];
    found->total = sum[TOTAL];
    sum[OFFSET] = found->offset + bytes;
    if (folded.paired) mail_send(post, of->me + 1, 0, sum);
}
