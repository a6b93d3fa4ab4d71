// The widest vector of doubles that this build may use, and the few operations on it that
// Cython cannot spell. See lanes.pxd.
#pragma once

#include <cfenv>
#include <cstdint>
#include <xsimd/xsimd.hpp>

// The kernels pass constants to inline functions where C++ would use templates.
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

namespace lanes {

#ifdef LANES_PAIR
using arch = xsimd::fma3<xsimd::sse4_2>;
#else
using arch = xsimd::default_arch;
#endif
using vec = xsimd::batch<double, arch>;
using mask = vec::batch_bool_type;
using bits = xsimd::batch<std::uint64_t, arch>;
constexpr std::ptrdiff_t WIDTH = vec::size;

CYTHON_INLINE vec splat(double x) { return vec(x); }
CYTHON_INLINE vec load(const double* from) { return vec::load_unaligned(from); }
CYTHON_INLINE void store(double* to, vec x) { x.store_unaligned(to); }
CYTHON_INLINE vec splat_lane(vec x, int i) { return vec(x.data[i]); }
CYTHON_INLINE std::uint64_t lane_bits(mask x) { return x.mask(); }

// Folds the lanes with `f`, leaving the result in all of them.
template <class F>
CYTHON_INLINE vec across(vec x, F f) {
#if XSIMD_WITH_AVX512F
    x = f(x, vec(_mm512_shuffle_f64x2(x, x, 0x4e)));
    x = f(x, vec(_mm512_permutex_pd(x, 0x4e)));
    return f(x, vec(_mm512_permute_pd(x, 0x55)));
#elif XSIMD_WITH_AVX && !defined(LANES_PAIR)
    x = f(x, vec(_mm256_permute2f128_pd(x, x, 1)));
    return f(x, vec(_mm256_permute_pd(x, 5)));
#else
    static_assert(WIDTH == 2);
    return f(xsimd::zip_lo(x, x), xsimd::zip_hi(x, x));
#endif
}
CYTHON_INLINE vec max_across(vec x) { return across(x, [](vec a, vec b) { return max(a, b); }); }
CYTHON_INLINE vec sum_across(vec x) { return across(x, [](vec a, vec b) { return a + b; }); }

#if XSIMD_WITH_AVX512F
CYTHON_INLINE vec scale2(vec x, vec k) { return _mm512_scalef_pd(x, k); }
CYTHON_INLINE vec exponent_of(vec x) { return _mm512_getexp_pd(x); }
CYTHON_INLINE vec mantissa_of(vec x) {
    return _mm512_getmant_pd(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
}
#else
// Adding this to a small whole number leaves its biased form in the low bits.
constexpr double BIAS = 0x1p52 + 1023;
CYTHON_INLINE bits to_bits(vec x) { return xsimd::bitwise_cast<std::uint64_t>(x); }
CYTHON_INLINE vec from_bits(bits x) { return xsimd::bitwise_cast<double>(x); }
CYTHON_INLINE vec scale2(vec x, vec k) {
    return x * from_bits(to_bits(max(k, vec(-1023.0)) + BIAS) << 52);
}
CYTHON_INLINE vec exponent_of(vec x) { return (from_bits(to_bits(x) >> 52) | vec(0x1p52)) - BIAS; }
CYTHON_INLINE vec mantissa_of(vec x) { return (x & from_bits(bits((1ULL << 52) - 1))) | vec(1.0); }
#endif

// The barriers keep the compiler from moving a kernel's stores across a look at the flags.
#define LANES_BARRIER asm volatile("" ::: "memory")
#if defined(__x86_64__)
using float_mode = unsigned;
CYTHON_INLINE void forget_underflow() {
    _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON);
    LANES_BARRIER;
}
CYTHON_INLINE bool underflowed() {
    LANES_BARRIER;
    return _mm_getcsr() & _MM_EXCEPT_UNDERFLOW;
}
CYTHON_INLINE float_mode enter_float_mode() {
    float_mode callers = _mm_getcsr();
    forget_underflow();
    return callers;
}
CYTHON_INLINE void leave_float_mode(float_mode callers) {
    LANES_BARRIER;
    _mm_setcsr(callers);
}
#else
using float_mode = std::fenv_t;
CYTHON_INLINE void forget_underflow() { std::feclearexcept(FE_UNDERFLOW); }
CYTHON_INLINE bool underflowed() { return std::fetestexcept(FE_UNDERFLOW); }
CYTHON_INLINE float_mode enter_float_mode() {
    float_mode callers;
    std::feholdexcept(&callers);
    return callers;
}
CYTHON_INLINE void leave_float_mode(float_mode callers) { std::fesetenv(&callers); }
#endif

}  // namespace lanes
