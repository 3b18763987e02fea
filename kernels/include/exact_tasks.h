// How the outputs of a launch are shared out among blocks and threads. For CUDA and OpenCL.
//
// A block takes a task: a tile of consecutive outputs, and their terms or a piece of them. Within it
// a team of threads, the lanes, shares the terms of one unit. With ALONG_ROWS a unit is one output,
// a load is VECTOR of its terms, and the lanes are neighbours. Otherwise a unit is VECTOR outputs
// side by side, a load is one term of each, and the units are neighbours. Either way a warp reads
// consecutive addresses.
//
// Most tasks are plain: whole outputs, many to a block, and `turns` tiles one after another. The
// first `leading` blocks of a launch share out the others:
//
//     outputs too few to fill the chip  each tile is cut into `pieces`
//     a bin of more than `piece_rows`   a task for each multiple of `piece_rows` in its stretch of the list
//     a bin of more than `few`          a block to itself
#ifndef RL_EXACT_TASKS_H
#define RL_EXACT_TASKS_H

#include "exact_groups.h"

#define OUTPUTS (ALONG_ROWS ? 1 : VECTOR)  // of a unit
#define ANY_NUMBER ((span_t)1 << (8 * sizeof(span_t) - 2))

typedef struct {
    span_t lane_bits, turns;  // of plain tasks, whose teams have 2^lane_bits lanes
    span_t leading, leading_lane_bits, pieces;
    span_t few, piece_rows;  // for bins, whose `pieces` counts the multiples of `piece_rows`
} Tiling;

// A launch's arguments.
typedef struct {
    IN_DEVICE const raw_t *x, *y;
    IN_DEVICE const row_t *counts, *starts, *order, *tally;
    IN_DEVICE const u32 *large, *marks;
    Layout layout;
    Tiling tiling;
} Job;

// A thread with few terms spends most of its time finding them. So a large launch has a build of its
// own, in which the compiler knows the teams' sizes and the simplest facts of the layout.
EXACT_FUNCTION Job with_constants(Job job)
{
#if SPECIALISED
    job.tiling.lane_bits = LANE_BITS;
    job.tiling.leading_lane_bits = LEADING_LANE_BITS;
    if (GROUPED) job.layout.columns = WIDTH;
    if (ONE_GROUP) job.layout.groups = 1;
    if (UNIT_STEP) job.layout.x.step = job.layout.y.step = 1;
#endif
    return job;
}

typedef struct {
    span_t first_output;
    u32 outputs, lane_bits;
    span_t first, last;  // of the terms, or of the places in the list
    span_t most;  // a bin of more rows is another task's
    u32 piece, pieces;
    // The scratch of a tile that is in pieces. Piece k leaves its enclosures at slot + k * tiles.
    u32 slot, tiles;
} Task;

typedef struct {
    u32 unit, lane, lanes;
    u32 gap;  // between the threads of neighbouring lanes
} Team;

EXACT_FUNCTION Team team_of(u32 lane_bits)
{
    const u32 lanes = 1u << lane_bits, units = BLOCK >> lane_bits;
    const Team along = {THREAD >> lane_bits, THREAD & (lanes - 1), lanes, 1};
    const Team across = {THREAD & (units - 1), THREAD >> (BLOCK_BITS - lane_bits), lanes, units};
    return ALONG_ROWS ? along : across;
}

EXACT_FUNCTION span_t least(span_t a, span_t b) { return a < b ? a : b; }

// Of numbers that are not negative, which is faster.
EXACT_FUNCTION span_t quotient(span_t a, span_t b) { return sizeof a == 8 ? a / b : (u32)a / (u32)b; }

EXACT_FUNCTION span_t tiles_of(span_t outputs, u32 lane_bits) { return ((outputs / OUTPUTS - 1) >> (BLOCK_BITS - lane_bits)) + 1; }

EXACT_FUNCTION Task whole_tile(span_t first_output, span_t outputs, span_t tile, u32 lane_bits, span_t most)
{
    const span_t size = (BLOCK >> lane_bits) * OUTPUTS;
    const Task task = {first_output + tile * size, (u32)least(size, outputs - tile * size), lane_bits, 0, ANY_NUMBER, most, 0, 1, 0, 0};
    return task;
}

EXACT_FUNCTION Task plain_task(const Job *job, span_t tile)
{
    return whole_tile(0, job->layout.groups * job->layout.columns, tile, job->tiling.lane_bits, job->tiling.few);
}

EXACT_FUNCTION span_t leading_tiles(const Job *job)
{
    return tiles_of((GROUPED ? 1 : job->layout.groups) * job->layout.columns, job->tiling.leading_lane_bits);
}

// Those that may be in pieces come first.
EXACT_FUNCTION span_t leading_tasks(const Job *job)
{
    return (job->tiling.pieces + (GROUPED ? (span_t)job->tally[LARGE_BINS] : 0)) * leading_tiles(job);
}

// One with no outputs is to be passed over.
EXACT_FUNCTION Task leading_task(const Job *job, span_t number)
{
    const span_t tiles = leading_tiles(job), which = quotient(number, tiles), tile = number - which * tiles;
    const span_t pieces = job->tiling.pieces, bits = job->tiling.leading_lane_bits, width = job->layout.columns;
    Task task = whole_tile(0, GROUPED ? 0 : job->layout.groups * width, tile, bits, ANY_NUMBER);
#if GROUPED
    const span_t rows = job->tiling.piece_rows;
    const bool split = which < pieces;
    task.outputs = 0;
    if (split && which * rows >= job->tally[LISTED_ROWS]) return task;
    const span_t bin = split ? job->marks[which * rows / MARK_EVERY] : job->large[which - pieces];
    const span_t start = job->starts[bin], count = job->counts[bin];
    if (split != (count > rows)) return task;
    task = whole_tile(bin * width, width, tile, bits, ANY_NUMBER);
    if (!split) return task;
    const span_t first = quotient(start + rows - 1, rows);
    task.piece = which - first;
    task.pieces = quotient(start + count + rows - 1, rows) - first;
    task.first = task.piece ? which * rows : 0;
    task.last = (which + 1) * rows;
    task.slot = first * tiles + tile;
#else
    const span_t terms = quotient(job->layout.runs * job->layout.length + pieces - 1, pieces);
    const span_t whole_lines = ALONG_ROWS ? (terms + 63) & -64 : terms;
    if (which >= pieces) task.outputs = 0;  // the grid may be for more outputs
    task.piece = which, task.pieces = pieces;
    task.first = which * whole_lines;
    task.last = task.first + whole_lines;
    task.slot = tile;
#endif
    task.tiles = tiles;
    return task;
}

// The k-th output of a task. Its `out` is -1 if there is none such, or it is another task's.
EXACT_FUNCTION Place place_of(const Job *job, const Task *task, u32 k)
{
    const span_t output = task->first_output + k, columns = job->layout.columns;
    const span_t group = job->layout.groups == 1 ? 0 : GROUPED && columns == 1 ? output : quotient(output, columns);
    Place place = place_at(&job->layout, group, output - group * columns);
    bool mine = k < task->outputs;
    if (GROUPED && mine) {
        const span_t count = read_only(job->counts + group);
        place.first = read_only(job->starts + group);
        place.last = place.first + count;
        mine = count <= task->most;
    }
    if (SPLIT && task->pieces > 1) {
        place.first = -least(-place.first, -task->first);
        place.last = least(place.last, task->last);
    }
    if (!mine) place.out = -1;
    if (!mine || place.last < place.first) place.last = place.first;
    return place;
}

#endif
