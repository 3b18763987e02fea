// Which accesses happen before which, by the PTX memory model.
//
// One clock ticks at every access. An earlier access is ordered before a thread's if it is that
// thread's own, if a barrier or a warp collective came between, or if the thread knows of it
// through a release and an acquire. None of this depends on the order that the threads ran in.
#pragma once
#include "state.h"

class Order {
  public:
    u32 now = 1;

    static bool ordered(Access earlier, const Block &block, const Warp &warp, u32 lane)
    {
        const u32 apart = earlier.thread ^ block.thread(warp, lane), time = earlier.time;
        if (!apart || (apart < 1024 && time <= block.synced)) return true;
        if (apart < 32 && time <= warp.synced) return true;
        if (apart < 32 && warp.met_in_part && time <= warp.synced_with[lane][earlier.thread % 32])
            return true;
        return block.fenced && knows(warp.views[lane].sets[KNOWN], earlier.thread, time);
    }

    // What the lanes of `mask` have done, and what barriers have ordered before that.
    Knowledge history(const Block &block, const Warp &warp, u32 mask) const
    {
        if (!block.watched) return nullptr;
        const u32 first = block.thread(warp, 0);
        Knowledge all = leaf(first, BLOCK, block.synced);
        all = join(all, leaf(first, WARP, ~mask ? warp.synced : now));
        EACH_LANE(lane, ~mask ? mask : 0) {
            all = join(all, leaf(first + lane, THREAD, now));
            for (u32 other = 0; warp.met_in_part && other < 32; other++)
                all = join(all, leaf(first + other, THREAD, warp.synced_with[lane][other]));
        }
        return all;
    }

    void fence(Block &block, Warp &warp, u32 mask, const Step &step)
    {
        const bool releases = step.mode & 1, acquires = step.mode & 2;
        const Knowledge own = releases ? history(block, warp, mask) : nullptr;
        block.fenced = true;
        EACH_LANE(lane, mask) {
            Knowledge *sets = warp.views[lane].sets;
            if (acquires) joiners[KNOWN](sets[KNOWN], sets[SEEN_BLOCK + step.device_scope]);
            if (!releases) continue;
            joiners[RELEASED_BLOCK](sets[RELEASED_BLOCK] = sets[KNOWN], own);
            if (step.device_scope) sets[RELEASED_DEVICE] = sets[RELEASED_BLOCK];
        }
    }

    // A strong access takes what its address carries, or leaves there what was released.
    void signal(Block &block, View &view, const Step &step, u64 address, bool global)
    {
        for (int scope = 0; scope <= (global && step.device_scope); scope++) {
            Signals &carried = scope ? signals : block.signals;
            const Knowledge &released = view.sets[RELEASED_BLOCK + scope];
            const auto found = carried.find(address);
            if (found == carried.end()) {
                if (released && step.kind != LOAD) carried[address] = released;
                continue;
            }
            if (step.signals() || (step.kind == LOAD && step.strength == VOLATILE)) {
                block.fenced = true;
                for (int seen = SEEN_BLOCK + scope; seen <= SEEN_DEVICE; seen++)
                    joiners[seen](view.sets[seen], found->second);
            }
            if (step.kind == STORE) found->second = released;
            if (step.kind == ATOMIC) found->second = join(found->second, released);
        }
    }

    void merge(View &into, const View &more)
    {
        for (int k = 0; k < VIEWS; k++) joiners[k](into.sets[k], more.sets[k]);
    }

    // The lanes of `mask` have met in a collective.
    void meet(const Block &block, Warp &warp, u32 mask)
    {
        if (block.fenced) {
            View all;
            EACH_LANE(lane, mask) merge(all, warp.views[lane]);
            EACH_LANE(lane, mask) warp.views[lane] = all;
        }
        if (mask == warp.live) {
            warp.synced = now;
            return;
        }
        auto &rows = warp.synced_with;
        if (!std::exchange(warp.met_in_part, true)) memset(rows, 0, sizeof rows);
        u32 times[32] = {};
        EACH_LANE(lane, mask)
            for (u32 k = 0; k < 32; k++) times[k] = std::max(times[k], rows[lane][k]);
        EACH_LANE(lane, mask) times[lane] = now;
        EACH_LANE(lane, mask) memcpy(rows[lane], times, sizeof times);
    }

  private:
    Signals signals;  // of the device's scope
    Joiner joiners[VIEWS];
};
