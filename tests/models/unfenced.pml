/* Announcements without a fence: guard_announce()'s first half, guard_lock_slowly() and guard_lock_word().
 *
 * One stripe, the owner of a slot, and two threads that run kernels or take the stripe for a word. The owner's
 * stores wait in a buffer, as on x86, until it drains by itself, at an atomic instruction or at a remote fence.
 * guard.pml has the announcements with a fence.
 *
 * Checked: a kernel never runs beside another kernel or an atomic instruction, and nothing deadlocks.
 *
 * BROKEN NO_REMOTE_FENCE: assertion violated
 * BROKEN WORD_LEAVES_IT_FREE: assertion violated
 * BROKEN TEST_BEFORE_ANNOUNCING: assertion violated
 */
#define FREE 0
#define WORD 1
#define KERNEL 2
#define UNFENCED 3

byte stripe = FREE;
bool busy; /* the owner's word, as memory has it */
chan buffer = [3] of { bool };
byte kernels, words; /* who is inside; not part of the code */

inline drain() {
    atomic { do :: nempty(buffer) -> buffer ? busy :: empty(buffer) -> break od }
}

inline seize(state) {
    atomic { stripe == FREE || stripe == UNFENCED; found = stripe; stripe = state }
}

active proctype memory() {
end: do :: buffer ? busy od
}

active proctype owner() {
    bool ok;
    do
    ::
#ifdef TEST_BEFORE_ANNOUNCING
        ok = stripe == UNFENCED;
        buffer ! true;
#else
        buffer ! true;
        ok = stripe == UNFENCED;
#endif
        if
        :: ok -> atomic { drain(); assert(kernels == 0); words++ }; words--
        :: else
        fi;
        atomic { buffer ! false; ok = false }
    :: break
    od
}

active [2] proctype other() {
    byte found;
    do
    :: seize(KERNEL);
#ifndef NO_REMOTE_FENCE
        if
        :: found == UNFENCED -> drain()
        :: else
        fi;
#endif
        !busy;
        atomic { assert(kernels + words == 0); kernels++ }
        atomic { kernels--; stripe = FREE; found = 0 }
    :: seize(WORD);
        atomic { assert(kernels == 0); words++ }
        atomic {
            words--;
            if
            :: stripe = UNFENCED /* a streak has ended */
#ifdef WORD_LEAVES_IT_FREE
            :: stripe = FREE
#else
            :: stripe = found
#endif
            fi;
            found = 0
        }
    :: break
    od
}
