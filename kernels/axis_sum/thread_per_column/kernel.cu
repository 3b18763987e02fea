// A thread for each column, top to bottom. Neighbouring threads load neighbouring elements, and
// need never talk. The order never depends on the other columns, so it is batch invariant; the
// price is that there are only as many threads as columns.
#include "types.cuh"

__global__ void add_columns(const value_t *x, size_t outer, size_t length, size_t inner, acc_t *totals)
{
    const size_t cell = thread_id();
    if (cell >= outer * inner) return;
    const value_t *top = x + cell / inner * length * inner + cell % inner;
    acc_t total = ZERO;
    for (size_t i = 0; i < length; i++) total += acc_t(top[i * inner]);
    totals[cell] = total;
}
