// What Python hands over, and the state of the threads that run.
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

enum Kind { COMPUTE, LOAD, STORE, ATOMIC, BRANCH, EXIT, BARRIER, FENCE, SPECIAL, SHUFFLE, MATCH, REDUCE, TRAP, LACK };
enum Strength { WEAK, VOLATILE, STRONG };
// What an access is for, as far as the flow of its value shows. See flow.py.
enum Role { DATA, SIGNAL, PEEK, CLEAR, ACCUMULATE, BOUND, LOCK };
enum Space { GLOBAL, SHARED, LOCAL, PRIVATE };  // PRIVATE: parameters, and the runtime's own

// As `Step` in steps.py. An operand below zero is a constant.
struct Step {
    i64 kind, arithmetic, d, p, a, b, c, e, guard, bits, is_signed, mode, rounding;
    i64 offset, window, align, strength, device_scope, role, statement;

    Type type() const { return {u64(bits), ones(bits), u64(is_signed) << (bits - 1), u64(mode)}; }
    bool signals() const { return role == SIGNAL || role == LOCK; }
};

// As `REGION` in engine.py. Shared and local memory have a copy in each block, `data` bytes
// in, and `unset` is then the mark that each byte starts with.
struct Region {
    u64 address, size, space, stated, data, unset, read_from, read_to, written_from, written_to;
};

// What is known to have happened: a time for each of some threads, warps and blocks. It is a
// persistent radix tree, so that the sets which a lock hands on share nearly all their nodes.
struct Node;
using Knowledge = std::shared_ptr<const Node>;
struct Node {
    u64 key, bit;  // a leaf has no `bit`; a fork's key is the prefix above it
    u32 time;
    Knowledge low, high;
};

inline Knowledge join(const Knowledge &a, const Knowledge &b)
{
    if (!a || !b || a == b) return a ? a : b;
    if (a->bit < b->bit) return join(b, a);
    if (!a->bit && a->key == b->key) return a->time >= b->time ? a : b;
    if (!a->bit || (b->key & -(2 * a->bit)) != a->key) {
        const u64 bit = u64(1) << (63 - __builtin_clzll(a->key ^ b->key));
        return std::make_shared<Node>(Node{a->key & -(2 * bit), bit, 0, a->key & bit ? b : a, a->key & bit ? a : b});
    }
    const bool level = a->bit == b->bit, high = b->key & a->bit;
    const Node fork{a->key, a->bit, 0, level ? join(a->low, b->low) : high ? a->low : join(a->low, b),
                    level ? join(a->high, b->high) : high ? join(a->high, b) : a->high};
    for (const Knowledge *same : {&a, &b})
        if ((*same)->low == fork.low && (*same)->high == fork.high) return *same;
    return std::make_shared<Node>(fork);
}

// Neighbouring threads mostly join the same two sets.
struct Joiner {
    Knowledge left, right, both;
    void operator()(Knowledge &into, const Knowledge &more)
    {
        if (!more || into == more) return;
        if (into != left || more != right) left = into, right = more, both = join(into, more);
        into = both;
    }
};

// A thread's view. SEEN sets came with a signal, and a fence of that scope makes them KNOWN.
// RELEASED sets were fixed by a fence, and go out with each later strong write.
enum { KNOWN, SEEN_BLOCK, SEEN_DEVICE, RELEASED_BLOCK, RELEASED_DEVICE, VIEWS };
struct View { Knowledge sets[VIEWS]; };
using Signals = std::unordered_map<u64, Knowledge>;  // what each address carries

struct Access { u32 thread, time, step; };  // thread: the block's serial number << 10, and its own
struct Pair { Access latest, other; };      // `other` is the likeliest of the earlier ones to race
struct Writes { Access store; Pair atomics; bool same_value; };
// The history of 4 KiB, in cells as wide as the narrowest access so far.
struct Page {
    u32 shift = 3;
    std::vector<Pair> reads;
    std::vector<Writes> writes;
};
using Pages = std::vector<Page>;

struct Warp {
    std::vector<u64> registers;  // 32 lanes each
    std::vector<u32> unset;      // for each register, the lanes whose value is undefined,
    std::vector<u8> origin;      // and where that came from
    u32 first, step[32], live, at_barrier[16], waiting, meeting, yielded;
    u32 synced, synced_with[32][32];  // when all its lanes last met, and when two of them did
    bool met_in_part;
    u64 loops, polled, polled_before, changes_before;
    View views[32];
};

struct Barrier { u32 arrived, expected, votes, step, thread; View view; };

struct Block {
    u64 index;
    u32 place[3], serial, live, live_before, born, synced;
    bool watched, fenced, locked;  // `fenced`: some view is not empty; `locked`: it has taken a lock
    bool polls, looks_out, stuck;  // it reads a signal; it uses global memory; it goes in a circle
    std::vector<Warp> warps;
    std::vector<u8> data, unset;
    std::vector<Pages> pages;
    Barrier barriers[16];
    std::map<u32, int> detours;  // since the last barrier: the ways taken at branches round one
    Signals signals;
    u64 state, idle_turns, changes_before;  // for proving that it goes round in a circle
};

// A thread at a step. The step is -1 for none.
struct Site { i64 step = -1, block = 0, thread = 0; };
struct Fault { Site site, other; i64 region = -1, offset = 0, count = 0; };

struct Faults {
    std::map<std::tuple<const char *, i64, i64>, Fault> found;
    void operator()(const char *kind, Fault fault)
    {
        found.try_emplace({kind, fault.site.step, fault.other.step}, fault).first->second.count++;
    }
};
