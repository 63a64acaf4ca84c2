// Plans a sort. Its elements are numbered row by row. Rows that fit a group are sorted there; a
// longer one takes a count, a scan and a scatter for each byte of the key. Unless a group can write
// the outputs itself, each direction leaves its result in scratch memory, and a last dispatch does.
#pragma once

#include "codegen/plan/layout.h"

enum {
    plan_sort_held,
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
    plan_sort_held_lanes = 8,
    plan_sort_longest_short = 32,
    plan_sort_most_chunks = 384, // enough to fill a device, and few enough for one group to scan
    plan_sort_tile_size = plan_sort_threads * plan_sort_tile_lanes,
    plan_sort_held_size = plan_sort_threads * plan_sort_held_lanes,
    plan_sort_few_size = plan_sort_threads * plan_sort_few_lanes,
};

typedef struct plan_sort_fields {
    uint64_t length, inner, batch, tile_count, chunk_count, shift, descending;
    uint64_t source, target, index_offset, tile_offset, chunk_offset;
} plan_sort_fields;

// clang-format off
#define plan_sort_block(one, many, kernel)                                                         \
    plan_layout_block(one, many, 8, (kernel)->tensor_count, &job.layout, job.layout.sizes,         \
                      "elements in all")                                                           \
    one("is_dense", 8, job.is_dense, "1 if every tensor has its elements in the order of their numbers") \
    one("length", 8, job.fields.length, "of a row")                                                \
    one("inverse", 8, (1u << 20) / job.fields.length + 1, "2^20 / length + 1, for short")          \
    one("inner", 8, job.fields.inner, "the product of the sizes after the sorted axis")            \
    one("batch", 8, job.fields.batch,                                                              \
        "the whole rows that one group takes, or the tiles in a chunk")                            \
    one("tile_count", 8, job.fields.tile_count, "in a long row")                                   \
    one("chunk_count", 8, job.fields.chunk_count, "in a long row")                                 \
    one("shift", 8, job.fields.shift, "the lowest of the key's 8 bits that this pass sorts by")    \
    one("descending", 8, job.fields.descending, "0 or 1")                                          \
    one("source", 8, job.fields.source,                                                            \
        "bytes into scratch: a pass's keys, or the ascending result")                              \
    one("target", 8, job.fields.target,                                                            \
        "likewise: where sorted keys go, or the descending result")                                \
    one("index_offset", 8, job.fields.index_offset, "bytes from those keys to their indices")      \
    one("tile_offset", 8, job.fields.tile_offset, "bytes into scratch: 256 i32 for each tile")     \
    one("chunk_offset", 8, job.fields.chunk_offset,                                                \
        "likewise: 256 u64 for each chunk, and for each row")
// clang-format on

typedef struct plan_sort_job {
    plan_space space;
    plan_sort_fields fields;
    plan_layout layout;
    bool is_dense;
} plan_sort_job;

static inline bool plan_sort_shape(const plan_kernel *kernel, const mslgen_view *views,
                                   bool with_outputs, plan_space *space,
                                   mslgen_dispatch *dispatch) {
    if (!plan_broadcast_all(kernel, views, with_outputs, true, space, dispatch))
        return false;
    if (kernel->tuning[plan_sort_gives_indices] && space->row_count &&
        space->length > (uint64_t)1 << 32)
        return plan_fail(dispatch, -1, -1, "a row is too long for its indices to fit u32");
    return true;
}

// The sorted axis goes first, but for `finish`, which numbers elements in the outputs' order.
static inline void plan_sort_lay_out(const plan_kernel *kernel, const mslgen_view *views,
                                     plan_sort_job *job, bool finishes, mslgen_dispatch *dispatch) {
    plan_layout *layout = &job->layout;
    plan_begin_layout(kernel, views, &job->space, layout, dispatch);
    int innermost = finishes ? 0 : job->space.first_axis;
    for (int place = 0; place < job->space.rank; place++)
        plan_add_axis(kernel, &job->space, place ? place - (place <= innermost) : innermost,
                      layout);
    plan_merge_axes(layout, kernel->tensor_count);
    job->is_dense = layout->rank == 1;
    for (int t = 0; t < kernel->tensor_count; t++)
        job->is_dense &= layout->strides[0][t] == 1;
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
    if (!plan_check(plan_sort_shape, kernel, views, &job.space, dispatch))
        return false;
    const uint32_t *tuning = kernel->tuning;
    uint64_t length = job.space.length, rows = job.space.row_count, count = length * rows;
    if (!count)
        return false;
    memset(fields, 0, sizeof *fields);
    fields->length = length;
    fields->inner = 1;
    for (int axis = 0; axis < job.space.first_axis; axis++)
        fields->inner *= (uint64_t)job.space.sizes[axis];
    bool is_long = length > plan_sort_tile_size;
    bool is_direct = tuning[plan_sort_is_direct] && !is_long;
    uint32_t passes = tuning[plan_sort_key_bytes], steps = is_long ? 3 * passes : 1;
    uint32_t directions = tuning[plan_sort_ascends] + tuning[plan_sort_descends];
    uint32_t direction = dispatch->step / steps, step = dispatch->step % steps;
    if (dispatch->step >= directions * steps + !is_direct)
        return false;

    uint64_t room = plan_groups_of(count, 128) * 128;
    fields->index_offset = room * tuning[plan_sort_key_bytes];
    uint64_t region = fields->index_offset + room * 4 * tuning[plan_sort_gives_indices];
    uint64_t scratch_size = is_direct ? 0 : directions * region;
    if (is_long)
        scratch_size = plan_sort_tables(fields, rows, scratch_size + region);
    fields->descending = direction || !tuning[plan_sort_ascends];
    fields->target = direction * region;

    plan_sort_lay_out(kernel, views, &job, direction == directions, dispatch);
    int entry;
    uint64_t groups;
    if (direction == directions) {
        entry = plan_sort_finish;
        groups = plan_groups_of(count, plan_sort_few_size);
        fields->target -= region;
    } else if (is_long) {
        const uint64_t groups_in_row[] = {fields->chunk_count, 1, fields->tile_count};
        entry = plan_sort_count + (int)(step % 3);
        groups = rows * groups_in_row[step % 3];
        fields->shift = (uint64_t)step / 3 * 8;
        // Passes go to and fro, and the last one ends in the direction's own region.
        fields->source = fields->target;
        *((passes - step / 3) % 2 ? &fields->source : &fields->target) = directions * region;
    } else if (job.is_dense && length > 1 && plan_sort_held_lanes % length == 0 &&
               plan_has(kernel, plan_sort_held)) {
        entry = plan_sort_held;
        groups = plan_groups_of(count, plan_sort_held_size);
    } else {
        entry = length <= plan_sort_longest_short && plan_has(kernel, plan_sort_short)
                    ? plan_sort_short
                    : plan_sort_tile;
        fields->batch = entry == plan_sort_short
                            ? plan_sort_few_size / length
                            : plan_sort_threads / plan_groups_of(length, plan_sort_tile_lanes);
        groups = plan_groups_of(rows, fields->batch);
    }
    if (groups >> 31)
        return plan_fail(dispatch, -1, -1, "the launch has more elements than a grid can hold");
    plan_begin(kernel, entry, plan_sort_threads, groups, dispatch);
    plan_sort_block(plan_put_one, plan_put_many, kernel);
    dispatch->scratch_size = (size_t)scratch_size;
    return plan_spread(groups, dispatch);
}
