// Adding along axes to an Accumulator's totals, on the host. They are laid out [cell][output], and
// carry as they go (exact_totals.h).
//
// The terms are enclosed as for a sum (exact_host.h), a stretch at a time. If the enclosure has lost
// nothing, its parts go into the long integer in place of the terms. Only other stretches are added
// again as integers.
//
// The parts and the total are whole multiples of the finest bit of any term. So a float64 enclosure
// has lost nothing if its doubt is less than that bit. Mostly it is zero, and the bit need not be found.
//
// Narrower floats have only `sum` and `rest`, which is seldom zero and yet seldom rounds. Let n terms
// be under M in size, and whole multiples of u. Each error of `sum` is under n M 2^-53, so `rest` stays
// under n^2 M 2^-53. It is a multiple of u, and therefore exact if n^2 M is under 2^106 u.
#define RUNNING_TOTAL 1
#include "exact_host.h"

#include "exact_atomic.h"
#include "parts.h"

#define STRETCH_BITS 15  // the cache still holds that many terms, if they must be read again
#define STRETCH_ALONG (1 << STRETCH_BITS)
#define STRETCH_ACROSS 2048
#define FEW 4  // terms, which do not repay an enclosure
#define BLIND 15  // stretches that go straight to the integers, after two that had to

typedef struct {
    Job job;
    u64 *totals;
    pthread_mutex_t lock;  // of the totals, where an output's terms are in pieces
} Adding;

static void add_total(u64 *column, u64 stride, const u64 *other, u64 other_stride)
{
    if (other[0]) device_flag(column, other[0]);
    for (u32 digit = 0; digit < DIGITS; digit++) device_add(column, stride, digit, other[(1 + digit) * other_stride]);
}

// Says whether the enclosure was exact, and so has been added.
static bool add_enclosure(u64 *column, u64 stride, const Lanes *lanes, i64 k, u32 finest_position)
{
    const Enclosure e = get(lanes, k);
#if RANGED
    const int top = term_of(lanes->largest[k] / 2).position, bottom = term_of(lanes->finest[k] / 2).position;
    if (top == LAST_POSITION || 2 * STRETCH_BITS + top + TERM_BITS >= 106 + bottom) return false;
#else
    // Overflow and NaN leave a doubt that is not less than anything.
    if (e.doubt != 0 && !(e.doubt < ldexp(0.5 / EPSILON, UNIT + (int)finest_position))) return false;
#endif
    const real parts[] = {e.sum, error_of(e), e.rest};
    for (int part = 0; part < 3; part++)
        if (parts[part] != 0) add_amounts(column, stride, amounts_of(term_of_part(parts[part]), 53));
    return true;
}

static u32 finest_position_of(const raw_t *x, i64 n, i64 step)
{
    raw_t finest = -1;  // as in Lanes
    for (i64 i = 0; i < n; i++) finest = (raw_t)(2 * x[i * step] - 1) < finest ? 2 * x[i * step] - 1 : finest;
    return term_of(finest / 2).position;
}

// The first terms of a place that are evenly spaced, up to a stretch.
EXACT_FUNCTION Place first_stretch(const Layout *layout, Place place, i64 most)
{
    place.last = least(least(place.last, place.first + most), (place.first / layout->length + 1) * layout->length);
    return place;
}

static void add_along(const Job *job, Place place, u64 *column, u64 stride)
{
    const i64 step = job->layout.x.step;
    for (int misses = 0; place.first < place.last;) {
        const Place stretch = first_stretch(&job->layout, place, STRETCH_ALONG * (misses > 1 ? BLIND : 1));
        const raw_t *x = job->x + place.x + offset_of(job, &job->layout.x, place.first);
        const i64 n = stretch.last - stretch.first;
        place.first = stretch.last;
        if (misses < 2) {
            Lanes lanes;
            enclose_along(job, stretch, &lanes, 0);
            const bool doubted = get(&lanes, 0).doubt != 0;
            if (add_enclosure(column, stride, &lanes, 0, doubted ? finest_position_of(x, n, step) : 0)) {
                misses = 0;
                continue;
            }
        }
        misses = misses == 1 ? 2 : 1;
        u64 total[CELLS] = {0};
        if (step == 1) exact_reduce(x, n, total);
        else for (i64 i = 0; i < n; i++) device_add_value(total, 1, x[i * step]);
        add_total(column, stride, total, 1);
    }
}

// The total of the k-th output is at columns + k * apart.
static void add_across(const Job *job, Place place, i64 count, u64 *columns, i64 apart, u64 stride)
{
    const Strides *strides = &job->layout.x;
    for (const i64 last = place.last; place.first < last; place.first = place.last) {
        place.last = least(last, place.first + STRETCH_ACROSS);
        Lanes lanes;
        int left[TILE], found = 0;
        const bool enclosed = place.last - place.first > FEW;
        if (enclosed) enclose_across(job, place, &lanes, count);
        for (int k = 0; k < count; k++)
            if (!enclosed || !add_enclosure(columns + k * apart, stride, &lanes, k, 0)) left[found++] = k;
        for (i64 term = place.first; found && term < place.last; term++) {
            const raw_t *x = job->x + place.x + offset_of(job, strides, term);
            for (int k = 0; k < found; k++) device_add_value(columns + left[k] * apart, stride, x[left[k] * strides->column]);
        }
    }
}

static void add_task(Adding *adding, i64 task, u64 *own)
{
    const Job *job = &adding->job;
    const Layout *layout = &job->layout;
    const i64 tile = task / job->pieces, group = tile / job->tiles_a_group, column = tile % job->tiles_a_group * job->tile;
    const i64 count = least(job->tile, layout->columns - column), outputs = layout->groups * layout->columns;
    Place place = place_at(layout, group, column);
    const i64 share = place.last / job->pieces + 1;
    place.first = task % job->pieces * share;
    place.last = least(place.last, place.first + share);

    u64 *lasting = adding->totals + place.out, *columns = own ? memset(own, 0, count * CELLS * sizeof *own) : lasting;
    const i64 apart = own ? 1 : layout->out_column, stride = own ? count : outputs;
    if (!job->along_rows) add_across(job, place, count, columns, apart, stride);
    for (i64 k = 0; job->along_rows && k < count; k++, place.x += layout->x.column) add_along(job, place, columns + k * apart, stride);
    if (!own) return;
    pthread_mutex_lock(&adding->lock);
    for (i64 k = 0; k < count; k++) add_total(lasting + k * layout->out_column, outputs, own + k, count);
    pthread_mutex_unlock(&adding->lock);
}

static void *add_tasks(void *shared)
{
    Adding *adding = shared;
    Job *job = &adding->job;
    u64 *own = job->pieces > 1 ? malloc(job->tile * CELLS * sizeof *own) : NULL;
    if (job->pieces > 1 && !own) return NULL;  // the other threads do its share
    for (i64 task; (task = atomic_fetch_add(&job->next_task, 1)) < job->tiles * job->pieces;) add_task(adding, task, own);
    free(own);
    return NULL;
}

void exact_add(const raw_t *x, const Layout *layout, i64 threads, u64 *totals)
{
    Adding adding = {{.x = x, .y = x, .layout = *layout}, totals, PTHREAD_MUTEX_INITIALIZER};
    Job *job = &adding.job;
    threads = share_out(job, threads);
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    on_threads(add_tasks, &adding, threads);
    if (job->next_task == 0) job->pieces = 1, add_tasks(&adding);  // none had the memory
    fesetenv(&callers);
}
