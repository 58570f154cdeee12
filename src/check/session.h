/* The session: the one lock under which a thread does the checker's work, and the thread that does it when
 * the program makes no call. Under it the checker waits only for other processes' handlers, which need no
 * session. */
#pragma once

#include "check/pending.h"

/* Whether the engine's calls on this thread are the checker's own or a handler's, and so pass unseen. */
bool session_passes(void);

/* Between these two they do. */
void session_pass(bool passes);

void session_enter(void);

/* Prints what has been found. */
void session_leave(void);

/* Holds the session to the end of the block. */
#define IN_SESSION bool in_session __attribute__((cleanup(session_end), unused)) = (session_enter(), true)

static inline void session_end(const bool *unused)
{
    (void)unused;
    session_leave();
}

/* For the end of the process: enters for good, unless the session stays taken. */
bool session_enter_last(void);

/* The program has polled its own memory. */
void session_note_poll(void);

/* These need the session. The first starts the thread. */
void session_add(rma_win *win, checked_window *window);
void session_remove(checked_handle *handle);

/* The first handle, from which `hh.next` leads to the others. */
checked_handle *session_handles(void);

/* NULL if the handle is not live. */
checked_handle *session_find(const rma_win *win);

/* The same, and also if calls on it pass unseen. */
checked_handle *session_checked(const rma_win *win);
