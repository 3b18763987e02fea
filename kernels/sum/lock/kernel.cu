// A lock around each addition. The work is done inside the loop that takes the lock: before
// sm_70 a warp moves as one, so a thread that left the loop holding the lock would wait for
// its spinning neighbours for ever.
#include "types.cuh"

__global__ void reduce(INPUTS, size_t n, unsigned *lock, volatile bits_t *total)
{
    const size_t i = thread_id();
    for (bool done = i >= n; !done;) {
        if (atomicCAS(lock, 0u, 1u) == 0) {
            __threadfence();
            *total = reinterpret<bits_t>(reinterpret<acc_t>(bits_t(*total)) + TERM(i));
            __threadfence();  // the sum must be visible before the lock is free
            atomicExch(lock, 0u);
            done = true;
        }
    }
}
