// Computing in a warp's registers, and following the values in them that are undefined.
//
// Such a value is a fault only where it reaches global memory, an address or a branch.
#pragma once
#include <cfenv>

#include "order.h"

class Registers {
  protected:
    static constexpr u8 NEVER_WRITTEN = 255;  // other marks in memory are an origin plus one
    const Job &job;
    Faults faults;
    Order order;
    bool skipped = false;  // blocks were left out for lack of time, so some values are missing

    explicit Registers(const Job &job) : job(job), origin_of(job.step_count)
    {
        for (u64 k = job.constant_count; k--;) constants.insert(constants.end(), 32, job.constants[k]);
    }

    u64 *lanes(Warp &warp, i64 operand)
    {
        u64 *base = operand < 0 ? constants.data() + constants.size() : warp.registers.data();
        return base + 32 * operand;
    }

    u32 truth(Warp &warp, i64 operand)
    {
        const u64 *values = lanes(warp, operand);
        u64 mask = 0;
        for (u64 lane = 0; lane < 32; lane++) mask |= (values[lane] & 1) << lane;
        return mask;
    }

    static u32 unset(const Warp &warp, i64 operand) { return operand < 0 ? 0 : warp.unset[operand]; }

    static void define(Warp &warp, i64 operand, u32 mask, u32 undefined = 0, u8 origin = 0)
    {
        warp.unset[operand] = (warp.unset[operand] & ~mask) | (undefined & mask);
        if (undefined & mask) warp.origin[operand] = origin;
    }

    u8 originate(Fault source)
    {
        u8 &origin = origin_of[source.site.step];
        if (!origin && origins.size() < NEVER_WRITTEN - 1) {
            origin = origins.size();
            origins.push_back(source);
        }
        return origin;
    }

    void report_unset(Site where, u8 origin)
    {
        const Fault &source = origins[origin];
        if (!skipped) faults("uninitialised", {where, source.site, source.region, source.offset});
    }

    void require(const Block &block, const Warp &warp, u32 at, i64 operand, u32 mask)
    {
        mask &= unset(warp, operand);
        if (mask) report_unset(block.site(warp, at, mask), warp.origin[operand]);
    }

    void compute(Warp &warp, const Step &step, u32 mask)
    {
        if ((unset(warp, step.a) | unset(warp, step.b) | unset(warp, step.c)) & mask)
            pass_on_unset(warp, step, mask);
        else define(warp, step.d, mask);
        static constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
        const Arithmetic &arithmetic = ARITHMETIC[step.arithmetic];
        const u64 *a = lanes(warp, step.a), *b = lanes(warp, step.b), *c = lanes(warp, step.c);
        u64 *d = lanes(warp, step.d);
        const u64 rounding = step.flags / ROUNDING % 4;
        if (rounding) fesetround(MODES[rounding]);
        if (arithmetic.warp && mask & (mask - 1)) arithmetic.warp(d, a, b, c, mask, step);
        else EACH_LANE(lane, mask) d[lane] = arithmetic.one(a[lane], b[lane], c[lane], step);
        if (rounding) fesetround(FE_TONEAREST);
    }

  private:
    std::vector<u64> constants;
    std::vector<Fault> origins{1};  // the first is a register that was never written
    std::vector<u8> origin_of;      // by step

    // An undefined operand does no harm where the others settle the result.
    void pass_on_unset(Warp &warp, const Step &step, u32 mask)
    {
        const auto is = [&](const char *name) { return !strcmp(ARITHMETIC[step.arithmetic].names, name); };
        u32 a = unset(warp, step.a), b = unset(warp, step.b), settled = 0;
        if (is("selp")) a &= truth(warp, step.c), b &= ~truth(warp, step.c);
        if (is("join")) settled = a ^ b;  // the other half may be padding
        if (is("and") || is("or")) EACH_LANE(lane, mask & (a ^ b)) {
            const u64 other = lanes(warp, a >> lane & 1 ? step.b : step.a)[lane];
            settled |= u32(!((is("or") ? ~other : other) & step.type.mask)) << lane;
        }
        const u32 open = mask & ~settled, undefined = (a | b | unset(warp, step.c)) & open;
        const i64 source = a & open ? step.a : b & open ? step.b : step.c;
        define(warp, step.d, mask, undefined, undefined ? warp.origin[source] : 0);
    }
};
