// Copies a strided view into consecutive words. For CUDA and OpenCL alike.
#ifdef __OPENCL_VERSION__
typedef long i64;
#define KERNEL __kernel
#define GLOBAL __global
#define FIRST (i64)get_global_id(0)
#define STEP (i64)get_global_size(0)
#else
typedef long long i64;
#define KERNEL __global__
#define GLOBAL
#define FIRST ((i64)blockIdx.x * blockDim.x + threadIdx.x)
#define STEP ((i64)gridDim.x * blockDim.x)
#endif

#if WORD_BYTES == 1
typedef char word_t;
#elif WORD_BYTES == 2
typedef short word_t;
#elif WORD_BYTES == 4
typedef int word_t;
#else
typedef i64 word_t;
#endif

// The slowest axis is the first. `start` and the strides count bytes.
typedef struct {
    i64 start, lengths[AXES], strides[AXES];
} View;

KERNEL void gather(GLOBAL const char *source, View view, i64 n, GLOBAL word_t *target)
{
    for (i64 i = FIRST; i < n; i += STEP) {
        i64 place = view.start, rest = i;
#pragma unroll
        for (int axis = AXES - 1; axis > 0; axis--) {
            place += rest % view.lengths[axis] * view.strides[axis];
            rest /= view.lengths[axis];
        }
        target[i] = *(GLOBAL const word_t *)(source + (place + rest * view.strides[0]));
    }
}
