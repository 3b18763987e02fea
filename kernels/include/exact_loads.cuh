// Sixteen-byte loads from arrays that are aligned only to their elements.
#ifndef RL_EXACT_LOADS_CUH
#define RL_EXACT_LOADS_CUH

#include "vectors.cuh"

// How many of an array's n elements come before its first 16-byte boundary.
template <class T> __device__ inline size_t elements_before_boundary(const T *array, size_t n)
{
    const size_t count = (0 - reinterpret_cast<size_t>(array)) % 16 / sizeof(T);
    return count < n ? count : n;
}

// Skipping a few elements aligns one array, but not always a second that is read in step with
// it. That one is then read an element at a time, and the cache joins the pieces.
template <int COUNT, class T>
__device__ inline Vector<T, COUNT> load_vector_anywhere(const T *array, size_t i)
{
    if (reinterpret_cast<size_t>(array) % 16 == 0) return load_vector<COUNT>(array, i);
    Vector<T, COUNT> vector;
#pragma unroll
    for (int k = 0; k < COUNT; k++) vector.at[k] = __ldg(array + i * COUNT + k);
    return vector;
}

#endif
