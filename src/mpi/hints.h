/* The info keys of windows and of MPI_Alloc_mem. */
#pragma once

#include "errors.h"

/* Name, key, syntax, default, and whether MPI_Win_set_info may change it. */
#define HINTS(X)                                                             \
    X(NO_LOCKS, "no_locks", BOOLEAN, 0, true)                                \
    X(ORDERING, "accumulate_ordering", ORDERING, ORDER_ALL, true)            \
    X(OPS, "accumulate_ops", OPS, 0, true)                                   \
    X(GRANULARITY, "mpi_accumulate_granularity", NUMBER, 0, true)            \
    X(SAME_SIZE, "same_size", BOOLEAN, 0, true)                              \
    X(SAME_UNIT, "same_disp_unit", BOOLEAN, 0, true)                         \
    X(NONCONTIG, "alloc_shared_noncontig", BOOLEAN, 0, true)                 \
    X(ALIGNMENT, "mpi_minimum_memory_alignment", ALIGNMENT, 0, false)        \
    X(MEMORY_KINDS, "mpi_assert_memory_alloc_kinds", MEMORY_KINDS, 0, false) \
    X(SINGLE_INTRINSIC, "acc_single_intrinsic", BOOLEAN, 0, false)           \
    X(NIC_ATOMICS, "rma_nic_atomics", BOOLEAN, 0, false)

#define HINT_INDEX(name, key, syntax, initial, changeable) HINT_##name,
enum hint { HINTS(HINT_INDEX) HINT_COUNT };

struct hints {
    int64_t value[HINT_COUNT];
    bool unordered; /* the engine was told so, and cannot be told otherwise */
};

/* Sets the defaults and then what `info` has. Unknown keys and values are ignored, as MPI asks. */
int hints_read(struct hints *hints, MPI_Info info);

/* Whether `info` asks MPI_Alloc_mem for a kind of memory that only the host has. */
bool hints_need_host_memory(MPI_Info info);

/* What the hints ask of the engine, and the flags that it then granted. */
rma_win_options hints_options(const struct hints *hints);
void hints_update(struct hints *hints, uint64_t flags);

/* MPI_Win_set_info and MPI_Win_get_info. */
int hints_change(struct hints *hints, MPI_Info info);
int hints_report(const struct hints *hints, MPI_Info *info);
