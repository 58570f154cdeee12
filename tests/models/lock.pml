/* One window lock: both ends of src/protocol/lock.c.
 *
 * Two ranks on the owner's node work on the word themselves. A third asks by message. Its access and its
 * unlock ride along unless the grant has come, or it withdraws a share as lock-all does. Each chooses any mode.
 *
 * Checked: exclusion, for riders too; no exclusive claim passes one that was queued before it began; and
 * everyone finishes, with the word free.
 *
 * BROKEN NEWCOMERS_PASS: assertion violated
 * BROKEN RIDERS_DO_NOT_WAIT: assertion violated
 * BROKEN GRANT_BEFORE_RIDERS: assertion violated
 * BROKEN WITHDRAWAL_ALWAYS_RELEASES: assertion violated
 */
#include "lock_word.pml"

mtype = { LOCK, ACCESS, UNLOCK, GRANT }
chan requests = [3] of { mtype, byte, bool }; /* the kind, the mode, and FORM_PIGGYBACKED */
chan riders = [3] of { mtype, byte };
chan backlog = [4] of { mtype, byte };
chan aside = [4] of { mtype, byte };
chan grants = [1] of { mtype };
byte unserved; /* requests that the origin has no acknowledgement for */
byte accesses, finished;

#define choose_mode() if :: mode = SHARED :: mode = EXCLUSIVE fi

/* All who had a ticket when the claim began have had their turn. */
#define served_in_turn (mine.mode == SHARED || word[0].turn >= ahead)

active [2] proctype neighbour() {
    claim mine;
    byte mode, ahead;
    atomic { choose_mode(); claim_begin(mode); ahead = word[0].tickets }
    take(0);
    atomic { assert(served_in_turn); ahead = 0; enter(0, mode) }
    atomic { leave(0, mode); lock_word_release(0, mode); finished++ }
}

inline send(kind) {
    atomic {
        if
        :: grants ? GRANT -> requested = false
        :: true
        fi;
        requests ! kind, mode, requested;
        unserved++
    }
}

active proctype remote() {
    byte mode;
    bool requested;
    atomic { choose_mode(); requests ! LOCK, mode, false; unserved++; requested = true }
    if
    :: send(ACCESS); send(UNLOCK)
    :: mode == SHARED -> atomic { requests ! UNLOCK, mode, false; unserved++; accesses++ }
    fi;
    /* The flush waits for the acknowledgement, and for the grant. */
    if
    :: requested -> grants ? GRANT
    :: else
    fi;
    atomic { unserved == 0; assert(accesses == 1) }
    finished == 2 && empty(backlog);
    assert(word[0].holders == 0 && word[0].turn == word[0].tickets)
}

inline move_all(from, to) {
    do
    :: from ? kind, mode -> to ! kind, mode
    :: empty(from) -> break
    od
}

/* waiter_grant() */
inline grant_waiter() {
    waiting = false;
    told = len(riders) + 1;
    move_all(backlog, aside);
#ifdef GRANT_BEFORE_RIDERS
    backlog ! GRANT, 0;
    move_all(riders, backlog);
#else
    move_all(riders, backlog);
    backlog ! GRANT, 0;
#endif
    move_all(aside, backlog)
}

#ifdef WITHDRAWAL_ALWAYS_RELEASES
#define is_counted true
#else
#define is_counted (!waiting || mine.entered)
#endif

inline serve() {
    if
    :: kind == LOCK ->
        atomic { claim_begin(mode); ahead = word[0].tickets }
        lock_word_try(0);
        if
        :: mine.granted -> atomic { assert(served_in_turn); grants ! GRANT }
        :: else -> waiting = true
        fi
    :: kind == ACCESS -> enter(0, mode); atomic { leave(0, mode); accesses++ }
    :: kind == UNLOCK ->
        if
        :: is_counted -> lock_word_release(0, mode)
        :: else
        fi;
        if
        :: waiting -> atomic { grant_waiter() }
        :: else
        fi
    :: kind == GRANT -> grants ! GRANT
    fi
}

#ifdef RIDERS_DO_NOT_WAIT
#define parks false
#else
#define parks (rides && waiting)
#endif

active proctype owner() {
    claim mine;
    mtype kind;
    byte mode, ahead, told; /* how many at the head of the backlog count as served already */
    bool rides, waiting;
end:
    do
    :: requests ? kind, mode, rides ->
        if
        :: len(backlog) > 0 -> backlog ! kind, mode
        :: len(backlog) == 0 && parks -> atomic { riders ! kind, mode; unserved-- }
        :: len(backlog) == 0 && !parks -> serve(); unserved--
        fi
    :: backlog ? kind, mode ->
        serve();
        if
        :: told > 0 -> told--
        :: else -> unserved--
        fi
    :: waiting && worth_trying(0) -> /* serve_lock_waiters() */
        lock_word_try(0);
        atomic {
            if
            :: mine.granted -> assert(served_in_turn); grant_waiter()
            :: else
            fi
        }
    od
}
