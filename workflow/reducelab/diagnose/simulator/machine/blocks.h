// Running one block, a warp at a time. The lanes at the lowest step go together, so the sides of
// a branch meet again as they do on a GPU, and lanes that spin give way to the others.
#pragma once
#include "meetings.h"

class Blocks : protected Meetings {
  protected:
    const u64 threads = job.block[0] * job.block[1] * job.block[2];
    u64 block_bytes = 0;

    explicit Blocks(const Job &job) : Meetings(job)
    {
        for (u32 k = 0; k < threads; k++) spread(k, job.block, places[k]);
        for (Region *r = job.regions; r < job.regions + job.region_count; r++)
            if (r->in_block()) {
                r->data = block_bytes;
                block_bytes += r->size * (r->space == LOCAL ? threads : 1);
            }
    }

    void start(Block &block, u64 index, bool watched)
    {
        const bool had_views = block.fenced;
        static_cast<BlockState &>(block) = {index};
        spread(index, job.grid, block.place);
        block.live = block.live_before = threads;
        block.born = ++order.now;
        block.serial = races.blocks.size();
        block.watched = watched;
        if (watched) races.blocks.push_back(index);
        block.data.resize(block_bytes);
        block.unset.resize(block_bytes, NEVER_WRITTEN);
        block.pages.resize(job.region_count);
        for (Region *r = job.regions; r < job.regions + job.region_count; r++)
            if (r->in_block()) {
                const u64 shared = r->unset ? r->written_to : r->size;  // the rest is as it began
                const u64 used = r->space == LOCAL ? r->size * threads : shared;
                std::fill_n(block.data.data() + r->data, used, 0);
                std::fill_n(block.unset.data() + r->data, used, r->unset);
            }
        block.warps.resize((threads + 31) / 32);
        for (u32 k = 0; k < block.warps.size(); k++) {
            Warp &warp = block.warps[job.backwards ? block.warps.size() - 1 - k : k];
            warp.registers.resize(32 * job.registers);
            warp.unset.assign(job.registers, ~0u);
            warp.origin.assign(job.registers, 0);
            warp.first = 32 * k;
            warp.live = ones(threads - warp.first);
            warp.synced = warp.met_in_part = warp.loops = warp.polled = 0;
            std::fill_n(warp.step, 32, 0);
            if (had_views) std::fill_n(warp.views, 32, View{});
        }
    }

    // Runs a block until it has finished, or all its threads that could go on have yielded.
    void turn(Block &block)
    {
        for (Warp &warp : block.warps) warp.yielded = 0;
        for (bool moved = true; moved;) {
            bool yielded = moved = false;
            for (Warp &warp : block.warps) {
                for (; warp.ready(); moved = true) advance(block, warp);
                yielded |= warp.yielded != 0;
            }
            for (u32 name = 0; name < 16; name++) {
                const Barrier &b = block.barriers[name];
                if (b.arrived && b.arrived >= block.live && (!b.expected || b.expected >= threads))
                    release(block, name), moved = true;
            }
            if (moved || yielded) continue;
            for (Warp &warp : block.warps)
                if (warp.meeting) meet(block, warp, true), moved = true;
            if (!moved && block.live) throw Report{"hang", {standing(block)}};
        }
    }

    // Where a block that has not finished stands: in a loop if it has one, or else at a barrier.
    static Site standing(const Block &block)
    {
        Site found;
        for (const Warp &warp : block.warps) {
            const u32 mask = warp.yielded ? warp.yielded : warp.waiting;
            if (mask) found = block.site(warp, warp.step[__builtin_ctz(mask)] - !warp.yielded, mask);
            if (warp.yielded) break;
        }
        return found;
    }

  private:
    static constexpr u64 LOOPS_A_TURN = 4096;
    u64 places[1024][3];
    u64 clock = 0;

    static void spread(u64 index, const u64 *sizes, u64 *place)
    {
        for (int axis = 0; axis < 3; index /= sizes[axis++]) place[axis] = index % sizes[axis];
    }

    // In the order of `_SPECIAL` in lowering.py.
    void special(const Block &block, Warp &warp, const Step &step, u32 mask)
    {
        const u64 *axes[] = {block.place, job.grid, job.block};
        const u64 same[] = {warp.first / 32, mask, clock += 1000, job.shared_bytes, job.workspace};
        u64 *d = lanes(warp, step.d);
        if (step.mode < 3) EACH_LANE(lane, mask) d[lane] = places[warp.first + lane][step.mode];
        else if (step.mode < 12) fill(d, mask, axes[step.mode / 3 - 1][step.mode % 3]);
        else if (step.mode == 12) EACH_LANE(lane, mask) d[lane] = lane;
        else fill(d, mask, same[step.mode - 13]);
        define(warp, step.d, mask);
    }

    // At the end of a loop: whether to let others run, as it waits for them or has had its turn.
    bool yields(Warp &warp)
    {
        const bool idle = std::exchange(warp.changes_before, changes) == changes;
        const bool spins = idle && warp.polled && warp.polled == warp.polled_before;
        warp.polled_before = std::exchange(warp.polled, 0);
        warp.loops = spins ? 0 : (warp.loops + 1) % LOOPS_A_TURN;
        return !warp.loops;
    }

    // Runs the lanes at the lowest step until they part, wait, or catch up with others.
    void advance(Block &block, Warp &warp)
    {
        const u32 ready = warp.ready();
        u32 at = ~0u, limit = ~0u, group = 0;
        for (u32 k = 0; k < 32; k++) at = std::min(at, warp.step[k] | ((ready >> k & 1) - 1));
        for (u32 k = 0; k < 32; k++) group |= ((warp.step[k] == at) & ready >> k) << k;
        EACH_LANE(lane, ready & ~group) limit = std::min(limit, warp.step[lane]);
        for (; at < limit; at++) {
            const Step &step = job.steps[at];
            u32 mask = group;
            if (step.guard) {
                mask &= truth(warp, std::abs(step.guard)) ^ (step.guard < 0 ? ~0u : 0);
                require(block, warp, at, std::abs(step.guard), group);
                if (step.kind == BRANCH && step.mode)
                    block.detours[at] |= (mask != 0) | (mask != group) << 1;
                if (!mask) continue;
            }
            job.work += __builtin_popcount(mask);
            switch (step.kind) {
            case COMPUTE: compute(warp, step, mask); continue;
            case SPECIAL: special(block, warp, step, mask); continue;
            case LOAD: case STORE: case ATOMIC:
                access(block, warp, at, mask);
                if (!block.stalls || !step.strength) continue;
                warp.yielded |= group;
                return fill<u32>(warp.step, group, at + 1);
            case FENCE:
                if (job.watched_threads) order.fence(block, warp, mask, step);
                continue;
            case BRANCH:
                if (step.offset <= at && yields(warp)) warp.yielded |= mask;
                else if (mask == group) {
                    at = step.offset - 1;
                    continue;
                }
            }
            fill<u32>(warp.step, group, at + 1);
            return leave(block, warp, at, mask);
        }
        fill<u32>(warp.step, group, at);
    }

    // The steps that take lanes out of their group.
    void leave(Block &block, Warp &warp, u32 at, u32 mask)
    {
        switch (const Step &step = job.steps[at]; step.kind) {
        case BRANCH: return fill<u32>(warp.step, mask, step.offset);
        case BARRIER: return arrive(block, warp, at, mask);
        case TRAP: throw Report{"trap", {block.site(warp, at, mask)}};
        case LACK: throw Report{"lack", {block.site(warp, at, mask)}};
        case EXIT:
            warp.live &= ~mask;
            block.live -= __builtin_popcount(mask);
            return meet(block, warp);
        default:
            fill<u32>(warp.step, mask, at);
            warp.meeting |= mask;
            return meet(block, warp);
        }
    }
};
