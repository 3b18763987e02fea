// One exact atomic add per element. The source is the same as CUDA's.
#include "kernel.cu"
