/* What the MPI tests share. They are plain MPI programs for two or more ranks, run under rma-mpi. */
#ifndef TESTS_MPI_CHECK_H
#define TESTS_MPI_CHECK_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Defines a test of the suite that its file is named after. Every rank runs it. */
#define TEST(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        test_add(__FILE__, __LINE__, #name, name);            \
    }                                                         \
    static void name(void)
void test_add(const char *file, int line, const char *name, void (*run)(void));

/* A failed check ends the job. */
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, wanted) check_equal((int64_t)(got), (int64_t)(wanted), #got, __FILE__, __LINE__)
#define CHECK_CLASS(call, wanted) \
    check_equal(class_of(call), wanted, "the class of " #call, __FILE__, __LINE__)
void check_equal(int64_t got, int64_t wanted, const char *what, const char *file, int line);
int class_of(int code);

/* Said with a failure, to tell the rounds of a loop apart. */
extern char circumstance[128];

/* In MPI_COMM_WORLD, taken as a ring. */
extern int rank, ranks, next, previous;

/* CREATE and DYNAMIC expose malloc memory, and ALLOC_MEM and DYNAMIC_MEM are those on MPI_Alloc_mem memory.
 */
enum flavour { ALLOCATE, CREATE, ALLOC_MEM, DYNAMIC, DYNAMIC_MEM, FLAVOURS };
#define FOR_EACH_FLAVOUR for (enum flavour flavour = 0; flavour < FLAVOURS; flavour++)

/* A zeroed window on all ranks, with unit 1, whose errors return. */
struct window {
    MPI_Win win;
    enum flavour flavour;
    void *base;
    MPI_Aint there; /* the displacement of the next rank's first byte */
};
struct window window_open(enum flavour flavour, MPI_Aint bytes);
void window_close(struct window *window);

/* Inside MPI_Win_lock_all: makes all ranks' operations and stores so far visible to all. */
void window_settle(const struct window *window);

/* The group of one rank of MPI_COMM_WORLD. */
MPI_Group group_of(int member);

/* An info object from keys and values in turn, up to a NULL. */
MPI_Info info_of(const char *const *words);

#endif
