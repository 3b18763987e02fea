// Each kind of atomic add on its own, to see which targets compile it and what it becomes there.
// These kernels are compiled and disassembled, never run.
#include "types.cuh"

#if LANES == 1
using cell_t = acc_t;
#elif RL_ACC == RL_FLOAT16
using cell_t = __half2;
#elif RL_ACC == RL_BFLOAT16
using cell_t = __nv_bfloat162;
#elif LANES == 2
using cell_t = float2;
#else
using cell_t = float4;
#endif

__global__ void in_global(cell_t *cells, const int *index, const cell_t *values)
{
    ATOMIC_ADD(&cells[index[threadIdx.x]], values[threadIdx.x]);
}

#if SHARED
__global__ void in_shared(cell_t *out, const int *index, const cell_t *values)
{
    __shared__ cell_t cells[256];
    cells[threadIdx.x] = out[threadIdx.x];
    __syncthreads();
    ATOMIC_ADD(&cells[index[threadIdx.x]], values[threadIdx.x]);
    __syncthreads();
    out[threadIdx.x] = cells[threadIdx.x];
}
#endif
