// Where threads wait for each other: a warp's collectives, and a block's barriers.
#pragma once
#include "memory.h"

class Meetings : protected Memory {
  protected:
    using Memory::Memory;

    // Completes each collective that all its members have reached; with `force`, the others too.
    void meet(Block &block, Warp &warp, bool force = false)
    {
        const auto members = [&](u32 lane) {
            return u32(lanes(warp, step_of(warp, lane).e)[lane]) & warp.live;
        };
        for (u32 left = warp.meeting; left;) {
            const u32 lead = __builtin_ctz(left), wanted = members(lead);
            u32 group = 1u << lead;
            EACH_LANE(lane, wanted & group ? left & wanted : 0)
                if (members(lane) == wanted && step_of(warp, lane).kind == step_of(warp, lead).kind)
                    group |= 1u << lane;
            left &= ~group;
            const bool complete = group == wanted || !(wanted & group);
            if (force && !complete)
                faults("divergent-barrier", {block.site(warp, warp.step[lead], group)});
            if (force || complete) exchange(block, warp, group);
        }
    }

    void arrive(Block &block, Warp &warp, u32 at, u32 mask)
    {
        const Step &step = job.steps[at];
        const bool aligned = step.mode & 1, goes_on = step.mode & 2;
        const u32 lead = __builtin_ctz(mask), name = lanes(warp, step.a)[lead] & 15;
        Barrier &barrier = block.barriers[name];
        barrier.expected = lanes(warp, step.b)[lead];  // zero for the whole block
        if (!barrier.arrived) barrier.first = block.site(warp, at, mask);
        else if (barrier.first.step != at && aligned && !barrier.expected)
            faults("divergent-barrier", {block.site(warp, at, mask), barrier.first});
        require(block, warp, at, step.c, mask);
        barrier.arrived += __builtin_popcount(mask);
        barrier.votes += __builtin_popcount(mask & truth(warp, step.c));
        if (barrier.expected) {
            Knowledge &known = barrier.view.sets[KNOWN];
            known = join(known, order.history(block, warp, mask));
            block.fenced = true;
        }
        if (block.fenced) EACH_LANE(lane, mask) order.merge(barrier.view, warp.views[lane]);
        if (!goes_on) warp.at_barrier[name] |= mask, warp.waiting |= mask;
        if (barrier.arrived == barrier.expected) release(block, name);
    }

    void release(Block &block, u32 name)
    {
        Barrier &barrier = block.barriers[name];
        if (!barrier.expected) {
            bool parted = false;
            for (auto [branch, ways] : block.detours) parted |= ways == 3;
            if (block.live < block.live_before)
                faults(parted ? "divergent-barrier" : "exit-before-barrier", {barrier.first});
            block.synced = order.now;
            block.live_before = block.live;
            block.detours.clear();
        }
        for (Warp &warp : block.warps) {
            const u32 mask = std::exchange(warp.at_barrier[name], 0);
            warp.waiting &= ~mask;
            if (block.fenced) EACH_LANE(lane, mask) order.merge(warp.views[lane], barrier.view);
            if (job.steps[barrier.first.step].d) EACH_LANE(lane, mask) {
                const i64 d = job.steps[warp.step[lane] - 1].d;
                lanes(warp, d)[lane] = barrier.votes;
                define(warp, d, 1u << lane);
            }
        }
        barrier = {};
    }

  private:
    // Each lane has its own step, since the two sides of a branch may meet in one collective.
    const Step &step_of(const Warp &warp, u32 lane) const { return job.steps[warp.step[lane]]; }

    // The lane that a shuffle reads, or -1 if that is outside the segment. `c` packs the bounds.
    static int source(int mode, int lane, int b, int c)
    {
        const int segment = c >> 8 & 31, bound = (lane & segment) | (c & 31 & ~segment);
        const int lanes[] = {lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
        return (mode ? lanes[mode] <= bound : lanes[0] >= bound) ? lanes[mode] : -1;
    }

    void exchange(Block &block, Warp &warp, u32 group)
    {
        const Step &lead = step_of(warp, __builtin_ctz(group));
        u64 values[32], total = 0;
        u32 undefined = 0;
        u8 origin = 0;
        EACH_LANE(lane, group) {
            const i64 a = step_of(warp, lane).a;
            const u64 value = values[lane] = lanes(warp, a)[lane] & lead.type.mask;
            if (unset(warp, a) >> lane & 1) undefined |= 1u << lane, origin = warp.origin[a];
            if (lead.kind != REDUCE) continue;
            const bool first = !(group & ones(lane));
            total = first ? value : ARITHMETIC[lead.arithmetic].one(total, value, 0, lead);
        }
        EACH_LANE(lane, group) {
            const u32 at = warp.step[lane]++, bit = 1u << lane;
            const Step &step = job.steps[at];
            u64 result = total;
            u32 sources = group;
            if (step.kind == MATCH)
                EACH_LANE(other, group) result |= u64(values[other] == values[lane]) << other;
            if (step.kind == SHUFFLE) {
                const int b = lanes(warp, step.b)[lane] & 31, c = lanes(warp, step.c)[lane];
                const int wanted = source(step.mode, lane, b, c), from = wanted < 0 ? lane : wanted;
                sources = 1u << from;
                result = group & sources ? values[from] : 0;
                lanes(warp, step.p)[lane] = wanted >= 0;
                define(warp, step.p, bit);
            }
            lanes(warp, step.d)[lane] = result;
            const u32 absent = sources & ~group;
            const u8 cause = absent ? originate({block.site(warp, at, bit)}) : origin;
            define(warp, step.d, bit, absent || sources & undefined ? bit : 0, cause);
        }
        warp.meeting &= ~group;
        if (job.watched_threads) order.meet(block, warp, group);
    }
};
