// Finding races: each cell of memory keeps its last store, two atomics and two reads, and a new
// access is held against those that are not ordered before it.
#pragma once
#include "order.h"

class Races {
  public:
    std::vector<u64> blocks;  // the index of the watched block with each serial number

    struct Current {
        Block &block;
        const Warp &warp;
        Access access;
        u32 region;
        u64 offset;
        bool global;
        bool silent;  // it is a store that leaves the bytes as they were
    };

    Races(const Job &job, Faults &faults) : job(job), faults(faults) {}

    [[gnu::flatten]] void watch(const Current &c)
    {
        const Step &step = steps[c.access.step];
        const u32 shift = __builtin_ctz(step.type.bits / 8);
        std::vector<Page> &all = (c.global ? pages : c.block.pages)[c.region];
        if (all.size() <= c.offset >> 12) all.resize((c.offset >> 12) + 1);
        Page &page = all[c.offset >> 12];
        if (shift < page.shift) {
            split(page.reads, page.shift - shift);
            split(page.writes, page.shift - shift);
            page.shift = shift;
        }
        if (step.kind == LOAD) provide(page.reads, page.shift, c.global ? READS_BYTES : ALL_BYTES);
        else provide(page.writes, page.shift, c.global ? GLOBAL_BYTES : ALL_BYTES);
        const u32 first = (c.offset & 4095) >> page.shift;
        for (u32 cell = first; cell < first + (1 << (shift - page.shift)); cell++) {
            Pair no_reads{};
            Writes no_writes{};
            Pair &reads = page.reads.empty() ? no_reads : page.reads[cell];
            if (step.kind == LOAD && page.writes.empty()) remember(c, reads);
            else check(c, reads, page.writes.empty() ? no_writes : page.writes[cell]);
        }
    }

    // Each cell of shared memory that the block added to, with its last addition, and whether
    // anything read it afterwards.
    template <class Visit> void each_total(const Block &block, Visit visit) const
    {
        for (u32 region = 0; adds_in_blocks && bytes < ALL_BYTES && region < job.region_count; region++)
            for (u64 number = 0; number < block.pages[region].size(); number++) {
                const Page &page = block.pages[region][number];
                for (u64 k = 0; k < page.writes.size(); k++) {
                    const Access last = page.writes[k].atomics.latest;
                    if (last.time < block.born || steps[last.step].role != ACCUMULATE) continue;
                    const bool read = !page.reads.empty() && page.reads[k].latest.time > last.time;
                    visit(Fault{site(last), {}, region, i64(number << 12 | k << page.shift)}, read);
                }
            }
    }

  private:
    // Past these, no new history is kept: first of global reads, then of global writes, then any.
    static constexpr u64 READS_BYTES = 256 << 20, GLOBAL_BYTES = 448 << 20, ALL_BYTES = 512 << 20;
    const Job &job;
    const Step *steps = job.steps;
    std::vector<std::vector<Page>> pages{job.region_count};
    Faults &faults;
    u64 bytes = 0;
    bool adds_in_blocks = false;

    template <class T> void provide(std::vector<T> &cells, u32 shift, u64 most)
    {
        if (!cells.empty()) return;
        if (bytes < most) cells.resize(4096 >> shift);
        bytes += cells.size() * sizeof(T);
        job.sampled |= cells.empty();
    }

    template <class T> void split(std::vector<T> &cells, u32 by)
    {
        bytes += cells.size() * sizeof(T) * ones(by);
        cells.resize(cells.size() << by);
        for (size_t k = cells.size(); k--;) cells[k] = cells[k >> by];
    }

    // Older history of shared memory is that of a block which has left.
    static bool real(const Current &c, Access a) { return a.time >= (c.global ? 1 : c.block.born); }
    static u32 apart(const Current &c, Access a) { return a.thread ^ c.access.thread; }
    static bool ordered(const Current &c, Access a)
    {
        return !real(c, a) || Order::ordered(a, c.block, c.warp, c.access.thread % 32);
    }
    Site site(Access a) const { return {a.step, i64(blocks[a.thread >> BLOCK]), a.thread % 1024}; }

    void remember(const Current &c, Pair &pair) const
    {
        // The weaker and the farther away, the fewer later accesses it can be at peace with.
        const auto risk = [&](Access a) {
            if (!real(c, a)) return -1;
            const Step &old = steps[a.step], &step = steps[c.access.step];
            const bool weaker = old.strength < step.strength || old.device_scope < step.device_scope;
            return 4 * weaker + (ordered(c, a) ? 0 : 1 + (apart(c, a) >= 32) + (apart(c, a) >= 1024));
        };
        if (real(c, pair.latest) && risk(pair.latest) >= risk(pair.other)) pair.other = pair.latest;
        pair.latest = c.access;
    }

    void check(const Current &c, Pair &reads, Writes &writes)
    {
        const Step &step = steps[c.access.step];
        // Reading a strong write orders that write, though nothing else, before the reader.
        u32 observed = 0;
        for (Access a : {reads.latest, reads.other, writes.atomics.latest})
            if (real(c, a) && apart(c, a) < 1024 && steps[a.step].signals())
                if (steps[a.step].kind == LOAD || ordered(c, a)) observed = std::max(observed, a.time);
        const auto test = [&](Access earlier, const char *harmless = nullptr) {
            const char *kind = ordered(c, earlier) ? nullptr : conflict(c, earlier, observed);
            if (!kind) return false;
            faults(harmless ? harmless : kind, {site(c.access), site(earlier), c.region, i64(c.offset)});
            return true;
        };
        // Threads that each store the same bytes, and read them back, cannot tell who was first.
        const bool own = step.kind == LOAD && writes.same_value && apart(c, writes.store) < 32;
        if (c.silent) writes.same_value |= test(writes.store, "same-value");
        else if (!own) test(writes.store);
        if (!test(writes.atomics.latest)) test(writes.atomics.other);
        if (step.kind == LOAD) return remember(c, reads);
        adds_in_blocks |= !c.global && step.role == ACCUMULATE;
        writes.same_value &= c.silent;
        if (!writes.same_value)
            for (Access read : {reads.latest, reads.other}) test(read);
        if (step.kind == STORE || step.role == CLEAR) writes.store = c.access;
        else remember(c, writes.atomics);
    }

    // The kind of fault that two unordered accesses are, if any.
    const char *conflict(const Current &c, Access earlier, u32 observed) const
    {
        const Step &a = steps[earlier.step], &b = steps[c.access.step];
        const auto roles = [&](Role x, Role y) {
            return (a.role == x && b.role == y) || (a.role == y && b.role == x);
        };
        // A volatile store is atomic to those who listen for it.
        const auto atomic = [](const Step &s, const Step &to) {
            if (s.strength == VOLATILE) return s.kind == STORE && (to.signals() || to.kind == LOAD);
            return s.strength == STRONG;
        };
        if (apart(c, earlier) < 1024 || (a.device_scope && b.device_scope)) {
            const bool clears = roles(CLEAR, ACCUMULATE) || roles(CLEAR, BOUND);
            if (earlier.time <= observed && a.strength && a.kind != LOAD) return nullptr;
            if (atomic(a, b) && atomic(b, a) && !clears) return nullptr;
        }
        if (roles(PEEK, BOUND)) return "peek";
        const Knowledge &seen = c.warp.views[c.access.thread % 32].sets[SEEN_DEVICE];
        if (!c.block.locked && knows(seen, earlier.thread, earlier.time)) return "no-acquire";
        const bool volatiles = a.strength == VOLATILE && b.strength == VOLATILE;
        return volatiles && apart(c, earlier) < 32 ? "lockstep" : "race";
    }
};
