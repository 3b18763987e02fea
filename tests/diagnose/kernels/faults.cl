// Each kernel has one fault.
__kernel void leaves_early(__global const int *x, __global int *out, __local int *s, int n)
{
    int l = get_local_id(0);
    if (get_global_id(0) >= n) return;
    s[l] = x[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < step && get_global_id(0) + step < n) s[l] += s[l + step];
    }
    if (l == 0) out[get_group_id(0)] = s[0];
}

// With all-ones data this gives the right total.
__kernel void wrong_index(__global const int *x, __global int *total, int n)
{
    if (get_global_id(0) < n) atomic_add(total, x[get_local_id(0)]);
}

__kernel void truncates(__global const float *x, __global float *parts, int n)
{
    int mine = 0;
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) mine += x[i];
    parts[get_global_id(0)] = mine;
}

__kernel void never_set(__global const float *x, __global float *parts, int n)
{
    float mine;
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) mine += x[i];
    parts[get_global_id(0)] = mine;
}

__kernel void no_retry(__global const int *x, __global int *total, int n)
{
    int seen = *total;
    if (get_global_id(0) < n) atomic_cmpxchg(total, seen, seen + x[get_global_id(0)]);
}

__kernel void wild(__global const int *x, __global int *total, int n)
{
    atomic_add(total, x[get_global_id(0) << 32]);
}

__kernel void short_stride(__global const int *x, __global int *total, int n)
{
    int mine = 0;
    for (int i = get_global_id(0); i < n; i += get_local_size(0)) mine += x[i];
    atomic_add(total, mine);
}

// Every work-group adds into the same small array.
__kernel void shared_cells(__global const int *x, __global int *cells, int n)
{
    if (get_global_id(0) < n) cells[get_local_id(0)] += x[get_global_id(0)];
}
