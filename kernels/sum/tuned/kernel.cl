// A reduction at memory speed, on a GPU or a CPU. The two want opposite things.
//
// A GPU wants neighbouring items to read neighbouring vectors, with several loads in flight each.
// A CPU runs a group's items one after another, so it wants each to read one unbroken stretch,
// in vectors as wide as its registers.
//
// The inputs must be aligned to a vector, as the start of any buffer is.
#include "block_sum.clh"

#if RL_CPU
#define WIDTH 16
#elif RL_BYTES(RL_VALUE) == 8
#define WIDTH 2
#elif RL_BYTES(RL_VALUE) == 4
#define WIDTH 4
#else
#define WIDTH 8
#endif
#define DEPTH 4

typedef JOIN(ACC_TYPE, WIDTH) vector_t;

vector_t load_vector(__global const value_t *x, ulong v)
{
    const JOIN(VALUE_TYPE, WIDTH) raw = ((__global const JOIN(VALUE_TYPE, WIDTH) *)x)[v];
#if RL_VALUE == RL_FLOAT16
    return JOIN(vload_half, WIDTH)(0, (const half *)&raw);
#elif RL_VALUE == RL_BFLOAT16
    return JOIN(as_float, WIDTH)(JOIN(convert_uint, WIDTH)(raw) << 16);
#else
    return JOIN(JOIN(as_, ACC_TYPE), WIDTH)(raw);
#endif
}

#if RL_OP == RL_DOT
#define TERMS(v) (load_vector(x, v) * load_vector(y, v))
#else
#define TERMS(v) load_vector(x, v)
#endif

__kernel void reduce(INPUTS, ulong n, __global acc_t *partials, __local acc_t *cells)
{
    const ulong vectors = n / WIDTH;
#if RL_CPU
    const ulong share = (vectors + item_count() - 1) / item_count();
    const ulong first = item_id() * share, end = min(first + share, vectors), stride = 1;
#else
    const ulong first = item_id(), end = vectors, stride = item_count();
#endif
    vector_t lanes = 0;
    ulong v = first;
    for (; v + (DEPTH - 1) * stride < end; v += DEPTH * stride)
        lanes += (TERMS(v) + TERMS(v + stride)) + (TERMS(v + 2 * stride) + TERMS(v + 3 * stride));
    for (; v < end; v += stride) lanes += TERMS(v);

    acc_t mine = 0;
#pragma unroll
    for (int k = 0; k < WIDTH; k++) mine += ((const acc_t *)&lanes)[k];
    for (ulong i = vectors * WIDTH + item_id(); i < n; i += item_count()) mine += TERM(i);
    const acc_t sum = block_sum(mine, cells);
    if (get_local_id(0) == 0) partials[get_group_id(0)] = sum;
}

__kernel void finish(__global const acc_t *partials, ulong count, __global acc_t *total,
                     __local acc_t *cells)
{
    const acc_t sum = sum_partials(partials, count, cells);
    if (get_local_id(0) == 0) *total = sum;
}
