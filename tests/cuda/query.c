/* Prints the macro and the queries' answers, for the script `capability` to judge. With an argument, it
 * prints instead what a put from a device returns. */
#include "gpu.h"

#include <rma/rma.h>
#include <stdio.h>

static int put_from_device(void)
{
    rma_team *world;
    rma_win *win;
    long *word;
    if (rma_init(&world) != RMA_OK || rma_win_allocate(world, sizeof *word, NULL, &word, &win) != RMA_OK)
        return 1;
    rma_status status = rma_put(win, 0, 0, word, sizeof *word);
    if (status == RMA_OK) status = rma_put(win, 0, 0, gpu_clone(&(long){42}, sizeof *word), sizeof *word);
    printf("%ld %s\n", *word, status == RMA_OK ? "done" : rma_last_error());
    return rma_finalize(world) != RMA_OK;
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1) return put_from_device();
    printf("macro=%d built=%d loaded=%d", RMA_CUDA_AWARE_SUPPORT, rma_cuda_aware_support(),
           rma_cuda_loaded());
    printf(" usable=%d", rma_cuda_usable() == RMA_OK);
    printf(" loaded=%d\n", rma_cuda_loaded());
    return 0;
}
