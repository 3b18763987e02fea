// Gives __device__ variables the values that a new program would find in them.
__global__ void rl_reset() { RL_RESET }
