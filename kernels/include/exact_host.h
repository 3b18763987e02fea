// Exact results on the host: one total, many along an axis, or rows into bins. For C.
//
// Each output gets an enclosure (exact_enclosure.h), and is added again as integers only if that
// does not settle it. The enclosures are kept as arrays of lanes, so that the compiler works on
// many at once. A lane is an output, unless an output's terms lie closer together than its
// neighbours do. Then the lanes share its terms, and are joined at the end.
//
// Threads take tasks, each a tile of outputs. If the tiles are too few, their terms are cut into
// pieces too. The threads last only for the call, so a fork between calls is safe.
#ifndef RL_EXACT_HOST_H
#define RL_EXACT_HOST_H

#if defined(__AVX512F__) && !defined(__clang__)
#pragma GCC target("prefer-vector-width=512")
#endif

// These passes turn a mean's choices into branches, and its rounding is then not done in vectors.
#if MEAN && __GNUC__ >= 12
#pragma GCC optimize("no-tree-pre", "no-thread-jumps")
#endif

#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>

#include "exact_enclosure.h"
#include "exact_host_bins.h"
#include "exact_layout.h"
#include "exact_window.h"

#ifndef RUNNING_TOTAL  // 1 for an Accumulator, which has its own entry
#define RUNNING_TOTAL 0
#endif
#define RANGED (RUNNING_TOTAL && !HAS_ERROR)  // lanes keep the range of their terms in place of a doubt
#define TILE 1024  // lanes
#define ROW_LANES 32  // that share one output
#define AT_ONCE (GROUPED ? 4 : 8)  // terms for a lane between fetching its enclosure and putting it back
#define ROW_STEPS 4  // the same, for the lanes of one output
#define TERMS_A_START (1 << 19)  // that can be added in the time that it takes to start a thread
#define TERMS_A_TILE (1 << 16)
#define MOST_THREADS 64
#define APART __attribute__((noinline))

typedef struct {
    _Alignas(64) real sum[TILE + 8], error[TILE + 8], rest[TILE + 8], doubt[TILE + 8];  // not 4 KiB apart
    // The bits of twice the largest magnitude; and of twice the least, less one, so that zeros do not count.
    raw_t largest[RANGED ? TILE : 1], finest[RANGED ? TILE : 1];
} Lanes;

typedef struct {
    const raw_t *x, *y;
    const row_t *starts, *order;
    Layout layout;
    raw_result_t *out;
    bool along_rows;
    i64 tile, tiles_a_group, tiles, pieces, tasks_a_claim;
    Lanes *partials;  // [tile][piece]
    bool joining;  // the pieces are done
    _Atomic i64 next_task;
} Job;

EXACT_FUNCTION i64 least(i64 a, i64 b) { return a < b ? a : b; }

EXACT_FUNCTION Enclosure get(const Lanes *lanes, i64 k)
{
    Enclosure e = {.sum = lanes->sum[k], .rest = lanes->rest[k], .doubt = lanes->doubt[k]};
#if HAS_ERROR
    e.error = lanes->error[k];
#endif
    return e;
}

EXACT_FUNCTION void put(Lanes *lanes, i64 k, Enclosure e)
{
    lanes->sum[k] = e.sum, lanes->rest[k] = e.rest, lanes->doubt[k] = RANGED ? 0 : e.doubt;
    if (HAS_ERROR) lanes->error[k] = error_of(e);
}

EXACT_FUNCTION void widen_range(Lanes *lanes, i64 k, raw_t largest, raw_t finest)
{
    if (!RANGED) return;
    lanes->largest[k] = largest > lanes->largest[k] ? largest : lanes->largest[k];
    lanes->finest[k] = finest < lanes->finest[k] ? finest : lanes->finest[k];
}

EXACT_FUNCTION void clear_lanes(Lanes *lanes, i64 count)
{
    for (i64 k = 0; k < count; k++) put(lanes, k, empty_enclosure());
    for (i64 k = 0; RANGED && k < count; k++) lanes->largest[k] = 0, lanes->finest[k] = -1;
}

EXACT_FUNCTION void add_to_lanes(Lanes *restrict lanes, i64 count, const raw_t *const *x, const raw_t *const *y,
                                 int rows, i64 x_apart, i64 y_apart)
{
#pragma GCC ivdep
    for (i64 k = 0; k < count; k++) {
        Enclosure e = get(lanes, k);
#pragma GCC unroll 8
        for (int row = 0; row < rows; row++) {
            const raw_t term = x[row][k * x_apart];
            enclose(&e, term, FACTORS == 2 ? y[row][k * y_apart] : 0);
            widen_range(lanes, k, 2 * term, 2 * term - 1);
        }
        put(lanes, k, e);
    }
}

// Lane k takes element k of each of `rows` rows, a number that the compiler knows.
EXACT_FUNCTION void add_rows(Lanes *lanes, i64 count, const raw_t *const *x, const raw_t *const *y, int rows,
                             i64 x_apart, i64 y_apart)
{
    if (x_apart == 1 && (FACTORS == 1 || y_apart == 1)) add_to_lanes(lanes, count, x, y, rows, 1, 1);
    else add_to_lanes(lanes, count, x, y, rows, x_apart, y_apart);
}

static APART void add_row(Lanes *lanes, i64 count, const raw_t *x, const raw_t *y, i64 x_apart, i64 y_apart)
{
    add_rows(lanes, count, &x, &y, 1, x_apart, y_apart);
}

EXACT_FUNCTION void join_lanes(Lanes *lanes, const Lanes *others, i64 first_other, i64 count)
{
#pragma GCC ivdep
    for (i64 k = 0; k < count; k++) {
        Enclosure e = get(lanes, k);
        join(&e, get(others, first_other + k));
        put(lanes, k, e);
        if (RANGED) widen_range(lanes, k, others->largest[first_other + k], others->finest[first_other + k]);
    }
}

EXACT_FUNCTION i64 offset_of(const Job *job, const Strides *strides, i64 term)
{
    const i64 run = job->layout.runs > 1 ? term / job->layout.length : 0;
    return run * strides->run + (GROUPED ? (i64)job->order[term] : term - run * job->layout.length) * strides->step;
}

// Into lane k of `into`.
static void enclose_along(const Job *job, Place place, Lanes *into, i64 k)
{
    const i64 length = job->layout.length, x_step = job->layout.x.step, y_step = job->layout.y.step;
    Lanes lanes;
    clear_lanes(&lanes, ROW_LANES);
    while (place.first < place.last) {
        i64 left = least(place.last - place.first, length - (job->layout.runs > 1 ? place.first % length : place.first));
        const raw_t *x = job->x + place.x + offset_of(job, &job->layout.x, place.first);
        const raw_t *y = job->y + place.y + offset_of(job, &job->layout.y, place.first);
        place.first += left;
        for (; left >= ROW_STEPS * ROW_LANES; left -= ROW_STEPS * ROW_LANES) {
            const raw_t *xs[ROW_STEPS], *ys[ROW_STEPS];
            for (int row = 0; row < ROW_STEPS; row++, x += ROW_LANES * x_step, y += ROW_LANES * y_step) xs[row] = x, ys[row] = y;
            add_rows(&lanes, ROW_LANES, xs, ys, ROW_STEPS, x_step, y_step);
        }
        for (; left > 0; left -= ROW_LANES, x += ROW_LANES * x_step, y += ROW_LANES * y_step)
            add_row(&lanes, least(left, ROW_LANES), x, y, x_step, y_step);
    }
#pragma GCC unroll 8
    for (int half = ROW_LANES / 2; half > 0; half /= 2) join_lanes(&lanes, &lanes, half, half);
    put(into, k, get(&lanes, 0));
    if (RANGED) into->largest[k] = lanes.largest[0], into->finest[k] = lanes.finest[0];
}

static void enclose_across(const Job *job, Place place, Lanes *lanes, i64 count)
{
    const Layout *layout = &job->layout;
    clear_lanes(lanes, count);
    while (place.first < place.last) {
        const int rows = place.last - place.first < AT_ONCE ? 1 : AT_ONCE;
        const raw_t *x[AT_ONCE], *y[AT_ONCE];
        for (int row = 0; row < rows; row++, place.first++) {
            x[row] = job->x + place.x + offset_of(job, &layout->x, place.first);
            y[row] = job->y + place.y + offset_of(job, &layout->y, place.first);
            if (GROUPED && place.first + 16 < job->starts[layout->groups])  // the rows are anywhere
                for (i64 k = 0; k < least(count, 128); k += 64 / sizeof(raw_t))
                    __builtin_prefetch(job->x + place.x + offset_of(job, &layout->x, place.first + 16) + k);
        }
        if (rows == 1) add_row(lanes, count, x[0], y[0], layout->x.column, layout->y.column);
        else add_rows(lanes, count, x, y, AT_ONCE, layout->x.column, layout->y.column);
    }
}

EXACT_FUNCTION Place place_of(const Job *job, i64 group, i64 column)
{
    Place place = place_at(&job->layout, group, column);
    if (GROUPED) place.first = job->starts[group], place.last = job->starts[group + 1];
    return place;
}

#define TOGETHER 16  // outputs that are redone side by side, so that a cache line is read once

static APART void redo(const Job *job, const Place *places, int count)
{
    const Layout *layout = &job->layout;
    const i64 terms = places->last - places->first;
    const bool consecutive = !GROUPED && layout->length >= 4096 && layout->x.step == 1 && (FACTORS == 1 || layout->y.step == 1);
    const bool has_total = consecutive || terms > 1 << 20;
    i64 cells[count][WINDOW];
    u64 totals[count][CELLS];
    Window windows[count];
    if (has_total) memset(totals, 0, sizeof totals);
    for (i64 first = places->first; first < places->last || first == places->first;) {
        const i64 last = first + (consecutive ? layout->length : 1 << 20);
        memset(cells, 0, sizeof cells);
        for (int k = 0; k < count; k++) windows[k] = open_window(cells[k], 1, 0);
        for (i64 term = first; term < least(last, places->last); term = consecutive ? last : term + 1) {
            const raw_t *x = job->x + offset_of(job, &layout->x, term), *y = job->y + offset_of(job, &layout->y, term);
            for (int k = 0; k < count; k++) {
                if (consecutive) exact_reduce(RAW_ARGUMENTS(x + places[k].x, y + places[k].y), layout->length, totals[k]);
                else add_to_window(windows + k, x[places[k].x], FACTORS == 2 ? y[places[k].y] : 0);
            }
        }
        for (int k = 0; k < count; k++) {
            Pass pass = start_pass(windows[k].lowest);
            for (int digit = windows[k].lowest; digit <= windows[k].highest; digit++) {
                if (has_total) device_add(totals[k], 1, digit, cells[k][digit]);
                else settle_cell(&pass, cells[k][digit], 0, 32);
            }
            if (has_total) device_flag(totals[k], windows[k].flags);
            else job->out[places[k].out] = round_pass(pass, windows[k].flags, terms);
        }
        first = last;
    }
    for (int k = 0; has_total && k < count; k++) exact_finish(totals[k], terms, job->out + places[k].out);
}

// The flags of an output whose floating-point total is `sum`, if those decide it. Only float64
// terms can overflow that total, so only they must show a NaN or an infinity of their own.
static APART u32 deciding_flags(const Job *job, Place place, real sum)
{
    const u32 shown = isnan(sum) ? SAW_NAN : !isinf(sum) ? 0 : sum > 0 ? SAW_PLUS_INFINITY : SAW_MINUS_INFINITY;
    u32 found = RL_VALUE == RL_FLOAT64 ? 0 : shown;
    for (i64 term = place.first; term < place.last && found != shown; term++) {
        const raw_t x = job->x[place.x + offset_of(job, &job->layout.x, term)];
        const raw_t y = FACTORS == 2 ? job->y[place.y + offset_of(job, &job->layout.y, term)] : 0;
        if (is_special(x) || is_special(y)) found |= FACTORS == 2 ? flags_of_product(x, y) : flags_of(x);
    }
    return found;
}

static void store_results(const Job *job, i64 group, i64 column, const Lanes *lanes, i64 count)
{
    raw_result_t results[TILE];
    real_bits unsettled[TILE], any = 0;
    const u64 terms = job->layout.runs * job->layout.length;
    for (i64 k = 0; k < count; k++) any |= unsettled[k] = !settles(get(lanes, k), terms, results + k);
    raw_result_t *out = job->out + place_at(&job->layout, group, column).out;
    for (i64 k = 0, apart = job->layout.out_column; k < count; k++) out[k * apart] = results[k];
    Place places[TOGETHER];
    for (i64 k = 0, found = 0; any && k < count; k++) {
        if (unsettled[k]) {
            const Place place = place_of(job, group, column + k);
            const u32 flags = ENCLOSED ? deciding_flags(job, place, lanes->sum[k]) : 0;
            if (flags) job->out[place.out] = round_pass(start_pass(0), flags, terms);
            else places[found++] = place;
        }
        if (found == (job->along_rows ? 1 : TOGETHER) || (found && k == count - 1)) redo(job, places, found), found = 0;
    }
}

static void run_task(const Job *job, i64 task, Lanes *own)
{
    const i64 pieces = job->joining ? 1 : job->pieces, tile = pieces > 1 ? task / pieces : task;
    const i64 group = job->tiles_a_group > 1 ? tile / job->tiles_a_group : tile;
    const i64 column = (tile - group * job->tiles_a_group) * job->tile, count = least(job->tile, job->layout.columns - column);
    if (GROUPED && job->pieces == 1 && job->starts[group] == job->starts[group + 1]) {  // an empty bin
        memset(job->out + place_at(&job->layout, group, column).out, 0, count * sizeof *job->out);
        return;
    }
    Lanes *lanes = job->joining ? job->partials + tile * job->pieces : pieces > 1 ? job->partials + task : own;
    for (i64 piece = 1; job->joining && piece < job->pieces; piece++) join_lanes(lanes, lanes + piece, 0, count);
    for (i64 k = 0; !job->joining && k < (job->along_rows ? count : 1); k++) {
        Place place = place_of(job, group, column + k);
        if (pieces > 1) {
            const i64 share = (place.last - place.first) / pieces + 1;
            place.first += (task - tile * pieces) * share;
            place.last = least(place.last, place.first + share);
        }
        if (job->along_rows) enclose_along(job, place, lanes, k);
        else enclose_across(job, place, lanes, count);
    }
    if (pieces == 1) store_results(job, group, column, lanes, count);
}

static void *work(void *shared)
{
    Job *job = shared;
    Lanes lanes;
    const i64 tasks = job->tiles * (job->joining ? 1 : job->pieces);
    for (i64 first; (first = atomic_fetch_add(&job->next_task, job->tasks_a_claim)) < tasks;)
        for (i64 task = first; task < least(first + job->tasks_a_claim, tasks); task++) run_task(job, task, &lanes);
    return NULL;
}

// If a thread cannot be had, the others do its share.
static void on_threads(void *(*function)(void *), void *shared, i64 threads)
{
    pthread_t helpers[MOST_THREADS];
    int started = 0;
    while (started + 1 < threads && !pthread_create(helpers + started, NULL, function, shared)) started++;
    function(shared);
    while (started) pthread_join(helpers[--started], NULL);
}

// Cuts the job into tasks, and says how many threads they repay.
static i64 share_out(Job *job, i64 threads)
{
    const Layout *layout = &job->layout;
    const i64 outputs = layout->groups * layout->columns, terms = layout->runs * layout->length;
    const i64 work_to_do = GROUPED ? terms * layout->columns + outputs : outputs * (terms + 1);
    // Threads are started one after another, so the best number grows with the root of the work.
    threads = least(threads, MOST_THREADS);
    while (threads > 1 && threads * (threads - 1) > work_to_do / TERMS_A_START) threads--;
    const bool terms_are_closer = layout->columns == 1 || llabs(layout->x.step) < llabs(layout->x.column);
    const bool too_narrow = layout->columns < 4 && layout->length >= 8 * ROW_LANES;  // to fill a vector
    job->along_rows = !GROUPED && (too_narrow || (terms_are_closer && layout->length >= (layout->columns < 8 ? 8 : 2 * ROW_LANES)));
    // Outputs that lie far apart come in smaller tiles, whose cache lines last until their next terms.
    job->tile = job->along_rows ? least(64, TERMS_A_TILE / terms + 1) : terms_are_closer ? 64 : TILE;
    job->tiles_a_group = (layout->columns - 1) / job->tile + 1;
    job->tiles = layout->groups * job->tiles_a_group;
    job->pieces = threads > 1 && job->tiles < 4 * threads ? (4 * threads - 1) / job->tiles + 1 : 1;
    job->tasks_a_claim = job->tiles / (64 * threads) + 1;
    return threads;
}

#if !RUNNING_TOTAL
#if GROUPED
// A counting sort. `starts` is bins + 2 zeros. Afterwards bin b has order[starts[b]:starts[b + 1]].
// An index outside [0, bins) is left out, and sets `bad_index`.
void exact_group(const bin_index_t *index, u64 rows, u64 bins, row_t *starts, row_t *order, u32 *bad_index)
{
    for (u64 row = 0; row < rows; row++) {
        if ((u64)index[row] < bins) starts[(u64)index[row] + 2]++;
        else *bad_index = 1;
    }
    for (u64 bin = 2; bin <= bins; bin++) starts[bin + 1] += starts[bin];
    for (u64 row = 0; row < rows; row++)
        if ((u64)index[row] < bins) order[starts[(u64)index[row] + 1]++] = row;
}

void exact_enclose(const raw_t *x, const row_t *starts, const row_t *order, const Layout *layout, i64 threads, raw_result_t *out)
{
    Job job = {x, x, starts, order, *layout, out};
#else
void exact_enclose(RAW_INPUTS, const Layout *layout, i64 threads, raw_result_t *out)
{
    const raw_t *const inputs[] = {RAW_ARGUMENTS(x, y)};
    Job job = {x, inputs[FACTORS - 1], NULL, NULL, *layout, out};
#endif
    if (!layout->groups || !layout->columns) return;
    threads = share_out(&job, threads);
    if (job.pieces > 1 && !(job.partials = aligned_alloc(64, job.tiles * job.pieces * sizeof(Lanes)))) job.pieces = 1;

    // Another library may have set this thread to flush subnormals, or to round another way.
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    on_threads(work, &job, threads);
    job.joining = job.pieces > 1, job.next_task = 0;
    if (job.joining) on_threads(work, &job, least(threads, job.tiles));
    fesetenv(&callers);
    free(job.partials);
}
#endif

#endif
