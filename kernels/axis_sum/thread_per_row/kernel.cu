// A thread for each row, first element to last. That order never depends on the launch or on the
// other rows, so it is batch invariant. But neighbouring threads load a whole row apart.
#include "types.cuh"

__global__ void add_rows(const value_t *x, size_t rows, size_t length, acc_t *totals)
{
    const size_t row = thread_id();
    if (row >= rows) return;
    acc_t total = ZERO;
    for (size_t i = 0; i < length; i++) total += acc_t(x[row * length + i]);
    totals[row] = total;
}
