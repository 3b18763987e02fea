// Adding many consecutive terms to a long integer, on one core. For C.
//
// Each term becomes an integer (exact_terms.h). Shifting it into a long total takes a dozen
// instructions, so on a long input there is a bin for each sign and position instead, and a term
// is one plain addition to its bin. Only a bin that is about to wrap goes to the long total
// (exact_totals.h), as all do at the end. Neighbours use different copies of the bins, or each
// addition would wait for the one before whenever they have the same exponent.
//
// exact_reduce adds to `scratch`, so an input may come in pieces. exact_finish rounds that total
// (exact_rounding.h). `scratch` is CELLS cells of zero, and is left zero.
#ifndef RL_EXACT_HOST_BINS_H
#define RL_EXACT_HOST_BINS_H

#include <stdlib.h>
#include <string.h>

#include "exact_rounding.h"

#if RL_OP == RL_DOT
#define RAW_INPUTS const raw_t *x, const raw_t *y
#define RAW_ARGUMENTS(x, y) x, y
#else
#define RAW_INPUTS const raw_t *x
#define RAW_ARGUMENTS(x, y) x
#endif

#if TERM_BITS > 64
typedef unsigned __int128 bin_t;
#else
typedef u64 bin_t;
#endif

#define COPIES (TERM_BITS > 64 ? 1 : 4)
#define BINS ((FACTORS * LAST_POSITION + 1) * 2 * COPIES)  // [position][sign][copy]
#define BATCH 128

static __attribute__((noinline)) void empty_bin(u32 *column, const bin_t *bins, u32 slot)
{
    Term word = {0, 0, slot / (2 * COPIES), slot / COPIES % 2};
    for (bin_t rest = bins[slot]; rest; rest >>= 32, word.position += 32) {
        word.low = (u32)rest;
        block_add_term(column, 1, word, 32);
    }
}

// In two loops: the compiler does the first in vectors, which leaves little for the second.
EXACT_FUNCTION void add_batch(u32 *column, bin_t *bins, const raw_t *x, const raw_t *y)
{
    u32 slots[BATCH], highest = 0;
    bin_t amounts[BATCH];
    for (u32 k = 0; k < BATCH; k++) {
        const Term a = term_of(x[k]), b = term_of(y[k]), term = RL_OP == RL_DOT ? product_of(a, b) : a;
        highest = max(highest, max(a.position, b.position));
        slots[k] = (2 * term.position + term.negative) * COPIES + k % COPIES;
        amounts[k] = (bin_t)term.high << 32 << 32 | term.low;
    }
#pragma GCC unroll 8
    for (u32 k = 0; k < BATCH; k++) {
        bin_t sum = bins[slots[k]] + amounts[k];
        // No input is long enough to wrap a bin of narrow terms.
        if (TERM_BITS + HEADROOM_BITS > 64 && __builtin_expect(sum < amounts[k], 0)) {
            empty_bin(column, bins, slots[k]);
            sum = amounts[k];
        }
        bins[slots[k]] = sum;
    }
    for (u32 k = 0; highest == LAST_POSITION && k < BATCH; k++)
        if (is_special(x[k]) || is_special(y[k]))
            column[FLAGS_ROW] |= RL_OP == RL_DOT ? flags_of_product(x[k], y[k]) : flags_of(x[k]);
}

void exact_reduce(RAW_INPUTS, u64 n, u64 *scratch)
{
#if RL_OP != RL_DOT
    const raw_t *y = x;
#endif
    u32 column[ROWS] = {0};
    u64 i = 0;
    // A short input does not repay clearing and reading the bins.
    bin_t *bins = n < BINS / 2 ? NULL : calloc(BINS, sizeof(bin_t));
    if (bins) {
        for (; i + BATCH <= n; i += BATCH) add_batch(column, bins, x + i, y + i);
        for (u32 slot = 0; slot < BINS; slot++)
            if (bins[slot]) empty_bin(column, bins, slot);
        free(bins);
    }
    for (; i < n; i++) {
        if (RL_OP == RL_DOT) block_add_product(column, 1, x[i], y[i]);
        else block_add_value(column, 1, x[i]);
    }
    for (u32 cell = 0; cell < CELLS; cell++) hand_over(column, 1, 1, 0, cell, scratch, 1);
}

void exact_finish(u64 *scratch, u64 terms, raw_result_t *result)
{
    *result = round_total(scratch, 1, DIGITS, 32, terms);
    memset(scratch, 0, CELLS * sizeof *scratch);
}

#endif
