/* The accumulate lock: src/atomics/acc_lock.h and acc_lock.c, as update.c uses them.
 *
 * Three threads update two stripes for ever, each time in any of the three ways. Two of them share a slot. Each
 * stripe has one block, and the two blocks share a slot. Each statement is one atomic access of the code, and a
 * wait is a statement that blocks.
 *
 * Checked: a kernel never runs beside another kernel or an atomic instruction on its stripe, and nothing
 * deadlocks. The hint `starving` only delays a thread, so it is left out.
 *
 * BROKEN TEST_BEFORE_TAKING: assertion violated
 * BROKEN ENROL_BIT_LAST: assertion violated
 * BROKEN BLOCK_PASSES_WORD: assertion violated
 * BROKEN STRIPES_IN_ANY_ORDER: invalid end state
 */
#define FREE 0
#define WORD 1
#define KERNEL 2

#define UNUSED 0
#define IDLE 1
#define BUSY 2 /* plus the stripe */

#define BLOCK 2 /* the slot after the threads' two */
#define THREAD_BITS 3
#define BLOCK_BITS 4

byte stripes[2], slots[3], enrolled;
byte kernels[2], words[2]; /* who is inside; not part of the code */

#define own (_pid % 2)
#define has(set, member) ((set) >> (member) & 1)
#define clear(i) !(has(seen, i) && slots[i] >= BUSY && has(wanted, slots[i] - BUSY))

inline take_slot(i) {
    atomic { ok = ok && slots[i] == IDLE; slots[i] = (ok -> BUSY + s : slots[i]) }
}

inline enrol(i) {
    if
    :: slots[i] != UNUSED
    :: else ->
#ifdef ENROL_BIT_LAST
        slots[i] = (slots[i] == UNUSED -> IDLE : slots[i]);
        enrolled = enrolled | 1 << i
#else
        enrolled = enrolled | 1 << i;
        slots[i] = (slots[i] == UNUSED -> IDLE : slots[i])
#endif
    fi
}

inline take_stripe(stripe, state) {
    atomic { stripes[stripe] == FREE; stripes[stripe] = state }
}

/* The code repeats whole scans until one is clear, which allows less than waiting at each slot does. */
inline await_readers(which) {
    seen = enrolled & (which);
    clear(0);
    clear(1);
    atomic { clear(BLOCK); seen = 0 }
}

inline run_kernel() {
    atomic {
        assert(!has(wanted, 0) || kernels[0] + words[0] == 0);
        assert(!has(wanted, 1) || kernels[1] + words[1] == 0);
        kernels[0] = kernels[0] + has(wanted, 0);
        kernels[1] = kernels[1] + has(wanted, 1)
    }
    atomic { kernels[0] = kernels[0] - has(wanted, 0); kernels[1] = kernels[1] - has(wanted, 1) }
}

inline run_word() {
    atomic { assert(kernels[s] == 0); words[s]++ }
    words[s]--
}

inline try_word() {
#ifdef TEST_BEFORE_TAKING
    ok = stripes[s] != KERNEL;
#endif
    take_slot(own);
    if
    :: ok ->
#ifndef TEST_BEFORE_TAKING
        ok = stripes[s] != KERNEL;
#endif
        if
        :: ok && slots[BLOCK] < BUSY -> run_word()
        :: else
        fi;
        slots[own] = IDLE
    :: else
    fi
}

inline lock_word() {
    enrol(own);
    take_stripe(s, WORD);
    await_readers(BLOCK_BITS);
    run_word();
    stripes[s] = FREE
}

inline try_block() {
    take_slot(BLOCK);
    if
    :: ok ->
#ifdef BLOCK_PASSES_WORD
        ok = stripes[s] != KERNEL;
#else
        ok = stripes[s] == FREE;
#endif
        seen = enrolled & THREAD_BITS;
        ok = ok && clear(0);
        if
        :: ok && clear(1) -> run_kernel()
        :: else
        fi;
        slots[BLOCK] = IDLE
    :: else -> enrol(BLOCK)
    fi
}

/* For one stripe or for both. */
inline lock_stripes() {
    if
    :: true
#ifdef STRIPES_IN_ANY_ORDER
    :: wanted = 3
#else
    :: s == 0 -> wanted = 3
#endif
    fi;
    take_stripe(s, KERNEL);
    if
    :: wanted == 3 -> take_stripe(1 - s, KERNEL)
    :: else
    fi;
    await_readers(THREAD_BITS | BLOCK_BITS);
    run_kernel();
    stripes[s] = FREE;
    if
    :: wanted == 3 -> stripes[1 - s] = FREE
    :: else
    fi
}

active [3] proctype thread() {
    byte s, wanted, seen;
    bool ok;
    do
    :: atomic { if :: s = 0 :: s = 1 fi; wanted = 1 << s; ok = true }
        if
        :: true -> try_word()
        :: true -> lock_word()
        :: true -> try_block()
        :: true -> lock_stripes()
        fi;
        atomic { s = 0; wanted = 0; seen = 0; ok = false }
    :: break
    od
}
