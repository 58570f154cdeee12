/* The inner loops: copies of many blocks, specialised by the blocks' length. */
#include "datatype/rows.h"
#include "copy/copy.h"
#include "datatype/shape.h"

enum { WORD = 8, VECTOR = 16, SHORT_MAX = 128 /* longer blocks repay a call to the C library */ };

/* `bytes` is a constant. Going by vectors keeps the compiler from choosing a string instruction. */
static ALWAYS_INLINE void copy_fixed(char *to, const char *from, int64_t bytes)
{
    for (int64_t done = 0; done < bytes; done += VECTOR) {
        char held[VECTOR];
        memcpy(held, from + done, (size_t)min64(bytes, VECTOR));
        memcpy(to + done, held, (size_t)min64(bytes, VECTOR));
    }
}

/* Copies the first `head` and the last `tail` bytes, two constants that together cover the block without
 * touching a byte outside it. A head of 0 stands for a long block. */
static ALWAYS_INLINE void copy_block(char *to, const char *from, int64_t length, int64_t head, int64_t tail)
{
    if (head == 0) copy_run(to, from, (size_t)length);
    copy_fixed(to, from, head);
    copy_fixed(to + length - tail, from + length - tail, tail);
}

/* X(longest block, head, tail), in rising order. */
#define LENGTH_CLASSES(X) \
    X(1, 1, 0)            \
    X(2, 2, 0)            \
    X(3, 2, 1)            \
    X(4, 4, 0)            \
    X(7, 4, 4)            \
    X(8, 8, 0)            \
    X(12, 8, 4)           \
    X(15, 8, 8)           \
    X(16, 16, 0)          \
    X(24, 16, 8)          \
    X(32, 16, 16) X(48, 32, 16) X(64, 48, 16) X(96, 64, 32) X(SHORT_MAX, 96, 32) X(INT64_MAX, 0, 0)

/* Where the head is the whole block, the length is a constant too. */
#define CLASS_LENGTH(longest, head) ((longest) == (head) ? (head) : length)

typedef void strided_loop(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
                          int64_t count);
typedef void indexed_loop(char *origin, const int64_t *offsets, int64_t length, int64_t count, char *other);

/* Stores are the scarcer resource, so words bound for packed data leave in pairs. */
static ALWAYS_INLINE void pack_two_words(char *to, const char *from, int64_t stride)
{
    uint64_t first, second;
    memcpy(&first, from, WORD);
    memcpy(&second, address_at(from, stride), WORD);
    uint64_t __attribute__((vector_size(VECTOR))) both = {first, second};
    memcpy(to, &both, VECTOR);
}

static ALWAYS_INLINE void strided(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                                  int64_t length, int64_t count, int64_t head, int64_t tail)
{
    if (head == WORD && tail == 0 && to_stride == WORD) {
#pragma GCC unroll 2
        for (; count >= 2; count -= 2, to += VECTOR) {
            pack_two_words(to, from, from_stride);
            from = shape_step(from, 2, from_stride);
        }
    }
#pragma GCC unroll 4
    for (; count > 0; count--) {
        copy_block(to, from, length, head, tail);
        to = address_at(to, to_stride);
        from = address_at(from, from_stride);
    }
}

/* The two ends of one block's move. `done` is the packed bytes before it. */
typedef struct ends {
    char *to, *from;
} ends;

static ALWAYS_INLINE ends ends_of(char *origin, int64_t offset, char *other, int64_t done, rows_way way)
{
    char *block = address_at(origin, offset), *far = address_at(other, way == ROWS_MIRROR ? offset : done);
    return way == ROWS_PACK ? (ends){far, block} : (ends){block, far};
}

static ALWAYS_INLINE void indexed(char *origin, const int64_t *offsets, int64_t length, int64_t count,
                                  char *other, rows_way way, int64_t head, int64_t tail)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) {
        ends move = ends_of(origin, offsets[i], other, i * length, way);
        /* Stores fetch their lines one after the other; this lets the misses overlap. */
        if (way != ROWS_PACK) prefetch_to_write(move.to);
        copy_block(move.to, move.from, length, head, tail);
    }
}

#define DEFINE_INDEXED(name, way, longest, head, tail)                                                 \
    static void name(char *origin, const int64_t *offsets, int64_t length, int64_t count, char *other) \
    {                                                                                                  \
        indexed(origin, offsets, CLASS_LENGTH(longest, head), count, other, way, head, tail);          \
    }
#define DEFINE_LOOPS(longest, head, tail)                                                             \
    static void strided_##longest(char *to, int64_t to_stride, const char *from, int64_t from_stride, \
                                  int64_t length, int64_t count)                                      \
    {                                                                                                 \
        strided(to, to_stride, from, from_stride, CLASS_LENGTH(longest, head), count, head, tail);    \
    }                                                                                                 \
    DEFINE_INDEXED(pack_##longest, ROWS_PACK, longest, head, tail)                                    \
    DEFINE_INDEXED(unpack_##longest, ROWS_UNPACK, longest, head, tail)                                \
    DEFINE_INDEXED(mirror_##longest, ROWS_MIRROR, longest, head, tail)
LENGTH_CLASSES(DEFINE_LOOPS)

typedef struct length_class {
    int64_t longest;
    strided_loop *strided;
    indexed_loop *indexed[ROWS_WAYS];
} length_class;

static const length_class *class_of(int64_t length)
{
#define CLASS(longest, head, tail) \
    {longest, strided_##longest, {pack_##longest, unpack_##longest, mirror_##longest}},
    static const length_class classes[] = {LENGTH_CLASSES(CLASS)};
    _Static_assert(LENGTH(classes) == 16, "the search halves the table");
    const length_class *found = classes;
    for (int half = LENGTH(classes) / 2; half > 0; half /= 2)
        if (length > found[half - 1].longest) found += half;
    return found;
}

#if defined(__x86_64__)
#include <immintrin.h>

/* A loop over short blocks that lie close together is bound by its stores. With AVX-512, one masked store
 * takes several blocks, and like the masked load it touches no byte between them. */
enum { LANE = 4, WIDE_VECTOR = 64, MASKED_COUNT_MIN = 128 /* fewer blocks do not repay the set-up */ };

/* A bit for each lane that the blocks cover. */
static __mmask16 mask_of(int blocks, int64_t length, int64_t stride)
{
    unsigned mask = 0;
    for (int i = 0; i < blocks; i++) mask |= ((1U << length / LANE) - 1) << i * stride / LANE;
    return (__mmask16)mask;
}

/* Returns how many of the first blocks it has copied. */
__attribute__((target("avx512f"))) static int64_t
copy_masked(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length, int64_t count)
{
    int blocks = WIDE_VECTOR / (int)max64(to_stride, from_stride);
    __mmask16 read = mask_of(blocks, length, from_stride), written = mask_of(blocks, length, to_stride);
    __m512i lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m512i sources = _mm512_maskz_expand_epi32(written, _mm512_maskz_compress_epi32(read, lanes));
    int64_t done = 0;
#pragma GCC unroll 2
    for (; done + blocks <= count; done += blocks) {
        __m512i data = _mm512_maskz_loadu_epi32(read, address_at(from, done * from_stride));
        _mm512_mask_storeu_epi32(address_at(to, done * to_stride), written,
                                 _mm512_permutexvar_epi32(sources, data));
    }
    return done;
}
#endif

void rows_copy(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
               int64_t count)
{
    int64_t done = 0;
#if defined(__x86_64__)
    /* Packing is bound by its stores only for the shortest blocks, since words are stored in pairs. */
    if (count >= MASKED_COUNT_MIN && (to_stride > length || length == LANE) &&
        min64(to_stride, from_stride) >= length && max64(to_stride, from_stride) <= WIDE_VECTOR / 3 &&
        (length | to_stride | from_stride) % LANE == 0 && __builtin_cpu_supports("avx512f"))
        done = copy_masked(to, to_stride, from, from_stride, length, count);
#endif
    class_of(length)->strided(shape_step(to, done, to_stride), to_stride, shape_step(from, done, from_stride),
                              from_stride, length, count - done);
}

void rows_move_indexed(char *origin, const int64_t *offsets, int64_t length, int64_t count, char *other,
                       rows_way way)
{
    class_of(length)->indexed[way](origin, offsets, length, count, other);
}

/* Few classes, since lengths that vary make each branch a guess. */
static ALWAYS_INLINE void copy_any(char *to, const char *from, int64_t length)
{
    if (length > 64) {
        copy_block(to, from, length, 0, 0);
    } else if (length > 32) {
        copy_block(to, from, length, 32, 32);
    } else if (length > 16) {
        copy_block(to, from, length, 16, 16);
    } else if (length >= 8) {
        copy_block(to, from, length, 8, 8);
    } else if (length >= 4) {
        copy_block(to, from, length, 4, 4);
    } else {
        copy_block(to, from, length, 1, 1);
        to[length / 2] = from[length / 2];
    }
}

static ALWAYS_INLINE void ragged(char *origin, const int64_t *offsets, const int64_t *starts, int64_t count,
                                 char *other, rows_way way)
{
    for (int64_t i = 0, done = 0; i < count; i++) {
        int64_t length = starts[i + 1] - starts[i];
        ends move = ends_of(origin, offsets[i], other, done, way);
        copy_any(move.to, move.from, length);
        done += length;
    }
}

void rows_move_ragged(char *origin, const int64_t *offsets, const int64_t *starts, int64_t count, char *other,
                      rows_way way)
{
    switch (way) {
    case ROWS_PACK: ragged(origin, offsets, starts, count, other, ROWS_PACK); break;
    case ROWS_UNPACK: ragged(origin, offsets, starts, count, other, ROWS_UNPACK); break;
    default: ragged(origin, offsets, starts, count, other, ROWS_MIRROR); break;
    }
}
