/* Counts the primes below two million. Each rank owns a share of the tasks and a counter of those
 * handed out. The shares are uneven in cost, so a rank that runs out draws from the others' counters,
 * with no help from their owners.
 *
 *     rmarun -n 4 work_stealing
 */
#include "must.h"

#include <inttypes.h>

enum { TASKS = 1000, NUMBERS_PER_TASK = 2000, PRIMES_BELOW_TWO_MILLION = 148933 };

/* The words of each rank's window. The totals are kept on rank 0. */
enum { HANDED_OUT, PRIMES, DONE, STOLEN, WORDS };

static int64_t count_primes(int64_t task)
{
    int64_t count = 0;
    for (int n = (int)task * NUMBERS_PER_TASK; n < (task + 1) * NUMBERS_PER_TASK; n++) {
        bool prime = n == 2 || (n > 2 && n % 2);
        for (int divisor = 3; prime && divisor * divisor <= n; divisor += 2) prime = n % divisor;
        count += prime;
    }
    return count;
}

/* Takes the next task of `owner`; -1 if it has none left. */
static int64_t draw(rma_win *win, int owner, int size)
{
    int64_t one = 1, handed_out;
    MUST(rma_fetch_op(win, owner, HANDED_OUT * sizeof one, &one, &handed_out, RMA_INT64, RMA_SUM));
    MUST(rma_flush_local(win, owner));
    int64_t task = (int64_t)TASKS * owner / size + handed_out;
    return task < (int64_t)TASKS * (owner + 1) / size ? task : -1;
}

int main(void)
{
    rma_team *world;
    rma_win *win;
    int64_t *words, mine[WORDS] = {0};
    MUST(rma_init(&world));
    MUST(rma_win_allocate(world, sizeof mine, NULL, &words, &win));
    int rank = rma_team_rank(world), size = rma_team_size(world);

    for (int distance = 0; distance < size; distance++) {
        for (int64_t task; (task = draw(win, (rank + distance) % size, size)) >= 0;) {
            mine[PRIMES] += count_primes(task);
            mine[DONE]++;
            mine[STOLEN] += distance > 0;
        }
    }
    MUST(rma_accumulate(win, 0, PRIMES * sizeof *mine, &mine[PRIMES], WORDS - PRIMES, RMA_INT64, RMA_SUM));
    MUST(rma_fence(win));

    bool wrong = rank == 0 && (words[PRIMES] != PRIMES_BELOW_TWO_MILLION || words[DONE] != TASKS);
    if (rank == 0)
        printf("work_stealing: %d ranks found %" PRId64 " primes in %" PRId64 " tasks, %" PRId64
               " of them stolen: %s\n",
               size, words[PRIMES], words[DONE], words[STOLEN], wrong ? "WRONG" : "right");
    MUST(rma_win_free(win));
    MUST(rma_finalize(world));
    return wrong;
}
