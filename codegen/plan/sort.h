// Plans a sort. Its elements are numbered row by row. Rows that fit a group are sorted there; a
// longer one takes a count, a scan and a scatter for each byte of the key. Unless a group can write
// the outputs itself, each direction leaves its result in scratch memory, and a last dispatch does.
#pragma once

#include "codegen/plan/tensors.h"

enum {
    plan_sort_short,
    plan_sort_tile,
    plan_sort_count,
    plan_sort_scan,
    plan_sort_scatter,
    plan_sort_finish
};

// Places in plan_kernel.tuning. All but the first are flags.
enum {
    plan_sort_key_bytes,
    plan_sort_ascends,
    plan_sort_descends,
    plan_sort_gives_indices,
    plan_sort_is_direct,
};

enum {
    plan_sort_threads = 256,   // one for each value of a byte
    plan_sort_tile_lanes = 17, // odd, so that threads' runs start in different banks of memory
    plan_sort_few_lanes = 4,   // of short and finish; four packed elements fill whole bytes
    plan_sort_longest_short = 32,
    plan_sort_most_chunks = 384, // enough to fill a device, and few enough for one group to scan
    plan_sort_tile_size = plan_sort_threads * plan_sort_tile_lanes,
    plan_sort_few_size = plan_sort_threads * plan_sort_few_lanes,
};

// The block's fields after the layout, in order. sort.c says what each means.
typedef struct plan_sort_fields {
    uint64_t length, inner, batch, tile_count, chunk_count, shift, descending;
    uint64_t source, target, index_offset, tile_offset, chunk_offset;
} plan_sort_fields;

typedef struct plan_sort_job {
    plan_shape shape;
    plan_extent extents[plan_most_tensors];
    int axis; // counted from the last; 0 also stands for all
    uint64_t count;
    plan_sort_fields fields;
} plan_sort_job;

static inline bool plan_sort_check(const plan_kernel *kernel, const mslgen_view *views,
                                   plan_sort_job *job, mslgen_dispatch *dispatch) {
    if (!plan_full_shape(kernel, views, true, &job->shape, dispatch))
        return false;
    int rank = job->shape.rank ? job->shape.rank : 1;
    int axis = dispatch->has_axis && !dispatch->all_axes ? dispatch->axis : -1;
    if (axis < -rank || axis >= rank)
        return plan_fail(dispatch, -1, -1, "the axis is out of range for the tensors' rank");
    if (!plan_check_tensors(kernel, views, job->extents, dispatch))
        return false;
    job->axis = axis < 0 ? -1 - axis : rank - 1 - axis;
    memset(&job->fields, 0, sizeof job->fields);
    job->count = job->fields.length = job->fields.inner = 1;
    for (axis = 0; axis < job->shape.rank; axis++) {
        uint64_t size = (uint64_t)job->shape.sizes[axis];
        job->count *= size;
        job->fields.inner *= axis < job->axis ? size : 1;
        job->fields.length *= axis == job->axis || dispatch->all_axes ? size : 1;
    }
    if (kernel->tuning[plan_sort_gives_indices] && job->count && (job->fields.length - 1) >> 32)
        return plan_fail(dispatch, -1, -1, "a row is too long for its indices to fit u32");
    return true;
}

// Binds the tensors, and lays their axes out in order but for `innermost`, which goes first.
static inline void plan_sort_layout(const plan_kernel *kernel, const mslgen_view *views,
                                    const plan_sort_job *job, int innermost, plan_layout *layout,
                                    mslgen_dispatch *dispatch) {
    layout->rank = 0;
    layout->count = job->count;
    for (int place = 0; place < job->shape.rank; place++) {
        int axis = !place ? innermost : place - (place <= innermost);
        if (job->shape.sizes[axis] == 1)
            continue;
        for (int t = 0; t < kernel->tensor_count; t++)
            layout->strides[layout->rank][t] =
                axis < views[t].rank ? job->extents[t].strides[views[t].rank - 1 - axis] : 0;
        layout->sizes[layout->rank++] = job->shape.sizes[axis];
    }
    for (int t = 0; t < kernel->tensor_count; t++)
        layout->offsets[t] = plan_bind(kernel, views, t, &job->extents[t], dispatch);
    plan_merge_axes(layout, kernel->tensor_count);
}

static inline bool plan_sort_dispatch(const plan_kernel *kernel, const mslgen_view *views,
                                      const plan_sort_job *job, int entry, uint64_t groups,
                                      mslgen_dispatch *dispatch) {
    uint64_t grid_rows = plan_groups_of(groups, 1 << 21);
    if (groups >> 31)
        return plan_fail(dispatch, -1, -1, "the launch has more elements than a grid can hold");
    if (dispatch->most_threads && dispatch->most_threads < plan_sort_threads)
        return plan_fail(dispatch, -1, -1, "a sort needs groups of 256 threads");
    plan_layout layout;
    plan_sort_layout(kernel, views, job, entry == plan_sort_finish ? 0 : job->axis, &layout,
                     dispatch);
    plan_begin(kernel, entry, plan_sort_threads, plan_groups_of(groups, grid_rows), dispatch);
    dispatch->groups[1] = (uint32_t)grid_rows;
    plan_put_layout(&layout, layout.sizes, kernel->tensor_count, 8, dispatch);
    memcpy((char *)dispatch->block + dispatch->block_size, &job->fields, sizeof job->fields);
    dispatch->block_size += sizeof job->fields;
    return true;
}

// Cuts long rows into tiles and chunks, whose tables go after the first `size` bytes of scratch
// memory. Returns its whole size.
static inline uint64_t plan_sort_tables(plan_sort_fields *fields, uint64_t rows, uint64_t size) {
    fields->tile_count = plan_groups_of(fields->length, plan_sort_tile_size);
    fields->batch = plan_groups_of(fields->tile_count, plan_sort_most_chunks);
    fields->chunk_count = plan_groups_of(fields->tile_count, fields->batch);
    fields->tile_offset = size;
    fields->chunk_offset = size + rows * fields->tile_count * plan_sort_threads * 4;
    return fields->chunk_offset + rows * (fields->chunk_count + 1) * plan_sort_threads * 8;
}

// Scratch memory is a region of keys and indices for each direction; and for long rows, a spare
// region and the tables.
static inline bool plan_sort(const plan_kernel *kernel, const mslgen_view *views,
                             mslgen_dispatch *dispatch) {
    plan_sort_job job;
    plan_sort_fields *fields = &job.fields;
    if (!plan_sort_check(kernel, views, &job, dispatch) || !job.count)
        return false;
    const uint32_t *tuning = kernel->tuning;
    uint64_t length = fields->length, rows = job.count / length;
    bool is_long = length > plan_sort_tile_size;
    bool is_direct = tuning[plan_sort_is_direct] && !is_long;
    uint32_t passes = tuning[plan_sort_key_bytes], steps = is_long ? 3 * passes : 1;
    uint32_t directions = tuning[plan_sort_ascends] + tuning[plan_sort_descends];
    uint32_t direction = dispatch->step / steps, step = dispatch->step % steps;
    if (dispatch->step >= directions * steps + !is_direct)
        return false;

    uint64_t room = plan_groups_of(job.count, 128) * 128;
    fields->index_offset = room * tuning[plan_sort_key_bytes];
    uint64_t region = fields->index_offset + room * 4 * tuning[plan_sort_gives_indices];
    uint64_t scratch_size = is_direct ? 0 : directions * region;
    if (is_long)
        scratch_size = plan_sort_tables(fields, rows, scratch_size + region);
    fields->descending = direction || !tuning[plan_sort_ascends];
    fields->target = direction * region;

    int entry;
    uint64_t groups;
    if (direction == directions) {
        entry = plan_sort_finish;
        groups = plan_groups_of(job.count, plan_sort_few_size);
        fields->target -= region;
    } else if (is_long) {
        const uint64_t groups_in_row[] = {fields->chunk_count, 1, fields->tile_count};
        entry = plan_sort_count + (int)(step % 3);
        groups = rows * groups_in_row[step % 3];
        fields->shift = (uint64_t)step / 3 * 8;
        // Passes go to and fro, and the last one ends in the direction's own region.
        fields->source = fields->target;
        *((passes - step / 3) % 2 ? &fields->source : &fields->target) = directions * region;
    } else {
        entry = length <= plan_sort_longest_short ? plan_sort_short : plan_sort_tile;
        fields->batch = entry == plan_sort_short
                            ? plan_sort_few_size / length
                            : plan_sort_threads / plan_groups_of(length, plan_sort_tile_lanes);
        groups = plan_groups_of(rows, fields->batch);
    }
    if (!plan_sort_dispatch(kernel, views, &job, entry, groups, dispatch))
        return false;
    dispatch->scratch_size = (size_t)scratch_size;
    return true;
}
