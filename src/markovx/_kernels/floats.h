// Vectors of single-precision numbers, twice as many as `vec` holds. See floats.pxd.
#pragma once

#include "words.h"

namespace lanes {

using floats = xsimd::batch<float>;
using flags = floats::batch_bool_type;
using ints = xsimd::batch<std::int32_t>;

CYTHON_INLINE floats fill(float x) { return floats(x); }
CYTHON_INLINE floats load_floats(const float* from) { return floats::load_unaligned(from); }
CYTHON_INLINE void store_floats(float* to, floats x) { x.store_unaligned(to); }
CYTHON_INLINE void store_whole(std::int32_t* to, floats x) { to_int(x).store_unaligned(to); }
CYTHON_INLINE floats gather(const float* from, const std::int32_t* places) {
    return floats::gather(from, ints::load_unaligned(places));
}
CYTHON_INLINE std::uint64_t flag_bits(flags x) { return x.mask(); }
CYTHON_INLINE floats top_bits(words x, int count) {
    auto halves = xsimd::bitwise_cast<std::uint32_t>(x) >> (32 - count);
    return to_float(xsimd::bitwise_cast<std::int32_t>(halves));
}

using doubled = double __attribute__((vector_size(2 * sizeof(vec))));
using singles = float __attribute__((vector_size(sizeof(floats))));

CYTHON_INLINE floats narrow(const double* from) {
    doubled wide;
    __builtin_memcpy(&wide, from, sizeof wide);
    return floats(__builtin_convertvector(wide, singles));
}
CYTHON_INLINE vec add_products(vec total, floats x, const double* weights) {
    doubled wide = __builtin_convertvector(singles(x.data), doubled);
    vec halves[2];
    __builtin_memcpy(static_cast<void*>(halves), &wide, sizeof wide);
    return total + fma(halves[0], load(weights), halves[1] * load(weights + WIDTH));
}

#if XSIMD_WITH_AVX512F
CYTHON_INLINE floats add_where(flags where, floats x, floats y) {
    return _mm512_mask_add_ps(x, where, x, y);
}
#elif XSIMD_WITH_SSE2
// The register is already a mask, which xsimd's cast would spend two more instructions on.
CYTHON_INLINE floats add_where(flags where, floats x, floats y) { return x + (y & floats(where.data)); }
#else
CYTHON_INLINE floats add_where(flags where, floats x, floats y) {
    return x + (y & xsimd::bitwise_cast(where));
}
#endif

// A tally counts eight labels in each lane, with four bits for each. A count must stay below 8.
CYTHON_INLINE ints no_tally() { return ints(0); }
CYTHON_INLINE ints tally_up(ints tally, floats labels, int first) {
    ints place = to_int(labels) - first;
    // These instructions give 0 for a shift that is out of range, where << is undefined.
#if XSIMD_WITH_AVX512F
    return tally + ints(_mm512_sllv_epi32(ints(1), place << 2));
#elif XSIMD_WITH_AVX2
    return tally + ints(_mm256_sllv_epi32(ints(1), place << 2));
#else
    for (int label = 0; label < 8; ++label)
        tally += select(place == label, ints(1 << 4 * label), ints(0));
    return tally;
#endif
}
CYTHON_INLINE ints drop_count(ints tally) { return tally >> 4; }

// The entry of `table`, which has room for a whole vector, at each lane's first count.
CYTHON_INLINE floats by_count(const float* table, ints tally) {
#if XSIMD_WITH_AVX512F
    return _mm512_permutexvar_ps(tally, load_floats(table));
#elif XSIMD_WITH_AVX2
    return _mm256_permutevar8x32_ps(load_floats(table), tally);
#else
    return floats::gather(table, tally & 7);
#endif
}

// Adding `magic` rounds to a whole number, and leaves that number in the low bits.
CYTHON_INLINE floats rough_exp2(floats x) {
    const floats magic(0x1.8p23f);
    x = max(x, floats(-60.0f));
    floats whole = x + magic, rest = x - (whole - magic);
    floats series = fma(rest, floats(0.00961812911f), floats(0.0555041087f));
    series = fma(fma(series, rest, floats(0.240226507f)), rest, floats(0.693147181f));
    series = fma(series, rest, floats(1.0f));
    using xsimd::bitwise_cast;
    return bitwise_cast<float>(
        bitwise_cast<std::int32_t>(series) + (bitwise_cast<std::int32_t>(whole) << 23));
}

}  // namespace lanes
