// PTX's types, as the raw bits of registers. The bits above a type's width mean nothing.
//
// Floats round in the host's current mode, which the machine sets for each instruction.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;

inline u64 ones(u64 count) { return count >= 64 ? ~u64(0) : (u64(1) << count) - 1; }
inline float f32(u64 x) { return __builtin_bit_cast(float, u32(x)); }
inline double f64(u64 x) { return __builtin_bit_cast(double, x); }
inline u64 raw(float x) { return x != x ? 0x7fffffff : __builtin_bit_cast(u32, x); }
inline u64 raw(double x) { return __builtin_bit_cast(u64, x); }

struct Type {
    u64 bits, mask, sign;   // `sign` is the sign bit of a signed integer, or zero
    u64 fraction, flushes;  // of a float: its stored bits, and whether a subnormal counts as zero

    u64 extend(u64 x) const { return ((x & mask) ^ sign) - sign; }
    u64 key(u64 x) const { return (x & mask) ^ sign; }  // sorts as the value does
    __int128 value(u64 x) const { return sign ? __int128(i64(extend(x))) : __int128(x & mask); }
    u64 clamp(__int128 x) const { return std::clamp<__int128>(x, -__int128(sign), mask - sign); }

    bool packed() const { return fraction < 16 && bits == 32; }  // of floats: it holds two
    u64 minus() const { return u64(1) << (fraction < 16 ? 15 : bits - 1); }
    u64 infinity() const { return minus() - 1 - ones(fraction); }
    u64 flush(u64 x) const { return !flushes || x & infinity() ? x : x & minus(); }

    [[gnu::pure, gnu::noinline]] double widen(u64 x) const
    {
        x = flush(x);
        if (fraction > 16) return bits == 32 ? f32(x) : f64(x);
        const u64 size = x & 0x7fff, exponent = std::max<u64>(size >> fraction, 1);
        double value = (size - ((exponent - 1) << fraction)) * power(exponent - bias() - fraction);
        if (size >= infinity()) value = size == infinity() ? INFINITY : NAN;
        return x & minus() ? -value : value;
    }

    u64 narrow(double x) const
    {
        if (fraction > 16) return flush(bits == 32 ? raw(float(x)) : raw(x));
        const u64 negative = std::signbit(x) * minus();
        if (!std::isfinite(x)) return x != x ? 0x7fff : negative | infinity();
        const int exponent = std::clamp(int(raw(x) >> 52 & 2047) - 1023, 1 - bias(), bias());
        // What lies beyond the largest value rounds either to it or to infinity.
        const double most = (2 << fraction) - 0.25, scaled = x * power(fraction - exponent);
        const double steps = std::nearbyint(std::clamp(scaled, -most, most));
        return flush(negative | (((exponent + bias() - 1) << fraction) + u64(std::fabs(steps))));
    }

    int bias() const { return ones(14 - fraction); }  // of a 16-bit float's exponent
    static double power(int exponent) { return f64(u64(1023 + exponent) << 52); }
};
