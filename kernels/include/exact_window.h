// One thread's long integer, for an output that its enclosure did not settle. For CUDA, OpenCL and C.
//
// It has a signed 64-bit cell for each 32-bit digit. Nothing is carried until the total is rounded,
// and two threads' totals are joined by adding their cells. A thread on a GPU has room for ten
// cells, where a float64 sum spans 66. So the cells are a window on the total: a term adds only the
// digits that fall inside, and the terms are read again for each window that they reach. Most data
// lies within USUAL_BASE's, which for float64 is from 2^-210 to 2^110.
//
// Headroom: 2^31 terms, over all the threads that are joined.
#ifndef RL_EXACT_WINDOW_H
#define RL_EXACT_WINDOW_H

#include "exact_rounding.h"

#define TERM_DIGITS (FACTORS * LAST_POSITION / 32 + SPAN(TERM_BITS))  // that any term can reach
#define WINDOW (IN_C || TERM_DIGITS < 10 ? TERM_DIGITS : 10)
#define USUAL_BASE (WINDOW == TERM_DIGITS ? 0 : -UNIT / 32 - 6)

typedef struct {
    IN_BLOCK i64 *cells;
    u32 stride, flags;
    int base;  // the digit of the first cell
    int lowest, highest;  // of the digits that the terms have reached, inside the window or not
} Window;

// The cells must be zero.
EXACT_FUNCTION Window open_window(IN_BLOCK i64 *cells, u32 stride, int base)
{
    const Window window = {cells, stride, 0, base, TERM_DIGITS, 0};
    return window;
}

// A sum ignores `y`.
EXACT_FUNCTION void add_to_window(Window *window, raw_t x, raw_t y)
{
    const Term term = FACTORS == 2 ? product_of(term_of(x), term_of(y)) : term_of(x);
    const int digit = term.position / 32;
    if (is_special(x) || is_special(y)) {  // its flags overrule the total, so it needs no window
        window->flags |= FACTORS == 2 ? flags_of_product(x, y) : flags_of(x);
    } else if (term.low | term.high) {
        window->lowest = min(window->lowest, digit);
        window->highest = max(window->highest, digit + SPAN(TERM_BITS) - 1);
    }
    const i64 sign = -(i64)term.negative;
#pragma unroll
    for (int k = 0; k < SPAN(TERM_BITS); k++) {
        const u32 cell = digit + k - window->base;
        if (WINDOW == TERM_DIGITS || cell < WINDOW)
            window->cells[cell * window->stride] += (word_of(term, k) ^ sign) - sign;
    }
}

#endif
