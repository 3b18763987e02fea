// A lock around each addition. The work is done inside the loop that takes the lock: where items
// move in lockstep, one that left the loop holding the lock would wait for its spinning
// neighbours for ever. OpenCL does not promise that a spinning item lets others advance.
#include "atomics.clh"

__kernel void reduce(INPUTS, ulong n, volatile __global uint *lock, volatile __global acc_t *total)
{
    const ulong i = item_id();
    // Volatile, or the compiler moves the work out of the loop.
    for (volatile bool done = i >= n; !done;) {
        if (atomic_cmpxchg(lock, 0u, 1u) == 0) {
            device_fence();
            *total += TERM(i);
            device_fence();  // the sum must be visible before the lock is free
            atomic_xchg(lock, 0u);
            done = true;
        }
    }
}
