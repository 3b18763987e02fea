// A block's exact sum, for a kernel that computes its own terms. For CUDA and OpenCL.
//
// Any thread may add at any time. All the block's threads must call the other functions together.
// Each has the barriers that it needs, and none but the first changes the total.
#ifndef RL_EXACT_BLOCK_H
#define RL_EXACT_BLOCK_H

#include "exact_atomic.h"
#include "exact_rounding.h"
#include "exact_threads.h"

#define BLOCK_COPIES (RL_VALUE == RL_FLOAT64 ? 8 : 32)  // so that few lanes meet at a word

typedef struct {
    i64 cells[CELLS];  // the copies together, for the thread that rounds
    u32 words[ROWS * BLOCK_COPIES];
    raw_result_t result;
} BlockTotal;

EXACT_FUNCTION void clear_block_total(IN_BLOCK BlockTotal *total)
{
    for (u32 word = FLAT_THREAD; word < ROWS * BLOCK_COPIES; word += FLAT_BLOCK_SIZE) total->words[word] = 0;
    sync_block();
}

EXACT_FUNCTION void add_to_block_total(IN_BLOCK BlockTotal *total, raw_t x)
{
    block_add_value(total->words + FLAT_THREAD % BLOCK_COPIES, BLOCK_COPIES, x);
}

// Every thread gets the result.
EXACT_FUNCTION raw_result_t round_block_total(IN_BLOCK BlockTotal *total)
{
    sync_block();
    for (u32 cell = FLAT_THREAD; cell < CELLS; cell += FLAT_BLOCK_SIZE)
        total->cells[cell] = cell ? block_digit(total->words, BLOCK_COPIES, BLOCK_COPIES, cell, cell - 1)
                                  : block_flags(total->words, BLOCK_COPIES, BLOCK_COPIES, 0);
    sync_block();
    if (FLAT_THREAD == 0) {
        Pass pass = start_pass(0);
        for (u32 digit = 0; digit < DIGITS; digit++) settle_cell(&pass, total->cells[1 + digit], 0, 32);
        total->result = round_pass(pass, (u32)total->cells[0], 0);
    }
    sync_block();
    return total->result;
}

// Adds it, unrounded, to a total in global memory.
EXACT_FUNCTION void send_block_total(IN_BLOCK BlockTotal *total, IN_DEVICE u64 *column, u64 stride)
{
    sync_block();
    for (u32 cell = FLAT_THREAD; cell < CELLS; cell += FLAT_BLOCK_SIZE)
        hand_over(total->words, BLOCK_COPIES, BLOCK_COPIES, cell, cell, column, stride);
    sync_block();
}

#endif
