/* Calls that threads may make at the same time. The pauses only make the awkward order likely. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PAUSE_US = 20000 };

static void *close_window(void *window)
{
    window_close(window);
    return NULL;
}

TEST(a_window_is_freed_while_its_communicator_makes_another)
{
    struct window old = window_open(ALLOCATE, 8);
    pthread_t thread = 0;
    bool early = rank == 0;
    if (early) {
        pthread_create(&thread, NULL, close_window, &old);
        usleep(PAUSE_US);
    }
    struct window made = window_open(ALLOCATE, 8);
    if (early)
        pthread_join(thread, NULL);
    else
        window_close(&old);
    window_close(&made);
}

/* Rank 0 frees both windows at once, and must keep the second while the others still use it. */
TEST(freeing_one_window_does_not_end_the_wait_for_another)
{
    struct window first = window_open(CREATE, sizeof(int));
    struct window second = window_open(CREATE, sizeof(int));
    if (rank == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, close_window, &second);
        usleep(PAUSE_US);
        window_close(&first);
        pthread_join(thread, NULL);
        return;
    }
    int seen = -1;
    window_close(&first);
    usleep(2 * PAUSE_US);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, second.win);
    MPI_Get(&seen, 1, MPI_INT, 0, 0, 1, MPI_INT, second.win);
    CHECK_CLASS(MPI_Win_unlock(0, second.win), MPI_SUCCESS);
    CHECK_EQUAL(seen, 0);
    window_close(&second);
}

enum { SETTERS = 3, VALUES = 20 };

struct setter {
    pthread_t thread;
    MPI_Win win;
    int key;
    atomic_int deletions[VALUES];
};

static int count_deletion(MPI_Win win, int key, void *counter, void *state)
{
    (void)win, (void)key, (void)state;
    usleep(100);
    ++*(atomic_int *)counter;
    return MPI_SUCCESS;
}

static void *set_values(void *argument)
{
    struct setter *setter = argument;
    for (int i = 0; i < VALUES; i++) {
        void *value = NULL;
        int found = 0;
        CHECK_CLASS(MPI_Win_set_attr(setter->win, setter->key, &setter->deletions[i]), MPI_SUCCESS);
        MPI_Win_get_attr(setter->win, setter->key, &value, &found);
        CHECK(found && value);
    }
    return NULL;
}

TEST(threads_replace_one_attribute_and_each_value_is_deleted_once)
{
    struct window w = window_open(CREATE, 8);
    struct setter setters[SETTERS];
    int key = MPI_KEYVAL_INVALID;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    for (int i = 0; i < SETTERS; i++) {
        setters[i] = (struct setter){.win = w.win, .key = key};
        pthread_create(&setters[i].thread, NULL, set_values, &setters[i]);
    }
    for (int i = 0; i < SETTERS; i++) pthread_join(setters[i].thread, NULL);
    window_close(&w);
    MPI_Win_free_keyval(&key);
    for (int i = 0; i < SETTERS * VALUES; i++) CHECK_EQUAL(setters[i / VALUES].deletions[i % VALUES], 1);
}

/* As a library's one function for tidying up does, whether the program or MPI_Win_free calls it. */
static int delete_again(MPI_Win win, int key, void *counter, void *state)
{
    (void)state;
    CHECK_EQUAL(++*(int *)counter, 1);
    return MPI_Win_delete_attr(win, key);
}

TEST(a_callback_that_deletes_its_own_attribute_runs_once)
{
    struct window w = window_open(CREATE, 8);
    int key = MPI_KEYVAL_INVALID;
    int deletions = 0;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, delete_again, &key, NULL);
    MPI_Win_set_attr(w.win, key, &deletions);
    window_close(&w);
    MPI_Win_free_keyval(&key);
    CHECK_EQUAL(deletions, 1);
}
