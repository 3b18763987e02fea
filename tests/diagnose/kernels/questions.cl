// Questions 1, 2 and 4, as an OpenCL programmer would ask them.
void add(volatile __global float *cell, float v)
{
    unsigned int seen, was;
    do {
        seen = as_uint(*cell);
        was = atomic_cmpxchg((volatile __global unsigned int *)cell, seen, as_uint(as_float(seen) + v));
    } while (was != seen);
}

__kernel void add_index(__global float *total) { add(total, get_local_id(0)); }

__kernel void dot_blocks(__global float *a, __global float *b, __global float *c, __local float *t, int n)
{
    int i = get_global_id(0);
    t[get_local_id(0)] = i < n ? a[i] * b[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        float sum = 0;
        for (int k = 0; k < get_local_size(0); k++) sum += t[k];
        *c += sum;
    }
}

__kernel void each(__global int *c, __global const int *a) { c[get_global_id(0)] += a[get_global_id(0)]; }

__kernel void count(__global int *r) { *r += 1; }
