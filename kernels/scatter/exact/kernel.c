// The exact scatter-add on one core, each bin rounded once: the same bits as on any device.
//
// Each value becomes an integer (exact_terms.h), and is added straight to its bin's long total
// (exact_totals.h). The totals are laid out [cell][bin], as on a GPU: real data reaches few
// digits, and only those take up the cache.
//
// Headroom: 2^40 values in a bin, whatever they are.
//
// The host clears `totals`, which is CELLS * bins cells, and `bad_index`. exact_scatter adds to
// them, so an input may come in pieces. An index outside [0, bins) adds nothing and sets `bad_index`.
//
// Where the bins are too many for a long total each, the values are grouped by bin instead, and go
// through exact_host.h as rows of one.
#if ON_THREADS
#include "exact_host.h"
#else
#include "exact_layout.h"
#include "exact_rounding.h"

void exact_scatter(const raw_t *x, const bin_index_t *index, u64 n, u64 bins, u64 *totals, u32 *bad_index)
{
    for (u64 i = 0; i < n; i++) {
        if ((u64)index[i] >= bins) {  // a negative index becomes a huge one
            *bad_index = 1;
            continue;
        }
        u64 *column = totals + index[i];
        if (is_special(x[i])) device_flag(column, flags_of(x[i]));
        const Term term = term_of(x[i]);
        const u32 digit = term.position / 32, shift = term.position % 32;
        const i64 sign = -(i64)term.negative, significand = ((i64)term.low ^ sign) - sign;
        if (RL_VALUE == RL_FLOAT64) {
            device_add(column, bins, digit, (u32)significand << shift);
            device_add(column, bins, digit + 1, significand >> (32 - shift));
        } else {
            device_add(column, bins, digit, (i64)((u64)significand << shift));
        }
    }
}

void exact_round(const u64 *totals, u64 bins, u32 digits, u32 spacing, raw_result_t *result)
{
    for (u64 bin = 0; bin < bins; bin++) result[bin] = round_total(totals + bin, bins, digits, spacing, 0);
}
#endif
