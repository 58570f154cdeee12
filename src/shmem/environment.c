/* Reads and explains the SHMEM_* variables. */
#include "environment.h"

#include <ctype.h>
#include <locale.h>
#include <rma/config.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_SIZE "256M"
#define OPEN_MPI_SIZE "SHMEM_SYMMETRIC_HEAP_SIZE" /* what job scripts for Open MPI set */
#define VARIABLES(X)                                                                                         \
    X(VERSION, "If set, print the library's version at start-up")                                            \
    X(INFO, "If set, print this text at start-up")                                                           \
    X(SYMMETRIC_SIZE, "Bytes of symmetric heap for each PE, such as 64k or 1.5G; " DEFAULT_SIZE " if unset") \
    X(DEBUG, "If set, say where symmetric memory is, and why an allocation or a new team fails")

#define INDEX(NAME, help) NAME##_VARIABLE,
enum { VARIABLES(INDEX) VARIABLE_COUNT };

#define ROW(NAME, help) {"SHMEM_" #NAME, "SMA_" #NAME, help},
static const struct {
    const char *name, *old_name, *help;
} variables[] = {VARIABLES(ROW)};

static const char *name_in_use(int index)
{
    if (getenv(variables[index].name)) return variables[index].name;
    if (index == SYMMETRIC_SIZE_VARIABLE && getenv(OPEN_MPI_SIZE)) return OPEN_MPI_SIZE;
    return getenv(variables[index].old_name) ? variables[index].old_name : variables[index].name;
}

static const char *value_of(int index)
{
    return getenv(name_in_use(index));
}

/* The specification ignores whatever follows the multiplier. */
static bool parse_size(const char *text, size_t *bytes)
{
    static const char units[] = "bkmgt";
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    if (!plain) return false;
    char *end;
    long double size = strtold_l(text, &end, plain);
    freelocale(plain);
    if (end == text) return false;
    end += strspn(end, " \t");
    const char *unit = *end ? strchr(units, tolower((unsigned char)*end)) : units;
    if (!unit) return false;
    size *= (long double)(1LL << (10 * (unit - units)));
    if (!(size >= 0 && size <= 0x1p46L)) return false;
    *bytes = (size_t)size + ((long double)(size_t)size < size);
    return true;
}

bool environment_read(environment *values, bool announce)
{
    if (announce && (value_of(VERSION_VARIABLE) || value_of(INFO_VARIABLE)))
        (void)fprintf(stderr, "%s %s, OpenSHMEM %d.%d\n", SHMEM_VENDOR_STRING, RMA_VERSION,
                      SHMEM_MAJOR_VERSION, SHMEM_MINOR_VERSION);
    for (int i = 0; announce && value_of(INFO_VARIABLE) && i < VARIABLE_COUNT; i++) {
        const char *value = value_of(i);
        (void)fprintf(stderr, "  %-22s %-8s %s\n", variables[i].name, value ? value : "(unset)",
                      variables[i].help);
    }
    values->debug = value_of(DEBUG_VARIABLE) != NULL;
    const char *size = value_of(SYMMETRIC_SIZE_VARIABLE);
    if (!size || !*size) size = DEFAULT_SIZE;
    if (parse_size(size, &values->heap_bytes)) return true;
    (void)fprintf(stderr,
                  "librma: %s is \"%s\", but must be a size from 0 to 64T, such as 64k, 512M or 1.5G\n",
                  name_in_use(SYMMETRIC_SIZE_VARIABLE), size);
    return false;
}
