/* The cycle of deferred lock-all: two ranks under lock-all touch two targets in any order, and take each
 * share only then, while two others ask for one exclusive lock each.
 *
 * Checked: exclusion, and that all four finish.
 *
 * BROKEN LOCK_ALL_QUEUES: invalid end state
 */
#include "lock_word.pml"

active [2] proctype under_lock_all() {
    claim mine;
    byte target;
    if :: target = 0 :: target = 1 fi;
    claim_begin(PASSING);
    take(target);
    enter(target, PASSING);
    claim_begin(PASSING);
    take(1 - target);
    enter(1 - target, PASSING);
    atomic { leave(0, PASSING); lock_word_release(0, PASSING) }
    atomic { leave(1, PASSING); lock_word_release(1, PASSING) }
}

active [2] proctype exclusive() {
    claim mine;
    byte target;
    if :: target = 0 :: target = 1 fi;
    claim_begin(EXCLUSIVE);
    take(target);
    enter(target, EXCLUSIVE);
    atomic { leave(target, EXCLUSIVE); lock_word_release(target, EXCLUSIVE) }
}
