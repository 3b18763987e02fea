#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable

void AtomicAdd(__global double *val, double delta)
{
    union { double f; ulong i; } old, new;
    do {
        old.f = *val;
        new.f = old.f + delta;
    } while (atom_cmpxchg((volatile __global ulong *)val, old.i, new.i) != old.i);
}

kernel void sumArray(global double *input, global double *total)
{
    int gid = get_global_id(0);
    *total = 0.0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    AtomicAdd(total, input[gid]);
}
