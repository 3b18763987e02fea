// A CUDA graph cannot wait to raise an error. So it stops the device, as torch's own kernels do:
// the message is printed, and the next call that waits for the device fails.
__global__ void check_index(const unsigned *bad_index)
{
    assert(!*bad_index && "reducelab: an index is out of range");
}
