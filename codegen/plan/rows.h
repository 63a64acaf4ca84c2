// Plans a kernel of reductions. A team of threads takes each row. Where that would leave the GPU
// idle, rows are split into chunks, with one dispatch for each stage and one for the results.
#pragma once

#include "codegen/plan/tensors.h"

enum {
    plan_rows_held,
    plan_rows_short,
    plan_rows_long,
    plan_rows_strided,
    plan_rows_wide,
    plan_rows_pack
};

// Places in plan_kernel.tuning.
enum {
    plan_rows_reduced, // two words: a bit for each tensor that is written once for a row
    plan_rows_needs = 2,
    plan_rows_stages,
    plan_rows_totals,
    plan_rows_lanes,    // the elements in a run, which is one access
    plan_rows_runs,     // how many a thread has in flight
    plan_rows_tile_runs // how many fill a tile of short rows
};

enum { plan_rows_needs_element = 1, plan_rows_needs_index = 2 };

enum {
    plan_rows_most_threads = 512,
    plan_rows_usual_threads = 128,
    plan_rows_longest_short = 32,
    plan_rows_pack_threads = 64,
    plan_rows_side_by_side = 64,      // the most rows of a group whose elements interleave
    plan_rows_busy_threads = 1 << 18, // what a large GPU runs at once
};

// The axes that a row runs along are the layout's first.
typedef struct plan_rows_job {
    plan_shape shape;         // of the kernel, last axis first
    int first_axis, end_axis; // a row's, in `shape`
    plan_extent extents[plan_most_tensors];
    plan_layout layout;
    int axis_count, leader;
    uint64_t length, row_count;
    bool fits; // every index, in 32 bits

    int entry;
    uint32_t threads;
    uint64_t team, apart; // the threads of a row, and the step between their numbers
    uint64_t span, chunk_count, groups;
} plan_rows_job;

static inline bool plan_rows_is_reduced(const plan_kernel *kernel, int tensor) {
    return kernel->tuning[plan_rows_reduced + tensor / 32] >> tensor % 32 & 1;
}

static inline bool plan_rows_run_along(const plan_rows_job *job, int axis) {
    return axis >= job->first_axis && axis < job->end_axis;
}

static inline uint64_t plan_rows_least(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t plan_rows_power_above(uint64_t size) {
    return (uint64_t)1 << plan_shift(size);
}

// ---- Shapes -------------------------------------------------------------------------------------

// The size that a written tensor must have along an axis.
static inline int64_t plan_rows_size(const plan_kernel *kernel, const plan_rows_job *job,
                                     int tensor, int axis) {
    bool in_row = plan_rows_run_along(job, axis);
    return in_row && plan_rows_is_reduced(kernel, tensor) ? 1 : job->shape.sizes[axis];
}

// Finds the broadcast shape of the inputs, and of the outputs too if asked, and a row's axes.
static inline bool plan_rows_shape(const plan_kernel *kernel, const mslgen_view *views,
                                   bool with_outputs, plan_rows_job *job,
                                   mslgen_dispatch *dispatch) {
    int owners[plan_most_rank];
    plan_shape *shape = &job->shape;
    shape->rank = 0;
    for (int t = 0; t < kernel->tensor_count; t++)
        if ((with_outputs || kernel->tensors[t].reads) &&
            !(plan_check_shape(views, t, dispatch) &&
              plan_broadcast(shape, owners, views[t].shape, views[t].rank, t, dispatch)))
            return false;
    int rank = shape->rank ? shape->rank : 1;
    int given = dispatch->has_axis && !dispatch->all_axes ? dispatch->axis : -1;
    if (given < -rank || given >= rank)
        return plan_fail(dispatch, -1, -1, "the axis is out of range for the tensors' rank");
    job->first_axis = given < 0 ? -1 - given : rank - 1 - given;
    job->end_axis = dispatch->all_axes ? rank : job->first_axis + 1;

    for (int t = 0; t < kernel->tensor_count; t++) {
        if (!kernel->tensors[t].writes || !(with_outputs || kernel->tensors[t].reads))
            continue;
        for (int axis = 0; axis < shape->rank; axis++)
            if (plan_rows_size(kernel, job, t, axis) !=
                (axis < views[t].rank ? views[t].shape[views[t].rank - 1 - axis] : 1))
                return plan_fail(dispatch, t, owners[axis] == t ? -1 : owners[axis],
                                 plan_rows_is_reduced(kernel, t)
                                     ? "a reduced output must have size 1 on the reduced axis, "
                                       "and the broadcast size on the others"
                                     : "a tensor that is written must have the broadcast shape");
    }
    return true;
}

static inline bool plan_rows_check(const plan_kernel *kernel, const mslgen_view *views,
                                   plan_rows_job *job, mslgen_dispatch *dispatch) {
    if (!plan_rows_shape(kernel, views, true, job, dispatch) ||
        !plan_check_tensors(kernel, views, job->extents, dispatch))
        return false;
    int64_t length = 1, row_count = 1;
    for (int axis = 0; axis < job->shape.rank; axis++) {
        int64_t *count = plan_rows_run_along(job, axis) ? &length : &row_count;
        *count = plan_product(*count, job->shape.sizes[axis]);
    }
    job->length = (uint64_t)length;
    job->row_count = (uint64_t)row_count;
    uint32_t needs = kernel->tuning[plan_rows_needs];
    if (plan_product(length, row_count) >= plan_too_large)
        return plan_fail(dispatch, -1, -1, "the broadcast shape has more than 2^52 elements");
    if (!length && needs & plan_rows_needs_element)
        return plan_fail(dispatch, -1, -1,
                         "the rows are empty, so they have no amax, amin, argmax or argmin");
    if (length > (int64_t)1 << 32 && needs & plan_rows_needs_index)
        return plan_fail(
            dispatch, -1, -1,
            "an index is u32, so argmax and argmin take rows of at most 2^32 elements");
    return true;
}

// ---- The layout ---------------------------------------------------------------------------------

// The axes of a row, or else the others.
static inline void plan_rows_axes(const plan_kernel *kernel, const mslgen_view *views,
                                  const plan_rows_job *job, bool in_row, plan_layout *layout) {
    layout->rank = 0;
    for (int axis = 0; axis < job->shape.rank; axis++) {
        if (plan_rows_run_along(job, axis) != in_row || job->shape.sizes[axis] == 1)
            continue;
        for (int t = 0; t < kernel->tensor_count; t++)
            layout->strides[layout->rank][t] =
                axis < views[t].rank ? job->extents[t].strides[views[t].rank - 1 - axis] : 0;
        layout->sizes[layout->rank++] = job->shape.sizes[axis];
    }
}

static inline void plan_rows_layout(const plan_kernel *kernel, const mslgen_view *views,
                                    plan_rows_job *job, mslgen_dispatch *dispatch) {
    int count = kernel->tensor_count;
    plan_layout *layout = &job->layout, others;
    uint64_t elements = job->length * job->row_count;
    job->fits = (elements | job->row_count) >> 30 == 0;
    job->leader = 0;
    for (int t = 0; t < count; t++) {
        const plan_extent *extent = &job->extents[t];
        if (extent->count > job->extents[job->leader].count)
            job->leader = t;
        layout->offsets[t] = plan_bind(kernel, views, t, extent, dispatch);
        job->fits &=
            !extent->count ||
            (layout->offsets[t] + (uint64_t)(extent->highest - views[t].offset)) >> 32 == 0;
    }
    plan_rows_axes(kernel, views, job, true, layout);
    plan_rows_axes(kernel, views, job, false, &others);
    // Indices count in row-major order. The axes keep it if a tensor with no strides leads.
    for (int axis = 0; axis < layout->rank; axis++)
        layout->strides[axis][count] = 0;
    bool in_order = kernel->tuning[plan_rows_needs] & plan_rows_needs_index;
    plan_simplify(layout, count, in_order ? count : job->leader);
    if (!job->length) {
        layout->rank = 1;
        layout->sizes[0] = 1;
    }
    job->axis_count = layout->rank;
    layout->count = elements;
    if (others.rank)
        plan_simplify(&others, count, job->leader);
    for (int axis = 0; axis < others.rank; axis++, layout->rank++) {
        layout->sizes[layout->rank] = others.sizes[axis];
        memcpy(layout->strides[layout->rank], others.strides[axis],
               (size_t)count * sizeof(int64_t));
    }
}

// Whether a row is runs that are one aligned access, or one element, of every tensor. A longer row
// may have odd elements at its edges, unless those would share the bytes of an output.
static inline bool plan_rows_has_runs(const plan_kernel *kernel, const plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    uint64_t lanes = kernel->tuning[plan_rows_lanes], starts = job->length, differences = 0;
    bool may_have_edges = job->length > plan_rows_longest_short + 4 * lanes;
    for (int t = 0, first = -1; t < kernel->tensor_count; t++) {
        if (!layout->strides[0][t])
            continue;
        if (layout->strides[0][t] != 1)
            return false;
        first = first < 0 ? t : first;
        may_have_edges &= !kernel->tensors[t].writes || kernel->tensors[t].bits >= 8;
        starts |= layout->offsets[t];
        differences |= layout->offsets[t] - layout->offsets[first];
        for (int axis = 1; axis < layout->rank; axis++) {
            starts |= (uint64_t)layout->strides[axis][t];
            differences |= (uint64_t)(layout->strides[axis][t] - layout->strides[axis][first]);
        }
    }
    return job->length && job->axis_count == 1 &&
           (may_have_edges ? differences : starts) % lanes == 0;
}

// Whether the rows are short, and follow each other in the largest tensor and the full outputs.
static inline bool plan_rows_are_short(const plan_kernel *kernel, const plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    bool are_short = job->fits && job->axis_count == 1 && layout->rank == 2 && job->length > 1 &&
                     job->length <= plan_rows_longest_short;
    for (int t = 0; t < kernel->tensor_count && are_short; t++)
        if (t == job->leader || (kernel->tensors[t].writes && !plan_rows_is_reduced(kernel, t)))
            are_short = layout->strides[0][t] == 1 && layout->strides[1][t] == layout->sizes[0];
    return are_short;
}

// Whether neighbours in memory belong to different rows.
static inline bool plan_rows_interleave(const plan_rows_job *job) {
    const plan_layout *layout = &job->layout;
    int64_t between = job->row_count > 1 ? layout->strides[job->axis_count][job->leader] : 0;
    return between && plan_magnitude(between) < plan_magnitude(layout->strides[0][job->leader]);
}

// ---- Sharing out the work -----------------------------------------------------------------------

// How many runs a thread of an entry has in flight. From strided on, a run is one element.
static inline uint32_t plan_rows_runs_of(const plan_kernel *kernel, int entry) {
    uint32_t runs = kernel->tuning[plan_rows_runs];
    if (entry == plan_rows_short)
        return (uint32_t)plan_groups_of(kernel->tuning[plan_rows_tile_runs],
                                        plan_rows_usual_threads);
    return entry == plan_rows_strided ? 2 * runs : entry == plan_rows_wide ? (runs + 1) / 2 : runs;
}

// Whether any written tensor is full, or else any is a reduced inout.
static inline bool plan_rows_writes(const plan_kernel *kernel, bool full) {
    for (int t = 0; t < kernel->tensor_count; t++)
        if (kernel->tensors[t].writes && plan_rows_is_reduced(kernel, t) != full &&
            (full || kernel->tensors[t].reads))
            return true;
    return false;
}

// `tile` is what a team takes in one go. A team also merges all the totals of its row's chunks.
static inline void plan_rows_split(const plan_kernel *kernel, plan_rows_job *job, uint64_t tile) {
    uint64_t threads = job->groups * job->threads, tiles = plan_groups_of(job->length, tile);
    // One chunk would overwrite a reduced inout while another still reads it.
    if (threads >= plan_rows_busy_threads || tiles < 8 ||
        (plan_rows_writes(kernel, true) && plan_rows_writes(kernel, false)))
        return;
    uint64_t chunks = plan_rows_least(4 * (uint64_t)plan_rows_busy_threads / threads, tiles / 2);
    job->span = plan_groups_of(tiles, plan_rows_least(chunks, 32 * job->team)) * tile;
    job->chunk_count = plan_groups_of(job->length, job->span);
}

static inline void plan_rows_share(const plan_kernel *kernel, plan_rows_job *job, uint64_t most) {
    uint64_t lanes = kernel->tuning[plan_rows_lanes];
    bool has_runs = plan_rows_has_runs(kernel, job);
    job->team = job->apart = job->chunk_count = 1;
    job->span = job->length;
    if (!has_runs && plan_rows_are_short(kernel, job)) {
        uint64_t tile = kernel->tuning[plan_rows_tile_runs];
        uint64_t threads = plan_rows_least(tile, plan_rows_usual_threads);
        job->entry = plan_rows_short;
        job->threads = (uint32_t)plan_rows_least(threads, most);
        job->span = tile / threads * job->threads / job->length * lanes;
        job->groups = job->span ? plan_groups_of(job->row_count, job->span) : 0;
        if (job->span)
            return;
        job->span = job->length;
    }
    job->entry = has_runs                            ? plan_rows_long
                 : job->fits && job->axis_count == 1 ? plan_rows_strided
                                                     : plan_rows_wide;
    lanes = has_runs ? lanes : 1;
    uint64_t runs = plan_rows_runs_of(kernel, job->entry);
    uint64_t wanted = plan_rows_power_above(plan_groups_of(job->length, lanes * runs));
    if (!has_runs && plan_rows_interleave(job)) {
        uint64_t side = plan_rows_power_above((uint64_t)job->layout.sizes[job->axis_count]);
        side = plan_rows_least(plan_rows_least(side, plan_rows_side_by_side), most);
        job->team = plan_rows_least(wanted, most / side);
        job->threads = (uint32_t)most;
        job->apart = most / job->team;
    } else {
        // Neighbouring threads should read 32 bytes or more together.
        uint64_t fewest =
            plan_rows_least(has_runs ? 2 : 8, plan_rows_power_above(job->length / lanes));
        job->team = plan_rows_least(wanted > fewest ? wanted : fewest, most);
        uint64_t usual = plan_rows_least(plan_rows_usual_threads, most);
        job->threads = (uint32_t)(job->team > usual ? job->team : usual);
    }
    job->groups = plan_groups_of(job->row_count, job->threads / job->team);
    if (has_runs && job->fits && wanted <= most)
        job->entry = plan_rows_held;
    else
        plan_rows_split(kernel, job, job->team * lanes * runs);
}

// ---- Dispatches ---------------------------------------------------------------------------------

// Threads cannot share a byte. So where a thread may have less than a run of a packed output, it
// goes to scratch memory an element to a byte, and a last dispatch packs it.
static inline uint64_t plan_rows_staged(const plan_kernel *kernel, const plan_rows_job *job,
                                        int tensor) {
    bool singly = job->entry >= plan_rows_strided || plan_rows_is_reduced(kernel, tensor);
    return singly && kernel->tensors[tensor].writes && kernel->tensors[tensor].bits < 8
               ? (uint64_t)job->extents[tensor].count
               : 0;
}

// Scratch memory has 8 bytes for each total of each chunk, and then the staged elements.
static inline void plan_rows_put_scratch(const plan_kernel *kernel, const plan_rows_job *job,
                                         mslgen_dispatch *dispatch) {
    uint64_t chunks = job->chunk_count > 1 ? job->chunk_count * job->row_count : 0;
    uint64_t size = 8 * chunks * kernel->tuning[plan_rows_totals];
    bool packs = false;
    for (int t = 0; t < kernel->tensor_count; t++)
        packs |= kernel->tensors[t].writes && kernel->tensors[t].bits < 8;
    for (int t = 0; t < kernel->tensor_count && packs; t++) {
        plan_put(dispatch, 8, size - job->layout.offsets[t]);
        size += plan_rows_staged(kernel, job, t);
    }
    // An entry that takes scratch memory is given some, even if this launch has no use for it.
    dispatch->scratch_size = (size_t)size + (packs || job->entry >= plan_rows_long ? 16 : 0);
}

// No device takes 2^32 threads along one axis.
static inline bool plan_rows_spread(uint64_t groups, mslgen_dispatch *dispatch) {
    uint64_t bands = plan_groups_of(groups, 1 << 22);
    if (bands > 65535)
        return plan_fail(dispatch, -1, -1, "the launch has more rows than a grid can hold");
    dispatch->groups[0] = (uint32_t)plan_groups_of(groups, bands);
    dispatch->groups[1] = (uint32_t)bands;
    return true;
}

static inline bool plan_rows_packing(const plan_kernel *kernel, const plan_rows_job *job,
                                     mslgen_dispatch *dispatch) {
    uint32_t threads = (uint32_t)plan_rows_least(job->threads, plan_rows_pack_threads);
    uint64_t longest = 0;
    for (int t = 0; t < kernel->tensor_count; t++)
        if (plan_rows_staged(kernel, job, t) > longest)
            longest = plan_rows_staged(kernel, job, t);
    if (!longest)
        return false;
    plan_begin(kernel, plan_rows_pack, threads, 0, dispatch);
    for (int t = 0; t < kernel->tensor_count; t++)
        plan_put(dispatch, 8, plan_rows_staged(kernel, job, t));
    for (int t = 0; t < kernel->tensor_count; t++)
        plan_put(dispatch, 8, job->layout.offsets[t]);
    plan_rows_put_scratch(kernel, job, dispatch);
    return plan_rows_spread(plan_groups_of(longest, 4 * (uint64_t)threads), dispatch) &&
           plan_end(dispatch);
}

static inline bool plan_rows(const plan_kernel *kernel, const mslgen_view *views,
                             mslgen_dispatch *dispatch) {
    plan_rows_job job;
    if (!plan_rows_check(kernel, views, &job, dispatch) || !job.row_count)
        return false;
    plan_rows_layout(kernel, views, &job, dispatch);
    uint32_t most = plan_rows_most_threads, step = dispatch->step;
    while (dispatch->most_threads && most > dispatch->most_threads)
        most /= 2;
    plan_rows_share(kernel, &job, most);
    uint32_t last = job.chunk_count > 1 ? kernel->tuning[plan_rows_stages] : 0;
    if (step > last)
        return step == last + 1 && plan_rows_packing(kernel, &job, dispatch);

    size_t width = job.entry == plan_rows_long || job.entry == plan_rows_wide ? 8 : 4;
    plan_begin(kernel, job.entry, job.threads, job.groups, dispatch);
    plan_put_layout(&job.layout, job.layout.sizes, kernel->tensor_count, width, dispatch);
    plan_put(dispatch, width, job.row_count);
    plan_put(dispatch, width, job.length);
    plan_put(dispatch, width, job.span);
    plan_put(dispatch, 4, (uint64_t)job.axis_count);
    plan_put(dispatch, 4, plan_shift(job.team));
    plan_put(dispatch, 4, plan_shift(job.apart));
    plan_put(dispatch, 4, job.chunk_count);
    plan_put(dispatch, 4, step);
    plan_rows_put_scratch(kernel, &job, dispatch);
    if (width == 8 && !plan_rows_spread(job.groups, dispatch))
        return false;
    if (step < last || (last && plan_rows_writes(kernel, true)))
        dispatch->groups[1] = (uint32_t)job.chunk_count;
    return plan_end(dispatch);
}
