// Sets `count` elements of type WORD to `value`, with offsets that may pass 2^32.
__kernel void fill(__global WORD *array, ulong first, ulong count, ulong value)
{
    for (ulong i = get_global_id(0); i < count; i += get_global_size(0)) array[first + i] = value;
}
