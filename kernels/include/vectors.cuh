// Sixteen-byte loads, the widest that one thread can issue.
#ifndef RL_VECTORS_CUH
#define RL_VECTORS_CUH

#include "types.cuh"

template <class T, int COUNT = 16 / sizeof(T)> struct Vector {
    static constexpr int size = COUNT;
    T at[COUNT];
};

// Elements [COUNT * i, COUNT * (i + 1)) of an array that starts on a 16-byte boundary, as
// cudaMalloc's do. The load is marked as streaming: each byte is read once, so caching it would
// only push out something useful.
template <int COUNT, class T> __device__ inline Vector<T, COUNT> load_vector(const T *array, size_t i)
{
    constexpr int WORDS = COUNT * sizeof(T) / 16;
    Vector<uint4, WORDS> words;
#pragma unroll
    for (int w = 0; w < WORDS; w++)
        words.at[w] = __ldcs(reinterpret_cast<const uint4 *>(array) + i * WORDS + w);
    return reinterpret<Vector<T, COUNT>>(words);
}

#endif
