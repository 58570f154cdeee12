/* Each call moves its data in pieces. While the others read one piece, a rank writes the next in its other
 * slot. */
#include "team/local.h"

#include "team/attach.h"

enum {
    PIECE_MIN = 8 << 10, /* below which a further meeting costs more than the overlap gains */
    WHOLE_MAX = 4 << 10, /* of all slots together, up to which each rank reduces them all itself */
    SLICE_MIN = 1 << 10,
    MEETINGS_MAX = 32, /* that cost as much as a system call for each rank */
};

/* For a call in which some ranks only write and others only read. */
static int64_t pipelined(const board *table, int64_t bytes)
{
    return min64(table->room, max64(PIECE_MIN, round_up(bytes / 8, PIECE_MIN)));
}

/* Writes to the caller's slot. */
static void publish(board *table, char *into, const char *data, int64_t bytes)
{
    if (bytes >= STREAM_MIN && (uintptr_t)into % CACHE_LINE == 0)
        stream_copy(&table->streaming, into, data, (size_t)bytes);
    else
        work_copy(into, data, bytes);
}

/* A slot is written once however many read it, so where all ranks want the same bytes it wins among many. */
static bool is_for_attach(const board *table, int64_t bytes, bool many_readers)
{
    return UNLIKELY(bytes >= ATTACH_MIN) && (!many_readers || table->size <= BOARD_RADIX);
}

rma_status local_broadcast(board *table, uint64_t signature, char *data, int64_t bytes, int root)
{
    bool attached = false;
    if (is_for_attach(table, bytes, true))
        TRY(attach_broadcast(table, signature, data, bytes, root, &attached));
    if (attached) return RMA_OK;
    FOR_EACH_PIECE(bytes, pipelined(table, bytes))
    {
        if (table->me == root) publish(table, board_mine(table, piece), address_at(data, done), piece);
        TRY(board_meet(table, signature));
        if (table->me != root) work_copy(address_at(data, done), board_theirs(table, root, piece), piece);
    }
    return RMA_OK;
}

/* Combines `bytes` from `start` in the first `seats` slots of a meeting of `piece` bytes, in their order. */
static void fold(const board *table, char *into, int seats, int64_t piece, int64_t start, int64_t bytes,
                 const reduction *how)
{
    if (seats) work_copy(into, board_theirs(table, 0, piece) + start, bytes);
    for (int seat = 1; seat < seats; seat++)
        reduction_apply(how, into, board_theirs(table, seat, piece) + start, bytes);
}

/* Each of as many ranks as it takes reduces a slice, and those that want the result collect the slices. */
static rma_status reduce_in_slices(board *table, uint64_t signature, char *result, int64_t piece,
                                   const reduction *how)
{
    int64_t slice =
        min64(piece, round_up(max64(SLICE_MIN, (piece + table->size - 1) / table->size), CACHE_LINE));
    int64_t start = table->me * slice;
    if (start < piece)
        fold(table, board_mine(table, slice), table->size, piece, start, min64(slice, piece - start), how);
    TRY(board_meet(table, signature));
    for (int seat = 0; result && seat * slice < piece; seat++)
        work_copy(result + seat * slice, board_theirs(table, seat, slice),
                  min64(slice, piece - seat * slice));
    return RMA_OK;
}

rma_status local_reduce(board *table, uint64_t signature, const char *source, char *result, int64_t bytes,
                        const reduction *how, int root)
{
    bool wanted = root == EVERY_SEAT || root == table->me;
    FOR_EACH_PIECE(bytes, root == EVERY_SEAT ? table->room : pipelined(table, bytes))
    {
        bool whole =
            table->size == 2 || !piece || (table->size <= BOARD_RADIX && table->size * piece <= WHOLE_MAX);
        bool alone = whole && root == table->me; /* nobody else reads its slot */
        char *into = wanted ? address_at(result, done) : NULL;
        if (alone)
            work_copy(into, address_at(source, done), piece);
        else
            publish(table, board_mine(table, piece), address_at(source, done), piece);
        TRY(board_meet(table, signature));
        for (int seat = 0; alone && seat < table->size; seat++)
            if (seat != root) reduction_apply(how, into, board_theirs(table, seat, piece), piece);
        if (whole && root == EVERY_SEAT) fold(table, into, table->size, piece, 0, piece, how);
        if (!whole) TRY(reduce_in_slices(table, signature, into, piece, how));
    }
    return RMA_OK;
}

rma_status local_scan(board *table, uint64_t signature, const char *source, char *result, int64_t bytes,
                      const reduction *how, bool inclusive)
{
    bool last = table->me + 1 == table->size;
    FOR_EACH_PIECE(bytes, pipelined(table, bytes))
    {
        char *into = address_at(result, done);
        if (!last) publish(table, board_mine(table, piece), address_at(source, done), piece);
        if (inclusive) work_copy(into, address_at(source, done), piece);
        TRY(board_meet(table, signature));
        for (int seat = 0; inclusive && seat < table->me; seat++)
            reduction_apply(how, into, board_theirs(table, seat, piece), piece);
        if (!inclusive) fold(table, into, table->me, piece, 0, piece, how);
    }
    return RMA_OK;
}

rma_status local_gather(board *table, uint64_t signature, const char *mine, char *all, const blocks *sizes,
                        int root)
{
    int64_t largest = sizes->bytes, own = block_bytes(sizes, table->me);
    bool wanted = root == EVERY_SEAT || root == table->me;
    for (int seat = 0; sizes->starts && seat < table->size; seat++)
        largest = max64(largest, block_bytes(sizes, seat));
    /* The caller's block may lie anywhere in the result, where others would overwrite it. */
    if (wanted) work_copy(address_at(all, block_start(sizes, table->me)), mine, own);
    if (wanted) mine = address_at(all, block_start(sizes, table->me));
    bool attached = false;
    if (is_for_attach(table, largest, root == EVERY_SEAT))
        TRY(attach_gather(table, signature, mine, all, sizes, root, &attached));
    if (attached) return RMA_OK;
    FOR_EACH_PIECE(largest, root == EVERY_SEAT ? table->room : pipelined(table, largest))
    {
        if (root != table->me)
            publish(table, board_mine(table, piece), address_at(mine, done), min64(piece, own - done));
        TRY(board_meet(table, signature));
        for (int seat = 0; wanted && seat < table->size; seat++)
            if (seat != table->me)
                work_copy(address_at(all, block_start(sizes, seat) + done), board_theirs(table, seat, piece),
                          min64(piece, block_bytes(sizes, seat) - done));
    }
    return RMA_OK;
}

/* A slot has a piece for each other rank, in their order from the next one on. */
rma_status local_alltoall(board *table, uint64_t signature, const char *source, char *result, int64_t bytes)
{
    int64_t me = table->me, size = table->size;
    work_copy(address_at(result, me * bytes), address_at(source, me * bytes), bytes);
    bool attached = false;
    /* Among many ranks a slot holds little for each, and every piece takes a meeting. */
    if (is_for_attach(table, bytes, false) || bytes > MEETINGS_MAX * table->room / (size - 1))
        TRY(attach_alltoall(table, signature, source, result, bytes, &attached));
    if (attached) return RMA_OK;
    FOR_EACH_PIECE(bytes, table->room / (size - 1))
    {
        int64_t used = (size - 1) * piece;
        for (int64_t i = 1; i < size; i++)
            publish(table, board_mine(table, used) + (i - 1) * piece,
                    address_at(source, (me + i) % size * bytes + done), piece);
        TRY(board_meet(table, signature));
        for (int64_t i = 1; i < size; i++) {
            int seat = (int)((me + size - i) % size);
            work_copy(address_at(result, seat * bytes + done),
                      board_theirs(table, seat, used) + (i - 1) * piece, piece);
        }
    }
    return RMA_OK;
}
