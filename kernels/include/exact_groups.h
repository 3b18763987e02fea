// Listing each bin's rows, by a counting sort in three launches. For CUDA and OpenCL.
//
// The order of a bin's rows cannot change an exact result, nor can the order of the bins in the
// list. So both are left to atomics.
//
//  1. exact_count counts each bin's rows, and gives each row its rank among them.
//  2. exact_allot gives each bin a stretch of the list, and notes the bins of more than `few` rows.
//  3. exact_place writes each row's number into its bin's stretch. For a scatter, whose rows are
//     single values, it writes the values themselves.
//
// The host clears `counts`, `tally` and `bad_index`. An index outside [0, bins) is left out, and
// sets `bad_index`. Blocks have BLOCK threads. `counts` and `starts` have room for whole fours.
#ifndef RL_EXACT_GROUPS_H
#define RL_EXACT_GROUPS_H

#include "exact_layout.h"
#include "exact_threads.h"

#define LISTED_ROWS 0  // in `tally`
#define LARGE_BINS 1
#define LISTS_ROWS (RL_OP == RL_SEGMENT_SUM)
#define MARK_EVERY 256  // `marks` has the bin at every such place in the list

#if LONG_ROWS
#define fetch_add_rows fetch_add_64
#else
#define fetch_add_rows fetch_add
#endif

#if GROUPING
#define EACH 4  // rows or bins for a thread at a time
#define SLOTS (EACH * BLOCK)

// Atomics on one cache line queue, and a skewed index sends most rows to a few. So a block first
// counts in a hash table, whose slots go to the first bin that asks. A frequent bin is among the
// first. Neighbouring bins get neighbouring slots, so a warp hands over a whole line at once.
KERNEL exact_count(IN_DEVICE const bin_index_t *index, u64 rows, u64 bins, IN_DEVICE row_t *counts,
                   IN_DEVICE row_t *ranks, IN_DEVICE u32 *bad_index)
{
    SHARED union {
        u32 owner;  // its bin plus one
        row_t before;  // and later, the bin's rows that other blocks had counted
    } slots[SLOTS];
    SHARED u32 seen[SLOTS];
    for (u64 first = (u64)BLOCK_ID * SLOTS + THREAD; first - THREAD < rows; first += (u64)BLOCKS * SLOTS) {
        u64 bin[EACH];
        u32 slot[EACH];  // SLOTS for a bin that got none
        row_t rank[EACH], before[EACH];
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            bin[k] = first + k * BLOCK < rows ? (u64)read_only(index + first + k * BLOCK) : bins;
            slots[k * BLOCK + THREAD].owner = seen[k * BLOCK + THREAD] = 0;
        }
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            slot[k] = SLOTS, rank[k] = 0;
            if (bin[k] < bins) {  // a negative index has become a huge one
                const u32 key = (u32)bin[k] + 1, wanted = (key - 1 + ((key - 1) / SLOTS * 0x9e3779b1u >> 16)) % SLOTS;
                const u32 owner = RL_CPU ? ~0u : compare_and_swap(&slots[wanted].owner, 0u, key);
                if (!owner || owner == key) slot[k] = wanted, rank[k] = fetch_add(seen + wanted, 1u);
                else rank[k] = fetch_add_rows(counts + bin[k], (row_t)1);
            } else if (first + k * BLOCK < rows) {
                fetch_or(bad_index, 1u);
            }
        }
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            const u32 owner = slots[k * BLOCK + THREAD].owner;
            before[k] = owner ? fetch_add_rows(counts + (owner - 1), (row_t)seen[k * BLOCK + THREAD]) : 0;
        }
#pragma unroll
        for (int k = 0; k < EACH; k++) slots[k * BLOCK + THREAD].before = before[k];
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++)
            if (bin[k] < bins) ranks[first + k * BLOCK] = rank[k] + (slot[k] < SLOTS ? slots[slot[k]].before : 0);
        sync_block();
    }
}

typedef struct __attribute__((aligned(16))) {
    row_t at[EACH];
} Four;

KERNEL exact_allot(IN_DEVICE const Four *counts, u64 bins, u64 few, IN_DEVICE Four *starts,
                   IN_DEVICE u32 *large, IN_DEVICE row_t *tally)
{
    SHARED row_t sums[2][BLOCK], block_start;
    for (u64 four = (u64)BLOCK_ID * BLOCK + THREAD; (four - THREAD) * EACH < bins; four += (u64)BLOCKS * BLOCK) {
        Four count = {{0}}, start;
        if (four * EACH < bins) count = counts[four];
        const row_t mine = count.at[0] + count.at[1] + count.at[2] + count.at[3];
        row_t through_mine = mine;
        for (u32 gap = 1, side = 0; gap < BLOCK; gap *= 2, side ^= 1) {
            sums[side][THREAD] = through_mine;
            sync_block();
            if (THREAD >= gap) through_mine += sums[side][THREAD - gap];
        }
        if (THREAD == BLOCK - 1) block_start = fetch_add_rows(tally + LISTED_ROWS, through_mine);
        sync_block();
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            start.at[k] = k ? start.at[k - 1] + count.at[k - 1] : block_start + through_mine - mine;
            if (count.at[k] > few) large[fetch_add_rows(tally + LARGE_BINS, (row_t)1)] = (u32)(four * EACH + k);
        }
        if (four * EACH < bins) starts[four] = start;
    }
}

#if LISTS_ROWS
typedef row_t entry_t;
#else
typedef raw_t entry_t;
#endif

// `x` is read only by a scatter.
KERNEL exact_place(IN_DEVICE const bin_index_t *index, u64 rows, u64 bins, IN_DEVICE const raw_t *x,
                   IN_DEVICE const row_t *ranks, IN_DEVICE const row_t *starts, IN_DEVICE entry_t *order,
                   IN_DEVICE u32 *marks)
{
    for (u64 row = (u64)BLOCK_ID * BLOCK + THREAD; row < rows; row += (u64)BLOCKS * BLOCK) {
        const u64 bin = read_once(index + row);
        const row_t rank = bin < bins ? read_once(ranks + row) : 0;
        const entry_t entry = LISTS_ROWS ? row : read_once(x + row);
        if (bin >= bins) continue;
        const row_t place = read_only(starts + bin) + rank;
        order[place] = entry;
        if (place % MARK_EVERY == 0) marks[place / MARK_EVERY] = (u32)bin;
    }
}
#endif

#endif
