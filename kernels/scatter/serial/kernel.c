// One core, first to last: each bin is a serial sum of its own values.
#include "types.h"

#if RL_INDEX == RL_INT64
typedef int64_t index_t;
#else
typedef int32_t index_t;
#endif

void scatter(const value_t *x, const index_t *index, uint64_t n, acc_t *bins)
{
    for (uint64_t i = 0; i < n; i++) bins[index[i]] += x[i];
}
