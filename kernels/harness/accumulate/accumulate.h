// An Accumulator's kernels: adding along axes to long totals that last, and rounding them. For CUDA
// and OpenCL. The totals are laid out [cell][output], and carry as they go (exact_totals.h).
//
// exact_add_few is for outputs with few terms each, which go straight to global memory.
//
// In exact_add_many a block takes a tile of outputs and a piece of their terms, and keeps totals of
// its own in shared memory. Floats of up to 32 bits arrive too fast for those. So a thread first
// encloses them (exact_enclosure.h), a batch at a time, for as long as that leaves no doubt. When it
// would, what the thread had and the batch's own terms go to shared memory.
#include "exact_atomic.h"
#include "exact_layout.h"
#include "exact_threads.h"
#include "parts.h"

#define FOR_EACH_OUTPUT(output, outputs) \
    for (i64 output = (i64)BLOCK_ID * BLOCK_SIZE + THREAD; output < (outputs); output += (i64)BLOCKS * BLOCK_SIZE)

EXACT_FUNCTION Place place_of_output(const Layout *layout, i64 output)
{
    const i64 group = layout->groups > 1 ? output / layout->columns : 0;
    return place_at(layout, group, output - group * layout->columns);
}

EXACT_FUNCTION i64 offset_of_term(const Layout *layout, i64 term)
{
    const i64 run = RUNS ? term / layout->length : 0;
    return run * layout->x.run + (term - run * layout->length) * layout->x.step;
}

KERNEL exact_add_few(IN_DEVICE const raw_t *x, Layout layout, IN_DEVICE u64 *totals)
{
    const i64 outputs = layout.groups * layout.columns;
    FOR_EACH_OUTPUT(output, outputs) {
        const Place place = place_of_output(&layout, output);
        for (i64 term = 0; term < place.last; term++)
            device_add_value(totals + place.out, outputs, x[place.x + offset_of_term(&layout, term)]);
    }
}

EXACT_FUNCTION void empty_into(IN_BLOCK u32 *column, Enclosure *e)
{
    if (e->sum != 0) block_add_term(column, COLUMNS, term_of_part(e->sum), REAL_FRACTION + 1);
    if (error_of(*e) != 0) block_add_term(column, COLUMNS, term_of_part(error_of(*e)), REAL_FRACTION + 1);
    *e = empty_enclosure();
}

// Overflow and NaN leave a doubt too.
EXACT_FUNCTION void add_batch(IN_BLOCK u32 *column, Enclosure *e, const raw_t *batch)
{
#if ENCLOSED
    Enclosure trial = *e;
#pragma unroll
    for (int k = 0; k < DEPTH; k++) enclose(&trial, batch[k], 0);
    if (trial.doubt == 0) {
        *e = trial;
        return;
    }
    empty_into(column, e);
#endif
#pragma unroll
    for (int k = 0; k < DEPTH; k++) block_add_value(column, COLUMNS, batch[k]);
}

// A tile has 2^tile_bits outputs, at most COLUMNS. With ALONG_ROWS, neighbouring threads share one.
KERNEL exact_add_many(IN_DEVICE const raw_t *x, Layout layout, IN_DEVICE u64 *totals, u32 tile_bits, i64 pieces)
{
    SHARED u32 columns[ROWS * COLUMNS];  // [row][output][copy]
    const u32 tile = 1u << tile_bits, lanes = BLOCK_SIZE >> tile_bits, copies = COLUMNS >> tile_bits;
    const u32 mine = ALONG_ROWS ? THREAD / lanes : THREAD & (tile - 1), lane = ALONG_ROWS ? THREAD % lanes : THREAD >> tile_bits;
    const i64 outputs = layout.groups * layout.columns, tiles = ((outputs - 1) >> tile_bits) + 1;
    const i64 terms = layout.runs * layout.length, stride = lanes * DEPTH, share = ((terms - 1) / (pieces * stride) + 1) * stride;
    for (i64 task = BLOCK_ID; task < tiles * pieces; task += BLOCKS) {
        const i64 piece = task / tiles, first = (task - piece * tiles) << tile_bits;
        for (u32 word = THREAD; word < ROWS * COLUMNS; word += BLOCK_SIZE) columns[word] = 0;
        sync_block();

        IN_DEVICE const raw_t *own = x + place_of_output(&layout, first + mine).x;
        const i64 last = first + mine >= outputs ? 0 : (piece + 1) * share < terms ? (piece + 1) * share : terms;
        IN_BLOCK u32 *column = columns + mine * copies + (lane & (copies - 1));
        Enclosure e = empty_enclosure();
        for (i64 term = piece * share + lane; term < last; term += stride) {
            raw_t batch[DEPTH];
            if (!RUNS && term + stride - lanes < last) {
                IN_DEVICE const raw_t *next = own + term * layout.x.step;
#pragma unroll
                for (int k = 0; k < DEPTH; k++, next += lanes * layout.x.step) batch[k] = read_only(next);
            } else {
#pragma unroll
                for (int k = 0; k < DEPTH; k++)
                    batch[k] = term + k * lanes < last ? read_only(own + offset_of_term(&layout, term + k * lanes)) : 0;
            }
            add_batch(column, &e, batch);
        }
        empty_into(column, &e);
        sync_block();

        for (u32 k = THREAD; k < CELLS * tile; k += BLOCK_SIZE) {
            const u32 cell = k >> tile_bits, output = k & (tile - 1);
            if (first + output < outputs)
                hand_over(columns + output * copies, COLUMNS, copies, THREAD, cell,
                          totals + place_of_output(&layout, first + output).out, outputs);
        }
        sync_block();
    }
}

KERNEL exact_round_totals(IN_DEVICE const u64 *totals, i64 outputs, u64 terms, IN_DEVICE raw_result_t *out)
{
    FOR_EACH_OUTPUT(output, outputs) out[output] = round_total(totals + output, outputs, DIGITS, 32, terms);
}
