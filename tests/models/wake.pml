/* Sleep and wake-up: shm_commit(), shm_arm() and the ring in src/transport/shm, the thread of
 * src/runtime/progress.c, and its turn and a program's poll in src/channel/poll.c.
 *
 * A peer sends two messages. A thread of the program polls or buffers an operation twice, and then
 * computes for ever, or destroys the context. The two stores that the fences order wait in a store buffer,
 * as they may on any CPU. Time is left open: a tick may come and a note of polling may age at any moment.
 *
 * Checked: when nothing can move any more, no message and no buffered work is left, or else the context
 * was destroyed and its thread has ended.
 *
 * BROKEN NO_FENCE_IN_COMMIT: assertion violated
 * BROKEN NO_FENCE_IN_ARM: assertion violated
 * BROKEN NO_TICK_AFTER_WORK: assertion violated
 * BROKEN NO_TICK_AFTER_DISARM: assertion violated
 */
byte ring, ring_stored;     /* messages that the reader can see, and those in the writer's store buffer */
bool asleep, asleep_stored; /* likewise */
bool socket;                /* holds a wake-up */
bool locked, armed;
bool pending; /* an open batch, or other work that no descriptor announces */
bool ticking, timer_running, timer_readable;
bool polled_lately, stopping, stopped;

active proctype hardware() {
end:
    do
    :: d_step { ring_stored > 0; ring_stored--; ring++ }
    :: d_step { asleep_stored; asleep_stored = false; asleep = true }
    :: d_step { timer_running; timer_running = false; timer_readable = true }
    :: d_step { polled_lately; polled_lately = false }
    od
}

inline lock() { d_step { !locked; locked = true } }
inline unlock() { d_step { !asleep_stored; locked = false } } /* a release */

/* Setting a timerfd forgets a tick that has not been read. */
inline timer_set() { d_step { timer_running = true; timer_readable = false } }

inline progress_soon() {
    if
    :: atomic { !ticking -> ticking = true }; timer_set()
    :: ticking
    fi
}

active proctype peer() {
    byte sent;
    bool wakes;
    do
    :: sent < 2 ->
        d_step { ring_stored++; sent++ }
#ifndef NO_FENCE_IN_COMMIT
        ring_stored == 0;
#endif
        if
        :: asleep -> d_step { ring_stored == 0; wakes = asleep; asleep = false }
        :: else
        fi;
        d_step { socket = socket || wakes; wakes = false }
    :: true -> break
    od
}

/* poll_round(). It looks at the sockets only now and then, and takes only some of the messages. */
inline poll_round(must_look) {
    if
    :: d_step { worked = socket; socket = false }
    :: d_step { !must_look; worked = false }
    fi;
    if
    :: d_step { ring > 0; ring--; worked = true }
    :: ring == 0
    fi;
    if /* the peer may have no room for it yet */
    :: d_step { pending; pending = false; worked = true }
    :: true
    fi
}

active proctype program() {
    byte calls;
    bool worked;
    do
    :: calls < 2 ->
        lock();
        calls++;
        if
        :: progress_soon(); pending = true /* channel_try_admit() and channel_append() */
        :: poll_round(false);              /* context_poll() */
            if
            :: polled_lately = true;
                if
                :: ticking -> timer_set()
                :: true
                fi
            :: true
            fi;
            if
            :: armed ->
#ifndef NO_TICK_AFTER_DISARM
                progress_soon();
#endif
                d_step { asleep = false; armed = false }
            :: true
            fi;
            if
#ifdef NO_TICK_AFTER_WORK
            :: pending -> progress_soon()
#else
            :: pending || worked && armed -> progress_soon()
#endif
            :: else
            fi;
            worked = false
        fi;
        unlock()
    :: true -> break
    od;
    if
    :: stopping = true; timer_set()
    :: true
    fi
}

#define ARMED 0
#define UNSETTLED 1
#define LEFT 2

inline serve() {
    lock();
    do
    :: poll_round(events);
        events = false;
        if
        :: !worked -> /* arm_all() */
            d_step { armed = true; events = socket }
            if
            :: !events ->
                asleep_stored = true;
#ifndef NO_FENCE_IN_ARM
                !asleep_stored;
#endif
                if
                :: ring == 0 -> outcome = (pending -> UNSETTLED : ARMED); unlock(); break
                :: else
                fi
            :: else
            fi
        :: else -> worked = false
        fi;
        if
        :: unlock();
            if
            :: polled_lately || stopping -> outcome = LEFT; break
            :: else -> lock()
            fi
        :: true
        fi
    od
}

active proctype progress() {
    byte outcome;
    bool worked, events;
    do
    :: stopping -> break
    :: else ->
        if
        :: polled_lately || stopping || locked -> outcome = LEFT
        :: !polled_lately && !stopping -> serve()
        fi;
        if
        :: outcome != ARMED -> progress_soon()
        :: else
        fi;
        if
        :: stopping -> break
        :: else
        fi;
        /* poll() returns only for what is still readable when this thread gets to run. */
end:    if
        :: timer_readable ->
            if
            :: atomic { timer_readable -> timer_readable = false }; ticking = false
            :: !timer_readable
            fi
        :: outcome != LEFT && socket && !timer_readable
        fi;
        outcome = ARMED
    od;
    stopped = true
}

active proctype judge() {
    timeout -> assert((stopping -> stopped : ring == 0 && !pending))
}
