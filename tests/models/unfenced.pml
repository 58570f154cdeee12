/* Private slots of the accumulate lock: acc_try_word()'s first half, take_stripe() and acc_lock_word().
 *
 * One stripe, the owner of a slot, and two threads that run kernels or take the stripe for a word. The owner's
 * stores wait in a buffer, as on x86, until it drains by itself, at an atomic instruction or at a remote fence.
 * acc_lock.pml has the slots that are taken with a fence.
 *
 * Checked: a kernel never runs beside another kernel or an atomic instruction, and nothing deadlocks.
 *
 * BROKEN NO_REMOTE_FENCE: assertion violated
 * BROKEN WORD_LEAVES_IT_FREE: assertion violated
 * BROKEN TEST_BEFORE_TAKING: assertion violated
 */
#define FREE 0
#define WORD 1
#define KERNEL 2
#define UNFENCED 4 /* added to the first two */

byte stripe = FREE;
bool busy; /* the owner's word, as memory has it */
chan buffer = [3] of { bool };
byte kernels, words; /* who is inside; not part of the code */

inline drain() {
    atomic { do :: nempty(buffer) -> buffer ? busy :: empty(buffer) -> break od }
}

inline seize(state) {
    atomic { stripe == FREE || stripe == UNFENCED; found = stripe; stripe = (state == WORD -> WORD | found : state) }
}

active proctype memory() {
end: do :: buffer ? busy od
}

active proctype owner() {
    bool ok;
    do
    ::
#ifdef TEST_BEFORE_TAKING
        ok = (stripe & UNFENCED) != 0;
        buffer ! true;
#else
        buffer ! true;
        ok = (stripe & UNFENCED) != 0;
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
        if
        :: stripe = WORD | UNFENCED /* a streak has ended */
        :: true
        fi;
        atomic { assert(kernels == 0); words++ }
        atomic {
            words--;
#ifdef WORD_LEAVES_IT_FREE
            stripe = FREE;
#else
            stripe = stripe & UNFENCED;
#endif
            found = 0
        }
    :: break
    od
}
