/* Copies and conversions of rows of elements. */
#include "convert.h"

#include <inttypes.h>
#include <string.h>

/* A number's representation is its kind, negative for a real. The preprocessor needs the list twice. */
#define TARGETS(X) \
    X(1, int8_t)   \
    X(2, int16_t)  \
    X(4, int32_t) X(8, int64_t) X(16, __int128) X(-4, float) X(-8, double) X(-10, long double) X(-16, quad)
#define SOURCES(X, T) \
    X(1, int8_t, T)   \
    X(2, int16_t, T)  \
    X(4, int32_t, T)  \
    X(8, int64_t, T)  \
    X(16, __int128, T) X(-4, float, T) X(-8, double, T) X(-10, long double, T) X(-16, quad, T)

#define EACH_ELEMENT for (int64_t i = 0; i < count; i++, to.first += to.stride, from.first += from.stride)

#define FROM(code, S, T)                                 \
    case code:                                           \
        EACH_ELEMENT                                     \
        {                                                \
            S value;                                     \
            memcpy(&value, from.first, sizeof value);    \
            memcpy(to.first, &(T){(T)value}, sizeof(T)); \
        }                                                \
        return;
#define TO(code, T)                            \
    case code:                                 \
        switch (from_code) {                   \
            SOURCES(FROM, T) default : return; \
        }

static void convert_numbers(row to, int to_code, row from, int from_code, int64_t count)
{
    switch (to_code) {
        TARGETS(TO) default : return;
    } // NOLINT(bugprone-signed-char-misuse)
}

static int representation(element number)
{
    return number.type == TYPE_REAL || number.type == TYPE_COMPLEX ? -number.kind : number.kind;
}

static bool is_number(element it)
{
#define IS(code, T) representation(it) == (code) ||
    return it.type >= TYPE_INTEGER && it.type <= TYPE_COMPLEX && (TARGETS(IS) false);
}

bool convert_check(element to, element from)
{
    if (convert_is_copy(to, from) || (is_number(to) && is_number(from)) ||
        (to.type == TYPE_CHARACTER && from.type == TYPE_CHARACTER))
        return true;
    return fault(STAT_INVALID,
                 "cannot assign elements of type %d and %" PRId64 " bytes to those of type %d and %" PRId64
                 " bytes",
                 from.type, from.bytes, to.type, to.bytes);
}

static void convert_text(char *to, element to_element, const char *from, element from_element)
{
    int64_t length = to_element.bytes / to_element.kind, given = from_element.bytes / from_element.kind,
            done = 0;
    if (to_element.kind == from_element.kind) {
        done = length < given ? length : given;
        memcpy(to, from, (size_t)(done * to_element.kind));
    }
    for (; done < length; done++) {
        uint32_t code = ' ';
        if (done < given && from_element.kind == 1) code = (unsigned char)from[done];
        if (done < given && from_element.kind == 4) memcpy(&code, from + 4 * done, 4);
        if (to_element.kind == 4)
            memcpy(to + 4 * done, &code, 4);
        else
            to[done] = (char)(code > UINT8_MAX ? '?' : code);
    }
}

static void copy_row(row to, row from, int64_t bytes, int64_t count)
{
#define COPY(size) EACH_ELEMENT memcpy(to.first, from.first, size)
    switch (bytes) {
    case 1: COPY(1); break;
    case 2: COPY(2); break;
    case 4: COPY(4); break;
    case 8: COPY(8); break;
    case 16: COPY(16); break;
    default: COPY((size_t)bytes);
    }
}

void convert_row(row to, element to_element, row from, element from_element, int64_t count)
{
    if (LIKELY(convert_is_copy(to_element, from_element))) {
        copy_row(to, from, to_element.bytes, count);
    } else if (to_element.type == TYPE_CHARACTER) {
        EACH_ELEMENT convert_text(to.first, to_element, from.first, from_element);
    } else {
        convert_numbers(to, representation(to_element), from, representation(from_element), count);
        if (to_element.type != TYPE_COMPLEX) return;
        to.first += to_element.bytes / 2;
        from.first += from_element.bytes / 2;
        if (from_element.type == TYPE_COMPLEX)
            convert_numbers(to, representation(to_element), from, representation(from_element), count);
        else
            convert_numbers(to, representation(to_element), (row){&(char){0}, 0}, 1, count);
    }
}

int64_t convert_integer_at(const void *values, int kind, int64_t index)
{
    switch (kind) {
    case 1: return ((const int8_t *)values)[index];
    case 2: return ((const int16_t *)values)[index];
    case 4: return ((const int32_t *)values)[index];
    case 8: return ((const int64_t *)values)[index];
    default: return (int64_t)((const __int128 *)values)[index];
    }
}
