// Each sum is split into `parts`, a thread each, and a second launch joins them in order. Part p
// takes terms p, p + parts, and so on, so neighbouring threads load neighbours along any axis.
//
// The host picks `parts` to fill the device: few outputs get many parts. So this repeats from run
// to run, but is NOT batch invariant. The cure is a split that depends on the length alone.
#include "types.cuh"

__global__ void add_parts(const value_t *x, size_t outer, size_t length, size_t inner, size_t parts,
                          acc_t *partials)
{
    const size_t me = thread_id(), step = parts * inner;  // partials is [outer, parts, inner]
    if (me >= outer * step) return;
    const value_t *matrix = x + me / step * length * inner;
    acc_t total = ZERO;
    for (size_t i = me % step; i < length * inner; i += step) total += acc_t(matrix[i]);
    partials[me] = total;
}

__global__ void join_parts(const acc_t *partials, size_t outer, size_t parts, size_t inner, acc_t *totals)
{
    const size_t cell = thread_id();
    if (cell >= outer * inner) return;
    const acc_t *first = partials + cell / inner * parts * inner + cell % inner;
    acc_t total = ZERO;
    for (size_t p = 0; p < parts; p++) total += first[p * inner];
    totals[cell] = total;
}
