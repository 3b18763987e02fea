// Rounding an Accumulator's totals on the host. They are laid out [cell][output].
#include "exact_rounding.h"

void exact_round_totals(const u64 *totals, i64 outputs, u64 terms, raw_result_t *out)
{
    for (i64 output = 0; output < outputs; output++) out[output] = round_total(totals + output, outputs, DIGITS, 32, terms);
}
