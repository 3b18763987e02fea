// Spins for a bounded time. Waiting on a user event would be tighter, but would deadlock with any
// library call that synchronises.
__kernel void hold(ulong rounds, __global uint *sink)
{
    uint state = 1;
    for (ulong i = 0; i < rounds; i++) state = state * state + 12345;  // each step needs the last
    *sink = state;
}
