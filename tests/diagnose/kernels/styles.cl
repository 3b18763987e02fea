// Sound kernels, each in another style.
#include "tree.h"

#define DEFINE_SUM(name, T) \
    kernel void name(global const T *restrict v, const ulong m, global uint *total) \
    { \
        uint mine = 0; \
        for (size_t i = get_global_id(0); i < m; i += get_global_size(0)) mine += v[i]; \
        atomic_add(total, mine); \
    }

DEFINE_SUM(bytes, uchar)

// Every work-item stores the same partial, which is harmless.
__kernel void tiles(__global const real *x, __local real *slots, __global real *parts, int n)
{
    uint lanes = get_local_size(0) * get_local_size(1);
    uint lane = get_local_id(1) * get_local_size(0) + get_local_id(0);
    uint i = get_group_id(0) * lanes + lane;
    parts[get_group_id(0)] = tree(slots, i < n ? x[i] : 0, lane, lanes);
}

__kernel void finish(__global real *parts, int count, __local real *slots)
{
    real mine = 0;
    for (int k = get_local_id(0); k < count; k += get_local_size(0)) mine += parts[k];
    real total = tree(slots, mine, get_local_id(0), get_local_size(0));
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) parts[0] = total;
}

__kernel void compensated(__global const float *x, __global float *parts, int n, int per_item)
{
    float sum = 0, lost = 0;
    for (int k = 0, i = get_global_id(0) * per_item; k < per_item && i < n; k++, i++) {
        float y = x[i] - lost, t = sum + y;
        lost = (t - sum) - y;
        sum = t;
    }
    parts[get_global_id(0)] = sum;
}

__kernel void dot4(__global const float4 *a, __global const float4 *b, __global float *out, __local float *s)
{
    float total = tree(s, dot(a[get_global_id(0)], b[get_global_id(0)]), get_local_id(0), get_local_size(0));
    if (get_local_id(0) == 0) out[get_group_id(0)] = total;
}

// Each work-item takes two slots of local memory.
__kernel void two_slots(__global const int *x, __global int *out, __local int *s, uint n)
{
    uint l = get_local_id(0), size = get_local_size(0), i = get_group_id(0) * 2 * size + l;
    s[l] = i < n ? x[i] : 0;
    s[l + size] = i + size < n ? x[i + size] : 0;
    for (uint step = size; step; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < step) s[l] += s[l + step];
    }
    if (l == 0) out[get_group_id(0)] = s[0];
}

__kernel void one_group(__global const int *x, __global int *total, int n)
{
    int mine = 0;
    for (int i = get_local_id(0); i < n; i += get_local_size(0)) mine += x[i];
    atomic_add(total, mine);
}

__kernel void last_group(__global const int *x, int n, volatile __global int *parts,
                         __global uint *ticket, __global long *total)
{
    __local int mine;
    if (get_local_id(0) == 0) mine = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) < n) atomic_add(&mine, x[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) != 0) return;
    parts[get_group_id(0)] = mine;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    if (atomic_inc(ticket) == get_num_groups(0) - 1) {
        long sum = 0;
        for (int g = 0; g < get_num_groups(0); g++) sum += parts[g];
        *total = sum;
    }
}

__kernel void histogram(__global const uint *key, __global uint *counts, uint n)
{
    __local uint copy[32];
    if (get_local_id(0) < 32) copy[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) < n) atomic_inc(&copy[key[get_global_id(0)]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) < 32) atomic_add(&counts[get_local_id(0)], copy[get_local_id(0)]);
}

__kernel void narrow(__global const double *x, __global double *total, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++) sum += x[i];
    printf("sum %f\n", sum);
    *total = sum;
}
