/* The static layouts and the names of the element types. */
#include "datatype/element.h"
#include "datatype/layout.h"

/* The one pair with a hole between its value and its index. */
#define HAS_HOLE(value, index_offset) ((index_offset) > (value))
#define CHECK_HOLE(type, name, value, index_offset, index, extent)                                          \
    _Static_assert(!HAS_HOLE(value, index_offset) || ((value) == 2 && (index_offset) == 4 && (index) == 4), \
                   name " needs a node of its own");
ELEMENTS(CHECK_HOLE)

static shape_node pair_with_hole = {
    .kind = SHAPE_RAGGED,
    .count = 2,
    .offsets = (int64_t[]){0, 4},
    .starts = (int64_t[]){0, 2, 6},
    .measures = {.size = 6, .low = 0, .high = 8, .blocks = 2, .depth = 1},
    .wire_bound = WIRE_WORD + 2 * WIRE_BLOCK,
};

#define LAYOUT(element_type, name, value, index_offset, index, step)                                        \
    [element_type] = {                                                                                      \
        .bounds = {(value) + (index), 0, step, 0, (index) ? (index_offset) + (index) : (value)},            \
        .type = (element_type),                                                                             \
        .id = (element_type),                                                                               \
        .wire_size = WIRE_HEADER + (HAS_HOLE(value, index_offset) ? WIRE_WORD + 2 * WIRE_BLOCK : 0),        \
        .blocks = 1 + HAS_HOLE(value, index_offset),                                                        \
        .whole.item = {0, 1, 0, (value) + (index), HAS_HOLE(value, index_offset) ? &pair_with_hole : NULL}, \
    },
const rma_layout layout_elements[TYPE_COUNT] = {ELEMENTS(LAYOUT)};

const rma_layout *rma_layout_of(rma_type type)
{
    return element_valid(type) ? &layout_elements[type] : NULL;
}

const char *rma_type_name(rma_type type)
{
#define NAME(type, name, ...) [type] = (name),
    static const char *const names[TYPE_COUNT] = {ELEMENTS(NAME)};
    return element_valid(type) ? names[type] : NULL;
}
