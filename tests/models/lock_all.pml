/* Lock-all on two targets, by the global word or by parts, beside a writer that takes both in any order and
 * one that takes either. Patience is left out: lock-all may give its parts up at any time.
 *
 * Checked: exclusion, and that all finish with the words free.
 *
 * BROKEN WRITER_DOES_NOT_WAIT: assertion violated
 * BROKEN PARTS_ARE_KEPT: invalid end state
 */
#include "lock_word.pml"

byte global_shares, global_writers, finished;

active proctype lock_all() {
    claim mine;
    byte part;
    bool by_global;
    d_step { by_global = global_writers == 0; global_shares = global_shares + by_global }
    if
    :: !by_global -> /* share_every_part() */
        if :: part = 0 :: part = 1 fi;
        do
        :: claim_begin(SHARED); take(part);
            claim_begin(SHARED); lock_word_try(1 - part);
            do
            :: mine.granted -> goto locked
            :: !mine.granted && worth_trying(1 - part) -> lock_word_try(1 - part)
#ifndef PARTS_ARE_KEPT
            :: !mine.granted -> break
#endif
            od;
            lock_word_release(part, SHARED);
            part = 1 - part;
            take(part);
            lock_word_release(part, SHARED) /* the next round's take() stands for this one */
        od
    :: else
    fi;
locked:
    atomic { enter(0, SHARED); enter(1, SHARED) }
    if
    :: by_global -> atomic { leave(0, SHARED); leave(1, SHARED); global_shares-- }
    :: else -> unlock(0, SHARED); unlock(1, SHARED)
    fi;
    finished == 2;
    assert(word[0].holders == 0 && word[1].holders == 0 && global_shares == 0 && global_writers == 0)
}

active [2] proctype writer() {
    claim mine;
    byte first;
    if :: first = 0 :: first = 1 fi;
    global_writers++;
#ifndef WRITER_DOES_NOT_WAIT
    global_shares == 0;
#endif
    lock(first, EXCLUSIVE);
    if
    :: _pid == 1 -> lock(1 - first, EXCLUSIVE); unlock(1 - first, EXCLUSIVE)
    :: else
    fi;
    unlock(first, EXCLUSIVE);
    atomic { global_writers--; finished++ }
}
