// Where each output's terms lie in memory. For CUDA, OpenCL and C.
//
// Two axes are kept, and count the outputs: `groups` of `columns`. Two are summed, and count an
// output's terms: `runs` of `length`. That is enough for any axes of an array in C order that are
// adjacent, for a batch's channels, and for most views. Offsets and strides count elements.
//
// Rows into bins are one more case. A group is a bin, and its terms are the rows that exact_groups.h
// has listed for it.
#ifndef RL_EXACT_LAYOUT_H
#define RL_EXACT_LAYOUT_H

#include "exact_terms.h"

#define GROUPED (RL_OP == RL_SEGMENT_SUM || RL_OP == RL_SCATTER)

// A count or an offset. A thread with few terms spends most of its time on these.
#if LONG_SPANS || IN_C
typedef i64 span_t;
#else
typedef int span_t;
#endif

typedef struct {
    span_t start, group, column, run, step;
} Strides;

typedef struct {
    span_t groups, columns, runs, length;
    Strides x, y;
    span_t out_group, out_column;
} Layout;

// One output: the offsets of its term 0 and of its result, and some of its terms.
typedef struct {
    span_t x, y, out;
    span_t first, last;
} Place;

EXACT_FUNCTION Place place_at(const Layout *layout, span_t group, span_t column)
{
    const Place place = {
        layout->x.start + group * layout->x.group + column * layout->x.column,
        layout->y.start + group * layout->y.group + column * layout->y.column,
        group * layout->out_group + column * layout->out_column,
        0,
        layout->runs * layout->length,
    };
    return place;
}

// The number of a row.
#if LONG_ROWS
typedef u64 row_t;
#else
typedef u32 row_t;
#endif

#if RL_INDEX == RL_INT32
typedef int bin_index_t;
#else
typedef i64 bin_index_t;
#endif

#endif
