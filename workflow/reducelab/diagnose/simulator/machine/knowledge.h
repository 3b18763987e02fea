// What a thread knows to have happened: a time for each of some threads, warps and blocks.
//
// It is a persistent radix tree, so the sets that a lock hands on share nearly all their nodes.
#pragma once
#include <memory>

#include "arithmetic.h"

struct Node;
using Knowledge = std::shared_ptr<const Node>;
struct Node {
    u64 key, bit;  // a leaf has no `bit`; a fork's key is the prefix above it
    u32 time;
    Knowledge low, high;
};

// Threads are numbered so that a warp's differ in 5 bits, and a block's in 10.
enum Level { THREAD = 0, WARP = 5, BLOCK = 10 };
inline u64 key(u32 thread, Level level) { return u64(thread >> level << level) << 4 | level; }

inline Knowledge leaf(u32 thread, Level level, u32 time)
{
    return time ? std::make_shared<Node>(Node{key(thread, level), 0, time, {}, {}}) : nullptr;
}

inline bool knows(const Knowledge &set, u32 thread, u32 time)
{
    if (!set) return false;
    for (Level level : {BLOCK, WARP, THREAD}) {
        const u64 wanted = key(thread, level);
        const Node *node = set.get();
        while (node->bit) node = (wanted & node->bit ? node->high : node->low).get();
        if (node->key == wanted && node->time >= time) return true;
    }
    return false;
}

inline Knowledge join(const Knowledge &a, const Knowledge &b)
{
    if (!a || !b || a == b) return a ? a : b;
    if (a->bit < b->bit) return join(b, a);
    if (!a->bit && a->key == b->key) return a->time >= b->time ? a : b;
    if (!a->bit || (b->key & -(2 * a->bit)) != a->key) {
        const u64 bit = u64(1) << (63 - __builtin_clzll(a->key ^ b->key));
        const bool swap = a->key & bit;
        return std::make_shared<Node>(Node{a->key & -(2 * bit), bit, 0, swap ? b : a, swap ? a : b});
    }
    Node fork = *a;
    if (a->bit == b->bit) fork.low = join(a->low, b->low), fork.high = join(a->high, b->high);
    else if (b->key & a->bit) fork.high = join(a->high, b);
    else fork.low = join(a->low, b);
    for (const Knowledge *same : {&a, &b})
        if ((*same)->low == fork.low && (*same)->high == fork.high) return *same;
    return std::make_shared<Node>(std::move(fork));
}

// Remembers its last join, as neighbouring threads mostly join the same two sets.
struct Joiner {
    Knowledge left, right, both;
    void operator()(Knowledge &into, const Knowledge &more)
    {
        if (!more || into == more) return;
        if (into != left || more != right) *this = {into, more, join(into, more)};
        into = both;
    }
};
