// The words in which CUDA and OpenCL differ, so that a kernel can be written once for both.
// A block is OpenCL's work-group, a thread its work-item, and shared memory its local memory.
#ifndef RL_EXACT_THREADS_H
#define RL_EXACT_THREADS_H

#include "exact_totals.h"

#ifdef __OPENCL_VERSION__
#define KERNEL __kernel void
#define SHARED __local
// The shared memory whose size a launch gives is a kernel's last parameter, or else declared in it.
#define SHARED_PARAMETER(type, name) , __local type *name
#define SHARED_DECLARATION(type, name)
#define THREAD ((u32)get_local_id(0))
#define BLOCK_SIZE ((u32)get_local_size(0))
#define BLOCK_ID ((u32)get_group_id(0))
#define BLOCKS ((u32)get_num_groups(0))
#if RL_CPU && BLOCK == 1
#define sync_block()
#else
#define sync_block() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif
#define maybe_any_in_block(condition) (BLOCK > 1 || (condition))
#define read_only(pointer) (*(pointer))
#define read_once read_only
#define fetch_add atomic_add
#define fetch_min atomic_min
#define fetch_max atomic_max
#define compare_and_swap atomic_cmpxchg
#else
#define KERNEL __global__ void
#define SHARED __shared__
#define SHARED_PARAMETER(type, name)
#define SHARED_DECLARATION(type, name) extern __shared__ type name[]
#define THREAD threadIdx.x
#define BLOCK_SIZE blockDim.x
#define BLOCK_ID blockIdx.x
#define BLOCKS gridDim.x
#define sync_block __syncthreads
#define maybe_any_in_block __syncthreads_or
#define read_only __ldg
#define read_once __ldcs  // streaming: to cache it would only push out something useful
#define fetch_add atomicAdd
#define fetch_min atomicMin
#define fetch_max atomicMax
#define compare_and_swap atomicCAS

// True in every thread of the last of `blocks` blocks to arrive, which then sees all that the others
// wrote. `ticket` starts at zero, and wraps back to zero. OpenCL 1.2 promises nothing of the kind.
__device__ inline bool arrive_last(u32 *ticket, u32 blocks)
{
    __syncthreads();
    bool last = false;
    if (threadIdx.x == 0) {
        __threadfence();  // the block's writes must be visible before its ticket is
        last = atomicInc(ticket, blocks - 1) == blocks - 1;
        if (last) __threadfence();
    }
    return __syncthreads_or(last);
}
#endif

#endif
