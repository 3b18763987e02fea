// Adding values straight to totals in global memory. For CUDA and OpenCL alike.
//
// An atomic whose answer is awaited, to see whether it wrapped, takes 1.4 times as long as one
// that is only sent. So digits are set closer together, `spacing` bits apart, until none can wrap.
//
// Headroom: a value of p significant bits adds less than 2^(p + spacing - 1) to one cell, which
// therefore holds 2^(64 - p - spacing) of them. The host picks the widest spacing, up to 32, that
// allows for all n values in one cell. A total then has LAST_POSITION / spacing + 1 digits.
//
// No spacing would do for float64. It keeps 32, adds to two cells, and waits for the answers.
#ifndef RL_EXACT_RUNS_H
#define RL_EXACT_RUNS_H

#include "exact_totals.h"

// Values that a thread meets one after another, bound for the same cell, share an atomic.
typedef struct {
    IN_DEVICE u64 *column;
    u32 digit, length;
    i64 amount, next_amount;  // only a float64 reaches the next cell
} Run;

#define LONGEST_RUN 2048  // a float64 adds from -2^52 to 2^52 - 1 to `next_amount`

EXACT_FUNCTION void end_run(Run *run, u64 stride)
{
    if (RL_VALUE == RL_FLOAT64) {
        device_add(run->column, stride, run->digit, run->amount);
        device_add(run->column, stride, run->digit + 1, run->next_amount);
    } else if (run->amount) {
        fetch_add_64(digit_cell(run->column, stride, run->digit), (u64)run->amount);
    }
    run->amount = run->next_amount = run->length = 0;
}

// `run` starts as zeros, and the caller ends the last one.
EXACT_FUNCTION void add_to_run(Run *run, IN_DEVICE u64 *column, u64 stride, u32 spacing, raw_t x)
{
    if (is_special(x)) device_flag(column, flags_of(x));
    if (RL_VALUE == RL_FLOAT64) spacing = 32;
    const Term term = term_of(x);
    const u32 digit = term.position / spacing, shift = term.position - digit * spacing;
    if (column != run->column || digit != run->digit || run->length == LONGEST_RUN) end_run(run, stride);
    run->column = column;
    run->digit = digit;
    run->length++;
    const i64 significand = term.negative ? -(i64)term.low : (i64)term.low;
    if (RL_VALUE == RL_FLOAT64) {
        run->amount += (u32)significand << shift;
        run->next_amount += significand >> (32 - shift);
    } else {
        run->amount += (i64)((u64)significand << shift);
    }
}

#endif
