/* A table of numbers in as few bytes as their differences need. */
#include "window/column.h"

#include <stdlib.h>

bool column_reserve(column *table, size_t count)
{
    *table = (column){.digits = reallocarray(NULL, count, sizeof(uint64_t))};
    return table->digits != NULL;
}

static uint64_t number_at(const void *first, size_t stride, size_t index)
{
    uint64_t number;
    memcpy(&number, (const char *)first + index * stride, sizeof number);
    return number;
}

void column_fill(column *table, const void *first, size_t stride, size_t count)
{
    uint64_t bits = 0;
    table->least = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (number_at(first, stride, i) < table->least) table->least = number_at(first, stride, i);
    for (size_t i = 0; i < count; i++) bits |= number_at(first, stride, i) - table->least;
    if (!bits) {
        column_free(table);
        return;
    }
    table->shift = (uint8_t)__builtin_ctzll(bits);
    table->width = (uint8_t)(8 - __builtin_clzll(bits >> table->shift) / 8);
    unsigned char *digit = table->digits;
    for (size_t i = 0; i < count; i++) {
        uint64_t rest = (number_at(first, stride, i) - table->least) >> table->shift;
        for (int byte = 0; byte < table->width; byte++, rest >>= 8) *digit++ = (unsigned char)rest;
    }
    unsigned char *fewer = realloc(table->digits, count * table->width);
    if (fewer) table->digits = fewer;
}

uint64_t column_at(const column *table, size_t index)
{
    uint64_t difference = 0;
    for (size_t byte = table->width; byte-- > 0;)
        difference = difference << 8 | table->digits[index * table->width + byte];
    return table->least + (difference << table->shift);
}

void column_free(column *table)
{
    free(table->digits);
    table->digits = NULL;
}
