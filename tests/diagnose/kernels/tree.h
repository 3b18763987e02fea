#pragma once

#ifdef USE_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double real;
#else
typedef float real;
#endif

inline real tree(__local real *slots, real mine, uint lane, uint lanes)
{
    slots[lane] = mine;
    for (uint step = 1; step < lanes; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane % (2 * step) == 0 && lane + step < lanes) slots[lane] += slots[lane + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return slots[0];
}
