// The parts of an enclosure that has lost nothing, as terms of a long total. For CUDA, OpenCL and C.
#include "exact_enclosure.h"

// A part is a whole number of units, though its type may have finer bits.
EXACT_FUNCTION Term term_of_part(real x)
{
    const int field = bits_of(x) >> REAL_FRACTION & EXPONENT_ONES(REAL);
    const int position = max(field, 1) - EXPONENT_BIAS(REAL) - REAL_FRACTION - UNIT;
    const u64 one = (u64)1 << REAL_FRACTION, significand = (bits_of(x) & (one - 1)) | (field ? one : 0);
    const Term term = {significand >> min(max(-position, 0), 63), 0, (u32)max(position, 0), (u32)(bits_of(x) >> SIGN_BIT(REAL))};
    return term;
}
