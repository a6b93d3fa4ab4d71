#pragma once

#include "lanes.h"

namespace lanes {

// The sums of adjacent lanes: first those of `x`, and then those of `y`.
CYTHON_INLINE vec pair_sums(vec x, vec y) {
#if XSIMD_WITH_AVX512F
    const __m512i even = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
    return vec(_mm512_permutex2var_pd(x, even, y)) + vec(_mm512_permutex2var_pd(x, even + 1, y));
#elif XSIMD_WITH_AVX2
    return _mm256_permute4x64_pd(_mm256_hadd_pd(x, y), 0xd8);
#else
    return xsimd::zip_lo(x, y) + xsimd::zip_hi(x, y);
#endif
}

}  // namespace lanes
