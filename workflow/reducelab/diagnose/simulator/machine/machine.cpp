// Runs a launch, a warp at a time.
//
// The lanes at the lowest step go together, so branches meet again as they do on a GPU. Blocks run
// one by one until one of them waits for another; then more become resident, and they take turns.
// An undefined value is followed through registers and shared memory, and is a fault only where it
// reaches global memory, an address or a branch.
#include <chrono>
#include <utility>

#include "arithmetic.h"
#include "state.h"
#include "races.h"

// As `Job` in engine.py.
struct Job {
    const Step *steps;
    const u64 *constants;
    Region *regions;
    u64 *counts;  // of the threads that ran each step
    u64 step_count, constant_count, region_count, registers, grid[3], block[3], watch, backwards;  // `watch`: how many threads
    double seconds;
};

struct Report { const char *kind; Fault fault; };  // thrown, it ends the launch

class Machine {
  public:
    explicit Machine(const Job &job) : job(job), races(job.steps, job.region_count, faults), nearest(job.step_count), origin_of(job.step_count)
    {
        for (u64 k = job.constant_count; k--;) constants.insert(constants.end(), 32, job.constants[k]);
        for (u32 k = 0; k < threads; k++)
            places[0][k] = k % job.block[0], places[1][k] = k / job.block[0] % job.block[1], places[2][k] = k / job.block[0] / job.block[1];
        for (u64 k = 0; k < job.region_count; k++)
            if (Region &r = job.regions[k]; r.space == SHARED || r.space == LOCAL)
                r.data = block_bytes, block_bytes += r.size * (r.space == LOCAL ? threads : 1);
    }

    void run(std::vector<Report> &reports)
    {
        try {
            schedule();
        } catch (const Report &stop) {
            faults(stop.kind, stop.fault);
        }
        for (auto &[key, fault] : faults.found) reports.push_back({std::get<0>(key), fault});
        for (auto [step, region] : touched) reports.push_back({"touch", {{step}, {}, region}});
        if (races.sampled) reports.push_back({"sampled", {}});
    }

  private:
    // An H100's, so that a wait for a block that could never start there is a hang here too.
    static constexpr u64 MOST_THREADS = 132 * 2048, MOST_BLOCKS = 132 * 32, MOST_BYTES = 900 << 20;
    static constexpr u64 LOOPS_A_TURN = 4096, NEVER_WRITTEN = 255;
    const Job &job;
    const u64 threads = job.block[0] * job.block[1] * job.block[2], blocks = job.grid[0] * job.grid[1] * job.grid[2];
    Faults faults;
    Races races;
    std::vector<u64> constants;
    std::vector<Region *> nearest;  // the region that each step last used
    std::set<std::pair<i64, i64>> touched;
    std::vector<Fault> origins{1};  // of undefined values; the first is a register never written
    std::vector<u8> origin_of;
    u32 places[3][1024] = {};
    u64 block_bytes = 0, changes = 0, clock = 0;
    bool skipped = false;  // blocks were left out for lack of time

    u64 *lanes(Warp &warp, i64 operand) { return (operand < 0 ? &*constants.end() : warp.registers.data()) + 32 * operand; }
    static u32 unset(const Warp &warp, i64 operand) { return operand < 0 ? 0 : warp.unset[operand]; }
    static Site site(const Block &block, const Warp &warp, u32 at, u32 mask) { return {at, i64(block.index), warp.first + __builtin_ctz(mask)}; }

    u32 truth(Warp &warp, i64 operand)
    {
        const u64 *values = lanes(warp, operand);
        u64 mask = 0;
        for (u64 lane = 0; lane < 32; lane++) mask |= (values[lane] & 1) << lane;
        return mask;
    }

    static void define(Warp &warp, i64 operand, u32 mask, u32 undefined = 0, u8 origin = 0)
    {
        warp.unset[operand] = (warp.unset[operand] & ~mask) | (undefined & mask);
        if (undefined & mask) warp.origin[operand] = origin;
    }

    u8 originate(Fault source)
    {
        u8 &origin = origin_of[source.site.step];
        if (!origin && origins.size() < NEVER_WRITTEN - 1) origin = origins.size(), origins.push_back(source);
        return origin;
    }

    void report_unset(Site where, u8 origin)
    {
        const Fault &source = origins[origin];
        if (!skipped) faults("uninitialised", {where, source.site, source.region, source.offset});
    }

    void require(const Block &block, const Warp &warp, u32 at, i64 operand, u32 mask)
    {
        if (mask &= unset(warp, operand)) report_unset(site(block, warp, at, mask), warp.origin[operand]);
    }

    void compute(Warp &warp, const Step &step, u32 mask)
    {
        const u64 *a = lanes(warp, step.a), *b = lanes(warp, step.b), *c = lanes(warp, step.c);
        u32 from_a = unset(warp, step.a), from_b = unset(warp, step.b), from_c = unset(warp, step.c);
        const Arithmetic &arithmetic = ARITHMETIC[step.arithmetic];
        u8 origin = 0;
        if ((from_a | from_b | from_c) & mask) {
            // An undefined operand does no harm where the others settle the result.
            const auto is = [&](const char *name) { return !strcmp(arithmetic.name, name); };
            if (is("selp")) from_a &= truth(warp, step.c), from_b &= ~truth(warp, step.c);
            if (is("join")) from_a = from_b &= from_a;  // the other half may be padding
            if (is("and") || is("or")) EACH_LANE(lane, mask & (from_a ^ from_b))
                if (!(((from_a >> lane & 1 ? b : a)[lane] ^ -u64(is("or"))) & ones(step.bits))) from_a &= ~(1u << lane), from_b &= ~(1u << lane);
            if ((from_a | from_b | from_c) & mask) origin = warp.origin[from_a & mask ? step.a : from_b & mask ? step.b : step.c];
        }
        define(warp, step.d, mask, from_a | from_b | from_c, origin);
        static constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
        if (step.rounding) fesetround(MODES[step.rounding]);
        u64 *d = lanes(warp, step.d);
        const Type type = step.type();
        if (arithmetic.warp && mask & (mask - 1)) arithmetic.warp(d, a, b, c, mask, type);
        else EACH_LANE(lane, mask) d[lane] = arithmetic.one(a[lane], b[lane], c[lane], type);
        if (step.rounding) fesetround(FE_TONEAREST);
    }

    // The region that holds the access, or null after dealing with one that none holds.
    Region *locate(Site where, u64 address, u64 size)
    {
        Region *first = job.regions, *end = first + job.region_count;
        Region *r = std::upper_bound(first, end, address, [](u64 a, const Region &b) { return a < b.address; });
        if (r == end || (r != first && address - r[-1].address < r[-1].size + (r->address - r[-1].address - r[-1].size) / 2)) r--;
        const i64 offset = address - r->address;
        const bool near = u64(offset + (i64(1) << 35)) < r->size + (u64(1) << 36);
        if (near) touched.insert({where.step, r - first});
        if (u64(offset) < r->size && offset + size <= r->size) return nearest[where.step] = r;
        if (!near || offset < 0 || r->stated || r->space != GLOBAL) faults("out-of-bounds", {where, {}, near ? r - first : -1, near ? offset : i64(address)});
        else if (job.steps[where.step].kind != LOAD) throw Report{"too-far", {where, {}, r - first, offset}};
        else r->read_to = std::max(r->read_to, offset + size);
        return nullptr;
    }

    // Modes: of a load, that part of its word may be padding; of an atomic, that it flushes subnormals.
    template <class Word> void access(Block &block, Warp &warp, u32 at, u32 mask)
    {
        const Step &step = job.steps[at];
        const Type type = step.type();
        const u64 *addresses = lanes(warp, step.a), *b = lanes(warp, step.b), *c = lanes(warp, step.c);
        u64 *d = lanes(warp, step.d);
        require(block, warp, at, step.a, mask);
        const u32 bad_operand = unset(warp, step.b) | unset(warp, step.c);
        const auto word = [](const u8 *bytes) { Word w; memcpy(&w, bytes, sizeof w); return w; };
        u32 undefined = 0;
        u8 origin = 0;
        races.now++;
        EACH_LANE(lane, mask) {
            const Site where{at, i64(block.index), warp.first + lane};
            const u64 address = step.window ? step.window + u32(addresses[lane] + step.offset) : addresses[lane] + step.offset;
            Region *r = nearest[at];
            if (!r || address - r->address >= r->size || address - r->address + sizeof(Word) > r->size) r = locate(where, address, sizeof(Word));
            const u64 offset = r ? address - r->address : 0;
            if (r && address & (step.align - 1)) faults("misaligned", {where, {}, r - job.regions, i64(offset)});
            if (!r || address % sizeof(Word)) {
                d[lane] = 0;
                continue;
            }
            const bool global = r->space == GLOBAL, own = r->space == SHARED || r->space == LOCAL;
            const u64 place = offset + (own ? r->data : 0) + (r->space == LOCAL ? where.thread * r->size : 0);
            u8 *bytes = (own ? block.data.data() : (u8 *)r->data) + place, *marks = (own ? block.unset.data() : (u8 *)r->unset) + place;
            const Word old = word(bytes), was_unset = word(marks);
            u8 mark = 0;  // one more than the origin, as memory keeps it
            const bool padded = step.kind == LOAD && step.mode && was_unset && memchr(marks, 0, sizeof(Word));
            if (was_unset && step.kind != STORE && !padded) {
                mark = *std::max_element(marks, marks + sizeof(Word));
                origin = mark == NEVER_WRITTEN ? originate({where, {}, r - job.regions, i64(offset)}) : mark - 1;
                undefined |= 1u << lane, mark = step.role == CLEAR ? 0 : origin + 1;
            }
            Word next = old;
            if (step.kind == LOAD) r->read_from = std::min(r->read_from, offset), r->read_to = std::max(r->read_to, offset + sizeof(Word));
            else {
                r->written_from = std::min(r->written_from, offset), r->written_to = std::max(r->written_to, offset + sizeof(Word));
                if (step.kind == STORE) next = b[lane];
                else if (step.mode && global) next = flush(raw(f32(flush(old)) + f32(flush(b[lane]))));  // only there do GPUs flush
                else next = ARITHMETIC[step.arithmetic].one(old, b[lane], c[lane], type);
                if (bad_operand >> lane & 1) mark = 1 + warp.origin[unset(warp, step.b) >> lane & 1 ? step.b : step.c];
                if (mark && !own) report_unset(where, mark - 1), mark = 0;
                changes += next != old;
                memcpy(bytes, &next, sizeof next), memset(marks, mark, sizeof next);
            }
            d[lane] = type.extend(old);
            if (r->space == LOCAL) continue;
            block.looks_out |= global || (step.strength && !own);
            if (step.strength) {
                if (step.signals()) warp.polled += address, block.locked |= step.role == LOCK;
                block.polls |= !own && step.signals();
                if (job.watch) races.signal(block, warp.views[lane], step, address, !own);
            }
            if (block.watched && r->space != PRIVATE)
                races.watch(block, warp, lane, at, r - job.regions, global, offset, step.kind == STORE && next == old && !was_unset);
        }
        define(warp, step.d, mask, undefined, origin);
    }

    void special(const Block &block, Warp &warp, const Step &step, u32 mask)
    {
        u64 *d = lanes(warp, step.d);
        const u64 same[] = {block.place[0], block.place[1], block.place[2], warp.first / 32, mask, clock += 1000};
        EACH_LANE(lane, mask) d[lane] = step.mode < 3 ? places[step.mode][warp.first + lane] : step.mode == 3 ? lane : same[step.mode - 4];
        define(warp, step.d, mask);
    }

    // Each lane has its own step, since the two sides of a branch may meet in one collective.
    void exchange(Block &block, Warp &warp, u32 group)
    {
        u64 values[32], total = 0;
        u32 undefined = 0;
        u8 origin = 0;
        const Step &lead = job.steps[warp.step[__builtin_ctz(group)]];
        const Type type = lead.type();
        EACH_LANE(lane, group) {
            const i64 operand = job.steps[warp.step[lane]].a;
            values[lane] = lanes(warp, operand)[lane] & type.mask;
            if (unset(warp, operand) >> lane & 1) undefined |= 1u << lane, origin = warp.origin[operand];
            if (lead.kind == REDUCE) total = group & ones(lane) ? ARITHMETIC[lead.arithmetic].one(total, values[lane], 0, type) : values[lane];
        }
        EACH_LANE(lane, group) {
            const u32 at = warp.step[lane]++, bit = 1u << lane;
            const Step &step = job.steps[at];
            u64 result = total;
            u32 sources = group;
            if (step.kind == MATCH) EACH_LANE(other, group) result |= u64(values[other] == values[lane]) << other;
            if (step.kind == SHUFFLE) {
                const int self = lane, b = lanes(warp, step.b)[lane] & 31, c = lanes(warp, step.c)[lane], segment = c >> 8 & 31;
                const int bound = (self & segment) | (c & 31 & ~segment);
                const int wanted[] = {self - b, self + b, self ^ b, (self & segment) | (b & ~segment)};
                const bool inside = step.mode ? wanted[step.mode] <= bound : wanted[0] >= bound;
                const int source = inside ? wanted[step.mode] : self;
                sources = 1u << source, result = group & sources ? values[source] : 0;
                lanes(warp, step.p)[lane] = inside, define(warp, step.p, bit);
            }
            lanes(warp, step.d)[lane] = result;
            if (sources & ~group) define(warp, step.d, bit, bit, originate({site(block, warp, at, bit)}));
            else define(warp, step.d, bit, sources & undefined ? bit : 0, origin);
        }
        warp.meeting &= ~group;
        if (job.watch) races.meet(block, warp, group);
    }

    // Completes each collective that all its members have reached; with `force`, the others too.
    void meet(Block &block, Warp &warp, bool force = false)
    {
        const auto members = [&](u32 lane) { return u32(lanes(warp, job.steps[warp.step[lane]].e)[lane]) & warp.live; };
        for (u32 left = warp.meeting; left;) {
            const u32 lead = __builtin_ctz(left), wanted = members(lead);
            u32 group = 1u << lead;
            if (wanted & group) EACH_LANE(lane, left & wanted)
                group |= u32(members(lane) == wanted && job.steps[warp.step[lane]].kind == job.steps[warp.step[lead]].kind) << lane;
            left &= ~group;
            const bool complete = group == wanted || !(wanted & group);
            if (force && !complete) faults("divergent-barrier", {site(block, warp, warp.step[lead], group)});
            if (force || complete) exchange(block, warp, group);
        }
    }

    // Modes: 1, all threads must be at the same instruction; 2, arrive and go on.
    void arrive(Block &block, Warp &warp, u32 at, u32 mask)
    {
        const Step &step = job.steps[at];
        const u32 lead = __builtin_ctz(mask), name = lanes(warp, step.a)[lead] & 15;
        Barrier &barrier = block.barriers[name];
        barrier.expected = lanes(warp, step.b)[lead];
        if (!barrier.arrived) barrier.step = at, barrier.thread = warp.first + lead;
        else if (barrier.step != at && step.mode & 1 && !barrier.expected)
            faults("divergent-barrier", {site(block, warp, at, mask), {barrier.step, i64(block.index), barrier.thread}});
        require(block, warp, at, step.c, mask);
        barrier.arrived += __builtin_popcount(mask), barrier.votes += __builtin_popcount(mask & truth(warp, step.c));
        if (block.fenced) races.gather(barrier.view, warp, mask);
        if (barrier.expected) barrier.view.sets[KNOWN] = join(barrier.view.sets[KNOWN], races.history(block, warp, mask)), block.fenced = true;
        if (!(step.mode & 2)) warp.at_barrier[name] |= mask, warp.waiting |= mask;
        if (barrier.arrived == barrier.expected) release(block, name);
    }

    void release(Block &block, u32 name)
    {
        Barrier &barrier = block.barriers[name];
        if (!barrier.expected) {
            const bool parted = std::any_of(block.detours.begin(), block.detours.end(), [](auto ways) { return ways.second == 3; });
            if (block.live < block.live_before)
                faults(parted ? "divergent-barrier" : "exit-before-barrier", {{barrier.step, i64(block.index), barrier.thread}});
            block.synced = races.now, block.live_before = block.live, block.detours.clear();
        }
        const bool votes = job.steps[barrier.step].d;
        for (Warp &warp : block.warps) {
            const u32 mask = std::exchange(warp.at_barrier[name], 0);
            warp.waiting &= ~mask;
            if (block.fenced) EACH_LANE(lane, mask) races.merge(warp.views[lane], barrier.view);
            if (votes) EACH_LANE(lane, mask) {
                const i64 d = job.steps[warp.step[lane] - 1].d;
                lanes(warp, d)[lane] = barrier.votes, define(warp, d, 1u << lane);
            }
        }
        barrier = {};
    }

    // At the end of a loop: whether to let others run, as it waits for them or has had its turn.
    bool yields(Warp &warp)
    {
        const bool spins = warp.polled && warp.polled == warp.polled_before && changes == warp.changes_before;
        warp.polled_before = std::exchange(warp.polled, 0), warp.changes_before = changes;
        if (!spins && ++warp.loops < LOOPS_A_TURN) return false;
        return warp.loops = 0, true;
    }

    // Runs the lanes of `group` until they part, wait, or reach `limit`, where others stand.
    void advance(Block &block, Warp &warp, u32 group, u32 at, u32 limit)
    {
        const auto park = [&](u32 mask, u32 to) { for (u32 lane = 0; lane < 32; lane++) warp.step[lane] = mask >> lane & 1 ? to : warp.step[lane]; };
        for (; at < limit; at++) {
            const Step &step = job.steps[at];
            u32 mask = group;
            if (step.guard) {
                mask &= truth(warp, std::abs(step.guard)) ^ (step.guard < 0 ? ~0u : 0);
                require(block, warp, at, std::abs(step.guard), group);
                if (step.kind == BRANCH && step.mode) block.detours[at] |= (mask != 0) | (mask != group) << 1;
                if (!mask) continue;
            }
            job.counts[at] += __builtin_popcount(mask);
            switch (step.kind) {
            case COMPUTE: compute(warp, step, mask); continue;
            case SPECIAL: special(block, warp, step, mask); continue;
            case FENCE: if (job.watch) races.fence(block, warp, mask, step); continue;
            case LOAD: case STORE: case ATOMIC:
                if (step.bits == 32) access<u32>(block, warp, at, mask);
                else if (step.bits == 64) access<u64>(block, warp, at, mask);
                else if (step.bits == 16) access<uint16_t>(block, warp, at, mask);
                else access<u8>(block, warp, at, mask);
                continue;
            case BRANCH:
                if (step.offset <= at && yields(warp)) warp.yielded |= mask;
                else if (mask == group) {
                    at = step.offset - 1;
                    continue;
                }
                return park(group, at + 1), park(mask, step.offset);
            case BARRIER: return park(group, at + 1), arrive(block, warp, at, mask);
            case EXIT:
                warp.live &= ~mask, block.live -= __builtin_popcount(mask);
                return park(group, at + 1), meet(block, warp);
            case SHUFFLE: case MATCH: case REDUCE:
                return park(group, at + 1), park(mask, at), warp.meeting |= mask, meet(block, warp);
            default: throw Report{step.kind == TRAP ? "trap" : "lack", {site(block, warp, at, mask)}};
            }
        }
        park(group, at);
    }

    static u32 ready(const Warp &warp) { return warp.live & ~(warp.waiting | warp.meeting | warp.yielded); }

    // Runs a block until it has finished or all its threads that could go on have yielded.
    void turn(Block &block)
    {
        for (Warp &warp : block.warps) warp.yielded = 0;
        for (bool moved = true; moved;) {
            moved = false;
            for (Warp &warp : block.warps)
                for (u32 able; (able = ready(warp)); moved = true) {
                    u32 at = ~0u, limit = ~0u, group = 0;
                    for (u32 lane = 0; lane < 32; lane++) at = std::min(at, warp.step[lane] | ((able >> lane & 1) - 1));
                    for (u32 lane = 0; lane < 32; lane++) group |= u32(warp.step[lane] == at) << lane;
                    group &= able;
                    EACH_LANE(lane, able & ~group) limit = std::min(limit, warp.step[lane]);
                    advance(block, warp, group, at, limit);
                }
            for (u32 name = 0; name < 16; name++)
                if (const Barrier &b = block.barriers[name]; b.arrived && b.arrived >= block.live && (!b.expected || b.expected >= threads))
                    release(block, name), moved = true;
            if (moved || std::any_of(block.warps.begin(), block.warps.end(), [](const Warp &w) { return w.yielded; })) continue;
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
            if (warp.yielded) return site(block, warp, warp.step[__builtin_ctz(warp.yielded)], warp.yielded);
            if (warp.waiting) found = site(block, warp, warp.step[__builtin_ctz(warp.waiting)] - 1, warp.waiting);
        }
        return found;
    }

    // Brent's search for a cycle: the same registers again, with no byte of memory changed.
    void look_for_circle(Block &block)
    {
        if (std::exchange(block.changes_before, changes) != changes) return void(block.idle_turns = 0);
        u64 state = 0;
        const auto mix = [&](u64 value) { state = (state << 5 | state >> 59) * 0x9e3779b97f4a7c15 + value; };
        for (const Warp &warp : block.warps) {
            for (u64 value : warp.registers) mix(value);
            for (u32 value : warp.step) mix(value);
            mix(warp.live), mix(warp.waiting), mix(warp.meeting);
        }
        block.stuck = block.idle_turns++ && state == block.state;
        if (!(block.idle_turns & (block.idle_turns - 1)) && !block.stuck) block.state = state, block.looks_out = false;
        if (block.stuck && !block.looks_out) throw Report{skipped ? "timeout" : "hang", {standing(block)}};
    }

    void start(Block &block, u64 number)
    {
        const u64 index = job.backwards ? blocks - 1 - number : number, edge = job.watch / 4 / threads;
        block.index = index, block.live = block.live_before = threads, block.born = ++races.now, block.serial = races.watched.size();
        block.place[0] = index % job.grid[0], block.place[1] = index / job.grid[0] % job.grid[1], block.place[2] = index / job.grid[0] / job.grid[1];
        block.watched = job.watch && races.now < 1u << 31 && (blocks <= 4 * edge || number < edge || number >= blocks - edge);
        if (block.watched) races.watched.push_back(index);
        else races.sampled = true;
        block.data.resize(block_bytes), block.unset.resize(block_bytes, NEVER_WRITTEN), block.pages.resize(job.region_count);
        for (u64 k = 0; k < job.region_count; k++)
            if (const Region &r = job.regions[k]; r.space == SHARED || r.space == LOCAL) {
                const u64 used = r.space == LOCAL ? r.size * threads : r.unset ? r.written_to : r.size;
                std::fill_n(block.data.data() + r.data, used, 0), std::fill_n(block.unset.data() + r.data, used, r.unset);
            }
        block.warps.resize((threads + 31) / 32);
        for (u32 k = 0; k < block.warps.size(); k++) {
            Warp &warp = block.warps[job.backwards ? block.warps.size() - 1 - k : k];
            warp.registers.resize(32 * job.registers), warp.unset.assign(job.registers, ~0u), warp.origin.assign(job.registers, 0);
            warp.first = 32 * k, warp.live = ones(threads - warp.first);
            warp.synced = warp.met_in_part = warp.loops = warp.polled = 0;
            std::fill_n(warp.step, 32, 0);
            if (block.fenced) std::fill_n(warp.views, 32, View{});
        }
        std::fill_n(block.barriers, 16, Barrier{});
        block.detours.clear();
        if (!block.signals.empty()) block.signals = {};
        block.synced = block.fenced = block.locked = block.looks_out = block.stuck = block.idle_turns = 0;
    }

    void schedule()
    {
        const u64 each = block_bytes * 2 + (threads + 31) / 32 * (job.registers * 261 + sizeof(Warp));
        const u64 on_a_gpu = std::min(MOST_BLOCKS, MOST_THREADS / threads), room = std::min(on_a_gpu, MOST_BYTES / each);
        if (!room) throw Report{"too-big", {}};
        const auto began = std::chrono::steady_clock::now();
        std::vector<std::unique_ptr<Block>> resident;
        u64 next = 0, active = 0, wanted = 1;
        for (u64 round = 1; next < blocks || active; round++) {
            for (; active < wanted && next < blocks; active++) {
                if (resident.size() == active) resident.push_back(std::make_unique<Block>());
                start(*resident[active], next++);
            }
            const u64 changes_before = changes, active_before = active;
            bool all_stuck = true, waits = false;
            for (u64 k = 0; k < active; k++) {
                Block &block = *resident[k];
                if (!block.stuck || block.changes_before != changes) {
                    block.stuck = false, turn(block);
                    if (block.live) look_for_circle(block);
                }
                all_stuck &= block.stuck, waits |= block.live && (std::exchange(block.polls, false) || block.stuck);
                const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() / job.seconds;
                if (spent > 1 && (block.live || next < blocks)) throw Report{"timeout", {standing(block)}};
                // The last blocks are where most overruns are, so they get the last of the time.
                if (spent > 0.9 && next + 2 < blocks) next = blocks - 2, skipped = true, faults("timeout", {});
                if (!block.live) std::swap(resident[k--], resident[--active]);
            }
            if (all_stuck && changes == changes_before && (next == blocks || active == room))
                throw Report{skipped ? "timeout" : next < blocks && room < on_a_gpu ? "too-big" : "hang", {standing(*resident[0])}};
            if (active < active_before) wanted = std::max<u64>(active, 1);
            else if (waits && (changes == changes_before || round % 256 == 0)) wanted = std::min(2 * active, room);
        }
    }
};

extern "C" const char *arithmetic_name(u64 k) { return k < std::size(ARITHMETIC) ? ARITHMETIC[k].name : nullptr; }

// The reports end with one of no kind, and last until this thread's next call.
extern "C" const Report *simulate(const Job *job)
{
    thread_local std::vector<Report> reports;
    reports.clear();
    fenv_t callers;  // a library built for fast maths may have turned subnormals off
    fegetenv(&callers), fesetenv(FE_DFL_ENV);
    try {
        Machine(*job).run(reports);
    } catch (const std::bad_alloc &) {
        reports = {{"too-big", {}}};
    }
    fesetenv(&callers);
    return reports.push_back({}), reports.data();
}
