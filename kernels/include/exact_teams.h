// Many exact results at once: along an axis, or rows into bins. For CUDA and OpenCL.
//
// A long integer for each output would cost more to clear and round than its terms take to read. So
// a block goes through a task (exact_tasks.h) in four steps:
//
//  1. Each lane encloses its share of the terms (exact_walks.h, exact_enclosure.h).
//  2. Each team joins its lanes' enclosures, in the first lane.
//  3. That lane stores the results, and notes those that the enclosure does not settle.
//  4. If there are any, which is rare, the whole block adds their terms again as integers
//     (exact_window.h), and stores their results afresh.
//
// That is all of exact_enclose, unless the outputs are too few to fill the chip. Their terms are then
// SPLIT into pieces, which leave their enclosures in `partials` to be joined. exact_redo does step 4
// on every piece, into `totals`, which are then rounded. In CUDA the last piece to finish does the
// joining, or the rounding. OpenCL has the launches exact_join and exact_round_pieces for them.
//
// Blocks have BLOCK threads. A task has under 2^31 terms for each output.
// `tickets` is zero, and is left zero.
#ifndef RL_EXACT_TEAMS_H
#define RL_EXACT_TEAMS_H

#if GROUPING  // a build of its own, which no tiling changes
#include "exact_groups.h"
#else
#include "exact_walks.h"

typedef struct {
    IN_DEVICE raw_result_t *out;
    IN_DEVICE Enclosure *partials;  // [slot][output]
    IN_DEVICE u32 *unsettled;  // [slot][unit]: a bit for each of its outputs
    IN_DEVICE u64 *totals;  // [slot][cell][output]
    IN_DEVICE u32 *tickets;  // [slot]
    // A cell for each thread's digits and its flags, or else its enclosures; then a `Redo`.
    IN_BLOCK i64 *shared;
} Memory;

#define ENCLOSURE_CELLS ((OUTPUTS * sizeof(Enclosure) + 7) / 8)
#define THREAD_CELLS (ENCLOSURE_CELLS > WINDOW + 1 ? ENCLOSURE_CELLS : WINDOW + 1)

typedef struct {
    int count, lowest, highest;
    unsigned short outputs[BLOCK * OUTPUTS];
} Redo;

EXACT_FUNCTION u64 tile_size(const Task *task) { return (BLOCK >> task->lane_bits) * OUTPUTS; }

EXACT_FUNCTION IN_DEVICE u64 *total_of(const Memory *memory, const Task *task, u32 output)
{
    return memory->totals + task->slot * tile_size(task) * CELLS + output;
}

EXACT_FUNCTION u64 terms_of(const Job *job) { return job->layout.runs * job->layout.length; }

EXACT_FUNCTION void join_team(const Memory *memory, Team team, Enclosure *e)
{
    const u32 span = team.gap * team.lanes;
    u32 gap = team.gap;
#ifdef __CUDACC__
#pragma unroll 1
    for (; gap < min(span, 32u); gap *= 2)
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
            Enclosure other;
            other.sum = __shfl_xor_sync(~0u, e[k].sum, gap);
            other.rest = __shfl_xor_sync(~0u, e[k].rest, gap);
            other.doubt = __shfl_xor_sync(~0u, e[k].doubt, gap);
#if HAS_ERROR
            other.error = __shfl_xor_sync(~0u, e[k].error, gap);
#endif
            join(e + k, other);
        }
#endif
    IN_BLOCK Enclosure *mine = (IN_BLOCK Enclosure *)memory->shared + THREAD;
#pragma unroll 1
    for (; BLOCK > 1 && gap < span; gap *= 8) {
        const u32 reach = min(span, 8 * gap);
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) mine[k * BLOCK] = e[k];
        sync_block();
        if ((THREAD & (reach - 1)) < team.gap)
            for (u32 other = gap; other < reach; other += gap)
#pragma unroll
                for (int k = 0; k < OUTPUTS; k++) join(e + k, mine[k * BLOCK + other]);
        sync_block();
    }
}

// Returns a bit for each output that is not settled.
EXACT_FUNCTION u32 store_results(const Job *job, const Memory *memory, const Place *place, const Enclosure *e)
{
    typedef struct __attribute__((aligned(OUTPUTS * RL_BYTES(RL_RESULT) < 16 ? OUTPUTS * RL_BYTES(RL_RESULT) : 16))) {
        raw_result_t at[OUTPUTS];
    } Results;
    Results results;
    u32 unsettled = 0;
#pragma unroll
    for (int k = 0; k < OUTPUTS; k++) unsettled |= (u32)!settles(e[k], terms_of(job), results.at + k) << k;
    if (OUTPUTS == 1 || job->layout.out_column == 1) {
        *(IN_DEVICE Results *)(memory->out + place->out) = results;
    } else {
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) memory->out[place->out + k * job->layout.out_column] = results.at[k];
    }
    return unsettled;
}

// One output for each team, or none. Its digits go to `total` if the task is a piece.
EXACT_FUNCTION void redo_output(const Job *job, const Memory *memory, const Task *task, Team team, u32 output,
                                IN_BLOCK Redo *redo, bool piece)
{
    const Place place = place_of(job, task, output);
    const bool leads = team.lane == 0 && place.out >= 0;
    IN_BLOCK i64 *cells = memory->shared + THREAD;
    Pass pass = start_pass(USUAL_BASE);
    u32 flags = 0;
    bool range_known = WINDOW == TERM_DIGITS;
    for (int base = USUAL_BASE, highest = USUAL_BASE; base <= highest;) {
#pragma unroll
        for (int k = 0; k < WINDOW; k++) cells[k * BLOCK] = 0;
        Window window = open_window(cells, BLOCK, base);
        add_share(job, &place, team, &window);
        cells[WINDOW * BLOCK] = (window.flags & 1) | (i64)(window.flags >> 1) << 32;  // counts, which add
        if (!range_known && window.lowest < base) fetch_min(&redo->lowest, window.lowest);
        if (!range_known && window.highest >= base + WINDOW) fetch_max(&redo->highest, window.highest);
        sync_block();
        const int lowest = range_known ? base : redo->lowest;
        highest = range_known ? highest : redo->highest;
        range_known = true;
        for (u32 apart = team.lanes / 2; apart > 0; apart /= 2) {
            if (team.lane < apart)
#pragma unroll
                for (int k = 0; k <= WINDOW; k++) cells[k * BLOCK] += cells[k * BLOCK + apart * team.gap];
            sync_block();
        }
        flags = ((u32)cells[WINDOW * BLOCK] != 0) | (cells[WINDOW * BLOCK] >> 32 != 0) << 1;
        if (lowest < base) {  // carries run upward, so the lowest window must come first
            pass = start_pass(base = lowest);
        } else {
#pragma unroll 1
            for (int k = 0; leads && k < WINDOW; k++) {
                if (piece) device_add(total_of(memory, task, output), tile_size(task), base + k, cells[k * BLOCK]);
                else settle_cell(&pass, cells[k * BLOCK], 0, 32);
            }
            base += WINDOW;
        }
        sync_block();
    }
    if (leads && piece) device_flag(total_of(memory, task, output), flags);
    if (leads && !piece) memory->out[place.out] = round_pass(pass, flags, terms_of(job));
}

// The fewer outputs there are to redo, the more lanes each gets.
EXACT_FUNCTION void redo_outputs(const Job *job, const Memory *memory, const Task *task, u32 unsettled, bool piece)
{
    IN_BLOCK Redo *redo = (IN_BLOCK Redo *)(memory->shared + THREAD_CELLS * BLOCK);
    if (THREAD == 0) redo->count = 0, redo->lowest = USUAL_BASE, redo->highest = USUAL_BASE + WINDOW - 1;
    sync_block();
    if (unsettled) {
        int count = 0;
        for (int k = 0; k < OUTPUTS; k++) count += unsettled >> k & 1;
        int next = fetch_add(&redo->count, count);
        for (int k = 0; k < OUTPUTS; k++)
            if (unsettled >> k & 1) redo->outputs[next++] = team_of(task->lane_bits).unit * OUTPUTS + k;
    }
    sync_block();
    const int count = redo->count;
    u32 lane_bits = BLOCK_BITS;
    while (lane_bits && BLOCK >> lane_bits < count) lane_bits--;
    const Team team = team_of(lane_bits);
    for (int first = 0; first < count; first += BLOCK >> lane_bits) {
        const u32 output = first + team.unit < count ? redo->outputs[first + team.unit] : task->outputs;
        redo_output(job, memory, task, team, output, redo, piece);
    }
    sync_block();
}

// Steps 1 to 3. Returns a bit for each of the thread's outputs that the block must redo.
// With `joining`, the pieces' enclosures take the place of the terms.
EXACT_FUNCTION u32 enclose_task(const Job *job, const Memory *memory, const Task *task, bool joining)
{
    const Team team = team_of(task->lane_bits);
    const Place place = place_of(job, task, team.unit * OUTPUTS);
    const bool leads = team.lane == 0 && place.out >= 0, piece = SPLIT && task->pieces > 1;
    // A layout's offsets say which loads are aligned, but only if the arrays themselves are.
    const bool usable = ENCLOSED && (RL_CPU || ((size_t)job->x | (size_t)job->y) % min(LOAD_BYTES, 16) == 0);
    IN_DEVICE Enclosure *partials = memory->partials + task->slot * tile_size(task) + team.unit * OUTPUTS;
    const u64 stride = task->tiles * tile_size(task);
    Enclosure e[OUTPUTS];
    for (;;) {
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) e[k] = empty_enclosure();
        if (!joining && usable) enclose_share(job, &place, team, e);
        for (u32 other = team.lane; joining && place.out >= 0 && other < task->pieces; other += team.lanes)
#pragma unroll
            for (int k = 0; k < OUTPUTS; k++) join(e + k, partials[other * stride + k]);
        join_team(memory, team, e);
        if (!piece || joining) break;
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++)
            if (leads) partials[task->piece * stride + k] = e[k];
#ifdef __CUDACC__
        joining = arrive_last(memory->tickets + task->slot, task->pieces);
#endif
        if (!joining) return 0;
    }
    const u32 unsettled = !leads ? 0 : usable ? store_results(job, memory, &place, e) : (1u << OUTPUTS) - 1;
    if (!piece) return unsettled;
    if (team.lane == 0) memory->unsettled[task->slot * (tile_size(task) / OUTPUTS) + team.unit] = unsettled;
    for (u32 k = 0; unsettled >> k; k++)
        for (u32 cell = 0; cell < CELLS; cell++) total_of(memory, task, team.unit * OUTPUTS + k)[cell * tile_size(task)] = 0;
    return 0;
}

// The block's threads wait for each other only once, after the last of its turns.
EXACT_FUNCTION void do_plain_tasks(const Job *job, const Memory *memory)
{
    const span_t first = ((span_t)BLOCK_ID - (LEADING ? job->tiling.leading : 0)) * job->tiling.turns;
    const int turns = least(job->tiling.turns, tiles_of(job->layout.groups * job->layout.columns, job->tiling.lane_bits) - first);
    u32 unsettled = 0;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        const Task task = plain_task(job, first + turn);
        unsettled |= enclose_task(job, memory, &task, false) << turn * OUTPUTS;
    }
    if (__builtin_expect(!maybe_any_in_block(unsettled), 1)) return;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        const Task task = plain_task(job, first + turn);
        redo_outputs(job, memory, &task, unsettled >> turn * OUTPUTS & ((1u << OUTPUTS) - 1), false);
    }
}

EXACT_FUNCTION void do_tasks(const Job *job, const Memory *memory)
{
    if (!LEADING || (GROUPED && BLOCK_ID >= job->tiling.leading)) {
        do_plain_tasks(job, memory);
        return;
    }
    for (span_t number = BLOCK_ID; number < leading_tasks(job); number += job->tiling.leading) {
        const Task task = leading_task(job, number);
        if (!task.outputs) continue;
        const u32 unsettled = enclose_task(job, memory, &task, false);
        if (GROUPED && maybe_any_in_block(unsettled)) redo_outputs(job, memory, &task, unsettled, false);
    }
}

// With `rounding`, every piece has been added to the totals.
EXACT_FUNCTION void redo_piece(const Job *job, const Memory *memory, const Task *task, bool rounding)
{
    const Team team = team_of(task->lane_bits);
    const u32 unsettled = team.lane ? 0 : memory->unsettled[task->slot * (tile_size(task) / OUTPUTS) + team.unit];
    if (!rounding) {
        if (!maybe_any_in_block(unsettled)) return;
        redo_outputs(job, memory, task, unsettled, true);
#ifdef __CUDACC__
        rounding = arrive_last(memory->tickets + task->slot, task->pieces);
#endif
    }
    for (u32 k = 0; rounding && unsettled >> k; k++) {
        const u32 output = team.unit * OUTPUTS + k;
        if (unsettled >> k & 1)
            memory->out[place_of(job, task, output).out] = round_total(total_of(memory, task, output), tile_size(task), DIGITS, 32, terms_of(job));
    }
}

#if GROUPED
#define INPUT_PARAMETERS                                                                    \
    IN_DEVICE const raw_t *x, IN_DEVICE const row_t *counts, IN_DEVICE const row_t *starts, \
        IN_DEVICE const row_t *order, IN_DEVICE const row_t *tally, IN_DEVICE const u32 *large, IN_DEVICE const u32 *marks
#define JOB_INPUTS x, x, counts, starts, order, tally, large, marks
#elif FACTORS == 2
#define INPUT_PARAMETERS IN_DEVICE const raw_t *x, IN_DEVICE const raw_t *y
#define JOB_INPUTS x, y, 0, 0, 0, 0, 0, 0
#else
#define INPUT_PARAMETERS IN_DEVICE const raw_t *x
#define JOB_INPUTS x, x, 0, 0, 0, 0, 0, 0
#endif

#if SPLIT
#define SCRATCH_PARAMETERS \
    , IN_DEVICE Enclosure *partials, IN_DEVICE u32 *unsettled, IN_DEVICE u64 *totals, IN_DEVICE u32 *tickets
#define SCRATCH partials, unsettled, totals, tickets
#else
#define SCRATCH_PARAMETERS
#define SCRATCH 0, 0, 0, 0
#endif

#ifdef __CUDACC__
#define BOUNDS __launch_bounds__(BLOCK, RESIDENT)
#else
#define BOUNDS
#endif

#define TASK_KERNEL(name, call)                                                                      \
    KERNEL BOUNDS name(INPUT_PARAMETERS, Layout layout, Tiling tiling,                               \
                       IN_DEVICE raw_result_t *out SCRATCH_PARAMETERS SHARED_PARAMETER(i64, shared)) \
    {                                                                                                \
        SHARED_DECLARATION(i64, shared);                                                             \
        const Job given = {JOB_INPUTS, layout, tiling}, job = with_constants(given);                 \
        const Memory memory = {out, SCRATCH, shared};                                                \
        call;                                                                                        \
    }

TASK_KERNEL(exact_enclose, do_tasks(&job, &memory))

// These have a block for each task that may be in pieces.
#define PIECE_KERNEL(name, condition, call) \
    TASK_KERNEL(name, const Task task = leading_task(&job, BLOCK_ID); if (task.outputs && (condition)) call)
#if SPLIT
PIECE_KERNEL(exact_redo, task.pieces > 1, redo_piece(&job, &memory, &task, false))
#ifdef __OPENCL_VERSION__
PIECE_KERNEL(exact_join, task.piece == 1, enclose_task(&job, &memory, &task, true))
PIECE_KERNEL(exact_round_pieces, task.piece == 1, redo_piece(&job, &memory, &task, true))
#endif
#endif
#endif

#endif
