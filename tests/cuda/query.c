/* Prints the macro and the queries' answers, for the script `capability` to judge. */
#include <rma/info.h>
#include <stdio.h>

int main(void)
{
    printf("macro=%d built=%d loaded=%d", RMA_CUDA_AWARE_SUPPORT, rma_cuda_aware_support(),
           rma_cuda_loaded());
    printf(" usable=%d", rma_cuda_usable() == RMA_OK);
    printf(" loaded=%d\n", rma_cuda_loaded());
    return 0;
}
