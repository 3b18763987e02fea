// What Python hands over, and the state of the threads that run.
#pragma once
#include <map>
#include <unordered_map>
#include <utility>
#include <vector>

#include "knowledge.h"

#define EACH_LANE(lane, mask) \
    for (u32 left_ = (mask), lane; left_ && (lane = __builtin_ctz(left_), true); left_ &= left_ - 1)

template <class T> void fill(T *lanes, u32 mask, T value)
{
    for (T lane = 0; lane < 32; lane++) lanes[lane] = T(mask) >> lane & 1 ? value : lanes[lane];
}

enum Kind {
    COMPUTE, LOAD, STORE, ATOMIC, BRANCH, EXIT, BARRIER, FENCE, SPECIAL, SHUFFLE, MATCH, REDUCE,
    TRAP, LACK
};
enum Strength { WEAK, VOLATILE, STRONG };
enum Role { DATA, SIGNAL, PEEK, CLEAR, ACCUMULATE, BOUND, LOCK };
enum Space { GLOBAL, SHARED, LOCAL, PRIVATE };  // PRIVATE: parameters, and the runtime's own

// As `Step` in steps.py, which explains the fields.
struct Step : Operation {
    i64 kind, d, p, a, b, c, e, guard, mode, offset, window, align, strength, device_scope, role;

    bool signals() const { return role == SIGNAL || role == LOCK; }
};

// Shared and local memory have a copy in each block, `data` bytes in, and `unset` is then the mark
// that each byte starts with.
struct Region {
    u64 address, size, space, stated, data, unset;
    u64 touched, atomic, read_from, read_to, written_from, written_to;  // what the launch did

    bool in_block() const { return space == SHARED || space == LOCAL; }
    bool holds(u64 at, u64 bytes) const { return at - address < size && at - address + bytes <= size; }
};

struct Job {
    const Step *steps; u64 step_count;
    const u64 *constants; u64 constant_count;
    Region *regions; u64 region_count;
    u64 registers, grid[3], block[3], watched_threads, shared_bytes;
    u64 workspace;  // the high half of the address where grid.sync() counts, or zero
    u64 backwards, microseconds;
    u64 stalling;  // so many blocks start together, and give way after each atomic or strong access
    mutable u64 work, sampled;  // for the launch to fill in: see `Observation` in launch.py
};

struct Site { i64 step = -1, block = 0, thread = 0; };  // the step is -1 for none
struct Fault { Site site, other; i64 region = -1, offset = 0; };
struct Report { const char *kind; Fault fault; };  // thrown, it ends the launch

struct Faults {
    std::map<std::tuple<const char *, i64, i64>, Fault> found;
    void operator()(const char *kind, Fault fault)
    {
        found.try_emplace({kind, fault.site.step, fault.other.step}, fault);
    }
};

// A thread's view. SEEN sets came with a signal, and a fence of that scope makes them KNOWN.
// RELEASED sets were fixed by a fence, and go out with each later strong write.
enum { KNOWN, SEEN_BLOCK, SEEN_DEVICE, RELEASED_BLOCK, RELEASED_DEVICE, VIEWS };
struct View { Knowledge sets[VIEWS]; };
using Signals = std::unordered_map<u64, Knowledge>;  // what each address carries

struct Access { u32 thread, time, step; };
struct Pair { Access latest, other; };  // `other` is the likeliest of the earlier ones to race
struct Writes { Access store; Pair atomics; bool same_value; };
// The history of 4 KiB, in cells as wide as the narrowest access so far.
struct Page {
    u32 shift = 3;
    std::vector<Pair> reads;
    std::vector<Writes> writes;
};

struct Warp {
    std::vector<u64> registers;  // 32 lanes each
    std::vector<u32> unset;      // for each register, the lanes whose value is undefined,
    std::vector<u8> origin;      // and where that came from
    u32 first, step[32];
    u32 live, waiting, at_barrier[16], meeting, yielded;  // lanes
    u32 synced, synced_with[32][32];  // when all its lanes last met, and when two of them did
    bool met_in_part;
    u64 loops, polled, polled_before, changes_before;  // for telling that it spins
    View views[32];

    u32 ready() const { return live & ~(waiting | meeting | yielded); }
};

struct Barrier { u32 arrived, expected, votes; Site first; View view; };

struct BlockState {
    u64 index, place[3];
    u32 serial, live, live_before, born, synced;
    bool watched, fenced, locked;  // `fenced`: some view is not empty; `locked`: it took a lock
    bool stalls;
    bool polls, looks_out, stuck;  // it reads a signal; it uses global memory; it goes in a circle
    u64 state, idle_turns, changes_before;
    Barrier barriers[16];
    std::map<u32, int> detours;  // since the last barrier: the ways taken at branches round one
    Signals signals;
};

// Its storage passes to the block that takes its place.
struct Block : BlockState {
    std::vector<Warp> warps;
    std::vector<u8> data, unset;
    std::vector<std::vector<Page>> pages;  // by region

    Site site(const Warp &warp, u32 step, u32 lanes) const
    {
        return {step, i64(index), warp.first + __builtin_ctz(lanes)};
    }
    u32 thread(const Warp &warp, u32 lane) const { return serial << BLOCK | (warp.first + lane); }
};
