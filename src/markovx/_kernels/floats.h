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
