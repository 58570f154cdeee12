/* The SHMEM_* variables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct environment {
    size_t heap_bytes;
    bool debug;
} environment;

/* Reads them, and if `announce`, prints what they ask for. False, with a message, for a bad value. */
bool environment_read(environment *values, bool announce);
