/* A loop over such blocks is bound by its stores. With AVX-512, one masked store takes several blocks, and
 * like the masked load it touches no byte between them. */
#include "datatype/lanes.h"

#if defined(__x86_64__)

#include <immintrin.h>

enum { LANE = 4, VECTOR = 64, WIDEST_STRIDE = VECTOR / 3 };

/* A bit for each lane that the blocks cover. */
static __mmask16 mask_of(int blocks, int64_t length, int64_t stride)
{
    unsigned mask = 0;
    for (int i = 0; i < blocks; i++) mask |= ((1U << length / LANE) - 1) << i * stride / LANE;
    return (__mmask16)mask;
}

__attribute__((target("avx512f"))) static int64_t
copy_masked(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length, int64_t count)
{
    int blocks = VECTOR / (int)max64(to_stride, from_stride);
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

int64_t lanes_copy(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
                   int64_t count)
{
    /* Packing is bound by its stores only for the shortest blocks; rows.c stores words in pairs. */
    bool suits = (to_stride > length || length == LANE) && min64(to_stride, from_stride) >= length &&
                 max64(to_stride, from_stride) <= WIDEST_STRIDE &&
                 (length | to_stride | from_stride) % LANE == 0 && __builtin_cpu_supports("avx512f");
    return suits ? copy_masked(to, to_stride, from, from_stride, length, count) : 0;
}

#else

// NOLINTNEXTLINE(readability-non-const-parameter)
int64_t lanes_copy(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t length,
                   int64_t count)
{
    (void)to, (void)to_stride, (void)from, (void)from_stride, (void)length, (void)count;
    return 0;
}

#endif
