// Sets every byte of a buffer. NVIDIA's clEnqueueFillBuffer faults on buffers of several gigabytes.
__kernel void fill(__global uchar *bytes, ulong count, uchar byte)
{
    const ulong me = get_global_id(0), items = get_global_size(0), vectors = count / 16;
    for (ulong v = me; v < vectors; v += items) ((__global uchar16 *)bytes)[v] = (uchar16)byte;
    for (ulong i = 16 * vectors + me; i < count; i += items) bytes[i] = byte;
}
