// A lane's walk over its share of an output's terms. For CUDA and OpenCL.
//
// A reduction waits on memory, so each step of a walk first asks for DEPTH loads, and only then
// adds them. A load past the end is not made, and counts as zeros.
#ifndef RL_EXACT_WALKS_H
#define RL_EXACT_WALKS_H

#include "exact_enclosure.h"
#include "exact_tasks.h"
#include "exact_window.h"

#define LOAD_BYTES (VECTOR * RL_BYTES(RL_VALUE))
#define TERMS_A_LOAD (ALONG_ROWS ? VECTOR : 1)

typedef struct {
    u32 words[(LOAD_BYTES + 3) / 4];
} Load;

EXACT_FUNCTION Load load_if(bool wanted, IN_DEVICE const raw_t *address)
{
    Load load = {{0}};
    if (!wanted) return load;
#if RL_CPU || LOAD_BYTES == 2
#pragma unroll
    for (int k = 0; k < VECTOR; k++) {
        const u64 value = read_once(address + k);
        load.words[k * sizeof(raw_t) / 4] |= (u32)value << k * sizeof(raw_t) % 4 * 8;
        if (sizeof(raw_t) == 8) load.words[2 * k + 1] = value >> 32;
    }
#elif LOAD_BYTES == 4
    load.words[0] = read_once((IN_DEVICE const u32 *)address);
#elif LOAD_BYTES == 8
    const uint2 two = read_once((IN_DEVICE const uint2 *)address);
    load.words[0] = two.x, load.words[1] = two.y;
#else
#pragma unroll
    for (int w = 0; w < LOAD_BYTES / 4; w += 4) {
        const uint4 four = read_once((IN_DEVICE const uint4 *)address + w / 4);
        load.words[w] = four.x, load.words[w + 1] = four.y, load.words[w + 2] = four.z, load.words[w + 3] = four.w;
    }
#endif
    return load;
}

EXACT_FUNCTION raw_t element_of(const Load *load, int k)
{
#if RL_VALUE == RL_FLOAT64
    return (u64)load->words[2 * k + 1] << 32 | load->words[2 * k];
#else
    return load->words[k * sizeof(raw_t) / 4] >> k * sizeof(raw_t) % 4 * 8;
#endif
}

// A term of an output, and how to reach the one that is a fixed number further on.
typedef struct {
    span_t x, y, x_jump, y_jump;
    span_t position, jump;  // in its run, or in the list of rows
} Cursor;

EXACT_FUNCTION Cursor cursor_at(const Job *job, const Place *place, span_t term, span_t jump)
{
    const Layout *layout = &job->layout;
    const span_t run = RUNS ? quotient(term, layout->length) : 0, runs = RUNS ? quotient(jump, layout->length) : 0;
    term -= run * layout->length;
    jump -= runs * layout->length;
    const Cursor cursor = {
        place->x + (LISTS_ROWS ? 0 : run * layout->x.run + term * layout->x.step),
        place->y + run * layout->y.run + term * layout->y.step,
        runs * layout->x.run + jump * layout->x.step,
        runs * layout->y.run + jump * layout->y.step,
        term,
        jump,
    };
    return cursor;
}

// Gives the term's offsets, or its row's number if that is wanted, and moves on.
EXACT_FUNCTION void next_term(const Job *job, Cursor *cursor, bool wanted, span_t *x, span_t *y)
{
    const Layout *layout = &job->layout;
    *x = cursor->x, *y = cursor->y;
    if (LISTS_ROWS) *x = wanted ? read_only(job->order + cursor->position) : 0;
    else cursor->x += cursor->x_jump, cursor->y += cursor->y_jump;
    cursor->position += cursor->jump;
    if (RUNS && cursor->position >= layout->length) {
        cursor->position -= layout->length;
        cursor->x += layout->x.run - layout->length * layout->x.step;
        cursor->y += layout->y.run - layout->length * layout->y.step;
    }
}

EXACT_FUNCTION IN_DEVICE const raw_t *x_at(const Job *job, const Cursor *cursor, span_t x)
{
    return job->x + (LISTS_ROWS ? cursor->x + x * job->layout.x.step : x);
}

typedef struct {
    raw_t x, y;
} Pair;

// A ragged row has `head` terms before its first whole load, and a few more after its last.
EXACT_FUNCTION Pair edge_term(const Job *job, const Place *place, int k, int edges, int head, int loads)
{
    const span_t term = place->first + (k < head ? k : k + loads * VECTOR);
    Pair pair = {0, 0};
    if (RAGGED && k < edges) pair.x = read_once(job->x + place->x + term);
    if (RAGGED && k < edges && FACTORS == 2) pair.y = read_once(job->y + place->y + term);
    return pair;
}

// Adds the lane's share of a unit's terms to the OUTPUTS enclosures at `e`.
EXACT_FUNCTION void enclose_share(const Job *job, const Place *place, Team team, Enclosure *e)
{
    const int terms = (int)(place->last - place->first);
    const int head = RAGGED ? min(terms, (int)(-(place->x + place->first) & (VECTOR - 1))) : 0;
    const int loads = (u32)(terms - head) / TERMS_A_LOAD;
    Cursor cursor = cursor_at(job, place, place->first + head + (int)team.lane * TERMS_A_LOAD, team.lanes * TERMS_A_LOAD);
    const int edges = terms - loads * TERMS_A_LOAD;
    Pair edge = edge_term(job, place, team.lane, edges, head, loads);  // now, so as not to wait for it later
    int left = loads - (int)team.lane;
    span_t x[DEPTH], y[DEPTH];
    // Rows' numbers are fetched a step ahead, or each step would wait twice.
#pragma unroll
    for (int d = 0; LISTS_ROWS && d < DEPTH; d++) next_term(job, &cursor, d * (int)team.lanes < left, x + d, y + d);
#pragma unroll 1
    for (; left > 0; left -= DEPTH * team.lanes) {
        Load xs[DEPTH], ys[DEPTH];
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            if (!LISTS_ROWS) next_term(job, &cursor, true, x + d, y + d);
            xs[d] = load_if(d * (int)team.lanes < left, x_at(job, &cursor, x[d]));
            ys[d] = FACTORS == 2 ? load_if(d * (int)team.lanes < left, job->y + y[d]) : xs[d];
        }
#pragma unroll
        for (int d = 0; LISTS_ROWS && d < DEPTH; d++) next_term(job, &cursor, (DEPTH + d) * (int)team.lanes < left, x + d, y + d);
#pragma unroll
        for (int d = 0; d < DEPTH; d++) {
            if ((GROUPED || RAGGED) && d * (int)team.lanes >= left) break;  // most end part way through a step
#pragma unroll
            for (int k = 0; k < VECTOR; k++) enclose(e + k % OUTPUTS, element_of(xs + d, k), element_of(ys + d, k));
        }
    }
#pragma unroll 1
    for (int k = team.lane; RAGGED && k < edges; edge = edge_term(job, place, k += team.lanes, edges, head, loads))
        enclose(e, edge.x, edge.y);
}

#define EXACT_DEPTH (RL_CPU ? 1 : 8 / FACTORS)

// Adds the lane's share of one output's terms to its window.
EXACT_FUNCTION void add_share(const Job *job, const Place *place, Team team, Window *window)
{
    Cursor cursor = cursor_at(job, place, place->first + team.lane, team.lanes);
#pragma unroll 1
    for (int left = (int)(place->last - place->first) - (int)team.lane; left > 0; left -= EXACT_DEPTH * team.lanes) {
        raw_t xs[EXACT_DEPTH], ys[EXACT_DEPTH];
#pragma unroll
        for (int d = 0; d < EXACT_DEPTH; d++) {
            const bool wanted = d * (int)team.lanes < left;
            span_t x, y;
            next_term(job, &cursor, wanted, &x, &y);
            xs[d] = wanted ? read_only(x_at(job, &cursor, x)) : 0;
            ys[d] = wanted && FACTORS == 2 ? read_only(job->y + y) : 0;
        }
#pragma unroll
        for (int d = 0; d < EXACT_DEPTH; d++)
            if (xs[d] | ys[d]) add_to_window(window, xs[d], ys[d]);
    }
}

#endif
