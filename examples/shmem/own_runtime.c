/* A small PGAS runtime on librma: a matrix distributed in blocks of rows, with get, put and accumulate of
 * patches. It starts its own processes and brings its own allgather, so it needs no launcher. */
#include <pthread.h>
#include <rma/rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RANKS = 3, BLOCK_ROWS = 4, COLUMNS = 10, ROW_BYTES = COLUMNS * sizeof(double) };

static void must(rma_status status)
{
    if (status == RMA_OK) return;
    fprintf(stderr, "%s\n", rma_last_error());
    exit(1);
}

/* The runtime's own way to talk: a board that its processes inherit. */
typedef struct board {
    pthread_barrier_t barrier;
    char bytes[1 << 16];
} board;

static int rank;

static int allgather(const void *mine, void *all, size_t bytes, void *argument)
{
    board *shared = argument;
    if (bytes > sizeof shared->bytes / RANKS) return -1;
    memcpy(shared->bytes + (size_t)rank * bytes, mine, bytes);
    pthread_barrier_wait(&shared->barrier);
    memcpy(all, shared->bytes, RANKS * bytes);
    pthread_barrier_wait(&shared->barrier);
    return 0;
}

typedef struct matrix {
    rma_win *win;
    int64_t offset; /* of every rank's block */
} matrix;

typedef struct patch {
    int64_t row, column, rows, columns;
} patch;

typedef enum action { GET, PUT, ACCUMULATE } action;

/* Moves a patch to or from a dense buffer, with one operation for each rank that owns some of it. */
static void move(matrix whole, action what, patch part, double *buffer)
{
    const rma_layout *element = rma_layout_of(RMA_DOUBLE);
    for (int64_t row = part.row, end = row + part.rows, rows; row < end; row += rows) {
        rows = BLOCK_ROWS - row % BLOCK_ROWS;
        if (rows > end - row) rows = end - row;
        rma_layout *piece;
        must(rma_layout_vector(rows, part.columns, ROW_BYTES, element, &piece));
        int64_t offset = whole.offset + row % BLOCK_ROWS * ROW_BYTES + part.column * (int64_t)sizeof(double);
        rma_remote there = {(int)(row / BLOCK_ROWS), offset, 1, piece};
        rma_local here = {buffer + (row - part.row) * part.columns, rows * part.columns, element};
        if (what == GET) must(rma_get_layout(whole.win, &there, &here, NULL));
        if (what == PUT) must(rma_put_layout(whole.win, &there, &here, NULL));
        if (what == ACCUMULATE) must(rma_accumulate_layout(whole.win, &there, &here, RMA_SUM, NULL));
        rma_layout_free(piece);
    }
    must(rma_flush_local_all(whole.win));
}

static int work(board *shared)
{
    rma_context *context;
    rma_team *team;
    rma_heap *heap;
    matrix whole;
    double *base;
    must(rma_context_create(NULL, &context));
    must(rma_team_create(context, rank, RANKS, allgather, shared, &team));
    must(rma_win_allocate(team, 1 << 20, NULL, &base, &whole.win));
    must(rma_heap_create(whole.win, &heap));
    must(rma_heap_alloc(heap, BLOCK_ROWS * ROW_BYTES, 64, &whole.offset));

    /* Rank 0 writes a patch that spans all blocks, every rank adds to it, and every rank reads it. */
    patch middle = {.row = 2, .column = 3, .rows = 8, .columns = 5};
    double values[8 * 5], sums[8 * 5];
    for (int i = 0; i < 8 * 5; i++) values[i] = i;
    if (rank == 0) move(whole, PUT, middle, values);
    must(rma_fence(whole.win));
    move(whole, ACCUMULATE, middle, values);
    must(rma_fence(whole.win));
    move(whole, GET, middle, sums);
    int wrong = 0;
    for (int i = 0; i < 8 * 5; i++) wrong += sums[i] != (RANKS + 1) * i;
    printf("rank %d: %d wrong\n", rank, wrong);

    rma_heap_destroy(heap);
    must(rma_win_free(whole.win));
    must(rma_barrier(team));
    must(rma_context_destroy(context));
    return wrong != 0;
}

int main(void)
{
    board *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) return 1;
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &attributes, RANKS);
    for (rank = 0; rank < RANKS; rank++) {
        pid_t child = fork();
        if (child <= 0) return child < 0 ? 1 : work(shared);
    }
    int failed = 0;
    for (int status; wait(&status) > 0;) failed |= status != 0;
    return failed;
}
