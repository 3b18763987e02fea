// One exact atomic add per element, as reducelab.h gives it to your own kernel: these are the
// functions behind its atomic_add and rounded. For CUDA and OpenCL, and for a sum or a scatter-add.
// The host clears the totals first.
#include "exact_atomic.h"
#include "exact_layout.h"
#include "exact_rounding.h"
#include "exact_threads.h"

#if RL_OP == RL_SCATTER
#define RAW_INPUTS IN_DEVICE const raw_t *x, IN_DEVICE const bin_index_t *index
#define BIN(i) index[i]
#else
#define RAW_INPUTS IN_DEVICE const raw_t *x
#define BIN(i) 0
#endif

KERNEL add_terms(RAW_INPUTS, u64 n, u64 bins, IN_DEVICE u64 *totals)
{
    const u64 i = (u64)BLOCK_ID * BLOCK_SIZE + THREAD;
    if (i < n) device_add_value(totals + BIN(i), bins, x[i]);
}

KERNEL round_totals(IN_DEVICE const u64 *totals, u64 bins, IN_DEVICE raw_result_t *out)
{
    const u64 bin = (u64)BLOCK_ID * BLOCK_SIZE + THREAD;
    if (bin < bins) out[bin] = round_total(totals + bin, bins, DIGITS, 32, 0);
}
