/* Names an address in a program or library. One thread at a time. */
#pragma once

#include "check/support.h"

typedef struct symbol {
    char place[512];    /* "file.c:12", or without debug information "program+0x1234" */
    char function[128]; /* or "?" */
} symbol;

symbol symbol_at(const char *path, uint64_t address);
