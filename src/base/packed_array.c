/* A table of numbers in as few bytes as their differences need. */
#include "base/packed_array.h"

bool packed_array_reserve(packed_array *table, size_t count)
{
    *table = (packed_array){.digits = reallocarray(NULL, count, sizeof(uint64_t))};
    return table->digits != NULL;
}

static uint64_t number_at(const void *first, size_t stride, size_t index)
{
    uint64_t number;
    memcpy(&number, (const char *)first + index * stride, sizeof number);
    return number;
}

void packed_array_fill(packed_array *table, const void *first, size_t stride, size_t count)
{
    uint64_t bits = 0;
    table->least = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        if (number_at(first, stride, i) < table->least) table->least = number_at(first, stride, i);
    for (size_t i = 0; i < count; i++) bits |= number_at(first, stride, i) - table->least;
    if (!bits) {
        packed_array_free(table);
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

uint64_t packed_array_at(const packed_array *table, size_t index)
{
    uint64_t difference = 0;
    for (size_t byte = table->width; byte-- > 0;)
        difference = difference << 8 | table->digits[index * table->width + byte];
    return table->least + (difference << table->shift);
}

void packed_array_free(packed_array *table)
{
    free(table->digits);
    table->digits = NULL;
}
