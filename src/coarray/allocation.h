/* ALLOCATE and DEALLOCATE of coarrays, and the coarrays that exist from the start. */
#pragma once

#include "pool.h"

/* The compiler's kinds of registration. */
typedef enum registration {
    REGISTER_STATIC,
    REGISTER_ALLOCATABLE,
    REGISTER_STATIC_LOCK,
    REGISTER_ALLOCATABLE_LOCK,
    REGISTER_CRITICAL,
    REGISTER_STATIC_EVENT,
    REGISTER_ALLOCATABLE_EVENT,
    REGISTER_COMPONENT_TOKEN,
    REGISTER_COMPONENT_MEMORY,
    REGISTER_ALIAS,
} registration;

bool allocation_register(size_t size, registration kind, void **token, descriptor *holder, bool has_stat);

/* SYNC ALL, with which the compiler also ends each ALLOCATE. */
bool allocation_sync_all(void);

/* Deallocates what the current team has allocated. */
void allocation_end_team(bool all_active);

/* The bounds with which a coarray was allocated. */
static inline const descriptor *allocation_shape(const coarray *of)
{
    return of->is_described ? &of->shape : of->holder;
}
