/* The SHMEM_* variables. */
#ifndef SHMEM_ENVIRONMENT_H
#define SHMEM_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

typedef struct environment {
    size_t heap_bytes;
    bool debug;
} environment;

/* Reads them, and if `announce`, prints what they ask for. False, with a message, for a bad value. */
bool environment_read(environment *values, bool announce);

#endif
