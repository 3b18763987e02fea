// Which accesses happen before which, by the PTX memory model, and the races among the rest.
//
// One clock ticks at every access. An earlier access is ordered before a thread's if it is that
// thread's own, if a barrier or a warp collective came between, or if the thread knows of it
// through a release and an acquire. So a race is found whichever order the threads ran in.

class Races {
  public:
    u32 now = 1;
    bool sampled = false;
    std::vector<u64> watched;  // the index of the block with each serial number

    Races(const Step *steps, size_t regions, Faults &faults) : steps(steps), pages(regions), faults(faults) {}

    void fence(Block &block, Warp &warp, u32 mask, const Step &step)
    {
        block.fenced = true;
        const Knowledge own = step.mode & 1 ? history(block, warp, mask) : nullptr;
        EACH_LANE(lane, mask) {
            Knowledge *sets = warp.views[lane].sets;
            if (step.mode & 2) joiners[KNOWN](sets[KNOWN], sets[SEEN_BLOCK + step.device_scope]);
            if (!(step.mode & 1)) continue;
            Knowledge all = sets[KNOWN];
            joiners[RELEASED_BLOCK](all, own);
            for (int scope = 0; scope <= step.device_scope; scope++) sets[RELEASED_BLOCK + scope] = all;
        }
    }

    // What the lanes of `mask` have done, and what barriers have ordered before that.
    Knowledge history(const Block &block, const Warp &warp, u32 mask)
    {
        if (!block.watched) return nullptr;
        const u32 first = block.serial << 10 | warp.first;
        Knowledge all = join(leaf(first, 10, block.synced), leaf(first, 5, !~mask ? now : warp.synced));
        if (~mask) EACH_LANE(lane, mask) {
            all = join(all, leaf(first + lane, 0, now));
            for (u32 other = 0; warp.met_in_part && other < 32; other++)
                all = join(all, leaf(first + other, 0, warp.synced_with[lane][other]));
        }
        return all;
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
                for (int seen = SEEN_BLOCK + scope; seen <= SEEN_DEVICE; seen++) joiners[seen](view.sets[seen], found->second);
            }
            if (step.kind != LOAD) found->second = step.kind == STORE ? released : join(found->second, released);
        }
    }

    void gather(View &all, const Warp &warp, u32 mask) { EACH_LANE(lane, mask) merge(all, warp.views[lane]); }
    void merge(View &into, const View &more) { for (int k = 0; k < VIEWS; k++) joiners[k](into.sets[k], more.sets[k]); }

    void meet(const Block &block, Warp &warp, u32 mask)
    {
        if (block.fenced) {
            View all;
            gather(all, warp, mask);
            EACH_LANE(lane, mask) warp.views[lane] = all;
        }
        if (mask == warp.live) return void(warp.synced = now);
        if (!std::exchange(warp.met_in_part, true)) memset(warp.synced_with, 0, sizeof warp.synced_with);
        u32 times[32] = {};
        EACH_LANE(lane, mask) for (u32 k = 0; k < 32; k++) times[k] = std::max(times[k], warp.synced_with[lane][k]);
        EACH_LANE(lane, mask) times[lane] = now;
        EACH_LANE(lane, mask) memcpy(warp.synced_with[lane], times, sizeof times);
    }

    // `silent`: it is a store that leaves the bytes as they were.
    void watch(Block &block, Warp &warp, u32 lane, u32 at, u32 region, bool global, u64 offset, bool silent)
    {
        const Step &step = steps[at];
        const u32 shift = std::min(__builtin_ctz(step.bits / 8), 3);
        Pages &all = (global ? pages : block.pages)[region];
        if (all.size() <= offset >> 12) all.resize((offset >> 12) + 1);
        Page &page = all[offset >> 12];
        if (shift < page.shift) split(page.reads, page.shift - shift), split(page.writes, page.shift - shift), page.shift = shift;
        const bool kept = step.kind == LOAD ? provide(page.reads, page.shift, global ? READS_BYTES : ALL_BYTES)
                                            : provide(page.writes, page.shift, global ? GLOBAL_BYTES : ALL_BYTES);
        const Current current{block, warp, step, {block.serial << 10 | (warp.first + lane), now, at},
                              global ? 1 : block.born, region, offset};
        for (u32 cell = (offset & 4095) >> page.shift, left = 1 << (shift - page.shift); left--; cell++) {
            Pair no_reads{};
            Writes no_writes{};
            Pair &reads = page.reads.empty() ? no_reads : page.reads[cell];
            if (step.kind == LOAD && page.writes.empty()) remember(current, reads);
            else check(current, reads, page.writes.empty() ? no_writes : page.writes[cell], silent);
        }
        sampled |= !kept;
    }

  private:
    // Past these, no new history is kept: first of global reads, then of global writes, then any.
    static constexpr u64 READS_BYTES = 256 << 20, GLOBAL_BYTES = 448 << 20, ALL_BYTES = 512 << 20;
    const Step *steps;
    std::vector<Pages> pages;
    Faults &faults;
    Signals signals;
    Joiner joiners[VIEWS];
    u64 bytes = 0;

    struct Current {
        Block &block;
        Warp &warp;
        const Step &step;
        Access access;
        u32 since, region;  // older history is that of a block which has left
        u64 offset;
    };

    static u64 key(u32 thread, u32 shift) { return u64(thread >> shift << shift) << 4 | shift; }
    static Knowledge leaf(u32 thread, u32 shift, u32 time)
    {
        return time ? std::make_shared<Node>(Node{key(thread, shift), 0, time, nullptr, nullptr}) : nullptr;
    }
    static bool knows(const Knowledge &set, Access access)
    {
        if (set) for (u32 shift : {10, 5, 0}) {
            const u64 wanted = key(access.thread, shift);
            const Node *node = set.get();
            while (node->bit) node = (wanted & node->bit ? node->high : node->low).get();
            if (node->key == wanted && node->time >= access.time) return true;
        }
        return false;
    }

    template <class T> bool provide(std::vector<T> &cells, u32 shift, u64 most)
    {
        if (cells.empty() && bytes < most) cells.resize(4096 >> shift), bytes += cells.size() * sizeof(T);
        return !cells.empty();
    }
    template <class T> void split(std::vector<T> &cells, u32 by)
    {
        bytes += (cells.size() * sizeof(T) << by) - cells.size() * sizeof(T);
        cells.resize(cells.size() << by);
        for (size_t k = cells.size(); k--;) cells[k] = cells[k >> by];
    }

    static bool ordered(const Current &c, Access earlier)
    {
        const u32 apart = earlier.thread ^ c.access.thread, lane = c.access.thread % 32;
        if (earlier.time < c.since || !apart || (apart < 1024 && earlier.time <= c.block.synced)) return true;
        if (apart < 32 && (earlier.time <= c.warp.synced ||
                           (c.warp.met_in_part && earlier.time <= c.warp.synced_with[lane][earlier.thread % 32])))
            return true;
        return c.block.fenced && knows(c.warp.views[lane].sets[KNOWN], earlier);
    }

    void remember(const Current &c, Pair &pair) const
    {
        // The weaker and the farther away, the fewer later accesses it can be at peace with.
        const auto risk = [&](Access a) {
            const u32 apart = a.thread ^ c.access.thread;
            if (a.time < c.since) return 0;
            return 8 * (steps[a.step].strength < c.step.strength || steps[a.step].device_scope < c.step.device_scope) +
                   (ordered(c, a) ? 0 : 1 + (apart >= 32) + (apart >= 1024));
        };
        if (pair.latest.time >= c.since && risk(pair.latest) >= risk(pair.other)) pair.other = pair.latest;
        pair.latest = c.access;
    }

    void check(const Current &c, Pair &reads, Writes &writes, bool silent)
    {
        const bool load = c.step.kind == LOAD, plain = c.step.kind == STORE || c.step.role == CLEAR;
        // Reading a strong write orders that write, though nothing else, before the reader.
        u32 observed = 0;
        for (Access a : {reads.latest, reads.other, writes.atomics.latest})
            if (a.time >= c.since && steps[a.step].signals() && (a.thread ^ c.access.thread) < 1024 && (steps[a.step].kind == LOAD || ordered(c, a)))
                observed = std::max(observed, a.time);
        const auto test = [&](Access earlier, const char *harmless = nullptr) {
            if (ordered(c, earlier)) return false;
            const char *kind = conflict(c, earlier, earlier.time <= observed);
            if (kind) faults(harmless ? harmless : kind, {site(c.access), site(earlier), c.region, i64(c.offset)});
            return kind != nullptr;
        };
        // Threads that each store the same bytes, and read them back, cannot tell who was first.
        if (silent) writes.same_value |= test(writes.store, "same-value");
        else if (!(load && writes.same_value && (writes.store.thread ^ c.access.thread) < 32)) test(writes.store);
        test(writes.atomics.latest) || test(writes.atomics.other);
        if (load) return remember(c, reads);
        writes.same_value &= silent;
        if (!writes.same_value) test(reads.latest), test(reads.other);
        if (plain) writes.store = c.access;
        else remember(c, writes.atomics);
    }

    // The kind of fault that two unordered accesses are, if any.
    const char *conflict(const Current &c, Access earlier, bool observed) const
    {
        const Step &a = steps[earlier.step], &b = c.step;
        const u32 apart = earlier.thread ^ c.access.thread;
        const auto roles = [&](Role x, Role y) { return (a.role == x && b.role == y) || (a.role == y && b.role == x); };
        const auto atomic = [](const Step &s, const Step &with) {  // a volatile store is, to those who listen
            return s.strength == STRONG || (s.strength && s.kind == STORE && (with.signals() || with.kind == LOAD));
        };
        const bool in_scope = apart < 1024 || (a.device_scope && b.device_scope);
        if (in_scope && observed && a.strength && a.kind != LOAD) return nullptr;
        if (in_scope && atomic(a, b) && atomic(b, a) && !roles(CLEAR, ACCUMULATE) && !roles(CLEAR, BOUND)) return nullptr;
        if (roles(PEEK, BOUND)) return "peek";
        if (!c.block.locked && knows(c.warp.views[c.access.thread % 32].sets[SEEN_DEVICE], earlier)) return "no-acquire";
        return apart < 32 && a.strength == VOLATILE && b.strength == VOLATILE ? "lockstep" : "race";
    }

    Site site(Access a) const { return {a.step, i64(watched[a.thread >> 10]), a.thread % 1024}; }
};
