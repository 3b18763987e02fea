// Leaves a pattern in local memory, which the next kernel finds in the slots that it does not set.
__kernel void litter(uint pattern, uint words, volatile __local uint *slots)
{
    for (uint k = get_local_id(0); k < words; k += get_local_size(0)) slots[k] = pattern;
}
