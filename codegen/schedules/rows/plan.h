// Plans a kernel of reductions. A team of threads takes each row. Where that would leave the GPU
// idle, rows are split into chunks, with one dispatch for each stage and one for the results.
#pragma once

#include "codegen/plan/layout.h"

enum {
    plan_rows_held,
    plan_rows_short,
    plan_rows_long,
    plan_rows_strided,
    plan_rows_wide,
    plan_rows_ragged,
    plan_rows_lines,
    plan_rows_columns,
    plan_rows_pack = plan_rows_ragged // a kernel with packed outputs has it in place of those three
};

// Places in plan_kernel.tuning.
enum {
    plan_rows_needs,
    plan_rows_stages,
    plan_rows_totals,
    plan_rows_own_rows,
    plan_rows_lanes,          // the elements in a run, which is one access
    plan_rows_runs,           // how many a thread has in flight
    plan_rows_tile_runs,      // how many fill a tile of short rows
    plan_rows_bundle,         // the rows that a thread of `columns` takes; 0 with no such entry
    plan_rows_bundle_runs,    // how many columns of them it has in flight
    plan_rows_bundle_threads, // the most in a group of `columns`
    plan_rows_long_threads,   // and of `long`
};

enum {
    plan_rows_needs_element = 1,
    plan_rows_needs_index = 2,
    plan_rows_needs_scan = 4,
    plan_rows_needs_numbers = 8,  // of its rows, in the order of their axes
    plan_rows_needs_places = 16,  // in a row, to work out its axes
    plan_rows_needs_columns = 32, // its subscripts step by one from a row to the next
    plan_rows_needs_order = 64,   // of merging, that depends on nothing but a row's length
};

// That order. A thread takes a run of neighbours, and then the one that is a whole team's further.
// To change any of these is to change portable math's results.
enum {
    plan_rows_fixed_run = 8,
    plan_rows_fixed_share = 32, // the most elements for a thread, until the team has its full size
    plan_rows_fixed_team = 256,
    plan_rows_fixed_span = 1 << 15, // a chunk is a multiple of this
    plan_rows_fixed_chunks = 1 << 13,
};

enum {
    plan_rows_most_threads = 512,
    plan_rows_usual_threads = 128,
    plan_rows_widest_simd = 64,
    plan_rows_longest_short = 32,
    plan_rows_pack_threads = 64,
    plan_rows_most_own_rows = 16,
    plan_rows_side_by_side = 64,      // the most rows of a group whose elements interleave
    plan_rows_bundles_abreast = 16,   // likewise, the most bundles of them
    plan_rows_fewest_abreast = 32,    // rows, to which either gives way for a larger team
    plan_rows_cached_runs = 14 << 10, // what a core's cache holds, of 16 bytes each
    plan_rows_busy_threads = 1 << 18, // what a large GPU runs at once
};

// The axes that a row runs along are the layout's first.
typedef struct plan_rows_job {
    plan_space space;
    plan_layout layout;
    int axis_count, leader;
    bool fits; // every index, in 32 bits
    uint32_t lasts[plan_rows_most_own_rows];

    int entry;
    uint32_t threads;
    uint64_t team, apart; // the threads of a row, and the step between their numbers
    uint64_t crew;        // those of them that share a line, the part of a row along one axis
    uint64_t row_count, overhang; // as in the block
    uint64_t span, chunk_count, groups;
    uint64_t shifted; // the set of inputs that are aligned otherwise than the runs
} plan_rows_job;

static inline uint64_t plan_rows_power_above(uint64_t size) {
    return (uint64_t)1 << plan_shift(size);
}

static inline bool plan_rows_shape(const plan_kernel *kernel, const mslgen_view *views,
                                   bool with_outputs, plan_space *space,
                                   mslgen_dispatch *dispatch) {
    if (!plan_broadcast_all(kernel, views, with_outputs, true, space, dispatch))
        return false;
    uint32_t needs = kernel->tuning[plan_rows_needs];
    if (plan_product((int64_t)space->length, (int64_t)space->row_count) >= plan_too_large)
        return plan_fail(dispatch, -1, -1, "the broadcast shape has more than 2^52 elements");
    if (!space->length && needs & plan_rows_needs_element)
        return plan_fail(dispatch, -1, -1,
                         "the rows are empty, so they have no amax, amin, argmax or argmin");
    if (space->row_count && space->length > (uint64_t)1 << 32 && needs & plan_rows_needs_index)
        return plan_fail(
            dispatch, -1, -1,
            "an index is u32, so argmax and argmin take rows of at most 2^32 elements");
    if (space->row_count && space->length >> 31 && needs & plan_rows_needs_places)
        return plan_fail(dispatch, -1, -1,
                         "with subscripts, a row has a limit of 2^31 - 1 elements");
    return true;
}

// ---- The entries --------------------------------------------------------------------------------

static inline bool plan_rows_is_single(int entry) {
    return entry == plan_rows_strided || entry == plan_rows_wide;
}

static inline bool plan_rows_is_streamed(int entry) {
    return entry >= plan_rows_long && entry != plan_rows_ragged;
}

// The elements in an entry's run.
static inline uint32_t plan_rows_width_of(const plan_kernel *kernel, int entry) {
    bool is_fixed = kernel->tuning[plan_rows_needs] & plan_rows_needs_order;
    if (plan_rows_is_single(entry))
        return 1;
    if (is_fixed && entry != plan_rows_short)
        return plan_rows_fixed_run;
    return kernel->tuning[entry == plan_rows_columns ? plan_rows_bundle : plan_rows_lanes];
}

// How many runs one of its threads has in flight.
static inline uint32_t plan_rows_runs_of(const plan_kernel *kernel, int entry) {
    uint32_t runs = kernel->tuning[plan_rows_runs];
    if (entry == plan_rows_short)
        return (uint32_t)plan_groups_of(kernel->tuning[plan_rows_tile_runs],
                                        plan_rows_usual_threads);
    if (plan_rows_is_single(entry) && kernel->tuning[plan_rows_needs] & plan_rows_needs_order)
        return plan_rows_fixed_run;
    if (entry == plan_rows_columns)
        return kernel->tuning[plan_rows_bundle_runs];
    if (entry == plan_rows_wide)
        return (runs + 1) / 2;
    return plan_rows_width_of(kernel, entry) < kernel->tuning[plan_rows_lanes] ||
                   entry == plan_rows_strided
               ? 2 * runs
               : runs;
}

// The most threads in one of its groups.
static inline uint32_t plan_rows_threads_of(const plan_kernel *kernel, int entry) {
    if (entry == plan_rows_short)
        return kernel->tuning[plan_rows_tile_runs] / plan_rows_runs_of(kernel, entry);
    if (entry == plan_rows_columns)
        return kernel->tuning[plan_rows_bundle_threads];
    return entry == plan_rows_long ? kernel->tuning[plan_rows_long_threads]
                                   : (uint32_t)plan_rows_most_threads;
}

// Whether any written tensor is full, or else any is a reduced inout.
static inline bool plan_rows_writes(const plan_kernel *kernel, bool full) {
    for (int t = 0; t < kernel->tensor_count; t++)
        if (kernel->tensors[t].writes && kernel->tensors[t].reduced != full &&
            (full || kernel->tensors[t].reads))
            return true;
    return false;
}

static inline bool plan_rows_rereads(const plan_kernel *kernel) {
    return kernel->tuning[plan_rows_stages] + plan_rows_writes(kernel, true) > 1;
}

// Whether a split row's results wait for a dispatch of their own. One chunk would otherwise
// overwrite a reduced inout while another still reads it.
static inline bool plan_rows_defers_results(const plan_kernel *kernel) {
    return plan_rows_writes(kernel, true) && plan_rows_writes(kernel, false);
}

static inline bool plan_rows_packs(const plan_kernel *kernel) {
    bool packs = false;
    for (int t = 0; t < kernel->tensor_count; t++)
        packs |= kernel->tensors[t].writes && kernel->tensors[t].bits < 8;
    return packs;
}

// Whether the odd elements at a line's ends may be taken singly, out of their turn.
static inline bool plan_rows_takes_edges(const plan_kernel *kernel) {
    return !(kernel->tuning[plan_rows_needs] & (plan_rows_needs_scan | plan_rows_needs_order));
}

// Whether a tensor's runs can be loaded as words, at any alignment.
static inline bool plan_rows_may_shift(const plan_kernel *kernel, int tensor) {
    int others = 0;
    for (int t = 0; t < kernel->tensor_count; t++)
        others += t != tensor && !kernel->tensors[t].reduced;
    return others && !kernel->tensors[tensor].writes && kernel->tensors[tensor].bits >= 8 &&
           kernel->tensors[tensor].bits * kernel->tuning[plan_rows_lanes] >= 32;
}

// ---- The layout ---------------------------------------------------------------------------------

// Returns whether any own row is shorter than the launch's.
static inline bool plan_rows_find_lasts(const plan_kernel *kernel, const mslgen_view *views,
                                        plan_rows_job *job, const mslgen_dispatch *dispatch) {
    bool any_shorter = false;
    for (int i = 0; i < kernel->reduction_count; i++) {
        uint64_t length;
        if (kernel->reductions[i].own_row < 0)
            continue;
        plan_own_row(kernel, &kernel->reductions[i], views, &job->space, dispatch, &length);
        any_shorter |= length < job->space.length;
        job->lasts[kernel->reductions[i].own_row] =
            length < job->space.length ? (uint32_t)(length - 1) : UINT32_MAX;
    }
    return any_shorter;
}

static inline void plan_rows_layout(const plan_kernel *kernel, const mslgen_view *views,
                                    plan_rows_job *job, mslgen_dispatch *dispatch) {
    int count = kernel->tensor_count;
    plan_layout *layout = &job->layout, others;
    const plan_space *space = &job->space;
    job->fits = plan_begin_layout(kernel, views, space, layout, dispatch) &&
                (layout->count | space->row_count) >> 30 == 0;
    job->leader = others.rank = 0;
    for (int t = 0; t < count; t++)
        if (space->extents[t].count > space->extents[job->leader].count)
            job->leader = t;
    for (int axis = 0; axis < space->rank; axis++)
        plan_add_axis(kernel, space, axis, plan_is_in_row(space, axis) ? layout : &others);
    // Indices count in row-major order. The axes keep it if a tensor with no strides leads.
    for (int axis = 0; axis < plan_most_rank; axis++)
        layout->strides[axis][count] = others.strides[axis][count] = 0;
    uint32_t needs = kernel->tuning[plan_rows_needs];
    bool in_order = plan_rows_find_lasts(kernel, views, job, dispatch) ||
                    needs & (plan_rows_needs_index | plan_rows_needs_scan | plan_rows_needs_places |
                             plan_rows_needs_order);
    plan_simplify(layout, count, in_order ? count : job->leader);
    if (!job->space.length) {
        layout->rank = 1;
        layout->sizes[0] = 1;
    }
    job->axis_count = layout->rank;
    if (others.rank)
        plan_simplify(&others, count, needs & plan_rows_needs_numbers ? count : job->leader);
    for (int axis = 0; axis < others.rank; axis++, layout->rank++) {
        layout->sizes[layout->rank] = others.sizes[axis];
        memcpy(layout->strides[layout->rank], others.strides[axis],
               (size_t)count * sizeof(int64_t));
    }
}

// The low bits in which the starts of a tensor's lines differ from another's, or for -1 from 0.
static inline uint64_t plan_rows_skew(const plan_layout *layout, int tensor, int other) {
    uint64_t bits = layout->offsets[tensor] - (other < 0 ? 0 : layout->offsets[other]);
    for (int axis = 1; axis < layout->rank; axis++)
        bits |= (uint64_t)(layout->strides[axis][tensor] -
                           (other < 0 ? 0 : layout->strides[axis][other]));
    return bits;
}

// Whether a row is whole runs that are one aligned access, or one element, of every tensor.
static inline bool plan_rows_are_aligned(const plan_kernel *kernel, const plan_rows_job *job) {
    uint64_t starts = job->space.length;
    for (int t = 0; t < kernel->tensor_count; t++) {
        if (job->layout.strides[0][t] && job->layout.strides[0][t] != 1)
            return false;
        starts |= job->layout.strides[0][t] ? plan_rows_skew(&job->layout, t, -1) : 0;
    }
    return job->space.length && job->axis_count == 1 &&
           starts % plan_rows_width_of(kernel, plan_rows_held) == 0;
}

// Whether its lines are runs with odd elements at their edges. Finds the inputs to shift.
static inline bool plan_rows_are_ragged(const plan_kernel *kernel, plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    uint64_t lanes = kernel->tuning[plan_rows_lanes], shifted = 0;
    int guide = job->leader; // whose alignment the runs have
    for (int t = 0; t < kernel->tensor_count; t++)
        if (layout->strides[0][t] && (kernel->tensors[t].writes || !layout->strides[0][guide]))
            guide = t;
    for (int t = 0; t < kernel->tensor_count; t++) {
        if (!layout->strides[0][t])
            continue;
        bool is_skewed = plan_rows_skew(layout, t, guide) % lanes != 0;
        // Edges would share the bytes of a packed output.
        if (layout->strides[0][t] != 1 || (is_skewed && !plan_rows_may_shift(kernel, t)) ||
            (kernel->tensors[t].writes && kernel->tensors[t].bits < 8))
            return false;
        shifted |= (uint64_t)is_skewed << t;
    }
    job->shifted = shifted;
    return plan_rows_takes_edges(kernel) &&
           (job->axis_count > 1 || job->space.length > plan_rows_longest_short);
}

// Whether the rows are short, and follow each other in the largest tensor and the full outputs.
static inline bool plan_rows_are_short(const plan_kernel *kernel, const plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    bool are_short = job->fits && job->axis_count == 1 && layout->rank == 2 &&
                     job->space.length > 1 && job->space.length <= plan_rows_longest_short;
    for (int t = 0; t < kernel->tensor_count && are_short; t++)
        if (t == job->leader || (kernel->tensors[t].writes && !kernel->tensors[t].reduced))
            are_short = layout->strides[0][t] == 1 && layout->strides[1][t] == layout->sizes[0];
    return are_short;
}

// Whether neighbours in memory belong to different rows.
static inline bool plan_rows_interleave(const plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    int64_t between = job->space.row_count > 1 ? layout->strides[job->axis_count][job->leader] : 0;
    return between && plan_magnitude(between) < plan_magnitude(layout->strides[0][job->leader]);
}

// Whether the largest tensor has them in bundles. Those need not be aligned if the kernel writes
// only new results for each row, and then the last along their axis may overlap another.
static inline bool plan_rows_are_bundled(const plan_kernel *kernel, const plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    uint32_t bundle = kernel->tuning[plan_rows_bundle];
    if (!bundle || !plan_rows_interleave(job) || layout->strides[1][job->leader] != 1)
        return false;
    if (!plan_rows_writes(kernel, true) && !plan_rows_writes(kernel, false))
        return layout->sizes[1] >= bundle;
    uint64_t starts = (uint64_t)layout->sizes[1] | layout->offsets[job->leader];
    for (int axis = 0; axis < layout->rank; axis++)
        starts |= axis == 1 ? 0 : (uint64_t)layout->strides[axis][job->leader];
    return starts % bundle == 0;
}

// ---- Sharing out the work -----------------------------------------------------------------------

static inline uint64_t plan_rows_most(const plan_kernel *kernel, int entry, uint32_t limit) {
    uint32_t most = plan_rows_threads_of(kernel, entry);
    while (limit && most > limit)
        most /= 2;
    return most;
}

static inline uint64_t plan_rows_fixed_teams(uint64_t length) {
    return plan_least(plan_rows_power_above(plan_groups_of(length, plan_rows_fixed_share)),
                      plan_rows_fixed_team);
}

// The quickest entry that takes a row in runs of neighbours, or -1.
static inline int plan_rows_vector_entry(const plan_kernel *kernel, plan_rows_job *job,
                                         uint32_t limit) {
    bool is_aligned = plan_rows_are_aligned(kernel, job);
    if (!is_aligned && !plan_rows_are_ragged(kernel, job))
        return -1;
    uint64_t team = kernel->tuning[plan_rows_needs] & plan_rows_needs_order
                        ? plan_rows_fixed_teams(job->space.length)
                        : plan_rows_most(kernel, plan_rows_held, limit);
    bool holds = job->fits && job->axis_count == 1 &&
                 job->space.length <= team * plan_rows_width_of(kernel, plan_rows_held) *
                                          kernel->tuning[plan_rows_runs];
    bool has_ragged = plan_rows_takes_edges(kernel) && !plan_rows_packs(kernel);
    if (holds && is_aligned && plan_has(kernel, plan_rows_held))
        return plan_rows_held;
    if (holds && has_ragged && plan_has(kernel, plan_rows_ragged))
        return plan_rows_ragged;
    if (job->axis_count == 1 && !job->shifted && plan_has(kernel, plan_rows_long))
        return plan_rows_long;
    return has_ragged && plan_has(kernel, plan_rows_lines) ? plan_rows_lines : -1;
}

static inline int plan_rows_entry(const plan_kernel *kernel, plan_rows_job *job, uint32_t limit) {
    uint32_t needs = kernel->tuning[plan_rows_needs];
    bool in_columns = needs & plan_rows_needs_columns && job->space.row_count > 1;
    job->shifted = 0;
    int entry = in_columns ? -1 : plan_rows_vector_entry(kernel, job, limit);
    if (entry >= 0)
        return entry;
    // One thread scans a short row in another order than a team would.
    if (plan_rows_are_short(kernel, job) && plan_has(kernel, plan_rows_short) &&
        !(needs & plan_rows_needs_order && needs & plan_rows_needs_scan) &&
        job->space.length <= plan_rows_most(kernel, plan_rows_short, limit) *
                                 plan_rows_runs_of(kernel, plan_rows_short))
        return plan_rows_short;
    if (!job->fits || job->axis_count > 1)
        return plan_rows_wide;
    if (plan_rows_are_bundled(kernel, job) && plan_has(kernel, plan_rows_columns))
        return plan_rows_columns;
    return plan_has(kernel, plan_rows_strided) || !plan_has(kernel, plan_rows_wide)
               ? plan_rows_strided
               : plan_rows_wide;
}

// How many threads should be under way. Those of `lines` and `columns` are slow to start or to
// merge, and have many registers. Those of a scan wait for each other at every run.
static inline uint64_t plan_rows_wanted_threads(const plan_kernel *kernel, int entry) {
    bool scans = kernel->tuning[plan_rows_needs] & plan_rows_needs_scan;
    if (entry >= plan_rows_lines)
        return plan_rows_busy_threads / (entry == plan_rows_lines ? 2 : 4);
    return (uint64_t)plan_rows_busy_threads * (scans ? 8 : 4);
}

// Neighbouring threads take neighbouring rows, or bundles of them. A team need only fill the GPU
// and move whole sectors, and be so large that the cache keeps what a later pass reads.
static inline void plan_rows_team_across(const plan_kernel *kernel, plan_rows_job *job,
                                         uint64_t bundle, uint64_t most) {
    uint64_t side = plan_rows_power_above((uint64_t)job->layout.sizes[job->axis_count] / bundle);
    side = plan_least(side, bundle > 1 ? plan_rows_bundles_abreast : plan_rows_side_by_side);
    if (kernel->tuning[plan_rows_needs] & plan_rows_needs_order) {
        job->apart = plan_least(side, plan_groups_of(most, job->team));
        return;
    }
    uint64_t wanted = plan_rows_wanted_threads(kernel, job->entry);
    // A team may come to twice what is needed, and so many threads with many totals would not fit.
    if (bundle > 1 && bundle * kernel->tuning[plan_rows_totals] > 16)
        wanted = wanted * 5 / 8;
    uint64_t needed = plan_groups_of(wanted, job->row_count);
    uint64_t together = 8; // the threads whose accesses fill sectors
    if (plan_rows_rereads(kernel)) {
        uint64_t share = bundle > 1 ? 8 : 4 * kernel->tuning[plan_rows_lanes];
        needed = plan_larger(needed, plan_groups_of(job->space.length, share));
        together = bundle > 1 ? 16 : 64;
    }
    needed = plan_larger(needed, together / side);
    job->team = plan_least(job->team, plan_rows_power_above(needed));
    while (side * job->team > most && side * bundle > plan_rows_fewest_abreast)
        side /= 2;
    job->apart = plan_least(side, most);
    job->team = plan_least(job->team, most / job->apart);
}

// The fewest threads for a line of that many runs. Together they write whole sectors, and get
// through its edges in a turn or two.
static inline uint64_t plan_rows_least_crew(const plan_kernel *kernel, int entry, uint64_t runs) {
    if (plan_rows_is_single(entry))
        return 8;
    if (!plan_rows_writes(kernel, true))
        return entry == plan_rows_held ? 1 : 2;
    if (entry != plan_rows_ragged)
        return 2;
    return runs > 10 && kernel->tuning[plan_rows_stages] == 1 ? 8 : 4;
}

// Neighbouring threads take neighbouring runs of a line.
static inline void plan_rows_team_along(const plan_kernel *kernel, plan_rows_job *job,
                                        uint64_t line, uint64_t most) {
    uint64_t runs = line / plan_rows_width_of(kernel, job->entry);
    uint64_t lines = line ? job->space.length / line : 1;
    uint64_t fewest =
        plan_least(plan_rows_least_crew(kernel, job->entry, runs), plan_rows_power_above(runs));
    // One large group on each core leaves a row in its cache for a later pass, where two would not.
    if (2 * runs <= plan_rows_cached_runs || 2 * job->row_count * most < plan_rows_busy_threads)
        most = plan_least(most, plan_rows_most_threads);
    if (job->entry == plan_rows_lines)
        most = plan_least(most, plan_rows_most_threads / 2);
    job->crew = plan_least(plan_larger(job->team, fewest), most);
    // To start a line is slow, so where there are plenty a thread takes more of each.
    while (job->entry == plan_rows_lines && job->crew > 8 &&
           runs <= job->crew * (plan_rows_rereads(kernel) ? 16 : 8) &&
           job->row_count * lines * job->crew > plan_rows_busy_threads)
        job->crew /= 2;
    job->team = plan_least(job->crew * plan_rows_power_above(lines), most);
}

// `tile` is what a team takes in one go. A team also merges all the totals of its row's chunks.
static inline void plan_rows_split(const plan_kernel *kernel, plan_rows_job *job, uint64_t tile) {
    bool is_fixed = kernel->tuning[plan_rows_needs] & plan_rows_needs_order;
    uint64_t chunks = plan_rows_fixed_chunks, threads = job->groups * job->threads;
    uint64_t wanted = plan_rows_wanted_threads(kernel, job->entry);
    tile = is_fixed ? (uint64_t)plan_rows_fixed_span : tile;
    uint64_t tiles = plan_groups_of(job->space.length, tile);
    if (is_fixed ? tiles < 2
                 : threads >= plan_least(wanted / 2, plan_rows_busy_threads) || tiles < 8)
        return;
    if (!is_fixed)
        chunks = plan_least(wanted / threads, plan_least(tiles / 2, 32 * job->team));
    job->span = plan_groups_of(tiles, chunks) * tile;
    job->chunk_count = plan_groups_of(job->space.length, job->span);
}

static inline void plan_rows_share(const plan_kernel *kernel, plan_rows_job *job, uint32_t limit) {
    int entry = job->entry;
    uint32_t needs = kernel->tuning[plan_rows_needs];
    uint64_t most = plan_rows_most(kernel, entry, limit), length = job->space.length;
    uint64_t runs = plan_rows_runs_of(kernel, entry), width = plan_rows_width_of(kernel, entry);
    job->team = job->crew = job->apart = job->chunk_count = 1;
    job->span = length;
    job->row_count = job->space.row_count;
    job->overhang = 0;
    if (entry == plan_rows_short) {
        job->threads = (uint32_t)most;
        job->span = runs * most / length * width;
        job->groups = plan_groups_of(job->space.row_count, job->span);
        return;
    }
    uint64_t bundle = entry == plan_rows_columns ? width : 1, depth = width / bundle;
    if (bundle > 1) {
        uint64_t size = (uint64_t)job->layout.sizes[1], bundles = plan_groups_of(size, bundle);
        job->row_count = job->row_count / size * bundles;
        job->overhang = bundles * bundle - size;
        job->layout.sizes[1] += (int64_t)job->overhang;
    }
    uint64_t line = entry == plan_rows_lines ? (uint64_t)job->layout.sizes[0] : length;
    job->team = needs & plan_rows_needs_order
                    ? plan_rows_fixed_teams(length)
                    : plan_rows_power_above(plan_groups_of(line / depth, runs));
    if ((plan_rows_is_single(entry) || bundle > 1) && job->space.row_count > 1 &&
        (needs & plan_rows_needs_columns || plan_rows_interleave(job)))
        plan_rows_team_across(kernel, job, bundle, most);
    else if (!(needs & plan_rows_needs_order))
        plan_rows_team_along(kernel, job, line, most);
    uint64_t usual = plan_least(plan_rows_usual_threads, most);
    job->threads = (uint32_t)plan_larger(job->team * job->apart, usual);
    job->groups = plan_groups_of(job->row_count, job->threads / job->team);
    // Threads with nothing to hold would take registers that another row could use.
    if (!plan_rows_is_streamed(entry) && job->team > usual && !(needs & plan_rows_needs_order))
        job->threads = plan_rows_widest_simd *
                       (uint32_t)plan_groups_of(length / width, runs * plan_rows_widest_simd);
    // Chunks of short lines have whole ones, the same number for each crew.
    bool has_crews = entry == plan_rows_lines && job->crew < job->team;
    if (plan_rows_is_streamed(entry))
        plan_rows_split(kernel, job,
                        has_crews ? job->team / job->crew * line : job->team * runs * depth);
}

// ---- Dispatches ---------------------------------------------------------------------------------

// Threads cannot share a byte. So where a thread may have less than a run of a packed output, it
// goes to scratch memory an element to a byte, and a last dispatch packs it.
static inline uint64_t plan_rows_staged(const plan_kernel *kernel, const plan_rows_job *job,
                                        int tensor) {
    bool singly = plan_rows_is_single(job->entry) || kernel->tensors[tensor].reduced;
    return singly && kernel->tensors[tensor].writes && kernel->tensors[tensor].bits < 8
               ? (uint64_t)job->space.extents[tensor].count
               : 0;
}

// Scratch memory has 8 bytes for each total of each chunk, and then the staged elements.
static inline void plan_rows_place_scratch(const plan_kernel *kernel, const plan_rows_job *job,
                                           uint64_t *stagings, mslgen_dispatch *dispatch) {
    uint64_t chunks = job->chunk_count > 1 ? job->chunk_count * job->row_count : 0;
    uint64_t bundle = job->entry == plan_rows_columns ? kernel->tuning[plan_rows_bundle] : 1;
    uint64_t size = 8 * chunks * bundle * kernel->tuning[plan_rows_totals];
    for (int t = 0; t < kernel->tensor_count; t++) {
        stagings[t] = size - job->layout.offsets[t];
        size += plan_rows_staged(kernel, job, t);
    }
    // An entry that takes scratch memory is given some, even if this launch has no use for it.
    dispatch->scratch_size =
        (size_t)size + (plan_rows_packs(kernel) || plan_rows_is_streamed(job->entry) ? 16 : 0);
}

// clang-format off
#define plan_rows_stagings(many, kernel)                                                           \
    many("stagings", 8, plan_rows_packs(kernel) ? (kernel)->tensor_count : 0, stagings[i],         \
         "where in scratch memory element 0 of a packed output's binding goes")

#define plan_rows_pack_block(many, kernel)                                                         \
    many("counts", 8, (kernel)->tensor_count, plan_rows_staged(kernel, job, i),                    \
         "elements of each tensor that are to be packed")                                          \
    many("offsets", 8, (kernel)->tensor_count, job->layout.offsets[i],                             \
         "of each tensor's first element, from its binding")                                       \
    plan_rows_stagings(many, kernel)

#define plan_rows_block(one, many, kernel, width)                                                  \
    plan_layout_block(one, many, width, (kernel)->tensor_count, &job.layout, job.layout.sizes,     \
                      "elements in all")                                                           \
    one("row_count", width, job.row_count, "rows in all; for columns, bundles of them")            \
    one("length", width, job.space.length, "elements in a row")                                    \
    one("span", width, job.span, "elements in a chunk of a row; for short, rows in a group")       \
    one("axis_count", 4, job.axis_count, "how many of the first axes a row runs along")            \
    one("team_shift", 4, plan_shift(job.team), "log2 of the threads that share a row")             \
    one("team", 4, plan_least(job.team, job.threads), "as many of those as the group has")         \
    one("seats", 4, plan_groups_of(job.threads, job.team), "the rows of a group")                  \
    one("apart_shift", 4, plan_shift(job.apart), "log2 of the step between their numbers")         \
    one("chunk_count", 4, job.chunk_count, "groups that share a row")                              \
    one("step", 4, step, "with several chunks, the stage to run, from 0")                          \
    one("crew_shift", 4, plan_shift(job.crew), "for lines, log2 of the threads that share one")    \
    one("overhang", 4, job.overhang, "for columns, what sizes[1] has gained to be whole bundles")  \
    one("shifted", 8, job.shifted, "a bit for each input that is aligned otherwise than the runs") \
    many("lasts", 4, (kernel)->tuning[plan_rows_own_rows], job.lasts[i],                           \
         "the last place in a row that counts, for operands that other tensors may repeat; "       \
         "2^32 - 1 if they do not")                                                                \
    plan_rows_stagings(many, kernel)
// clang-format on

static inline bool plan_rows_packing(const plan_kernel *kernel, const plan_rows_job *job,
                                     mslgen_dispatch *dispatch) {
    uint32_t threads = (uint32_t)plan_least(job->threads, plan_rows_pack_threads);
    uint64_t longest = 0, stagings[plan_most_tensors];
    for (int t = 0; t < kernel->tensor_count; t++)
        if (plan_rows_staged(kernel, job, t) > longest)
            longest = plan_rows_staged(kernel, job, t);
    if (!longest)
        return false;
    plan_begin(kernel, plan_rows_pack, threads, 0, dispatch);
    plan_rows_place_scratch(kernel, job, stagings, dispatch);
    plan_rows_pack_block(plan_put_many, kernel);
    return plan_spread(plan_groups_of(longest, 4 * (uint64_t)threads), dispatch) &&
           plan_end(dispatch);
}

// The fixed order is that of the launch's rows, and would change the bits of a shorter one.
static inline bool plan_rows_keep_order(const plan_kernel *kernel, const mslgen_view *views,
                                        const plan_space *space, mslgen_dispatch *dispatch) {
    bool is_fixed = kernel->tuning[plan_rows_needs] & plan_rows_needs_order;
    for (int i = 0; i < kernel->reduction_count && is_fixed; i++) {
        uint64_t length;
        plan_own_row(kernel, &kernel->reductions[i], views, space, dispatch, &length);
        if (length > 1 && length < space->length)
            return plan_fail(dispatch, -1, -1, kernel->reductions[i].refusal);
    }
    return true;
}

static inline bool plan_rows(const plan_kernel *kernel, const mslgen_view *views,
                             mslgen_dispatch *dispatch) {
    plan_rows_job job;
    if (!plan_check(plan_rows_shape, kernel, views, &job.space, dispatch) || !job.space.row_count)
        return false;
    bool writes = job.space.length != 0;
    for (int t = 0; t < kernel->tensor_count; t++)
        writes |= kernel->tensors[t].reduced;
    if (!writes || !plan_rows_keep_order(kernel, views, &job.space, dispatch))
        return false;
    plan_rows_layout(kernel, views, &job, dispatch);
    job.entry = plan_rows_entry(kernel, &job, dispatch->most_threads);
    plan_rows_share(kernel, &job, dispatch->most_threads);
    bool is_large = job.entry == plan_rows_long || job.entry == plan_rows_lines;
    if (is_large && job.span >> 31) { // they count a chunk's places in 32 bits
        job.entry = plan_rows_wide;
        plan_rows_share(kernel, &job, dispatch->most_threads);
    }
    uint32_t step = dispatch->step, stages = kernel->tuning[plan_rows_stages];
    uint32_t last = job.chunk_count > 1 ? stages + plan_rows_defers_results(kernel) : 0;
    if (step > last)
        return step == last + 1 && plan_rows_packing(kernel, &job, dispatch);

    size_t width = is_large || job.entry == plan_rows_wide ? 8 : 4;
    plan_begin(kernel, job.entry, job.threads, job.groups, dispatch);
    uint64_t stagings[plan_most_tensors];
    plan_rows_place_scratch(kernel, &job, stagings, dispatch);
    plan_rows_block(plan_put_one, plan_put_many, kernel, width);
    if (width == 8 && !plan_spread(job.groups, dispatch))
        return false;
    if (last && dispatch->groups[1] > 1)
        return plan_fail(dispatch, -1, -1, "the launch has more elements than a grid can hold");
    if (last && step < stages + plan_rows_writes(kernel, true))
        dispatch->groups[1] = (uint32_t)job.chunk_count;
    return plan_end(dispatch);
}
