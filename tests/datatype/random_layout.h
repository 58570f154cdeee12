/* Seeded random nested layouts, each with its naive type map. It uses only the public API.
 *
 *     uint64_t seed = 1;
 *     random_layout made = random_layout_make(&seed, &(random_options){.depth = 3, .type = RMA_DOUBLE});
 *     ... made.layout, made.bounds, made.elements[0 .. made.count) ...
 *     random_layout_free(&made);
 *
 * The map lists every element in stream order, and its bounds come from MPI's definitions.
 */
#ifndef TESTS_RANDOM_LAYOUT_H
#define TESTS_RANDOM_LAYOUT_H

#include <rma/layout.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct random_options {
    int depth;        /* the most constructors around an element */
    rma_type type;    /* of every element; RMA_TYPE_MIXED draws each from several */
    bool disjoint;    /* no byte of one repetition is named twice, as a target's layout requires */
    int64_t elements; /* the most elements; 0 for 2000 */
} random_options;

typedef struct random_element {
    int64_t offset;
    rma_type type;
} random_element;

typedef struct random_layout {
    rma_layout *layout;
    random_element *elements;
    int64_t count;
    rma_bounds bounds;
    rma_type type; /* means nothing if there are no elements */
    bool marked;   /* the map has lb and ub markers, of which these are the least and the greatest: */
    int64_t lb_marker, ub_marker;
} random_layout;

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t bits = *seed += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Both ends are included. */
static inline int64_t random_between(uint64_t *seed, int64_t low, int64_t high)
{
    return low + (int64_t)(random_next(seed) % (uint64_t)(high - low + 1));
}

static inline bool random_one_in(uint64_t *seed, int64_t chances)
{
    return random_between(seed, 1, chances) == 1;
}

static inline void random_require(bool holds)
{
    if (holds) return;
    (void)fprintf(stderr, "cannot make a random layout: %s\n", rma_last_error());
    abort();
}

static inline void *random_resize(void *array, int64_t count, size_t size)
{
    array = realloc(array, (size_t)(count + 1) * size);
    random_require(array != NULL);
    return array;
}

static inline void random_layout_free(random_layout *made)
{
    rma_layout_free(made->layout);
    free(made->elements);
}

/* Where byte `index` of an element's data lies in it. Only one type has a hole. */
static inline int64_t random_element_byte(rma_type type, int64_t index)
{
    return type == RMA_PAIR_INT16_INT32 && index >= 2 ? index + 2 : index;
}

/* The offset of each of the `repeats * bounds.size` bytes of the stream. The caller frees the array. */
static inline int64_t *random_layout_bytes(const random_layout *made, int64_t repeats)
{
    int64_t *offsets = random_resize(NULL, repeats * made->bounds.size, sizeof *offsets), *next = offsets;
    for (int64_t repeat = 0; repeat < repeats; repeat++)
        for (int64_t i = 0; i < made->count; i++) {
            random_element at = made->elements[i];
            int64_t size = rma_layout_bounds(rma_layout_of(at.type)).size;
            for (int64_t byte = 0; byte < size; byte++)
                *next++ = repeat * made->bounds.extent + at.offset + random_element_byte(at.type, byte);
        }
    return offsets;
}

static inline int random_compare(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Whether `repeats` repetitions name no byte twice. */
static inline bool random_layout_disjoint(const random_layout *made, int64_t repeats)
{
    int64_t *offsets = random_layout_bytes(made, repeats), bytes = repeats * made->bounds.size;
    qsort(offsets, (size_t)bytes, sizeof *offsets, random_compare);
    bool disjoint = true;
    for (int64_t i = 1; i < bytes; i++) disjoint &= offsets[i - 1] != offsets[i];
    free(offsets);
    return disjoint;
}

static inline void random_map_mark(random_layout *map, int64_t lb, int64_t ub)
{
    if (!map->marked || lb < map->lb_marker) map->lb_marker = lb;
    if (!map->marked || ub > map->ub_marker) map->ub_marker = ub;
    map->marked = true;
}

/* Appends `length` repetitions of `inner`, markers and all. */
static inline void random_map_append(random_layout *map, const random_layout *inner, int64_t length,
                                     int64_t at)
{
    map->elements = random_resize(map->elements, map->count + length * inner->count, sizeof *map->elements);
    for (; length > 0; length--, at += inner->bounds.extent) {
        for (int64_t i = 0; i < inner->count; i++)
            map->elements[map->count++] =
                (random_element){at + inner->elements[i].offset, inner->elements[i].type};
        if (inner->marked) random_map_mark(map, at + inner->lb_marker, at + inner->ub_marker);
    }
}

static inline void random_map_measure(random_layout *map)
{
    int64_t size = 0, low = 0, high = 0, padded = 0;
    for (int64_t i = 0; i < map->count; i++) {
        random_element at = map->elements[i];
        rma_bounds one = rma_layout_bounds(rma_layout_of(at.type));
        size += one.size;
        if (i == 0 || at.offset < low) low = at.offset;
        if (i == 0 || at.offset + one.true_extent > high) high = at.offset + one.true_extent;
        if (i == 0 || at.offset + one.extent > padded) padded = at.offset + one.extent;
        map->type = i == 0 || map->type == at.type ? at.type : RMA_TYPE_MIXED;
    }
    int64_t lb = map->marked ? map->lb_marker : low, ub = map->marked ? map->ub_marker : padded;
    map->bounds = (rma_bounds){size, lb, ub - lb, low, high - low};
}

/* Mostly small, now and then 0 or up to `most`, which is at least 1. */
static inline int64_t random_count(uint64_t *seed, int64_t most)
{
    if (random_one_in(seed, 40)) return 0;
    int64_t usual = random_one_in(seed, 4) ? 40 : 4;
    return random_between(seed, 1, most < usual ? most : usual);
}

/* A step from a block of `length` repetitions to the next: touching, apart, backwards or overlapping. */
static inline int64_t random_step(uint64_t *seed, const random_layout *inner, int64_t length)
{
    int64_t block = length * inner->bounds.extent;
    int64_t unit = inner->count ? rma_layout_bounds(rma_layout_of(inner->elements[0].type)).extent : 1;
    switch (random_between(seed, 0, 9)) {
    case 0:
    case 1:
    case 2: return block;
    case 3: return -block - unit * random_between(seed, 0, 2);
    case 4: return unit * random_between(seed, -3, 3);
    case 5: return block + random_between(seed, 1, 9);
    default: return block + unit * random_between(seed, 1, 4);
    }
}

static inline void random_vector(uint64_t *seed, const random_layout *inner, int64_t room, random_layout *map)
{
    bool contiguous = random_one_in(seed, 3);
    int64_t count = random_count(seed, room);
    int64_t length = contiguous ? 1 : random_count(seed, count ? room / count : 1);
    int64_t stride = contiguous ? inner->bounds.extent : random_step(seed, inner, length);
    for (int64_t i = 0; i < count; i++) random_map_append(map, inner, length, i * stride);
    random_require((contiguous
                        ? rma_layout_contiguous(count, inner->layout, &map->layout)
                        : rma_layout_vector(count, length, stride, inner->layout, &map->layout)) == RMA_OK);
}

/* Steps that repeat with a period give the lists that hide strides. */
static inline void random_indexed(uint64_t *seed, const random_layout *inner, int64_t room,
                                  random_layout *map)
{
    int64_t lengths[40], displacements[40], at = random_step(seed, inner, random_between(seed, -2, 2));
    int64_t count = random_count(seed, room), most = count ? room / count : 1;
    int64_t length = random_count(seed, most), step = random_step(seed, inner, length);
    int64_t period = random_between(seed, 1, 4);
    bool alike = random_one_in(seed, 2);
    for (int64_t i = 0; i < count; i++) {
        lengths[i] = alike ? length : random_count(seed, most);
        displacements[i] = at;
        random_map_append(map, inner, lengths[i], at);
        at += alike && (i + 1) % period ? step : random_step(seed, inner, lengths[i]);
    }
    random_require(
        (alike ? rma_layout_indexed_block(count, length, displacements, inner->layout, &map->layout)
               : rma_layout_indexed(count, lengths, displacements, inner->layout, &map->layout)) == RMA_OK);
}

static inline void random_subarray(uint64_t *seed, const random_layout *inner, int64_t room,
                                   random_layout *map)
{
    int64_t sizes[4], subsizes[4], starts[4], cells = 1, chosen = 1;
    int dimensions = (int)random_between(seed, 1, 4);
    rma_array_order order = random_one_in(seed, 2) ? RMA_ORDER_C : RMA_ORDER_FORTRAN;
    for (int i = 0; i < dimensions; i++) {
        subsizes[i] = random_count(seed, chosen ? room / chosen : 1);
        starts[i] = random_between(seed, 0, 1);
        sizes[i] = starts[i] + subsizes[i] + random_between(seed, 0, 1);
        cells *= sizes[i];
        chosen *= subsizes[i];
    }
    for (int64_t cell = 0; cell < cells && chosen > 0; cell++) {
        bool inside = true;
        int64_t rest = cell;
        for (int i = 0; i < dimensions; i++) {
            int at = order == RMA_ORDER_C ? dimensions - 1 - i : i;
            inside &= rest % sizes[at] >= starts[at] && rest % sizes[at] < starts[at] + subsizes[at];
            rest /= sizes[at];
        }
        if (inside) random_map_append(map, inner, 1, cell * inner->bounds.extent);
    }
    map->marked = false;
    random_map_mark(map, 0, cells * inner->bounds.extent);
    random_require(rma_layout_subarray(dimensions, sizes, subsizes, starts, order, inner->layout,
                                       &map->layout) == RMA_OK);
}

static inline void random_resized(uint64_t *seed, const random_layout *inner, random_layout *map)
{
    int64_t lb = random_between(seed, -16, 16), extent = random_step(seed, inner, 1);
    random_map_append(map, inner, 1, 0);
    map->marked = false;
    random_map_mark(map, lb, lb + extent);
    random_require(rma_layout_resized(inner->layout, lb, extent, &map->layout) == RMA_OK);
}

static inline random_layout random_layout_make(uint64_t *seed, const random_options *options);

/* `first` may come several times, so that members share their insides. */
static inline void random_struct(uint64_t *seed, const random_layout *first, random_options options,
                                 random_layout *map)
{
    int64_t lengths[5], displacements[5], count = random_between(seed, 1, 5);
    int64_t at = random_step(seed, first, random_between(seed, -1, 1)), most = options.elements;
    const rma_layout *members[5];
    random_layout others[5] = {0};
    options.elements = most / count + 1;
    for (int64_t i = 0; i < count; i++) {
        const random_layout *member = first;
        if (i > 0 && !random_one_in(seed, 4)) {
            others[i] = random_layout_make(seed, &options);
            member = &others[i];
        }
        int64_t room = (most - map->count) / (member->count ? member->count : 1);
        lengths[i] = room > 0 ? random_count(seed, random_one_in(seed, 2) ? 1 : room) : 0;
        displacements[i] = at;
        members[i] = member->layout;
        random_map_append(map, member, lengths[i], at);
        at += random_step(seed, member, lengths[i]);
    }
    random_require(rma_layout_struct(count, lengths, displacements, members, &map->layout) == RMA_OK);
    for (int64_t i = 0; i < count; i++) random_layout_free(&others[i]);
}

static inline random_layout random_leaf(uint64_t *seed, rma_type type)
{
    static const rma_type types[] = {RMA_BYTE,    RMA_INT16,           RMA_INT32,
                                     RMA_FLOAT64, RMA_COMPLEX_FLOAT64, RMA_PAIR_INT16_INT32,
                                     RMA_INT64,   RMA_PAIR_INT64_INT32};
    if (type == RMA_TYPE_MIXED) type = types[random_next(seed) % (sizeof types / sizeof *types)];
    random_layout map = {.elements = random_resize(NULL, 1, sizeof *map.elements), .count = 1};
    map.elements[0] = (random_element){0, type};
    random_require(rma_layout_contiguous(1, rma_layout_of(type), &map.layout) == RMA_OK);
    random_map_measure(&map);
    return map;
}

/* The layout may have no elements. Its true extent and the size of its extent are at most 256 KiB. */
static inline random_layout random_layout_make(uint64_t *seed, const random_options *options)
{
    const int64_t widest = (int64_t)256 * 1024;
    if (options->depth <= 0) return random_leaf(seed, options->type);
    random_options below = *options;
    below.depth -= random_one_in(seed, 5) ? 2 : 1;
    if (below.elements == 0) below.elements = 2000;
    random_layout inner = random_layout_make(seed, &below);
    int64_t room = below.elements / (inner.count ? inner.count : 1);
    for (int attempt = 0; attempt < 8; attempt++) {
        random_layout map = {0};
        switch (random_between(seed, 0, 7)) {
        case 0:
        case 1: random_vector(seed, &inner, room, &map); break;
        case 2:
        case 3: random_indexed(seed, &inner, room, &map); break;
        case 4: random_subarray(seed, &inner, room, &map); break;
        case 5: random_resized(seed, &inner, &map); break;
        default: random_struct(seed, &inner, below, &map); break;
        }
        random_map_measure(&map);
        if (map.bounds.true_extent <= widest && llabs(map.bounds.extent) <= widest &&
            (!options->disjoint || random_layout_disjoint(&map, 1))) {
            random_layout_free(&inner);
            return map;
        }
        random_layout_free(&map);
    }
    return inner;
}

#endif
