// Plans a matrix product. Its space has N first, then M, then the batch axes. The epilogue's
// tensors step through that as in any elementwise kernel, and so do the operands, in four more
// columns of the layout, each with a step along K besides.
#pragma once

#include "codegen/plan/layout.h"
#include "codegen/plan/product.h"

// The entries, of which a kernel has a set. Each size of tile has three: for operands that lie
// along K, for a right one that is turned, and for two that are.
enum {
    plan_matmul_row,
    plan_matmul_rows,
    plan_matmul_row_turned,
    plan_matmul_rows_turned,
    plan_matmul_tiled,
    plan_matmul_tiny = plan_matmul_tiled + 12,
    plan_matmul_gather
};

// What the planner knows of a size of tile, as TileShape has it.
enum {
    plan_matmul_tall,
    plan_matmul_wide,
    plan_matmul_deep,
    plan_matmul_threads,
    plan_matmul_pace,
    plan_matmul_residents,
    plan_matmul_facts
};

// Places in plan_kernel.tuning. The first two hold the operands, as plan_operand has them.
enum {
    plan_matmul_transposed = 2,
    plan_matmul_may_swap,
    plan_matmul_entries, // as a set
    plan_matmul_cores,
    plan_matmul_sum_bytes,
    plan_matmul_terms,       // that a thread of the row entry takes at once
    plan_matmul_turned_span, // the columns of a thread in a skinny, turned entry
    plan_matmul_row_span,    // and in the row entry
    plan_matmul_row_threads, // in a group of that
    plan_matmul_left_axes,   // with named axes: the sets that the operands vary along
    plan_matmul_right_axes,
    plan_matmul_ordered, // each sum is one chain of fma, so no threads share its terms
    plan_matmul_tiles    // the facts of each size, from here on
};

enum { plan_matmul_computed = 255 }; // in place of an operand's tensor

enum {
    plan_matmul_most_rows = 8, // of a skinny entry
    plan_matmul_span = 4,
    plan_matmul_skinny_threads = 256,
    plan_matmul_single_threads = 128, // in tiny and gather
    plan_matmul_run = 4, // the sums that a thread finishes at once; in tiny it has a square of them
    plan_matmul_no_scratch = 16, // bytes, for an entry that binds some but does not use it
    plan_matmul_strip = 16       // rows of tiles that neighbouring groups work on
};

// The axis of an operand that runs along K, and the other one.
static inline int plan_matmul_axis(const plan_kernel *kernel, const mslgen_view *view, int side,
                                   bool inner) {
    bool inner_is_last = side == 0 || kernel->tuning[plan_matmul_transposed];
    return view->rank - (inner == inner_is_last ? 1 : 2);
}

// A tensor, and any that holds a scale for each block of its last axis.
typedef struct plan_operand {
    int values, scales, block; // 0 for a block if there are no scales
} plan_operand;

static inline plan_operand plan_operand_of(uint32_t code) {
    plan_operand operand = {(int)(code & 255), (int)(code >> 8 & 255), (int)(code >> 16)};
    return operand;
}

static inline bool plan_matmul_shape(const plan_kernel *kernel, const mslgen_view *views,
                                     bool with_outputs, plan_space *space,
                                     mslgen_dispatch *dispatch) {
    int64_t depth = 0;
    return kernel->space ||
           plan_product_shape(kernel, views, with_outputs, space, &depth, dispatch);
}

typedef struct plan_matmul_job {
    plan_layout layout;
    int columns; // of the layout
    int64_t depth, steps[4];
    bool packs; // an output has 4- or 6-bit elements
    bool swapped, has_long_runs;
    uint64_t planes;
    uint32_t singly[2]; // the bytes of an operand's element, if it is loaded one at a time; or 0
} plan_matmul_job;

static inline void plan_matmul_add_column(const plan_kernel *kernel, const mslgen_view *views,
                                          const plan_space *space, int tensor, plan_matmul_job *job,
                                          mslgen_dispatch *dispatch) {
    int column = job->columns++;
    for (int axis = 0; axis < job->layout.rank; axis++)
        job->layout.strides[axis][column] = plan_stride(space, tensor, axis);
    job->layout.offsets[column] =
        plan_bind(kernel, views, tensor, &space->extents[tensor], dispatch);
}

static inline void plan_matmul_lay_out(const plan_kernel *kernel, const mslgen_view *views,
                                       const plan_space *space, plan_matmul_job *job,
                                       mslgen_dispatch *dispatch) {
    job->layout.rank = space->rank;
    memcpy(job->layout.sizes, space->sizes, (size_t)space->rank * sizeof *space->sizes);
    job->columns = 0;
    job->packs = job->swapped = false;
    for (int t = 0; t < kernel->tensor_count; t++) {
        job->packs |= kernel->tensors[t].writes && kernel->tensors[t].bits < 8;
        if (!kernel->tensors[t].only_operand)
            plan_matmul_add_column(kernel, views, space, t, job, dispatch);
    }
    // An operand with no scales stands in for them.
    for (int i = 0; i < 4; i++) {
        int side = i % 2, column = job->columns;
        plan_operand operand = plan_operand_of(kernel->tuning[side]);
        int t = i >= 2 && operand.block ? operand.scales : operand.values;
        int inner = plan_matmul_axis(kernel, &views[t], side, true);
        plan_matmul_add_column(kernel, views, space, t, job, dispatch);
        job->layout.strides[side][column] = 0;
        job->layout.strides[1 - side][column] =
            space->extents[t].strides[plan_matmul_axis(kernel, &views[t], side, false)];
        job->steps[i] = space->extents[t].strides[inner];
        if (i == 0)
            job->depth = views[t].shape[inner];
    }
}

// The axes of a space that names them, in the layout's order; -1 stands for one of size 1.
static inline int plan_matmul_named_axes(const plan_kernel *kernel, const plan_space *space,
                                         int *axes) {
    uint32_t left = kernel->tuning[plan_matmul_left_axes],
             right = kernel->tuning[plan_matmul_right_axes];
    int rank = 2;
    axes[0] = axes[1] = -1;
    for (int axis = space->end_axis; axis < space->rank; axis++) {
        uint32_t bit = 1u << plan_least((uint64_t)space->axes[axis], 31);
        axes[axes[0] < 0 && !(left & bit) ? 0 : axes[1] < 0 && !(right & bit) ? 1 : rank++] = axis;
    }
    return rank;
}

// In place of an offset, a computed operand has the number of its line among all the results. So
// has the epilogue, in the column of the left one's scales.
static inline void plan_matmul_add_operand(const plan_kernel *kernel, const plan_space *space,
                                           const int *axes, int operand, const plan_layout *bound,
                                           plan_matmul_job *job) {
    int side = operand % 2,
        t = operand == 2 ? (int)plan_matmul_computed : (int)kernel->tuning[side];
    uint32_t own = operand == 2 ? UINT32_MAX : kernel->tuning[plan_matmul_left_axes + side];
    int column = job->columns++;
    for (int i = 0; i < job->layout.rank; i++) {
        int64_t stride = axes[i] >= 0 && own >> plan_least((uint64_t)space->axes[axes[i]], 31) & 1;
        for (int inner = space->end_axis; inner < axes[i]; inner++)
            stride *= space->sizes[inner];
        job->layout.strides[i][column] =
            stride && t != plan_matmul_computed ? plan_stride(space, t, axes[i]) : stride;
    }
    job->layout.offsets[column] = t == plan_matmul_computed ? 0 : bound->offsets[t];
    if (t != plan_matmul_computed)
        job->steps[operand] = space->end_axis ? plan_stride(space, t, 0) : 0;
}

static inline bool plan_matmul_lay_out_named(const plan_kernel *kernel, const mslgen_view *views,
                                             const plan_space *space, plan_matmul_job *job,
                                             mslgen_dispatch *dispatch) {
    plan_layout *layout = &job->layout, bound;
    int axes[plan_most_rank + 2];
    bool computes =
        kernel->tuning[0] == plan_matmul_computed || kernel->tuning[1] == plan_matmul_computed;
    if ((layout->rank = plan_matmul_named_axes(kernel, space, axes)) > plan_most_rank)
        return plan_fail(dispatch, -1, -1,
                         "a product has a limit of 6 axes beside those of its matrices");
    if (computes && space->length >> 31)
        return plan_fail(dispatch, -1, -1, "a computed operand has a limit of 2^31 - 1 terms");
    bool has_runs = plan_begin_layout(kernel, views, space, &bound, dispatch) && space->has_runs &&
                    space->has_small_axes && space->row_count >> 31 == 0;
    job->columns = 0;
    job->packs = job->swapped = false;
    job->depth = (int64_t)space->length;
    for (int t = 0; t < kernel->tensor_count; t++) {
        if (kernel->tensors[t].only_operand)
            continue;
        for (int i = 0; i < layout->rank; i++)
            layout->strides[i][job->columns] = axes[i] < 0 ? 0 : plan_stride(space, t, axes[i]);
        layout->offsets[job->columns++] = bound.offsets[t];
    }
    for (int operand = 0; operand < 4; operand++) {
        job->steps[operand] = has_runs;
        plan_matmul_add_operand(kernel, space, axes, operand, &bound, job);
    }
    for (int i = 0; i < layout->rank; i++) {
        bool widens = i > 1;
        layout->sizes[i] = axes[i] < 0 ? 1 : space->sizes[axes[i]];
        for (int t = 0; t < job->columns; t++)
            widens &= (uint64_t)layout->strides[i][t] ==
                      (uint64_t)layout->strides[0][t] * (uint64_t)layout->sizes[0];
        if (widens) {
            layout->sizes[0] *= layout->sizes[i];
            layout->sizes[i] = 1;
        }
    }
    return true;
}

// Merges each batch axis into the axis before it where it can, even into M: many rows by one
// matrix are one product, however they are grouped.
static inline void plan_matmul_merge(plan_matmul_job *job) {
    plan_layout *layout = &job->layout;
    int kept = 1;
    for (int axis = 2; axis < layout->rank; axis++) {
        bool is_shared =
            !layout->strides[axis][job->columns - 3] && !layout->strides[axis][job->columns - 1];
        bool merges = true;
        for (int t = 0; t < job->columns; t++)
            merges &= (uint64_t)layout->strides[axis][t] ==
                      (uint64_t)layout->strides[kept][t] * (uint64_t)layout->sizes[kept];
        if (merges || layout->sizes[axis] == 1)
            layout->sizes[kept] *= layout->sizes[axis];
        else
            plan_swap_axes(layout, job->columns,
                           layout->sizes[kept] == 1 && is_shared ? kept : ++kept, axis);
    }
    layout->rank = kept + 1;
}

// Whether an operand's neighbours in memory lie across its lines, not along K.
static inline bool plan_matmul_is_turned(const plan_matmul_job *job, int side) {
    return job->steps[side] != 1 && job->layout.strides[1 - side][job->columns - 4 + side] == 1;
}

// For the job's `singly`: a tensor whose lines are not whole, aligned runs of 16 bytes.
static inline uint32_t plan_matmul_singly(const plan_kernel *kernel, const plan_matmul_job *job,
                                          int side) {
    if (kernel->tuning[side] >= plan_matmul_computed)
        return 0;
    bool turned = plan_matmul_is_turned(job, side);
    int column = job->columns - 4 + side;
    uint32_t bytes = kernel->tensors[kernel->tuning[side]].bits / 8;
    uint64_t starts = job->layout.offsets[column] |
                      (uint64_t)(turned ? job->steps[side] | job->layout.sizes[1 - side]
                                        : job->layout.strides[1 - side][column] | job->depth);
    return starts * bytes % 16 || (!turned && job->steps[side] != 1) ? bytes : 0;
}

// Computes the transpose of the product instead, from the operands the other way round.
static inline void plan_matmul_swap(plan_matmul_job *job) {
    plan_layout *layout = &job->layout;
    int left = job->columns - 4;
    uint64_t offset = layout->offsets[left];
    int64_t step = job->steps[0];
    plan_swap_axes(layout, job->columns, 0, 1);
    for (int axis = 0; axis < layout->rank; axis++) {
        int64_t stride = layout->strides[axis][left];
        layout->strides[axis][left] = layout->strides[axis][left + 1];
        layout->strides[axis][left + 1] = stride;
    }
    layout->offsets[left] = layout->offsets[left + 1];
    layout->offsets[left + 1] = offset;
    job->steps[0] = job->steps[1];
    job->steps[1] = step;
    job->swapped = true;
}

// The columns of a thread in a skinny entry.
static inline uint32_t plan_matmul_span_of(const plan_kernel *kernel, int entry) {
    return entry == plan_matmul_rows
               ? (uint32_t)plan_matmul_span
               : kernel->tuning[entry == plan_matmul_row ? plan_matmul_row_span
                                                         : plan_matmul_turned_span];
}

static inline uint32_t plan_matmul_threads_of(const plan_kernel *kernel, int entry) {
    return entry == plan_matmul_row ? kernel->tuning[plan_matmul_row_threads]
                                    : (uint32_t)plan_matmul_skinny_threads;
}

// The base 2 logarithm of how many threads of a skinny entry share a column's terms: enough to
// fill a GPU, while each has terms to add and a group's loads cover whole cache lines.
static inline uint32_t plan_matmul_split(const plan_kernel *kernel, const plan_matmul_job *job,
                                         int entry, uint64_t column_count) {
    if (kernel->tuning[plan_matmul_ordered])
        return 0;
    bool turned = entry >= plan_matmul_row_turned;
    uint64_t terms = entry != plan_matmul_row ? 8 : kernel->tuning[plan_matmul_terms];
    uint64_t owners = plan_groups_of(column_count, plan_matmul_span_of(kernel, entry));
    uint64_t enough = entry != plan_matmul_row ? 1 << 16 : 1 << 18; // threads
    uint32_t split = 0, least = turned ? 0 : 5, most = turned ? 6 : 8;
    if (kernel->tuning[1] == plan_matmul_computed) { // in short runs, threads stand in pairs
        split = 1;
        least = 3;
        most = 6;
        enough = plan_matmul_span_of(kernel, entry) == 1 ? 3 << 15 : 3 << 14;
    }
    while (split < most && terms << split < (uint64_t)job->depth &&
           (split < least || owners << split < enough))
        split++;
    return split;
}

// ---- Choosing an entry --------------------------------------------------------------------------

// How a launch is cut up.
typedef struct plan_matmul_cut {
    int entry;                  // or -1
    uint64_t cycles;            // that the busiest core should take
    uint32_t tall, wide, strip; // of its tiles
    uint32_t threads, tiles;    // in a group
    uint32_t split, parts;
    uint64_t part_depth;
} plan_matmul_cut;

// An entry's place among those of the kernel.
static inline int plan_matmul_place(const plan_kernel *kernel, int entry) {
    int place = 0;
    while (entry--)
        place += (int)(kernel->tuning[plan_matmul_entries] >> entry & 1);
    return place;
}

// Whether the kernel has an entry, and if `strictly`, it was not left out either.
static inline bool plan_matmul_has(const plan_kernel *kernel, int entry, bool strictly) {
    return kernel->tuning[plan_matmul_entries] >> entry & 1 &&
           (!strictly || plan_has(kernel, plan_matmul_place(kernel, entry)));
}

static inline bool plan_matmul_takes_parts(const plan_kernel *kernel, int entry) {
    return entry >= plan_matmul_tiled + 3 && entry < plan_matmul_tiny &&
           plan_matmul_has(kernel, plan_matmul_gather, false);
}

static inline uint64_t plan_matmul_count(const plan_matmul_job *job, uint32_t tall, uint32_t wide) {
    return job->planes * plan_groups_of((uint64_t)job->layout.sizes[1], tall) *
           plan_groups_of((uint64_t)job->layout.sizes[0], wide);
}

static inline plan_matmul_cut plan_matmul_cut_of(int entry, uint32_t tall, uint32_t wide,
                                                 uint32_t threads, uint64_t cycles) {
    plan_matmul_cut cut = {entry, cycles, tall, wide, 1, threads, 1, 0, 1, 0};
    return cut;
}

static inline plan_matmul_cut plan_matmul_sooner(plan_matmul_cut best, plan_matmul_cut other) {
    return best.entry < 0 || (other.entry >= 0 && other.cycles < best.cycles) ? other : best;
}

// The counts of cycles from here on are fitted to an H100.
static inline plan_matmul_cut plan_matmul_by_rows(const plan_kernel *kernel,
                                                  const plan_matmul_job *job, int entry) {
    const uint32_t threads = plan_matmul_threads_of(kernel, entry), tall = plan_matmul_most_rows;
    uint32_t split =
        plan_matmul_split(kernel, job, entry, job->planes * (uint64_t)job->layout.sizes[0]);
    uint32_t wide = (threads >> split) * plan_matmul_span_of(kernel, entry);
    uint64_t turns =
        plan_groups_of(plan_matmul_count(job, tall, wide), kernel->tuning[plan_matmul_cores]);
    uint64_t cycles = turns * (1000 + wide * (uint64_t)job->depth / (entry % 2 ? 4 : 12));
    plan_matmul_cut cut = plan_matmul_cut_of(entry, tall, wide, threads, cycles);
    cut.split = split;
    return cut;
}

static inline plan_matmul_cut plan_matmul_by_threads(const plan_kernel *kernel,
                                                     const plan_matmul_job *job) {
    const uint32_t threads = plan_matmul_single_threads, side = plan_matmul_run;
    uint64_t squares = plan_matmul_count(job, side, side) / kernel->tuning[plan_matmul_cores];
    uint64_t cycles = (squares + 200) * ((uint64_t)job->depth + 12) / 2;
    plan_matmul_cut cut = plan_matmul_cut_of(plan_matmul_tiny, side, side, threads, cycles);
    cut.tiles = threads;
    return cut;
}

// K is cut into no more than `parts`, each of whole steps.
static inline plan_matmul_cut plan_matmul_by_tiles(const plan_kernel *kernel,
                                                   const plan_matmul_job *job, int entry,
                                                   const uint32_t *tile, uint64_t parts) {
    uint32_t tall = tile[plan_matmul_tall], wide = tile[plan_matmul_wide],
             deep = tile[plan_matmul_deep];
    uint64_t steps = plan_groups_of((uint64_t)job->depth, deep * parts);
    parts = steps ? plan_groups_of((uint64_t)job->depth, deep * steps) : 1;
    uint64_t turns = plan_groups_of(parts * plan_matmul_count(job, tall, wide),
                                    kernel->tuning[plan_matmul_cores]);
    uint64_t rounds = plan_groups_of(turns, tile[plan_matmul_residents]);
    uint64_t area = plan_least(tall, (uint64_t)job->layout.sizes[1]) *
                    plan_least(wide, (uint64_t)job->layout.sizes[0]);
    // A core that holds fewer groups than it could saves only 7/8 of the missing ones' time.
    uint64_t step = (7 * turns + rounds * tile[plan_matmul_residents]) * tile[plan_matmul_pace] / 8;
    // A thread waits for each batch of single elements, and only other groups can fill that time.
    uint64_t waits = rounds * 33 * (tall * job->singly[0] + wide * job->singly[1]) * deep /
                     tile[plan_matmul_threads];
    uint64_t cycles = steps * plan_larger(step, waits) + rounds * 3500 + turns * area / 2 +
                      (parts > 1 ? 8000 + turns * area / 3 : 0);
    plan_matmul_cut cut = plan_matmul_cut_of(entry, tall, wide, tile[plan_matmul_threads], cycles);
    cut.strip = plan_matmul_strip;
    cut.parts = (uint32_t)parts;
    cut.part_depth = deep * steps;
    return cut;
}

// Finds the size of tile, and the number of parts of K, that should be done soonest.
static inline plan_matmul_cut plan_matmul_best_tile(const plan_kernel *kernel,
                                                    const plan_matmul_job *job, int turned,
                                                    bool strictly) {
    plan_matmul_cut best = plan_matmul_cut_of(-1, 0, 0, 0, 0);
    for (int entry = plan_matmul_tiled + turned; entry < plan_matmul_tiny; entry += 3) {
        const uint32_t *tile = kernel->tuning + plan_matmul_tiles +
                               (entry - plan_matmul_tiled) / 3 * plan_matmul_facts;
        if (!plan_matmul_has(kernel, entry, strictly))
            continue;
        best = plan_matmul_sooner(best, plan_matmul_by_tiles(kernel, job, entry, tile, 1));
        if (!plan_matmul_takes_parts(kernel, entry) ||
            !plan_matmul_has(kernel, plan_matmul_gather, strictly))
            continue;
        // The parts that give each core no more than one group, then two, and so on.
        uint64_t tiles = plan_matmul_count(job, tile[plan_matmul_tall], tile[plan_matmul_wide]);
        for (uint64_t turns = 1; turns <= tile[plan_matmul_residents] + 2; turns++) {
            uint64_t parts = turns * kernel->tuning[plan_matmul_cores] / tiles;
            if (parts < turns && job->singly[0] + job->singly[1])
                parts = turns;
            if (parts > 1)
                best =
                    plan_matmul_sooner(best, plan_matmul_by_tiles(kernel, job, entry, tile, parts));
        }
    }
    return best;
}

// With `strictly`, its entry is -1 if all that would serve were left out.
static inline plan_matmul_cut plan_matmul_choose(const plan_kernel *kernel,
                                                 const plan_matmul_job *job, bool strictly) {
    uint64_t m = (uint64_t)job->layout.sizes[1], cores = kernel->tuning[plan_matmul_cores];
    int turned = !plan_matmul_is_turned(job, 1) ? 0 : plan_matmul_is_turned(job, 0) ? 2 : 1;
    plan_matmul_cut best = plan_matmul_cut_of(-1, 0, 0, 0, 0);
    // Only a thread of the other entries has whole bytes of a packed output.
    for (int i = 0; i < 4 && best.entry < 0 && !job->packs && m <= plan_matmul_most_rows; i++) {
        int entry = i ^ (turned ? plan_matmul_row_turned : 0);
        if (plan_matmul_has(kernel, entry, strictly) && (entry % 2 || m == 1) &&
            (entry != plan_matmul_row || job->has_long_runs))
            best = plan_matmul_by_rows(kernel, job, entry);
    }
    // One row is bound by memory, so no tile beats its entry while that has enough groups.
    if (best.entry < 0 || m > 1 || 4 * plan_matmul_count(job, best.tall, best.wide) < cores)
        best = plan_matmul_sooner(best, plan_matmul_best_tile(kernel, job, turned, strictly));
    for (int other = 0; other < 3 && best.entry < 0; other++)
        best = plan_matmul_best_tile(kernel, job, other, strictly);
    if (plan_matmul_has(kernel, plan_matmul_tiny, strictly) &&
        (job->planes >= cores || best.entry < 0))
        best = plan_matmul_sooner(best, plan_matmul_by_threads(kernel, job));
    return best;
}

// Adds up the parts of each run of sums, with enough threads to keep the loads going.
static inline plan_matmul_cut plan_matmul_gathering(const plan_kernel *kernel, uint64_t runs,
                                                    uint32_t parts) {
    uint32_t split = 0, threads = plan_matmul_single_threads;
    while (split < 5 && 4u << split < parts &&
           runs << split < (uint64_t)kernel->tuning[plan_matmul_cores] * 1024)
        split++;
    plan_matmul_cut cut = plan_matmul_cut_of(plan_matmul_gather, 1, plan_matmul_run, threads, 0);
    cut.tiles = threads >> split;
    cut.split = split;
    cut.parts = parts;
    return cut;
}

// clang-format off
#define plan_matmul_block(one, many, columns)                                                      \
    plan_layout_block(one, many, 8, columns, layout, divisors, "tiles in all")                     \
    one("depth", 8, job.depth, "K")                                                                \
    many("steps", 8, 4, job.steps[i],                                                              \
         "along K, of the left operand, the right one and their scales")                           \
    many("tiles", 4, 2, i ? down : across, "along N and M")                                        \
    one("split", 4, cut.split, "log2 of the threads that share a sum, where any do")               \
    one("swapped", 4, job.swapped, "1 if the operands, and M and N, have changed places")          \
    one("planes", 8, job.planes, "matrices in the batch")                                          \
    one("part_depth", 8, cut.part_depth, "the terms that a group adds")                            \
    one("parts", 4, cut.parts, "groups, along y, that share a tile's terms")                       \
    one("long_runs", 4, job.has_long_runs, "0 if a computed operand cannot be taken in long runs")
// clang-format on

static inline bool plan_matmul(const plan_kernel *kernel, const mslgen_view *views,
                               mslgen_dispatch *dispatch) {
    plan_space space;
    plan_matmul_job job;
    plan_layout *layout = &job.layout;
    if (dispatch->step > 1 || !plan_check(plan_matmul_shape, kernel, views, &space, dispatch) ||
        !space.row_count)
        return false;
    if (!kernel->space)
        plan_matmul_lay_out(kernel, views, &space, &job, dispatch);
    else if (!plan_matmul_lay_out_named(kernel, views, &space, &job, dispatch))
        return false;
    plan_matmul_merge(&job);
    if (kernel->tuning[plan_matmul_may_swap] && !job.packs &&
        layout->sizes[1] > plan_matmul_most_rows &&
        (layout->sizes[0] <= plan_matmul_most_rows ||
         (plan_matmul_is_turned(&job, 0) && !plan_matmul_is_turned(&job, 1))))
        plan_matmul_swap(&job);
    job.has_long_runs = !kernel->space || space.has_long_runs;
    for (int side = 0; side < 2; side++)
        job.singly[side] = plan_matmul_singly(kernel, &job, side);
    job.planes = 1;
    for (int axis = 2; axis < layout->rank; axis++)
        job.planes *= (uint64_t)layout->sizes[axis];

    plan_matmul_cut cut = plan_matmul_choose(kernel, &job, true);
    if (cut.entry < 0)
        cut = plan_matmul_choose(kernel, &job, false); // to be refused by name
    uint64_t runs = plan_matmul_count(&job, 1, plan_matmul_run);
    uint64_t scratch =
        cut.parts > 1 ? cut.parts * runs * plan_matmul_run * kernel->tuning[plan_matmul_sum_bytes]
        : plan_matmul_takes_parts(kernel, cut.entry) ? (uint64_t)plan_matmul_no_scratch
                                                     : 0;
    if (dispatch->step && cut.parts == 1)
        return false;
    if (dispatch->step)
        cut = plan_matmul_gathering(kernel, runs, cut.parts);

    int64_t across = (int64_t)plan_groups_of((uint64_t)layout->sizes[0], cut.wide);
    int64_t down = (int64_t)plan_groups_of((uint64_t)layout->sizes[1], cut.tall);
    int64_t divisors[plan_most_rank];
    memcpy(divisors, layout->sizes, (size_t)layout->rank * sizeof *divisors);
    if (across * down >> 31)
        return plan_fail(dispatch, -1, -1,
                         "one matrix of the product has more than 2^31 - 1 tiles");
    divisors[0] = across * (down < cut.strip ? down : cut.strip);
    divisors[1] = across * down;
    layout->count = job.planes * (uint64_t)(across * down);

    uint64_t groups = plan_groups_of(layout->count, cut.tiles);
    plan_begin(kernel, plan_matmul_place(kernel, cut.entry), cut.threads, groups, dispatch);
    dispatch->scratch_size = (size_t)scratch;
    plan_matmul_block(plan_put_one, plan_put_many, job.columns);
    if (!plan_spread(groups, dispatch))
        return false;
    if (cut.entry != plan_matmul_gather)
        dispatch->groups[1] *= cut.parts;
    return plan_end(dispatch);
}
