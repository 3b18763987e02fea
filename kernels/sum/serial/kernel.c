// One core, one accumulator, first to last. This is the "CPU result" that a GPU's is usually held
// against, although a tree's result is nearly always closer to the truth.
#include "types.h"

void reduce(INPUTS, uint64_t n, acc_t *total)
{
    acc_t sum = 0;
    for (uint64_t i = 0; i < n; i++) sum += TERM(i);
    *total = sum;
}
