/* A first program: each rank writes its number into the next rank's memory.
 *
 *     rmarun -n 4 hello
 */
#include <rma/rma.h>
#include <stdio.h>

static int fail(void)
{
    fprintf(stderr, "hello: %s\n", rma_last_error());
    return 1;
}

int main(void)
{
    rma_team *world;
    rma_win *win;
    int *inbox;
    if (rma_init(&world) || rma_win_allocate(world, sizeof *inbox, NULL, &inbox, &win)) return fail();
    int rank = rma_team_rank(world), size = rma_team_size(world);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;

    int greeting = 100 + rank;
    if (rma_put(win, next, 0, &greeting, sizeof greeting) || rma_flush(win, next)) return fail();
    if (rma_barrier(world)) return fail();

    printf("hello: rank %d of %d got %d from rank %d\n", rank, size, *inbox, previous);
    int wrong = *inbox != 100 + previous;
    return rma_win_free(win) || rma_finalize(world) ? fail() : wrong;
}
