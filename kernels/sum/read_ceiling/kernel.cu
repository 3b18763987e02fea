// Reads two arrays, 16 bytes at a time, and does as little as possible with them.
// The loads are ordinary ones, which take a place in the cache and so push out what was there.

__device__ inline unsigned read(const uint4 *words, size_t count)
{
    const size_t stride = blockDim.x, tile = 4 * stride;
    unsigned mixed = 0;
    for (size_t i = blockIdx.x * tile + threadIdx.x; i < count; i += gridDim.x * tile) {
        uint4 word[4] = {};
#pragma unroll
        for (int d = 0; d < 4; d++)
            if (i + d * stride < count) word[d] = words[i + d * stride];
#pragma unroll
        for (int d = 0; d < 4; d++) mixed ^= word[d].x ^ word[d].y ^ word[d].z ^ word[d].w;
    }
    return mixed;
}

__global__ void read_all(const uint4 *a, size_t a_bytes, const uint4 *b, size_t b_bytes, char *sink)
{
    // A store that all but never happens, which the compiler cannot know: so the loads stay.
    if ((read(a, a_bytes / 16) ^ read(b, b_bytes / 16)) == 0x9e3779b9) *sink = 1;
}
