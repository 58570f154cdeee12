/* The checker's outer lock, its table of handles and its thread. */
#include "check/session.h"

#include "base/thread.h"
#include "check/order.h"
#include "check/report.h"

enum { TICK_NS = 5000000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int passing __attribute__((tls_model("initial-exec")));
static atomic_bool polled;
static checked_handle *handles; /* changed under the session and the state lock */

/* Spares most look-ups that lock. A slot is emptied before its handle goes. */
static struct {
    const rma_win *_Atomic win;
    checked_handle *_Atomic handle;
} recent[1024];
#define RECENT(window) recent[hash_word(&(window)) % LENGTH(recent)]

bool session_passes(void)
{
    return passing || thread_in_handler;
}

void session_pass(bool passes)
{
    passing += passes ? 1 : -1;
}

/* The load that ends a loop of polls comes after the loop's last call, so the flags are taken at the next. */
void session_note_poll(void)
{
    polled = true;
}

void session_enter(void)
{
    pthread_mutex_lock(&lock);
    passing++;
    if (!thread_caller.is_library && atomic_exchange(&polled, false)) order_poll_flags();
}

void session_leave(void)
{
    report_print(shadow_is_first);
    vclock *floor = pending_floor();
    shadow_set_floor(floor ? floor : order_now());
    passing--;
    pthread_mutex_unlock(&lock);
}

bool session_enter_last(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += 2;
    if (!passing && pthread_mutex_timedlock(&lock, &deadline) != 0) return false;
    passing++;
    return true;
}

static void *keep_time(void *unused)
{
    thread_caller.is_library = true;
    pthread_setname_np(pthread_self(), "rma-check");
    for (;;) {
        nanosleep(&(struct timespec){0, TICK_NS}, NULL);
        IN_SESSION;
        pending_send(false);
        shadow_tidy();
    }
    return unused;
}

static void pass_in_child(void)
{
    passing++;
    pthread_mutex_init(&check_state_lock, NULL);
}

void session_add(rma_win *win, checked_window *window)
{
    static bool started;
    pthread_t thread;
    if (!started && (thread_start(&thread, keep_time, NULL) != 0 || pthread_detach(thread) != 0 ||
                     pthread_atfork(NULL, NULL, pass_in_child) != 0))
        check_got(NULL);
    started = true;
    STATE_LOCKED;
    checked_handle *made = CHECK_INSERT(handles, win, (checked_handle){.win = win, .window = window});
    DL_APPEND2(window->handles, made, prev_of_window, next_of_window);
}

void session_remove(checked_handle *handle)
{
    STATE_LOCKED;
    RECENT(handle->win).win = NULL;
    DL_DELETE2(handle->window->handles, handle, prev_of_window, next_of_window);
    HASH_DEL(handles, handle);
    free(handle);
}

checked_handle *session_handles(void)
{
    return handles;
}

checked_handle *session_find(const rma_win *win)
{
    checked_handle *found = RECENT(win).handle;
    if (win && RECENT(win).win == win && RECENT(win).handle == found) return found;
    STATE_LOCKED;
    HASH_FIND_WORD(handles, win, found);
    if (!found || RECENT(win).win) return found;
    RECENT(win).handle = found;
    RECENT(win).win = win;
    return found;
}

checked_handle *session_checked(const rma_win *win)
{
    checked_handle *found = session_passes() ? NULL : session_find(win);
    return found && found->window->shadow ? found : NULL;
}
