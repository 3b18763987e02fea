// Spins for a bounded time, as the other backends' kernels do.
layout(location = 0) uniform uint rounds;
layout(binding = 1, std430) writeonly buffer Sink { uint sink; };

void hold()
{
    uint state = 1u;
    for (uint i = 0u; i < rounds; i++) state = state * state + 12345u;  // each step needs the last
    sink = state;
}
