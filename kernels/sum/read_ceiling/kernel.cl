// Reads two arrays in wide vectors, and does as little as possible with them.

#if RL_CPU
typedef uint16 word_t;
#else
typedef uint4 word_t;
#endif

word_t read(__global const word_t *words, ulong count)
{
#if RL_CPU  // one unbroken stretch an item
    const ulong share = (count + get_global_size(0) - 1) / get_global_size(0);
    const ulong first = get_global_id(0) * share, end = min(first + share, count), stride = 1;
#else
    const ulong first = get_global_id(0), end = count, stride = get_global_size(0);
#endif
    word_t mixed = 0;
    ulong i = first;
    for (; i + 3 * stride < end; i += 4 * stride)
        mixed ^= words[i] ^ words[i + stride] ^ words[i + 2 * stride] ^ words[i + 3 * stride];
    for (; i < end; i += stride) mixed ^= words[i];
    return mixed;
}

__kernel void read_all(__global const word_t *a, ulong a_bytes, __global const word_t *b,
                       ulong b_bytes, __global char *sink)
{
    const word_t mixed = read(a, a_bytes / sizeof(word_t)) ^ read(b, b_bytes / sizeof(word_t));
    // A store that all but never happens, which the compiler cannot know: so the loads stay.
    if (all(mixed == 0x9e3779b9u)) *sink = 1;
}
