// Listing each bin's rows, by a counting sort in three launches. For CUDA and OpenCL.
//
// The order of a bin's rows cannot change an exact result, nor can the order of the bins in the
// list. So both are left to atomics.
//
//  1. exact_count counts each bin's rows, and gives each row its rank among them.
//  2. exact_allot gives each bin a stretch of the list, and notes the bins of more than `few` rows.
//  3. exact_place writes each row's number into its bin's stretch.
//
// The host clears `counts`, `tally` and `bad_index`. An index outside [0, bins) is left out, and
// sets `bad_index`. Blocks have BLOCK threads.
#ifndef RL_EXACT_GROUPS_H
#define RL_EXACT_GROUPS_H

#include "exact_layout.h"
#include "exact_threads.h"

#define LISTED_ROWS 0  // in `tally`
#define LARGE_BINS 1
#define MARK_EVERY 256  // `marks` has the bin at every such place in the list

#if LONG_ROWS
#define fetch_add_rows fetch_add_64
#else
#define fetch_add_rows fetch_add
#endif

#if GROUPING
#define EACH 4  // rows or bins for a thread at a time
#define SLOTS (EACH * BLOCK)

// Atomics on one address queue, and a skewed index sends most rows to a few. So a block first counts
// in a hash table, whose slots go to the first bin that asks. A frequent bin is among the first.
KERNEL exact_count(IN_DEVICE const bin_index_t *index, u64 rows, u64 bins, IN_DEVICE row_t *counts,
                   IN_DEVICE row_t *ranks, IN_DEVICE u32 *bad_index)
{
    SHARED u32 owners[SLOTS], seen[SLOTS];
    SHARED row_t before[SLOTS];
    for (u64 first = (u64)BLOCK_ID * SLOTS + THREAD; first - THREAD < rows; first += (u64)BLOCKS * SLOTS) {
        u64 bin[EACH];
        u32 slot[EACH], rank[EACH];  // the slot is SLOTS for a bin that got none
        row_t others[EACH];
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            bin[k] = first + k * BLOCK < rows ? (u64)read_only(index + first + k * BLOCK) : bins;
            owners[k * BLOCK + THREAD] = seen[k * BLOCK + THREAD] = 0;
        }
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            slot[k] = SLOTS, rank[k] = 0;
            if (bin[k] < bins) {  // a negative index has become a huge one
                const u32 key = (u32)bin[k] + 1, wanted = (key * 0x9e3779b1u >> 16) % SLOTS;
                const u32 owner = compare_and_swap(owners + wanted, 0u, key);
                if (!owner || owner == key) slot[k] = wanted, rank[k] = fetch_add(seen + wanted, 1u);
            } else if (first + k * BLOCK < rows) {
                fetch_or(bad_index, 1u);
            }
        }
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++)
            others[k] = bin[k] < bins && !rank[k] ? fetch_add_rows(counts + bin[k], (row_t)(slot[k] < SLOTS ? seen[slot[k]] : 1)) : 0;
#pragma unroll
        for (int k = 0; k < EACH; k++)
            if (slot[k] < SLOTS && !rank[k]) before[slot[k]] = others[k];
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++)
            if (bin[k] < bins) ranks[first + k * BLOCK] = rank[k] ? before[slot[k]] + rank[k] : others[k];
    }
}

KERNEL exact_allot(IN_DEVICE const row_t *counts, u64 bins, u64 few, IN_DEVICE row_t *starts,
                   IN_DEVICE u32 *large, IN_DEVICE row_t *tally)
{
    SHARED row_t sums[2][BLOCK], block_start;
    for (u64 first = ((u64)BLOCK_ID * BLOCK + THREAD) * EACH; first - THREAD * EACH < bins; first += (u64)BLOCKS * SLOTS) {
        row_t count[EACH], mine = 0;
#pragma unroll
        for (int k = 0; k < EACH; k++) mine += count[k] = first + k < bins ? read_only(counts + first + k) : 0;
        row_t through_mine = mine;
        for (u32 gap = 1, side = 0; gap < BLOCK; gap *= 2, side ^= 1) {
            sums[side][THREAD] = through_mine;
            sync_block();
            if (THREAD >= gap) through_mine += sums[side][THREAD - gap];
        }
        if (THREAD == BLOCK - 1) block_start = fetch_add_rows(tally + LISTED_ROWS, through_mine);
        sync_block();
        row_t start = block_start + through_mine - mine;
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            if (first + k < bins) starts[first + k] = start;
            if (count[k] > few) large[fetch_add_rows(tally + LARGE_BINS, (row_t)1)] = (u32)(first + k);
            start += count[k];
        }
    }
}

KERNEL exact_place(IN_DEVICE const bin_index_t *index, u64 rows, u64 bins, IN_DEVICE const row_t *ranks,
                   IN_DEVICE const row_t *starts, IN_DEVICE row_t *order, IN_DEVICE u32 *marks)
{
    for (u64 row = (u64)BLOCK_ID * BLOCK + THREAD; row < rows; row += (u64)BLOCKS * BLOCK) {
        const u64 bin = read_once(index + row);
        if (bin >= bins) continue;
        const row_t place = read_only(starts + bin) + read_once(ranks + row);
        order[place] = (row_t)row;
        if (place % MARK_EVERY == 0) marks[place / MARK_EVERY] = (u32)bin;
    }
}
#endif

#endif
