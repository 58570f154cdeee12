/* The accumulate exclusion: src/atomics/guard.h and guard.c, as update.c uses them.
 *
 * Three threads update two stripes for ever, each time in any of the three ways. Two of them share a slot.
 * Each statement is one atomic access of the code, and a wait is a statement that blocks.
 *
 * Checked: a kernel never runs beside another kernel or an atomic instruction on its stripe, and nothing
 * deadlocks. The hint `starving` appears only as what it can do: make a thread let go of a stripe that it
 * has just seized. unfenced.pml has the announcements without a fence.
 *
 * BROKEN TEST_BEFORE_ANNOUNCING: assertion violated
 * BROKEN ENROL_BIT_LAST: assertion violated
 * BROKEN STRIPES_IN_ANY_ORDER: invalid end state
 */
#define FREE 0
#define WORD 1
#define KERNEL 2

#define UNUSED 0
#define IDLE 1
#define BUSY 2 /* plus the stripe */

byte stripes[2], slots[2], used;
byte kernels[2], words[2]; /* who is inside; not part of the code */

#define slot (_pid % 2)
#define has(set, member) ((set) >> (member) & 1)
#define announced(i) (slots[i] >= BUSY && has(wanted, slots[i] - BUSY))

inline guard_announce() {
#ifdef TEST_BEFORE_ANNOUNCING
    ok = stripes[s] != KERNEL;
    atomic { ok = ok && slots[slot] == IDLE; slots[slot] = (ok -> BUSY + s : slots[slot]) }
#else
    atomic { ok = slots[slot] == IDLE; slots[slot] = (ok -> BUSY + s : slots[slot]) }
    if
    :: !ok
    :: ok && stripes[s] == KERNEL -> atomic { slots[slot] = IDLE; ok = false }
    :: ok && stripes[s] != KERNEL
    fi
#endif
}

inline enrol() {
    if
    :: slots[slot] != UNUSED
    :: else ->
#ifdef ENROL_BIT_LAST
        slots[slot] = (slots[slot] == UNUSED -> IDLE : slots[slot]);
        used = used | 1 << slot
#else
        used = used | 1 << slot;
        slots[slot] = (slots[slot] == UNUSED -> IDLE : slots[slot])
#endif
    fi
}

inline guard_lock(stripe, state) {
    do
    :: atomic { stripes[stripe] == FREE; stripes[stripe] = state }
        if
        :: break
        :: stripes[stripe] = FREE
        fi
    od
}

/* One scan: `used` is read once, and then the slots one by one. */
inline guard_quiet() {
    seen = used;
    ok = !(has(seen, 0) && announced(0));
    atomic { ok = ok && !(has(seen, 1) && announced(1)); seen = 0 }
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

inline update_word() {
    guard_announce();
    if
    :: ok
    :: else -> enrol(); guard_lock(s, WORD)
    fi;
    atomic { assert(kernels[s] == 0); words[s]++ }
    atomic {
        words[s]--;
        if
        :: ok -> slots[slot] = IDLE
        :: else -> stripes[s] = FREE
        fi
    }
}

inline guard_try_enter() {
    atomic { stripes[s] == FREE; stripes[s] = KERNEL; wanted = 1 << s }
    guard_quiet();
    if
    :: ok -> run_kernel()
    :: else
    fi;
    stripes[s] = FREE
}

/* For one stripe or for both. */
inline guard_enter() {
    if
    :: wanted = 1 << s
#ifdef STRIPES_IN_ANY_ORDER
    :: wanted = 3
#else
    :: s == 0 -> wanted = 3
#endif
    fi;
    guard_lock(s, KERNEL);
    if
    :: wanted == 3 -> guard_lock(1 - s, KERNEL)
    :: else
    fi;
    do
    :: guard_quiet();
        if
        :: ok -> break
        :: else -> !announced(0) && !announced(1)
        fi
    od;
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
    :: if :: s = 0 :: s = 1 fi;
        if
        :: true -> update_word()
        :: guard_try_enter()
        :: guard_enter()
        fi;
        atomic { s = 0; wanted = 0; ok = false }
    :: break
    od
}
