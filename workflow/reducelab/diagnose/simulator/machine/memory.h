// Loads, stores and atomics. Every access is checked, so no kernel can harm the host.
#pragma once
#include "races.h"
#include "registers.h"

class Memory : protected Registers {
  protected:
    Races races{job, faults};
    u64 changes = 0;  // writes that changed something

    using Registers::Registers;

    void access(Block &block, Warp &warp, u32 at, u32 mask)
    {
        require(block, warp, at, job.steps[at].a, mask);
        order.now++;
        switch (job.steps[at].type.bits) {
        case 8: return access<u8>(block, warp, at, mask);
        case 16: return access<uint16_t>(block, warp, at, mask);
        case 32: return access<u32>(block, warp, at, mask);
        default: return access<u64>(block, warp, at, mask);
        }
    }

  private:
    std::vector<Region *> latest = std::vector<Region *>(job.step_count);  // by step

    // The region that holds the access, or null after dealing with one that none holds.
    Region *locate(Site where, u64 address, u64 size)
    {
        Region *first = job.regions, *end = first + job.region_count;
        const auto before = [](u64 a, const Region &b) { return a < b.address; };
        Region *r = std::upper_bound(first, end, address, before);
        if (r == end || (r != first && address < (r[-1].address + r[-1].size + r->address) / 2)) r--;
        const i64 offset = address - r->address, number = r - first;
        if (u64(offset + (i64(1) << 35)) >= r->size + (u64(1) << 36)) {  // far from any
            faults("out-of-bounds", {where, {}, -1, i64(address)});
            return nullptr;
        }
        r->touched = true;
        r->atomic |= job.steps[where.step].kind == ATOMIC;
        if (r->holds(address, size)) return latest[where.step] = r;
        if (offset < 0 || r->stated) faults("out-of-bounds", {where, {}, number, offset});
        else if (job.steps[where.step].kind != LOAD) throw Report{"too-far", {where, {}, number}};
        else r->read_to = std::max(r->read_to, offset + size);
        return nullptr;
    }

    static void cover(u64 &from, u64 &to, u64 offset, u64 size)
    {
        from = std::min(from, offset);
        to = std::max(to, offset + size);
    }

    static u64 update(const Step &step, bool global, u64 old, u64 b, u64 c)
    {
        if (step.kind == STORE) return b;
        // A GPU's atomic float32 addition flushes subnormals in global memory, and only there.
        constexpr Type F32{32, ~0u, 0, 23, true};
        if (step.mode && global) return F32.flush(raw(f32(F32.flush(old)) + f32(F32.flush(b))));
        return ARITHMETIC[step.arithmetic].one(old, b, c, step);
    }

    template <class Word> void access(Block &block, Warp &warp, u32 at, u32 mask)
    {
        constexpr u64 SIZE = sizeof(Word);
        const Step step = job.steps[at];  // a copy, which the compiler sees that no store changes
        const u64 *a = lanes(warp, step.a), *b = lanes(warp, step.b), *c = lanes(warp, step.c);
        u64 *d = lanes(warp, step.d);
        u32 undefined = 0;
        u8 origin = 0;
        // The lanes all read the same argument, so one does it for the others.
        const bool fixed = step.kind == LOAD && step.a < 0;
        const bool alike = fixed && latest[at] && latest[at]->space == PRIVATE;
        EACH_LANE(lane, alike ? mask & -mask : mask) {
            const Site where{at, i64(block.index), warp.first + lane};
            const u64 given = a[lane] + step.offset;
            const u64 address = step.window ? step.window + u32(given) : given;
            Region *r = latest[at];
            if (!r || !r->holds(address, SIZE)) r = locate(where, address, SIZE);
            const i64 offset = r ? address - r->address : 0, number = r ? r - job.regions : 0;
            if (r && address & (step.align - 1)) faults("misaligned", {where, {}, number, offset});
            if (!r || address % SIZE) {
                d[lane] = 0;
                continue;
            }
            const bool own = r->in_block(), global = r->space == GLOBAL;
            const u64 place = offset + (r->space == LOCAL ? where.thread * r->size : 0);
            u8 *bytes = (own ? block.data.data() + r->data : (u8 *)r->data) + place;
            u8 *marks = (own ? block.unset.data() + r->data : (u8 *)r->unset) + place;
            Word old, was_unset;
            memcpy(&old, bytes, SIZE);
            memcpy(&was_unset, marks, SIZE);

            u8 mark = 0;
            const bool bits = step.kind == LOAD && !step.type.fraction;  // which may be a struct's
            const bool padded = was_unset && bits && memchr(marks, 0, SIZE);
            if (was_unset && step.kind != STORE && !padded) {
                mark = *std::max_element(marks, marks + SIZE);
                origin = mark == NEVER_WRITTEN ? originate({where, {}, number, offset}) : mark - 1;
                mark = step.role == CLEAR ? 0 : origin + 1;
                undefined |= 1u << lane;
            }
            Word next = old;
            if (step.kind == LOAD) cover(r->read_from, r->read_to, offset, SIZE);
            else {
                cover(r->written_from, r->written_to, offset, SIZE);
                next = update(step, global, old, b[lane], c[lane]);
                for (i64 operand : {step.b, step.c})
                    if (unset(warp, operand) >> lane & 1) mark = warp.origin[operand] + 1;
                if (mark && !own) report_unset(where, std::exchange(mark, 0) - 1);
                changes += next != old;
                memcpy(bytes, &next, SIZE);
                memset(marks, mark, SIZE);
            }
            d[lane] = step.type.extend(old);

            if (r->space == LOCAL) continue;
            block.looks_out |= global || (step.strength && !own);
            if (step.signals()) {
                warp.polled += address;
                block.polls |= !own;
                block.locked |= step.role == LOCK;
            }
            if (step.strength && job.watched_threads)
                order.signal(block, warp.views[lane], step, address, !own);
            if (block.watched && r->space != PRIVATE) {
                const bool silent = step.kind == STORE && next == old && !was_unset;
                const Access access{block.thread(warp, lane), order.now, at};
                races.watch({block, warp, access, u32(number), u64(offset), global, silent});
            }
        }
        if (alike) fill(d, mask, d[__builtin_ctz(mask)]);
        define(warp, step.d, mask, undefined, origin);
    }
};
