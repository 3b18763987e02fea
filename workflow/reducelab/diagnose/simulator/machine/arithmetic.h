// What each instruction that only computes gives, by its opcode. operations.py looks them up.
//
// Most float instructions go through float64, which holds enough bits to round each result once.
#pragma once
#include "types.h"

// Those of a comparison are the outcomes that satisfy it. WHOLE rounds to a whole number.
enum Flag {
    LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, SAT = 16, RELU = 32, NANS = 64, WHOLE = 128,
    ROUNDING = 256  // times 0 to 3: to nearest, to zero, down, up
};

// What `decode` in operations.py makes of an opcode. `into` is the type of a conversion's result.
struct Operation { Type type, into; u64 flags, arithmetic; };

template <class T> u64 compare(T a, T b, u64 flags)
{
    return (flags & (a < b ? u64(LESS) : a == b ? EQUAL : a > b ? GREATER : UNORDERED)) != 0;
}

inline double extreme(double a, double b, bool most, bool keep_nan)
{
    if (a != a || b != b) return keep_nan ? NAN : a != a ? b : a;
    return (a == b ? std::signbit(a) : a < b) == most ? b : a;
}

[[gnu::noinline]] inline u64 finish(double x, const Operation &f)
{
    if (f.flags & (SAT | RELU)) x = extreme(x, 0, true, f.flags & RELU);
    return f.into.narrow(f.flags & SAT ? std::min(x, 1.0) : x);
}

// A float64 that lost something is made odd, so that a 16-bit float does not take it for a tie.
inline double odd(double x, double lost, const Type &t)
{
    const bool move = t.fraction < 16 && std::fabs(lost) > 0 && !(raw(x) & 1);
    return move ? std::nextafter(x, lost * INFINITY) : x;
}

inline double fused(double x, double y, double z, const Type &t)
{
    if (t.fraction == 23) return std::fmaf(x, y, z);
    const double sum = std::fma(x, y, z), part = sum - x * y;  // of 16-bit floats, x * y is exact
    return odd(sum, (x * y - (sum - part)) + (z - part), t);
}

inline u64 convert(u64 a, const Operation &f)
{
    const Type &from = f.type, &into = f.into;
    if (!from.fraction) {
        const long double x = from.sign ? (long double)i64(from.extend(a)) : a & from.mask;
        return finish(into.fraction == 23 ? float(x) : odd(x, x - double(x), into), f);
    }
    const double x = f.flags & WHOLE ? std::nearbyint(from.widen(a)) : from.widen(a);
    if (into.fraction) return finish(x, f);
    if (x != x) return u64(from.bits == 64 || into.bits == 64) << (into.bits - 1);
    return into.clamp(__int128(std::clamp(x, -0x1p65, 0x1p65)));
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
    return length ? Type{length, ones(length), u64(!!t.sign) << (length - 1)}.extend(a >> start) : 0;
}

// The sum of `term(k)` for each k below `count`.
template <class F> u64 sum(u64 count, F term)
{
    return count ? sum(count - 1, term) + term(count - 1) : 0;
}

inline u64 left(u64 a, u32 by) { return by > 63 ? 0 : a << (by & 63); }
inline u64 pair(u32 low, u64 high) { return low | high << 32; }
inline u64 length(u64 a) { return a ? 64 - __builtin_clzll(a) : 0; }
inline u32 up_to_32(u32 count) { return std::min(count, 32u); }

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

using Lanes = const u64 *;
struct Arithmetic {
    const char *names;
    u64 (*one)(u64 a, u64 b, u64 c, const Operation &);
    void (*warp)(u64 *d, Lanes a, Lanes b, Lanes c, u64 mask, Operation);  // or null
};

#define ONE(value) \
    [](u64 a, u64 b, u64 c, const Operation &f) -> u64 { const Type &t = f.type; return value; }
#define SLOW(names, value) {names, ONE(value), nullptr}
// Cheap enough to work out for all 32 lanes, in the host's vector registers.
#define FAST(names, value) \
    {names, ONE(value), [](u64 *d, Lanes a, Lanes b, Lanes c, u64 mask, Operation f) { \
         _Pragma("GCC ivdep") for (u64 lane = 0; lane < 32; lane++) { \
             const u64 on = -(mask >> lane & 1); \
             d[lane] = (ONE(value)(a[lane], b[lane], c[lane], f) & on) | (d[lane] & ~on); \
         } \
     }}
// Of any float type, and of both halves of a packed one. x, y and z are the values of a, b and c.
#define FLOAT(names, value) \
    {names, [](u64 a, u64 b, u64 c, const Operation &f) { \
         const auto half = [&, &t = f.type](u64 a, u64 b, u64 c) -> u64 { \
             const double x = t.widen(a), y = t.widen(b), z = t.widen(c); \
             return value; \
         }; \
         const u64 low = half(a, b, c); \
         return f.type.packed() ? (low & 0xffff) | half(a >> 16, b >> 16, c >> 16) << 16 : low; \
     }, nullptr}
#define ROUNDED(names, value) FLOAT(names, finish(value, f))

const Arithmetic ARITHMETIC[] = {
    FAST("mov", a), FAST("selp", c & 1 ? a : b), FAST("join", (a & t.mask) | b << (t.bits & 63)),
    FAST("and", a & b), FAST("or", a | b), FAST("xor", a ^ b), FAST("not", ~a),
    FAST("add", a + b), FAST("sub", a - b), FAST("neg", -a), FAST("abs", a & t.sign ? -a : a),
    FAST("mul.lo mul.wide mad.lo mad.wide", t.extend(a) * t.extend(b) + c),
    FAST("min", t.key(a) < t.key(b) ? a : b), FAST("max", t.key(a) < t.key(b) ? b : a),
    FAST("setp", compare(t.key(a), t.key(b), f.flags)),
    FAST("shl", left(a, b)), FAST("shr", u32(b) > 63 ? 0 : (a & t.mask) >> (b & 63)),
    FAST("shr.s", i64(t.extend(a)) >> std::min<u64>(u32(b), 63)),
    FAST("cvt", f.into.extend(t.extend(a))), SLOW("cvt.sat", f.into.clamp(t.value(a))),
    SLOW("mul.hi mad.hi", u64((unsigned __int128)t.value(a) * t.value(b) >> t.bits) + c),
    SLOW("mul24.lo mad24.lo", field(a, 0, 24, t) * field(b, 0, 24, t) + c),
    SLOW("dp4a",
         c + sum(4, [&](u64 k) { return field(a, 8 * k, 8, f.into) * field(b, 8 * k, 8, t); })),
    SLOW("div", divide(a, b, t)), SLOW("rem", a - b * divide(a, b, t)),
    SLOW("carry", ((unsigned __int128)(a & t.mask) + (b & t.mask) + (c & 1)) >> t.bits),
    SLOW("popc", __builtin_popcountll(a & t.mask)), SLOW("clz", t.bits - length(a & t.mask)),
    SLOW("bfind.u", length(a & t.mask) - 1),
    SLOW("bfind.shiftamt.u", a & t.mask ? t.bits - length(a & t.mask) : -1),
    SLOW("brev", sum(t.bits, [&](u64 k) { return (a >> k & 1) << (t.bits - 1 - k); })),
    SLOW("bfe", field(a, u8(b), u8(c), t)),
    SLOW("insert", b ^ ((left(a, u8(c)) ^ b) & left(ones(u8(c >> 8)), u8(c)))),
    SLOW("shf.l.wrap", pair(a, b) << c % 32 >> 32), SLOW("shf.r.wrap", pair(a, b) >> c % 32),
    SLOW("shf.l.clamp", pair(a, b) << up_to_32(c) >> 32),
    SLOW("shf.r.clamp", pair(a, b) >> up_to_32(c)),
    SLOW("bmsk.wrap", ones(b % 32) << a % 32), SLOW("bmsk.clamp", ones(up_to_32(b)) << up_to_32(a)),
    SLOW("prmt", permute(pair(a, b), c)), SLOW("fns", nth_set(a, b, c)),
    SLOW("exch", b), SLOW("cas", (a ^ b) & t.mask ? a : c),
    SLOW("inc", t.key(a) >= t.key(b) ? 0 : a + 1),
    SLOW("dec", !t.key(a) || t.key(a) > t.key(b) ? b : a - 1),

    ROUNDED("add.f", x + y), ROUNDED("sub.f", x - y), ROUNDED("mul.f", x * y),
    ROUNDED("fma.f mad.f", fused(x, y, z, t)),
    ROUNDED("div.f", x / y), ROUNDED("rcp.f", 1 / x),
    ROUNDED("sqrt.f", std::sqrt(x)), ROUNDED("rsqrt.f", 1 / std::sqrt(x)),
    ROUNDED("ex2.f", std::exp2(x)), ROUNDED("lg2.f", std::log2(x)),
    ROUNDED("sin.f", std::sin(x)), ROUNDED("cos.f", std::cos(x)), ROUNDED("tanh.f", std::tanh(x)),
    ROUNDED("min.f", extreme(x, y, false, f.flags & NANS)),
    ROUNDED("max.f", extreme(x, y, true, f.flags & NANS)),
    FLOAT("abs.f", t.flush(a) & ~t.minus()), FLOAT("neg.f", t.flush(a) ^ t.minus()),
    FLOAT("copysign.f", (b & ~t.minus()) | (a & t.minus())), FLOAT("setp.f", compare(x, y, f.flags)),
    FLOAT("testp.finite.f", std::isfinite(x)), FLOAT("testp.infinite.f", std::isinf(x)),
    FLOAT("testp.number.f", x == x), FLOAT("testp.notanumber.f", x != x),
    SLOW("cvt.f", convert(a, f)),

    // The same again, for speed, where no modifier but a rounding applies.
    FAST("add.f32", raw(f32(a) + f32(b))), FAST("add.f64", raw(f64(a) + f64(b))),
    FAST("sub.f32", raw(f32(a) - f32(b))), FAST("sub.f64", raw(f64(a) - f64(b))),
    FAST("mul.f32", raw(f32(a) * f32(b))), FAST("mul.f64", raw(f64(a) * f64(b))),
    FAST("fma.f32", raw(std::fma(f32(a), f32(b), f32(c)))),
    FAST("fma.f64", raw(std::fma(f64(a), f64(b), f64(c)))),
    FAST("setp.f32", compare(f32(a), f32(b), f.flags)),
    FAST("setp.f64", compare(f64(a), f64(b), f.flags)),
    FAST("cvt.f64.f32", raw(double(f32(a)))), FAST("cvt.f32.f64", raw(float(f64(a)))),
};
