/* Makes the library's own requests for memory fail. The linker sends them through shortage.c. */
#ifndef FAULTS_SHORTAGE_H
#define FAULTS_SHORTAGE_H

#include <stdbool.h>
#include <stdint.h>

/* Refuses the request after the next `granted`, and if `lasting` all that follow. */
void shortage_begin(int64_t granted, bool lasting);

/* Returns whether any was refused. */
bool shortage_end(void);

/* Blocks and mapped bytes that have not been given back. */
int64_t blocks_in_use(void);
int64_t bytes_mapped(void);

#endif
