/* The lock word of src/window/control.h, for the two models of window locks. Each statement is one atomic
 * access of the code. A process that uses it declares a claim named `mine`. */
#define SHARED 0
#define EXCLUSIVE 1
#define PASSING 2

#define HELD_EXCLUSIVELY 255

typedef lock_word { byte holders, tickets, turn }
typedef claim { byte mode, ticket; bool queued, granted }

lock_word word[2];
byte readers[2], writers[2]; /* who is inside; not part of the code */

#define can_take(t) (word[t].holders == 0 || mine.mode != EXCLUSIVE && word[t].holders != HELD_EXCLUSIVELY)
#ifdef LOCK_ALL_QUEUES
#define passes false
#else
#define passes (mine.mode == PASSING)
#endif

/* A failed try changes nothing, so a claim need not be tried again before this holds. */
#define worth_trying(t) ((passes || word[t].turn == mine.ticket) && can_take(t))

/* Only its compare-and-swap has an effect, and that fails only if the word is in the way. */
inline lock_word_take(t) {
    d_step {
        mine.granted = can_take(t);
        if
        :: mine.granted -> word[t].holders = (mine.mode == EXCLUSIVE -> HELD_EXCLUSIVELY : word[t].holders + 1)
        :: else
        fi
    }
}

inline lock_word_try(t) {
    if
    :: passes -> lock_word_take(t)
    :: !passes && !mine.queued ->
#ifdef NEWCOMERS_PASS
        lock_word_take(t);
#else
        mine.ticket = word[t].tickets;
        if
        :: mine.ticket == word[t].turn -> lock_word_take(t)
        :: else
        fi;
#endif
        if
        :: !mine.granted -> d_step { mine.ticket = word[t].tickets; word[t].tickets++; mine.queued = true }
        :: else
        fi
    :: else
    fi;
    if
    :: mine.queued && word[t].turn == mine.ticket ->
        lock_word_take(t);
        if
        :: mine.granted -> word[t].turn = mine.ticket + 1
        :: else
        fi
    :: else
    fi
}

inline lock_word_release(t, held) {
    word[t].holders = (held == EXCLUSIVE -> 0 : word[t].holders - 1)
}

inline claim_begin(wanted) {
    d_step { mine.mode = wanted; mine.ticket = 0; mine.queued = false; mine.granted = false }
}

/* take() in src/window/lock.c. */
inline take(t) {
    do
    :: lock_word_try(t);
        if
        :: mine.granted -> break
        :: else -> worth_trying(t)
        fi
    od
}

inline enter(t, held) {
    d_step {
        assert(writers[t] == 0 && (held != EXCLUSIVE || readers[t] == 0));
        if
        :: held == EXCLUSIVE -> writers[t]++
        :: else -> readers[t]++
        fi
    }
}

inline leave(t, held) {
    d_step {
        if
        :: held == EXCLUSIVE -> writers[t]--
        :: else -> readers[t]--
        fi
    }
}
