// Take the total, leaving zero; add; put it back. If what comes back is not zero, another thread
// has put something there meanwhile, and this thread must now carry that in.
// Every value is at all times in the cell or in one thread's hands, so none is lost.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, bits_t *total)
{
    const size_t i = thread_id();
    if (i >= n) return;
    acc_t carried = TERM(i);
    do {
        carried += reinterpret<acc_t>(atomicExch(total, bits_t(0)));
        carried = reinterpret<acc_t>(atomicExch(total, reinterpret<bits_t>(carried)));
    } while (carried != ZERO);
}
