/* Locks on two targets, in the two kinds of program that are free of deadlock without writer preference:
 * two readers take both in any order while two writers take one each, or three ranks take both in ascending
 * order and in any modes.
 *
 * Checked: exclusion, and that all finish.
 *
 * BROKEN BAR_STAYS_DOWN: invalid end state
 * BROKEN REQUESTS_OVERTAKE: invalid end state
 */
#include "lock_word.pml"

proctype both(byte first, first_mode, second_mode) {
    claim mine;
#ifdef REQUESTS_OVERTAKE /* without await_earlier_lock(), either may be granted first */
    if :: first = 0 :: first = 1 fi;
#endif
    lock(first, first_mode);
    lock(1 - first, second_mode);
    unlock(first, first_mode);
    unlock(1 - first, second_mode)
}

proctype one(byte target) {
    claim mine;
    lock(target, EXCLUSIVE);
    unlock(target, EXCLUSIVE)
}

init {
    atomic {
        if
        :: run both(0, SHARED, SHARED); run both(1, SHARED, SHARED); run one(0); run one(1)
        :: run both(0, EXCLUSIVE, EXCLUSIVE); run both(0, SHARED, EXCLUSIVE); run both(0, EXCLUSIVE, SHARED)
        fi
    }
}
