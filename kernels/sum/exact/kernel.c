// The exact sum, mean or dot product on the host, rounded once: the same bits as on any device.
//
// exact_enclose takes a whole array or view, on as many threads as it is allowed, and keeps an
// interval round the total. Only if that leaves the rounding in doubt are the terms added as integers.
// An input that comes in pieces goes straight to the integers, by exact_reduce and exact_finish.
#include "exact_host.h"
