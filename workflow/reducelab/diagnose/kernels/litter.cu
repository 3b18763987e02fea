// Leaves a pattern in shared memory, which the next kernel finds in the slots that it does not set.
__global__ void litter(unsigned pattern, unsigned words)
{
    extern __shared__ volatile unsigned slots[];
    for (unsigned k = threadIdx.x; k < words; k += blockDim.x) slots[k] = pattern;
}
