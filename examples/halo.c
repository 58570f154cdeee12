/* Heat spreading over a periodic grid, cut into one tile for each rank. At each step a rank puts its
 * four edges straight into its neighbours' halos, with a subarray layout on each side and no packing.
 * The result is compared with the same steps taken on one undivided grid.
 *
 *     rmarun -n 4 halo
 */
#include "must.h"

enum { TILE = 96, SIDE = TILE + 2, STEPS = 100 };
enum { UP, DOWN, LEFT, RIGHT, DIRECTIONS };

typedef double tile[SIDE][SIDE]; /* with a halo of one cell */

typedef struct edge {
    int neighbour;
    rma_layout *mine, *theirs;
} edge;

static double initial(int y, int x)
{
    return (y * 31 + x * 17) % 101;
}

static double relax(double up, double down, double left, double right)
{
    return (up + down + left + right) / 4;
}

static rma_layout *box(int64_t y, int64_t x, int64_t height, int64_t width)
{
    const int64_t sizes[] = {SIDE, SIDE}, subsizes[] = {height, width}, starts[] = {y, x};
    rma_layout *layout;
    MUST(rma_layout_subarray(2, sizes, subsizes, starts, RMA_ORDER_C, rma_layout_of(RMA_DOUBLE), &layout));
    return layout;
}

/* Counts the cells of the tile at (top, left) that differ from those of the undivided grid. */
static int differences(tile result, int top, int left, int height, int width)
{
    double(*grid)[height][width] = calloc(2, sizeof *grid);
    if (!grid) exit(EXIT_FAILURE);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) grid[0][y][x] = initial(y, x);
    for (int step = 0; step < STEPS; step++) {
        double(*now)[width] = grid[step % 2], (*next)[width] = grid[1 - step % 2];
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                next[y][x] = relax(now[y ? y - 1 : height - 1][x], now[y + 1 < height ? y + 1 : 0][x],
                                   now[y][x ? x - 1 : width - 1], now[y][x + 1 < width ? x + 1 : 0]);
    }
    int count = 0;
    for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++) count += result[y + 1][x + 1] != grid[STEPS % 2][top + y][left + x];
    free(grid);
    return count;
}

int main(void)
{
    rma_team *world;
    MUST(rma_init(&world));
    int rank = rma_team_rank(world), size = rma_team_size(world);
    int rows = 1;
    for (int n = 2; n * n <= size; n++)
        if (size % n == 0) rows = n;
    int columns = size / rows, row = rank / columns, column = rank % columns;

    const edge edges[DIRECTIONS] = {
        [UP] = {(rank + size - columns) % size, box(1, 1, 1, TILE), box(TILE + 1, 1, 1, TILE)},
        [DOWN] = {(rank + columns) % size, box(TILE, 1, 1, TILE), box(0, 1, 1, TILE)},
        [LEFT] = {row * columns + (column + columns - 1) % columns, box(1, 1, TILE, 1),
                  box(1, TILE + 1, TILE, 1)},
        [RIGHT] = {row * columns + (column + 1) % columns, box(1, TILE, TILE, 1), box(1, 0, TILE, 1)},
    };

    /* Steps alternate between two tiles, so a neighbour that is a step ahead writes the other halo. */
    tile *tiles;
    rma_win *win;
    MUST(rma_win_allocate(world, 2 * sizeof(tile), NULL, &tiles, &win));
    for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++) tiles[0][y + 1][x + 1] = initial(row * TILE + y, column * TILE + x);

    for (int step = 0; step < STEPS; step++) {
        double(*now)[SIDE] = tiles[step % 2], (*next)[SIDE] = tiles[1 - step % 2];
        for (int d = 0; d < DIRECTIONS; d++) {
            rma_remote halo = {edges[d].neighbour, step % 2 * (int64_t)sizeof(tile), 1, edges[d].theirs};
            MUST(rma_put_layout(win, &halo, &(rma_local){now, 1, edges[d].mine}, NULL));
        }
        MUST(rma_fence(win));
        for (int y = 1; y <= TILE; y++)
            for (int x = 1; x <= TILE; x++)
                next[y][x] = relax(now[y - 1][x], now[y + 1][x], now[y][x - 1], now[y][x + 1]);
    }

    int wrong = differences(tiles[STEPS % 2], row * TILE, column * TILE, rows * TILE, columns * TILE);
    if (rank == 0 || wrong)
        printf("halo: %d steps on %d x %d tiles of %d x %d cells; %d cells of rank %d differ from a serial "
               "run\n",
               STEPS, rows, columns, TILE, TILE, wrong, rank);
    for (int d = 0; d < DIRECTIONS; d++) {
        rma_layout_free(edges[d].mine);
        rma_layout_free(edges[d].theirs);
    }
    MUST(rma_win_free(win));
    MUST(rma_finalize(world));
    return wrong != 0;
}
