/* Vector types as wide as the build allows, and the operations that C has no operator for.
   -DLANES=16 emulates the widest layout on any processor, for tests. */
#pragma once
#include <stdint.h>
#include <string.h>

#if defined(LANES)
#elif defined(__AVX512F__)
#define LANES 16
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define LANES 8
#define X86(name) _mm256_##name
#else
#define LANES 4
#ifdef __SSE2__
#define X86(name) _mm_##name
#endif
#endif

/* Element alignment, so that any address can be loaded through a pointer cast. */
#define VECTOR(type) __attribute__((vector_size(4 * LANES), aligned(sizeof(type)), may_alias))
typedef float vfloat VECTOR(float);
typedef int32_t vint VECTOR(int32_t);
typedef uint32_t vuint VECTOR(uint32_t);
typedef int16_t vshort VECTOR(int16_t);
typedef uint8_t vbyte VECTOR(uint8_t);

#define INLINE static inline __attribute__((always_inline))
#define EACH(type, count, value) \
    ({ type r; for (int i = 0; i < (count); i++) r[i] = (value); r; })

#define vload(p) (*(const vfloat *)(p))
#define vstore(p, v) (*(vfloat *)(p) = (v))
#define sload(p) (*(const vshort *)(p))
#define sstore(p, v) (*(vshort *)(p) = (v))
typedef int16_t vnarrow __attribute__((vector_size(2 * LANES), aligned(2), may_alias));
#define sstore_narrow(p, v) (*(vnarrow *)(p) = __builtin_convertvector(v, vnarrow))
#define vless(a, b) ((vint)((a) < (b)))
#define vequal(a, b) ((vint)((a) == (b)))
#define vbits(a) ((vint)(a))
#define vfrombits(a) ((vfloat)(a))
#define vtruncate(a) __builtin_convertvector(a, vint)
#define vconvert(a) __builtin_convertvector(a, vfloat)
#define vlane(a, i) ((a)[i])
INLINE vfloat splat(float x) { return x - (vfloat){0}; }
INLINE vint isplat(int32_t x) { return x + (vint){0}; }
INLINE vshort ssplat(int16_t x) { return x + (vshort){0}; }
INLINE vfloat vselect(vint mask, vfloat a, vfloat b) {
    return (vfloat)((mask & (vint)a) | (~mask & (vint)b));
}

/* vmin and vmax return their second argument if either is NaN. */
#ifdef X86
#include <immintrin.h>
typedef long long vraw __attribute__((vector_size(4 * LANES)));
#define vmin(a, b) ((vfloat)X86(min_ps)(a, b))
#define vmax(a, b) ((vfloat)X86(max_ps)(a, b))
#define vsqrt(a) ((vfloat)X86(sqrt_ps)(a))
#define smin(a, b) ((vshort)X86(min_epi16)((vraw)(a), (vraw)(b)))
#define bmin(a, b) ((vbyte)X86(min_epu8)((vraw)(a), (vraw)(b)))
#else
INLINE vfloat vmin(vfloat a, vfloat b) { return vselect(a < b, a, b); }
INLINE vfloat vmax(vfloat a, vfloat b) { return vselect(a > b, a, b); }
INLINE vfloat vsqrt(vfloat a) { return EACH(vfloat, LANES, __builtin_sqrtf(a[i])); }
INLINE vshort smin(vshort a, vshort b) { return b ^ ((a ^ b) & (a < b)); }
INLINE vbyte bmin(vbyte a, vbyte b) { return b ^ ((a ^ b) & (vbyte)(a < b)); }
#endif

/* The absolute difference of each of a word's four bytes. */
INLINE vint vdistance(vint a, vint b) {
    vbyte low = bmin((vbyte)a, (vbyte)b);
    return (vint)(((vbyte)a - low) | ((vbyte)b - low));
}

/* The least lane, of lanes that are not negative. */
INLINE int16_t sleast(vshort a) {
#if defined(X86) && LANES >= 8
    union { vshort whole; __m128i part[LANES / 4]; } v = {a};
    for (int i = 1; i < LANES / 4; i++) v.part[0] = _mm_min_epi16(v.part[0], v.part[i]);
    return (int16_t)_mm_cvtsi128_si32(_mm_minpos_epu16(v.part[0]));
#else
    int16_t least = a[0];
    for (int i = 1; i < 2 * LANES; i++) least = a[i] < least ? a[i] : least;
    return least;
#endif
}

INLINE vint vgather(const void *table, vint index) {
#if defined(X86) && LANES == 16
    return (vint)_mm512_i32gather_epi32((vraw)index, table, 4);
#elif defined(X86) && LANES == 8
    return (vint)_mm256_i32gather_epi32((const int *)table, (vraw)index, 4);
#else
    typedef int32_t __attribute__((may_alias)) word;
    return EACH(vint, LANES, ((const word *)table)[index[i]]);
#endif
}
