/* Opens and closes targets' fast paths, and closes them all when the process loads a GPU driver.
 *
 * The fast paths touch the caller's buffers with the CPU and ask nothing about them. Once a buffer may be a
 * device's, calls must take the slow path, which asks. */
#include "window/staging.h"

/* Not a context's lock, since the thread that loads the driver may hold one: UCX loads it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static target *guarded; /* the open targets that a driver would close */

static void set_sizes(target *to, uint64_t copy, uint64_t update)
{
    atomic_store_explicit(&to->open_copy, copy, memory_order_release);
    atomic_store_explicit(&to->open_update, update, memory_order_release);
    atomic_store_explicit(&to->open_words, update < 8 ? 0 : update - 7, memory_order_release);
}

static void close_all(void)
{
    pthread_mutex_lock(&lock);
    while (guarded) {
        target *to = guarded;
        set_sizes(to, 0, 0);
        DL_DELETE2(guarded, to, gate_prev, gate_next);
        to->gate_prev = NULL;
    }
    pthread_mutex_unlock(&lock);
}

void gate_watch(void)
{
    memory_watch(close_all);
}

void gate_set(target *to, uint64_t bytes)
{
    const window *shared = to->handle->window;
    pthread_mutex_lock(&lock);
    if (to->gate_prev) DL_DELETE2(guarded, to, gate_prev, gate_next);
    to->gate_prev = NULL;
    if (staging_possible(shared)) bytes = 0;
    if (bytes && window_takes_devices(shared)) DL_APPEND2(guarded, to, gate_prev, gate_next);
    set_sizes(to, bytes, shared->flags & RMA_WIN_NIC_ATOMICS ? 0 : bytes);
    pthread_mutex_unlock(&lock);
}
