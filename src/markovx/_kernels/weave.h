// Shuffles of two vectors of floats, from which singles.pyx builds its transpositions.
#pragma once

#include <utility>

#include "floats.h"

namespace lanes {

constexpr int N_FLOATS = floats::size;
using every_lane = std::make_integer_sequence<int, N_FLOATS>;

template <int first, int... i>
CYTHON_INLINE floats alternate(singles x, singles y, std::integer_sequence<int, i...>) {
    return floats(__builtin_shufflevector(x, y, (2 * i + first)...));
}
template <int first, int... i>
CYTHON_INLINE floats weave(singles x, singles y, std::integer_sequence<int, i...>) {
    return floats(__builtin_shufflevector(x, y, (first + i / 2 + i % 2 * N_FLOATS)...));
}

// Every other lane of x, and then of y.
CYTHON_INLINE floats evens(floats x, floats y) { return alternate<0>(x.data, y.data, every_lane()); }
CYTHON_INLINE floats odds(floats x, floats y) { return alternate<1>(x.data, y.data, every_lane()); }

// The lanes of x and y in turn, from one half of each.
CYTHON_INLINE floats weave_low(floats x, floats y) { return weave<0>(x.data, y.data, every_lane()); }
CYTHON_INLINE floats weave_high(floats x, floats y) {
    return weave<N_FLOATS / 2>(x.data, y.data, every_lane());
}

using octet = float __attribute__((vector_size(32), aligned(4), may_alias));

CYTHON_INLINE void copy_octet(float* to, const float* from) { *(octet*)to = *(const octet*)from; }
CYTHON_INLINE void scale_octet(float* to, const float* by) { *(octet*)to *= *(const octet*)by; }
CYTHON_INLINE void shift_octet(float* to, const float* by) { *(octet*)to += *(const octet*)by; }

}  // namespace lanes
