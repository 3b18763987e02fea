// Exact sums along an axis, or of rows into bins, each rounded once: the same bits in any order, in
// any batch and on any device.
//
// Each output is enclosed in an interval, at a few floating-point additions a term. Only an output
// whose interval leaves the rounding in doubt is added again, as a long integer. The header has it
// all, since CUDA and OpenCL share it.
#include "exact_teams.h"
