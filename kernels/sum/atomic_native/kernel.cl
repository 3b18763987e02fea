// One native float atomic per element. Needs cl_ext_float_atomics and OpenCL C 3.0.
#include "types.clh"

#if RL_ACC == RL_FLOAT64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

__kernel void reduce(INPUTS, ulong n, volatile __global JOIN(atomic_, ACC_TYPE) *total)
{
    const ulong i = item_id();
    if (i < n) atomic_fetch_add_explicit(total, TERM(i), memory_order_relaxed, memory_scope_device);
}
