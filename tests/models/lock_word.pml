/* The words of src/region/lock_word.h, for the models of window locks. Each statement is one atomic access of
 * the code. A process that uses them declares a claim named `mine`. The clock is left out: a share may find
 * the bar down at its first try, and finds it up later. */
#define SHARED 0
#define EXCLUSIVE 1

#define HELD_EXCLUSIVELY 128

typedef lock_word { byte holders, tickets, turn }
typedef claim { byte mode, ticket; bool entered, granted, was_barred }

lock_word word[2];
byte readers[2], writers[2]; /* who is inside; not part of the code */

#define is_exclusive(t) (word[t].holders >= HELD_EXCLUSIVELY)
#define is_barred(t) (word[t].tickets != word[t].turn && !is_exclusive(t))
#ifdef BAR_STAYS_DOWN
#define may_enter(t) (!is_barred(t))
#else
#define may_enter(t) true
#endif

/* A failed try changes nothing, so a claim need not be tried again before this holds. */
#define worth_trying(t) (mine.mode == EXCLUSIVE -> word[t].turn == mine.ticket && word[t].holders == 0 : \
                         (mine.entered -> !is_exclusive(t) : may_enter(t)))

inline lock_word_try_shared(t) {
    if
    :: mine.entered -> mine.granted = !is_exclusive(t)
    :: !mine.entered && !mine.was_barred && is_barred(t) -> mine.was_barred = true
    :: !mine.entered && may_enter(t) ->
        d_step { mine.entered = true; mine.granted = !is_exclusive(t); word[t].holders++ }
    :: else
    fi
}

inline lock_word_seize(t) {
    d_step {
        mine.granted = word[t].holders == 0;
        if
        :: mine.granted -> word[t].holders = HELD_EXCLUSIVELY
        :: else
        fi
    }
}

inline lock_word_try_exclusive(t) {
    if
    :: !mine.entered ->
#ifdef NEWCOMERS_PASS
        lock_word_seize(t);
#else
        mine.ticket = word[t].tickets;
        if
        :: mine.ticket == word[t].turn -> lock_word_seize(t)
        :: else
        fi;
#endif
        if
        :: !mine.granted -> d_step { mine.ticket = word[t].tickets; word[t].tickets++; mine.entered = true }
        :: else
        fi
    :: else
    fi;
    if
    :: mine.entered && word[t].turn == mine.ticket ->
        lock_word_seize(t);
        if
        :: mine.granted -> word[t].turn = mine.ticket + 1
        :: else
        fi
    :: else
    fi
}

inline lock_word_try(t) {
    if
    :: mine.mode == SHARED -> lock_word_try_shared(t)
    :: else -> lock_word_try_exclusive(t)
    fi
}

inline lock_word_release(t, held) {
    d_step {
        assert((held == EXCLUSIVE -> is_exclusive(t) : word[t].holders % HELD_EXCLUSIVELY > 0));
        word[t].holders = word[t].holders - (held == EXCLUSIVE -> HELD_EXCLUSIVELY : 1)
    }
}

inline claim_begin(wanted) {
    d_step {
        mine.mode = wanted; mine.ticket = 0; mine.entered = false; mine.granted = false; mine.was_barred = false
    }
}

/* await_word() in src/protocol/lock.c. */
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

inline lock(t, held) { claim_begin(held); take(t); enter(t, held) }
inline unlock(t, held) { atomic { leave(t, held); lock_word_release(t, held) } }
