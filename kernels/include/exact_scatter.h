// Scattering values straight to long totals in global memory, and rounding those. For CUDA and OpenCL.
//
// An atomic whose answer is awaited, to see whether it wrapped, takes 1.4 times as long as one
// that is only sent. So digits are set closer together, `spacing` bits apart, until none can wrap.
//
// Headroom: a value of p significant bits adds less than 2^(p + spacing - 1) to one cell, which
// therefore holds 2^(64 - p - spacing) of them. The host picks the widest spacing, up to 32, that
// allows for all n values in one cell. A total then has LAST_POSITION / spacing + 1 digits.
//
// No spacing would do for float64. It keeps 32, adds to two cells, and waits for the answers.
//
// Atomics on one address queue, and a skewed or sorted index sends most values to a few. So a block
// on a GPU keeps the first cells that it meets in a hash table, and empties that after each tile of
// the input. A frequent cell is among the first. If a tile's first values seldom meet in a cell, the
// rest pass the table by.
#ifndef RL_EXACT_SCATTER_H
#define RL_EXACT_SCATTER_H

#include "exact_layout.h"
#include "exact_rounding.h"
#include "exact_threads.h"

#define IS_WIDE (RL_VALUE == RL_FLOAT64)
#define HOT_BITS (RL_CPU ? 0 : IS_WIDE ? 10 : 11)
#define HOT (1 << HOT_BITS)
#define HOT_WORDS (IS_WIDE ? 4 : 2)  // of a slot's magnitude
#define AT_ONCE 4  // loads in flight from each input
#define STEPS 8  // of AT_ONCE values for each thread, in a tile

// Adds the magnitude (above * 2^64 + low) at a digit of a bin's total.
EXACT_FUNCTION void send(IN_DEVICE u64 *column, u64 bins, u32 digit, bool negative, u64 low, u64 above)
{
    const i64 sign = -(i64)negative;
    if (!IS_WIDE) {
        if (low) fetch_add_64(digit_cell(column, bins, digit), (low ^ sign) - sign);
        return;
    }
    device_add(column, bins, digit, ((u32)low ^ sign) - sign);
    device_add(column, bins, digit + 1, ((low >> 32 | (above & 0x7fffffff) << 32) ^ sign) - sign);
    device_add(column, bins, digit + 2, ((above >> 31 << 31) ^ sign) - sign);
}

// A slot's tag has the bin's upper bits, the digit and the sign. With the slot's number it names the cell.
EXACT_FUNCTION u32 first_slot(u32 tag) { return tag * 0x9e3779b1u >> 16; }

KERNEL exact_scatter_global(IN_DEVICE const raw_t *x, IN_DEVICE const bin_index_t *index, u64 n, u64 bins,
                            u32 spacing, IN_DEVICE u64 *totals, IN_DEVICE u32 *bad_index)
{
    SHARED u32 tags[HOT], words[HOT_WORDS * HOT];  // [word][slot]
    SHARED u32 meetings;
    for (u32 slot = THREAD; slot < HOT; slot += BLOCK_SIZE) {
        tags[slot] = 0;
        for (int w = 0; w < HOT_WORDS; w++) words[w * HOT + slot] = 0;
    }
    // A short input has shorter tiles, so that every block gets one.
    const u64 step = (u64)BLOCK_SIZE * AT_ONCE, share = (n / (step * BLOCKS) + 1) * step;
    const u64 tile = RL_CPU || share < STEPS * step ? share : STEPS * step;
    bool bad = false;
    for (u64 start = BLOCK_ID * tile; start < n; start += BLOCKS * tile) {
        bool hashing = !RL_CPU;
        if (hashing && THREAD == 0) meetings = 0;
        if (hashing) sync_block();
        for (u64 first = start + THREAD; first < start + tile; first += step) {
            u32 met = 0;
            raw_t values[AT_ONCE];
            u64 targets[AT_ONCE];  // a negative index becomes a huge one
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) {
                const u64 i = first + k * BLOCK_SIZE;  // past the end, add zero to bin 0
                values[k] = i < n ? read_once(x + i) : 0;
                targets[k] = i < n ? read_once(index + i) : 0;
            }
#pragma unroll
            for (int k = 0; k < AT_ONCE; k++) {
                bad |= targets[k] >= bins;
                if (targets[k] >= bins || !values[k]) continue;
                const u32 bin = (u32)targets[k];
                if (is_special(values[k])) device_flag(totals + bin, flags_of(values[k]));
                Term term = term_of(values[k]);
                const u32 apart = IS_WIDE ? 32 : spacing, digit = term.position / apart;
                term.position -= digit * apart;
                const u32 tag = (bin >> HOT_BITS) * 1024 + digit * 4 + (term.negative ? 3 : 1);
                const u32 slot = (first_slot(tag) + bin) % HOT, owner = hashing ? compare_and_swap(tags + slot, 0u, tag) : ~0u;
                met += owner == tag;
                if (owner && owner != tag)
                    send(totals + bin, bins, digit, term.negative, term.low << term.position, IS_WIDE ? word_of(term, 2) : 0);
                else if (add_words(words + slot, HOT, term, SPAN(TERM_BITS)) && IS_WIDE)
                    fetch_add(words + (HOT_WORDS - 1) * HOT + slot, 1u);
            }
            if (!RL_CPU && first - THREAD == start) {
                if (met) fetch_add(&meetings, met);
                sync_block();
                hashing = 64 * meetings >= step;
            }
        }
        if (RL_CPU) continue;
        sync_block();
        for (u32 slot = THREAD; slot < HOT; slot += BLOCK_SIZE) {
            const u32 tag = tags[slot];
            if (!tag) continue;
            u64 halves[2] = {0, 0};
#pragma unroll
            for (int w = 0; w < HOT_WORDS; w++) {
                halves[w / 2] |= (u64)words[w * HOT + slot] << w % 2 * 32;
                words[w * HOT + slot] = 0;
            }
            tags[slot] = 0;
            const u32 bin = tag >> 10 << HOT_BITS | (slot - first_slot(tag)) % HOT;
            send(totals + bin, bins, tag >> 2 & 255, tag >> 1 & 1, halves[0], halves[1]);
        }
    }
    if (bad) fetch_or(bad_index, 1u);
}

KERNEL exact_round(IN_DEVICE const u64 *totals, u64 bins, u32 digits, u32 spacing, IN_DEVICE raw_result_t *result)
{
    // On a CPU each thread wants an unbroken stretch.
    const u64 threads = (u64)BLOCKS * BLOCK_SIZE, me = (u64)BLOCK_ID * BLOCK_SIZE + THREAD;
    const u64 stretch = RL_CPU ? bins / threads + 1 : 1;
    for (u64 first = me * stretch; first < bins; first += threads * stretch)
        for (u64 bin = first; bin < first + stretch && bin < bins; bin++)
            result[bin] = round_total(totals + bin, bins, digits, spacing, 0);
}

#endif
