// Spins for a bounded time. Waiting on a flag from the host would be tighter, but would deadlock
// with any library call that synchronises.
__global__ void hold(size_t rounds, unsigned *sink)
{
    unsigned state = 1;
    for (size_t i = 0; i < rounds; i++) state = state * state + 12345;  // each step needs the last
    *sink = state;
}
