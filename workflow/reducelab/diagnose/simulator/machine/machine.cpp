// Running a launch. Blocks run one by one until one of them waits for another; then more become
// resident, and they take turns. A hang is proved: every resident block goes round in a circle.
#include <chrono>

#include "blocks.h"

using Clock = std::chrono::steady_clock;

class Machine : Blocks {
  public:
    explicit Machine(const Job &job) : Blocks(job) {}

    void run(std::vector<Report> &reports)
    {
        try {
            schedule();
        } catch (const Report &stop) {
            faults(stop.kind, stop.fault);
        }
        for (const Addition &each : additions)
            if (each.read && !each.spared && each.lost.site.step >= 0) faults("unread", each.lost);
        for (auto &[key, fault] : faults.found) reports.push_back({std::get<0>(key), fault});
    }

  private:
    // An H100's, so that a wait for a block that could never start there is a hang here too.
    static constexpr u64 MOST_THREADS = 132 * 2048, MOST_BLOCKS = 132 * 32;
    static constexpr u64 MOST_BYTES = 900 << 20;
    const u64 blocks = job.grid[0] * job.grid[1] * job.grid[2];
    const Clock::time_point began = Clock::now();
    std::vector<std::unique_ptr<Block>> resident;  // the first `active` are running
    u64 next = 0, active = 0;
    // Of an atomic on shared memory. Blocks that keep all their threads show whether each of its
    // totals is meant to be read, and then one that a block with fewer leaves unread is lost.
    struct Addition { bool read, spared; Fault lost; };
    std::vector<Addition> additions = std::vector<Addition>(job.step_count);

    void retire(const Block &block)
    {
        races.each_total(block, [&](const Fault &total, bool read) {
            Addition &addition = additions[total.site.step];
            if (block.live_before == threads) (read ? addition.read : addition.spared) = true;
            else if (!read) addition.lost = total;
        });
    }

    void admit()
    {
        const u64 edge = job.watched_threads / 4 / threads;
        const bool sample = blocks <= 4 * edge || next < edge || next >= blocks - edge;
        const bool watched = sample && order.now < 1u << 31;
        job.sampled |= !watched;
        if (resident.size() == active) resident.push_back(std::make_unique<Block>());
        start(*resident[active++], job.backwards ? blocks - 1 - next : next, watched);
        resident[active - 1]->stalls = next++ < job.stalling;
    }

    void mind_the_time(const Block &block)
    {
        const std::chrono::duration<double, std::micro> spent = Clock::now() - began;
        if (spent.count() > job.microseconds && (block.live || next < blocks))
            throw Report{"timeout", {standing(block)}};
        // The last blocks are where most overruns are, so they get the last of the time.
        if (spent.count() > 0.9 * job.microseconds && next + 2 < blocks) {
            next = blocks - 2;
            skipped = true;
            faults("timeout", {});
        }
    }

    // Brent's search for a cycle: the same registers again, with no byte of memory changed.
    void look_for_circle(Block &block)
    {
        if (std::exchange(block.changes_before, changes) != changes) {
            block.idle_turns = 0;
            return;
        }
        u64 state = 0;
        const auto mix = [&](u64 x) { state = (state << 5 | state >> 59) * 0x9e3779b97f4a7c15 + x; };
        for (const Warp &warp : block.warps) {
            for (u64 value : warp.registers) mix(value);
            for (u32 value : warp.step) mix(value);
            for (u32 value : {warp.live, warp.waiting, warp.meeting}) mix(value);
        }
        block.stuck = block.idle_turns++ && state == block.state;
        if (block.stuck && !block.looks_out) throw Report{hang(), {standing(block)}};
        if (!block.stuck && !(block.idle_turns & (block.idle_turns - 1))) {
            block.state = state;
            block.looks_out = false;
        }
    }

    const char *hang() const { return skipped ? "timeout" : "hang"; }

    void schedule()
    {
        const u64 warp_bytes = job.registers * (32 * 8 + 5) + sizeof(Warp);
        const u64 on_a_gpu = std::min(MOST_BLOCKS, MOST_THREADS / threads);
        const u64 in_memory = MOST_BYTES / (2 * block_bytes + (threads + 31) / 32 * warp_bytes);
        const u64 room = std::min(on_a_gpu, in_memory);
        if (!room) throw Report{"too-big", {}};
        u64 wanted = std::clamp<u64>(job.stalling, 1, room);
        for (u64 round = 1; next < blocks || active; round++) {
            while (active < wanted && next < blocks) admit();
            const u64 changes_before = changes, active_before = active;
            bool all_stuck = true, waits = false;
            for (u64 k = 0; k < active; k++) {
                Block &block = *resident[k];
                if (!block.stuck || block.changes_before != changes) {
                    block.stuck = block.polls = false;
                    turn(block);
                    if (block.live) look_for_circle(block);
                }
                all_stuck &= block.stuck;
                waits |= block.live && (block.polls || block.stuck);
                mind_the_time(block);
                if (!block.live) retire(block), std::swap(resident[k--], resident[--active]);
            }
            const bool idle = changes == changes_before, all_in = next == blocks;
            if (all_stuck && idle && (all_in || active == room))
                throw Report{all_in || room == on_a_gpu ? hang() : "too-big", {standing(*resident[0])}};
            if (active < active_before) wanted = std::max<u64>(active, 1);
            else if (waits && (idle || round % 256 == 0)) wanted = std::min(2 * active, room);
        }
    }
};

extern "C" const char *arithmetic_names(u64 k)
{
    return k < std::size(ARITHMETIC) ? ARITHMETIC[k].names : nullptr;
}

// The reports end with one of no kind, and last until this thread's next call.
extern "C" const Report *simulate(const Job *job)
{
    thread_local std::vector<Report> reports;
    reports.clear();
    fenv_t callers;  // a library built for fast maths may have turned subnormals off
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    try {
        Machine(*job).run(reports);
    } catch (const std::bad_alloc &) {
        reports = {{"too-big", {}}};
    }
    fesetenv(&callers);
    reports.push_back({});
    return reports.data();
}
