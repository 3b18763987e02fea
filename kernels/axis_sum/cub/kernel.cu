// CUB's DeviceSegmentedReduce behind a C interface, so that ctypes can call it. Told that the
// segments are of one size, CUB gives each a thread, a warp, a block or several blocks to suit.
// A call with no scratch only reports how much it needs.
#include <cub/device/device_segmented_reduce.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define EXPORT extern "C" __attribute__((visibility("default")))

// CUB is tuned for cuda::std::plus. Naming its type widens 16-bit floats, and leaves the input a
// plain pointer, which CUB can load in vectors.
using Plus = cuda::std::plus<std::conditional_t<sizeof(RL_INPUT) == 2, float, void>>;

EXPORT int run_to_run(void *scratch, size_t *bytes, const RL_INPUT *x, int64_t rows, int64_t length,
                      RL_TOTAL *totals, cudaStream_t stream)
{
    return cub::DeviceSegmentedReduce::Reduce(scratch, *bytes, x, totals, rows, int(length), Plus{},
                                              RL_TOTAL{}, stream);
}

EXPORT int cub_version() { return CUB_VERSION; }
