// Reads two arrays in wide vectors, and does as little as possible with them.
layout(binding = 0, std430) readonly buffer A { uvec4 a[]; };
layout(location = 1) uniform uint a_bytes;
layout(binding = 2, std430) readonly buffer B { uvec4 b[]; };
layout(location = 3) uniform uint b_bytes;
layout(binding = 4, std430) writeonly buffer Sink { uint sink; };

void read_all()
{
    uint first = gl_GlobalInvocationID.x, stride = gl_NumWorkGroups.x * gl_WorkGroupSize.x;
    uvec4 mixed = uvec4(0u);
    for (uint i = first; i < a_bytes / 16u; i += stride) mixed ^= a[i];
    for (uint i = first; i < b_bytes / 16u; i += stride) mixed ^= b[i];
    // A store that all but never happens, which the compiler cannot know: so the loads stay.
    if (mixed == uvec4(0x1e3779b9u)) sink = 1u;
}
