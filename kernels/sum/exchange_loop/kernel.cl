// Take the total, leaving zero; add; put it back. If what comes back is not zero, another item
// has put something there meanwhile, and this item must now carry that in.
// Every value is at all times in the cell or in one item's hands, so none is lost.
#include "atomics.clh"

__kernel void reduce(INPUTS, ulong n, volatile __global bits_t *total)
{
    const ulong i = item_id();
    if (i >= n) return;
    acc_t carried = TERM(i);
    do {
        carried += as_acc(atomic_exchange_bits(total, (bits_t)0));
        carried = as_acc(atomic_exchange_bits(total, as_bits(carried)));
    } while (carried != 0);
}
