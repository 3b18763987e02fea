// The arithmetic that PTX is lowered to, on the raw bits of registers.
//
// A register's bits above its type's width mean nothing, so an operation extends what it needs.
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

struct Type {
    u64 bits, mask, sign, mode;  // `sign` is the sign bit of a signed integer, or zero
    u64 extend(u64 x) const { return ((x & mask) ^ sign) - sign; }
    u64 key(u64 x) const { return (x & mask) ^ sign; }  // sorts as the value does
    __int128 value(u64 x) const { return sign ? __int128(i64(extend(x))) : __int128(x & mask); }
    u64 clamp(__int128 x) const { return std::clamp<__int128>(x, -__int128(sign), mask - sign); }
};

inline float f32(u64 x) { return __builtin_bit_cast(float, u32(x)); }
inline double f64(u64 x) { return __builtin_bit_cast(double, x); }
inline u64 raw(float x) { return x != x ? 0x7fffffff : __builtin_bit_cast(u32, x); }
inline u64 raw(double x) { return __builtin_bit_cast(u64, x); }
inline u64 flush(u64 x) { return x & 0x7f800000 ? x : x & 0x80000000; }

// Whether the outcome is among `mode`: 1 less, 2 equal, 4 greater, 8 unordered.
template <class T> u64 compare(T a, T b, u64 mode)
{
    return (mode & (a < b ? u64(1) : a == b ? 2 : a > b ? 4 : 8)) != 0;
}

// A 16-bit float with FRACTION stored bits: 10 for float16, 7 for bfloat16.
template <int FRACTION> struct Half {
    static constexpr int BIAS = (1 << (14 - FRACTION)) - 1;
    static constexpr int INFINITE = 0x7fff >> FRACTION << FRACTION;
    static double power(int exponent) { return f64(u64(1023 + exponent) << 52); }

    static double widen(u64 x)
    {
        const int size = x & 0x7fff, exponent = std::max(size >> FRACTION, 1);
        double value = (size - ((exponent - 1) << FRACTION)) * power(exponent - BIAS - FRACTION);
        if (size >= INFINITE) value = size == INFINITE ? INFINITY : NAN;
        return x & 0x8000 ? -value : value;
    }
    static u64 narrow(double x)
    {
        const u64 sign = raw(x) >> 63 << 15;
        if (!std::isfinite(x)) return x != x ? 0x7fff : sign | INFINITE;
        const int exponent = std::clamp(int(raw(x) >> 52 & 2047) - 1023, 1 - BIAS, BIAS);
        // What lies beyond the largest value rounds either to it or to infinity.
        const double most = (2 << FRACTION) - 0.25, scaled = x * power(FRACTION - exponent);
        const double steps = std::nearbyint(std::clamp(scaled, -most, most));
        return sign | (((exponent + BIAS - 1) << FRACTION) + u64(std::fabs(steps)));
    }
    static u64 add(u64 a, u64 b)  // of one value or a pair
    {
        return narrow(widen(a) + widen(b)) | narrow(widen(a >> 16) + widen(b >> 16)) << 16;
    }
};

inline u64 extreme(double a, double b, bool most, bool keep_nan)
{
    if (a != a || b != b) return raw(keep_nan ? double(NAN) : a != a ? b : a);
    return raw((a == b ? std::signbit(a) : a < b) == most ? b : a);
}

inline u64 permute(u64 bytes, u64 selectors)
{
    u64 result = 0;
    for (int k = 0; k < 4; k++, selectors >>= 4) {
        const u64 byte = bytes >> 8 * (selectors & 7) & 255;
        result |= (selectors & 8 ? (byte >> 7) * 255 : byte) << 8 * k;
    }
    return result;
}

inline u64 field(u64 a, u64 start, u64 length, Type t)
{
    start = std::min(start, t.bits - !!t.sign);
    length = std::min(length, t.bits - start);
    if (!length) return 0;
    return Type{length, ones(length), u64(!!t.sign) << (length - 1), 0}.extend(a >> start);
}

inline u64 reversed(u64 a, Type t)
{
    u64 result = 0;
    for (u64 k = 0; k < t.bits; k++) result = result << 1 | (a >> k & 1);
    return result;
}

// The place of the n-th set bit from `start` on, or back from it where n is negative.
inline u64 nth_set(u32 bits, u32 start, int n)
{
    u32 left = n < 0 ? -u32(n) : std::max(n, 1);
    for (u32 k = start; k < 32; k += n > 0 ? 1 : n ? -1 : 32)
        if (bits >> k & 1 && !--left) return k;
    return ~u64(0);
}

inline u64 divide(u64 a, u64 b, Type t)
{
    if (!(b & t.mask)) return ~u64(0);
    return t.sign ? u64(t.value(a) / t.value(b)) : (a & t.mask) / (b & t.mask);
}

inline u64 to_integer(double x, u64 for_nan, Type t)
{
    return x != x ? for_nan : t.clamp(__int128(std::clamp(x, -0x1p65, 0x1p65)));
}

struct Arithmetic {
    const char *name;
    u64 (*one)(u64 a, u64 b, u64 c, const Type &);
    void (*warp)(u64 *d, const u64 *a, const u64 *b, const u64 *c, u64 mask, Type);  // or null
};

#define ONE(value) [](u64 a, u64 b, u64 c, const Type &t) -> u64 { return value; }
// Cheap enough to work out for all 32 lanes, in the host's vector registers.
#define FAST(name, value) \
    {name, ONE(value), [](u64 *d, const u64 *as, const u64 *bs, const u64 *cs, u64 mask, Type t) { \
         _Pragma("GCC ivdep") for (u64 lane = 0; lane < 32; lane++) { \
             const u64 a = as[lane], b = bs[lane], c = cs[lane], on = -(mask >> lane & 1); \
             d[lane] = (u64(value) & on) | (d[lane] & ~on); \
         } \
     }}
#define SLOW(name, value) {name, ONE(value), nullptr}

const Arithmetic ARITHMETIC[] = {
    FAST("mov", a), FAST("extend", t.extend(a)), FAST("selp", c & 1 ? a : b),
    FAST("and", a & b), FAST("or", a | b), FAST("xor", a ^ b), FAST("not", ~a),
    FAST("add", a + b), FAST("sub", a - b), FAST("neg", -a), FAST("abs", a & t.sign ? -a : a),
    FAST("mad", t.extend(a) * t.extend(b) + c),
    FAST("min", t.key(a) < t.key(b) ? a : b), FAST("max", t.key(a) < t.key(b) ? b : a),
    FAST("compare", compare(t.key(a), t.key(b), t.mode)),
    FAST("shl", u32(b) > 63 ? 0 : a << (b & 63)),
    FAST("shr.u", u32(b) > 63 ? 0 : (a & t.mask) >> (b & 63)),
    FAST("shr.s", i64(t.extend(a)) >> std::min<u64>(u32(b), 63)),
    FAST("join", (a & t.mask) | b << (t.bits & 63)),
    SLOW("mad.hi", u64((unsigned __int128)t.value(a) * t.value(b) >> t.bits) + c),
    SLOW("div", divide(a, b, t)), SLOW("rem", a - b * divide(a, b, t)),
    SLOW("carry", ((unsigned __int128)(a & t.mask) + (b & t.mask) + (c & 1)) >> t.bits),
    SLOW("saturate", t.clamp(t.mode ? __int128(i64(a)) : __int128(a))),
    SLOW("popc", __builtin_popcountll(a & t.mask)), SLOW("brev", reversed(a, t)),
    SLOW("clz", a & t.mask ? __builtin_clzll(a & t.mask) - (64 - t.bits) : t.bits),
    SLOW("bfe", field(a, b & 255, c & 255, t)), SLOW("ones", ones(a & 255)),
    SLOW("prmt", permute(u32(a) | b << 32, c)), SLOW("fns", nth_set(a, b, c)),
    SLOW("exch", b), SLOW("cas", (a ^ b) & t.mask ? a : c),
    SLOW("inc", t.key(a) >= t.key(b) ? 0 : a + 1),
    SLOW("dec", !t.key(a) || t.key(a) > t.key(b) ? b : a - 1),

    FAST("add.f32", raw(f32(a) + f32(b))), FAST("add.f64", raw(f64(a) + f64(b))),
    FAST("sub.f32", raw(f32(a) - f32(b))), FAST("sub.f64", raw(f64(a) - f64(b))),
    FAST("mul.f32", raw(f32(a) * f32(b))), FAST("mul.f64", raw(f64(a) * f64(b))),
    FAST("fma.f32", raw(std::fma(f32(a), f32(b), f32(c)))),
    FAST("fma.f64", raw(std::fma(f64(a), f64(b), f64(c)))),
    FAST("compare.f64", compare(f64(a), f64(b), t.mode)),
    FAST("widen.f32", raw(double(f32(a)))), FAST("narrow.f32", raw(float(f64(a)))),
    SLOW("widen.f16", raw(Half<10>::widen(a))), SLOW("narrow.f16", Half<10>::narrow(f64(a))),
    SLOW("widen.bf16", raw(Half<7>::widen(a))), SLOW("narrow.bf16", Half<7>::narrow(f64(a))),
    SLOW("atom.add.f16", Half<10>::add(a, b)), SLOW("atom.add.bf16", Half<7>::add(a, b)),
    SLOW("flush.f32", flush(a)), SLOW("flush.f16", a & 0x7c00 ? a : a & 0x8000),
    SLOW("flush.f64", a << 1 >> 53 ? a : a >> 63 << 63),
    SLOW("min.f64", extreme(f64(a), f64(b), false, t.mode)),
    SLOW("max.f64", extreme(f64(a), f64(b), true, t.mode)),
    SLOW("div.f64", raw(f64(a) / f64(b))), SLOW("rcp.f64", raw(1 / f64(a))),
    SLOW("sqrt.f64", raw(std::sqrt(f64(a)))), SLOW("rsqrt.f64", raw(1 / std::sqrt(f64(a)))),
    SLOW("ex2.f64", raw(std::exp2(f64(a)))), SLOW("lg2.f64", raw(std::log2(f64(a)))),
    SLOW("sin.f64", raw(std::sin(f64(a)))), SLOW("cos.f64", raw(std::cos(f64(a)))),
    SLOW("tanh.f64", raw(std::tanh(f64(a)))), SLOW("round.f64", raw(std::nearbyint(f64(a)))),
    SLOW("from_integer.f32", raw(t.sign ? float(i64(t.extend(a))) : float(a & t.mask))),
    SLOW("from_integer.f64", raw(t.sign ? double(i64(t.extend(a))) : double(a & t.mask))),
    SLOW("to_integer", to_integer(f64(a), b, t)),
};
