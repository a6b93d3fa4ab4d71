// A double whose exponent cannot overflow or underflow. See fronts.pxd.
#pragma once

#include <cmath>
#include <cstdint>

// The value is digits * 2**(512 * scale), with digits kept from 2**-256 to 2**256.
struct wide {
    double digits;
    std::int64_t scale;

    wide() = default;
    wide(double x, std::int64_t k = 0) : digits(x), scale(k) {
        if (x == 0) {
            scale = INT64_MIN / 4;
            return;
        }
        for (; std::fabs(digits) < 0x1p-256; --scale) digits *= 0x1p512;
        for (; std::fabs(digits) > 0x1p256 && std::isfinite(digits); ++scale) digits *= 0x1p-512;
    }
    explicit operator double() const {
        return scale < -3 ? 0 : std::ldexp(digits, 512 * int(scale > 3 ? 3 : scale));
    }
};

inline wide operator*(wide x, wide y) { return {x.digits * y.digits, x.scale + y.scale}; }
inline wide operator/(wide x, wide y) { return {x.digits / y.digits, x.scale - y.scale}; }
inline wide operator+(wide x, wide y) {
    if (x.scale == y.scale) return {x.digits + y.digits, x.scale};
    const wide &big = x.scale > y.scale ? x : y, &small = x.scale > y.scale ? y : x;
    return big.scale - small.scale > 1 ? big : wide(big.digits + small.digits * 0x1p-512, big.scale);
}
inline bool is_zero(wide x) { return x.digits == 0; }
