// An atomic add made from compare-and-swap: read the cell, add, and store the sum only if the cell
// has not changed meanwhile. The comparison is of bits: as floats, a NaN would never equal itself
// and the loop would never end.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, bits_t *total)
{
    const size_t i = thread_id();
    if (i >= n) return;
    const acc_t value = TERM(i);
    bits_t seen = *total, expected;
    do {
        expected = seen;
        seen = atomicCAS(total, expected, reinterpret<bits_t>(reinterpret<acc_t>(expected) + value));
    } while (seen != expected);
}
