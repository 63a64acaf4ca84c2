// Plans an elementwise kernel: sorts and merges the axes, then picks an entry.
#pragma once

#include "codegen/plan/layout.h"

enum {
    plan_map_flat,
    plan_map_packs,
    plan_map_strided,
    plan_map_wide,
    plan_map_aligned,
    plan_map_broadcast,
    plan_map_tiled,
    plan_map_per_row
};

// Places in plan_kernel.tuning. With no tile threads, the entries end before the tiled one.
enum {
    plan_map_lanes,
    plan_map_threads,
    plan_map_runs, // of so many lanes, for each thread of strided and wide
    plan_map_tile_threads,
    plan_map_tile_run,   // a run's length there
    plan_map_tile_runs,  // for each thread; it divides that length
    plan_map_tile_places // the most that a tile's two sides may have in all
};

// With more, a thread of strided has one run and a tile is small, to save registers and memory.
enum { plan_map_few_tensors = 8 };
enum { plan_map_uncached_runs = 1 << 21 }; // of 16 bytes each

static inline bool plan_map_shape(const plan_kernel *kernel, const mslgen_view *views,
                                  bool with_outputs, plan_space *space, mslgen_dispatch *dispatch) {
    return plan_broadcast_all(kernel, views, with_outputs, false, space, dispatch);
}

// The output that sets the order of the axes. Threads must own whole bytes of a packed one.
static inline int plan_map_leader(const plan_kernel *kernel) {
    int leader = -1;
    for (int t = 0; t < kernel->tensor_count; t++)
        if (kernel->tensors[t].writes && (leader < 0 || kernel->tensors[t].bits < 8))
            leader = t;
    return leader;
}

// Returns whether every index fits 32 bits.
static inline bool plan_map_layout(const plan_kernel *kernel, const mslgen_view *views,
                                   const plan_space *space, plan_layout *layout,
                                   mslgen_dispatch *dispatch) {
    bool fits = plan_begin_layout(kernel, views, space, layout, dispatch);
    for (int axis = 0; axis < space->rank; axis++)
        plan_add_axis(kernel, space, axis, layout);
    plan_simplify(layout, kernel->tensor_count, plan_map_leader(kernel));
    return fits && layout->count < ((uint64_t)1 << 31) - 16; // a last thread looks past the end
}

// Whether a tensor can be moved in aligned packs, if the axes from `first` to `end` are taken as
// one and cut into runs of `lanes`. Only the layout's very last run may be short.
static inline bool plan_map_has_packs(const plan_layout *layout, int tensor, int first, int end,
                                      uint32_t lanes) {
    uint64_t run = 1, starts = layout->offsets[tensor];
    int past = first;
    while (past < end && layout->strides[past][tensor] == (int64_t)run)
        run *= (uint64_t)layout->sizes[past++];
    for (int axis = 0; axis < layout->rank; axis++)
        starts |= axis < first || axis >= past ? (uint64_t)layout->strides[axis][tensor] | run : 0;
    return starts % lanes == 0;
}

// Of the axes from `first`, one with that stride, or 0.
static inline int plan_map_find_axis(const plan_layout *layout, int tensor, int first,
                                     int64_t stride) {
    for (int axis = first; axis < layout->rank; axis++)
        if (layout->strides[axis][tensor] == stride)
            return axis;
    return 0;
}

// Whether every input repeats along some axis, so that a launch does little but store.
static inline bool plan_map_only_stores(const plan_kernel *kernel, const plan_layout *layout) {
    for (int t = 0; t < kernel->tensor_count; t++)
        if (kernel->tensors[t].reads && layout->strides[0][t] &&
            !plan_map_find_axis(layout, t, 1, 0))
            return false;
    return true;
}

// 0 if a tensor's runs are not packs. 2 for an output that is too large for a cache to keep, and
// would only push out the inputs, which are all read again and again. Otherwise 1.
static inline uint32_t plan_map_way(const plan_kernel *kernel, const plan_layout *layout,
                                    int tensor) {
    uint64_t lanes = kernel->tuning[plan_map_lanes], bits = kernel->tensors[tensor].bits;
    if (!plan_map_has_packs(layout, tensor, 0, layout->rank, (uint32_t)lanes))
        return 0;
    bool is_large = lanes * bits == 128 && layout->count / lanes >= plan_map_uncached_runs;
    return kernel->tensors[tensor].writes && is_large && plan_map_only_stores(kernel, layout) ? 2
                                                                                              : 1;
}

// For n * size up to 2^20, n / size is n * this >> 20.
static inline uint32_t plan_map_reciprocal(uint32_t size) { return (1u << 20) / size + 1; }

// An index is the sum of each axis's carry times the element's number over the axes from it
// outward, which takes no remainders. The axes from `split` are numbered apart from those before.
static inline int64_t plan_map_carry(const plan_layout *layout, int split, int axis, int tensor) {
    if (axis >= layout->rank)
        return 0;
    if (!axis || axis == split)
        return layout->strides[axis][tensor];
    return layout->strides[axis][tensor] -
           layout->sizes[axis - 1] * layout->strides[axis - 1][tensor];
}

// clang-format off
#define plan_map_flat_block(one) one("count", 4, layout.count, "elements in all")
#define plan_map_block(one, many, tensors, width, split)                                           \
    one("count", width, layout->count, "elements in all")                                          \
    one("rank", width, layout->rank, "axes in use, at least 1, innermost first")                   \
    one("size", width, layout->sizes[0], "of the first axis")                                      \
    many("magics", width, plan_most_rank - 1,                                                      \
         i < layout->rank ? plan_magic((uint64_t)layout->sizes[i], width) : 1,                     \
         "for each axis, floor(2^bits * (2^shift - size) / size) + 1")                             \
    many("shifts", width, plan_most_rank - 1,                                                      \
         i < layout->rank ? plan_shift((uint64_t)layout->sizes[i]) : 0, "ceil(log2(size))")        \
    many("offsets", width, tensors, layout->offsets[i],                                            \
         "of each tensor's first element, from its binding")                                       \
    many("carries", width, plan_most_rank * (tensors),                                             \
         plan_map_carry(layout, split, i / (tensors), i % (tensors)),                              \
         "for each axis and then each tensor, in two's complement: its stride, less the size "     \
         "times the stride of the axis before it on its side")
#define plan_map_walk_block(one, many, kernel, width)                                              \
    one("gap", width, steps * inner, "elements from each of a thread's runs to the next")          \
    many("gaps", width, plan_least((uint64_t)(kernel)->tensor_count, plan_map_few_tensors),        \
         (int64_t)steps * layout->strides[last][i], "what that adds to each tensor's index")       \
    one("width", 4, row, "the first size, or a run's length if that is less")                      \
    one("reciprocal", 4, plan_map_reciprocal(row), "floor(2^20 / width) + 1")                      \
    many("in_packs", 4, (kernel)->tensor_count, plan_map_way(kernel, layout, i),                   \
         "for each tensor, 1 if every whole run is one aligned access; 2 if it need not be cached")
// clang-format on

// Fills in the block of an entry that is neither flat nor tiled. Returns how many elements the
// threads' first runs cover.
static inline uint64_t plan_map_put(const plan_kernel *kernel, const plan_layout *layout, int entry,
                                    mslgen_dispatch *dispatch) {
    size_t width = entry == plan_map_wide ? 8 : 4;
    plan_map_block(plan_put_one, plan_put_many, kernel->tensor_count, width, 0);
    int last = layout->rank - 1;
    uint32_t lanes = kernel->tuning[plan_map_lanes];
    uint32_t row = (uint32_t)plan_least((uint64_t)layout->sizes[0], lanes);
    uint32_t runs = entry > plan_map_wide ? 1 : kernel->tuning[plan_map_runs];
    uint64_t inner = layout->count / (uint64_t)layout->sizes[last];
    uint64_t steps = plan_groups_of((uint64_t)layout->sizes[last], runs);
    // A thread's runs are whole steps of the last axis apart, so they cross rows at the same lanes.
    while (steps * inner % lanes && steps * inner < layout->count)
        steps++;
    plan_map_walk_block(plan_put_one, plan_put_many, kernel, width);
    return steps * inner;
}

// ---- Tiles --------------------------------------------------------------------------------------

// The axes are parted into two sides. The outputs lie along the first, and one tensor, the guide,
// along the second. Each side's axes are taken as one, and a tile is a rectangle of the two.
typedef struct plan_map_tile {
    int split;
    uint32_t lengths[2];
    uint32_t piece; // how far the guide goes straight on along the second side
    uint32_t in_packs;
    uint32_t room; // the most elements
    uint32_t extents[2], step, overlap;
} plan_map_tile;

// clang-format off
#define plan_map_tile_block(one, many, kernel)                                                     \
    one("split", 4, tile.split, "the first axis of the second side")                               \
    one("in_packs", 4, tile.in_packs, "2 if all runs are aligned; 1 if those of the first side")   \
    many("lengths", 4, 2, tile.lengths[i], "of each side: the product of its axes' sizes")         \
    many("extents", 4, 2, tile.extents[i], "of a tile, on each side, in whole runs")               \
    one("step", 4, tile.step, "from a tile to the next along the first side")                      \
    one("overlap", 4, tile.overlap, "how far a tile's own elements may go past that: 2^n - 1")     \
    many("bands", 4, 2, bands[i], "the groups go through bands of so many tiles on each side")     \
    many("band_magics", 4, 2, plan_magic(bands[i], 4), "as for axes")                             \
    many("band_shifts", 4, 2, plan_shift(bands[i]), "likewise")                                    \
    many("widths", 4, 2, widths[i], "for each side, the runs that start in a line")                \
    many("reciprocals", 4, 2, plan_map_reciprocal(widths[i]), "floor(2^20 / width) + 1")           \
    one("pitch", 4, pitch, "in runs, of a turned tile's lines in a group's memory")                \
    many("turns", 4, (kernel)->tensor_count, plan_map_turns(kernel, layout, tile.split, i),        \
         "for each tensor, 1 if it is loaded along the second side")
// clang-format on

static inline bool plan_map_turns(const plan_kernel *kernel, const plan_layout *layout, int axis,
                                  int tensor) {
    return !kernel->tensors[tensor].writes && layout->strides[axis][tensor] == 1 &&
           plan_magnitude(layout->strides[0][tensor]) > 1;
}

// The axis along which a tensor goes on in memory, where that is against the outputs' order, or 0.
// Either it is transposed, or it has short rows in another order, which share sectors of memory.
static inline int plan_map_inner_axis(const plan_layout *layout, int tensor) {
    int64_t stride = layout->strides[0][tensor], row = layout->sizes[0];
    if (stride == 1 && row <= 16 && plan_magnitude(layout->strides[1][tensor]) > row)
        return plan_map_find_axis(layout, tensor, 2, row);
    return plan_magnitude(stride) > 1 ? plan_map_find_axis(layout, tensor, 1, 1) : 0;
}

// Shares out the axes so that both the outputs and the guide go straight on for long. The outputs
// count for more, since short stores cost more than short loads.
static inline bool plan_map_find_sides(const plan_kernel *kernel, plan_layout *layout,
                                       plan_map_tile *tile) {
    int guide = 0, inner;
    while (!(inner = plan_map_inner_axis(layout, guide)))
        if (++guide == kernel->tensor_count)
            return false;
    uint64_t length = 1, best = 0;
    for (int split = 1; split <= inner; split++) {
        int64_t first = layout->strides[inner][guide], piece = 1;
        for (int axis; (axis = plan_map_find_axis(layout, guide, split, first * piece));)
            piece *= layout->sizes[axis];
        length *= (uint64_t)layout->sizes[split - 1];
        if (plan_least(4 * (uint64_t)piece, length) < best)
            break;
        best = plan_least(4 * (uint64_t)piece, length);
        tile->split = split;
        tile->lengths[0] = (uint32_t)length;
        tile->lengths[1] = (uint32_t)(layout->count / length);
        tile->piece = (uint32_t)piece;
    }
    // The second side goes in the guide's order, with strides that are not positive last.
    for (int axis = tile->split + 1; axis < layout->rank; axis++)
        for (int at = axis; at > tile->split && (uint64_t)layout->strides[at][guide] - 1 <
                                                    (uint64_t)layout->strides[at - 1][guide] - 1;
             at--)
            plan_swap_axes(layout, kernel->tensor_count, at, at - 1);
    return true;
}

// The size, a multiple of `unit` and at most `most`, that cuts a length into nearly equal parts.
static inline uint32_t plan_map_even(uint32_t length, uint32_t most, uint32_t unit) {
    uint64_t units = plan_groups_of(length, unit);
    return unit * (uint32_t)plan_groups_of(units, plan_groups_of(units, most / unit));
}

// The most that one side of a tile may have, beside the other.
static inline uint32_t plan_map_fit(const plan_kernel *kernel, const plan_map_tile *tile,
                                    uint32_t other) {
    uint64_t most = plan_least(tile->room / other, kernel->tuning[plan_map_tile_places] - other);
    return (uint32_t)(most - most % kernel->tuning[plan_map_tile_run]);
}

// A sector of memory that two groups write costs far more than one that two read. So a tile takes
// all of a short first side, and cuts a longer one between sectors, by an overlap if need be.
static inline void plan_map_shape_tile(const plan_kernel *kernel, const plan_layout *layout,
                                       plan_map_tile *tile) {
    int leader = plan_map_leader(kernel);
    uint32_t run = kernel->tuning[plan_map_tile_run], sector = 256u / kernel->tensors[leader].bits;
    bool is_aligned = plan_map_has_packs(layout, leader, 0, tile->split, sector);
    uint32_t height = 1u << plan_shift(tile->room) / 2;
    if (!(tile->in_packs && is_aligned) && tile->room / height < 16 * run)
        height /= 2;
    if (tile->piece < 8 * height)
        height = plan_map_even(tile->piece, height + run, run);
    uint32_t most = plan_map_fit(kernel, tile, height);
    if (tile->lengths[0] <= most ||
        (!is_aligned && tile->lengths[0] <= plan_map_fit(kernel, tile, 16))) {
        tile->extents[0] = tile->step = run * (uint32_t)plan_groups_of(tile->lengths[0], run);
    } else if (most < 2 * sector) {
        tile->extents[0] = tile->step = plan_map_even(tile->lengths[0], most, run);
    } else {
        uint32_t more = is_aligned ? 0 : tile->in_packs ? sector - run : sector;
        tile->step = plan_map_even(tile->lengths[0], most - more, sector);
        tile->extents[0] = tile->step + more;
        tile->overlap = more ? sector - 1 : 0;
    }
    most = plan_map_fit(kernel, tile, tile->extents[0]);
    tile->extents[1] = plan_map_even(tile->lengths[1], most, run);
}

static inline bool plan_map_tiles(const plan_kernel *kernel, const plan_layout *given,
                                  mslgen_dispatch *dispatch) {
    uint32_t threads = kernel->tuning[plan_map_tile_threads];
    uint32_t run = kernel->tuning[plan_map_tile_run];
    uint32_t lanes = run * kernel->tuning[plan_map_tile_runs];
    while (dispatch->most_threads && threads > dispatch->most_threads)
        threads /= 2;
    plan_layout sorted = *given, *layout = &sorted;
    plan_map_tile tile;
    memset(&tile, 0, sizeof tile);
    if (threads < 32 || !plan_map_find_sides(kernel, layout, &tile))
        return false;
    tile.in_packs = 2;
    for (int t = 0; t < kernel->tensor_count; t++) {
        uint32_t side = plan_map_turns(kernel, layout, tile.split, t);
        if (!plan_map_has_packs(layout, t, side ? tile.split : 0, side ? layout->rank : tile.split,
                                run))
            tile.in_packs = (uint32_t)plan_least(tile.in_packs, side);
    }
    // A few long streams are gathered well enough, and would leave much of a tile empty. So are
    // small matrices that are each transposed.
    bool has_streams = tile.lengths[0] < 2 * run && tile.piece >= 4 * run;
    bool has_matrices = tile.split == 1 && tile.piece == given->sizes[1] &&
                        tile.lengths[0] >= 2 * run &&
                        (uint64_t)tile.lengths[0] * tile.piece <= 1024;
    if (!plan_has(kernel, plan_map_tiled) || tile.lengths[1] < 2 * run ||
        (tile.in_packs < 2 && (has_streams || has_matrices)))
        return false;
    tile.room = threads * lanes;
    plan_map_shape_tile(kernel, layout, &tile);
    threads = tile.extents[0] * tile.extents[1] / lanes;

    // A band is narrow enough that what two of its rows both load is still in the cache.
    uint32_t columns = (uint32_t)plan_groups_of(tile.lengths[0], tile.step);
    const uint32_t bands[] = {plan_map_even(columns, 256, 1),
                              (uint32_t)plan_groups_of(tile.lengths[1], tile.extents[1])};
    uint64_t groups = plan_groups_of(columns, bands[0]) * bands[0] * bands[1];
    // No device takes 2^32 threads along one axis.
    if (groups * threads >> 32)
        return false;
    // The padding spreads a column over the memory's banks.
    uint32_t pitch = tile.extents[tile.in_packs == 2] / run;
    pitch += tile.in_packs < 2 && pitch % 4 == 0;
    const uint32_t widths[] = {tile.extents[0] / (tile.in_packs ? run : 1),
                               tile.extents[1] / (tile.in_packs == 2 ? run : 1)};
    plan_begin(kernel, plan_map_tiled, threads, groups, dispatch);
    plan_map_block(plan_put_one, plan_put_many, kernel->tensor_count, 4, tile.split);
    plan_map_tile_block(plan_put_one, plan_put_many, kernel);
    return plan_end(dispatch);
}

// ---- The choice of an entry ---------------------------------------------------------------------

// Whether each tensor can be read or written in whole packs, or is an input with one value a row.
static inline bool plan_map_broadcasts(const plan_kernel *kernel, const plan_layout *layout) {
    int64_t lanes = kernel->tuning[plan_map_lanes], part = lanes - 1;
    bool serves =
        layout->rank <= 3 && layout->sizes[0] >= lanes && !(layout->count & (uint64_t)part);
    for (int t = 0; t < kernel->tensor_count && serves; t++) {
        bool dense = true, aligned = !(layout->sizes[0] & part);
        int64_t run = 1;
        for (int axis = 0; axis < layout->rank; run *= layout->sizes[axis++]) {
            dense &= layout->strides[axis][t] == run;
            aligned &= axis ? !(layout->strides[axis][t] & part) : layout->strides[axis][t] == 1;
        }
        if (kernel->tensors[t].writes)
            serves = dense && !layout->offsets[t];
        else
            serves = !layout->strides[0][t] ||
                     ((dense || aligned) && !(layout->offsets[t] & (uint64_t)part));
    }
    return serves;
}

static inline int plan_map_entry(const plan_kernel *kernel, const plan_layout *layout) {
    bool flat = layout->rank == 1, repeats = false;
    bool per_row = kernel->tuning[plan_map_tile_threads] > 0;
    for (int t = 0; t < kernel->tensor_count; t++) {
        flat &= layout->strides[0][t] == 1 && layout->offsets[t] == 0;
        repeats |= layout->strides[0][t] == 0;
        per_row &= (layout->strides[0][t] == 0) == (t > 0 && kernel->tensors[t].reads);
    }
    if (flat && !(layout->count & (kernel->tuning[plan_map_lanes] - 1)) &&
        plan_has(kernel, plan_map_packs))
        return plan_map_packs;
    if (flat && plan_has(kernel, plan_map_flat))
        return plan_map_flat;
    // Stores alone need more bytes in flight than one run for each thread.
    if (kernel->tuning[plan_map_runs] > 2 && plan_has(kernel, plan_map_strided) &&
        plan_map_only_stores(kernel, layout))
        return plan_map_strided;
    static const int next[] = {0,
                               0,
                               plan_map_wide,
                               plan_map_wide,
                               plan_map_broadcast,
                               plan_map_strided,
                               0,
                               plan_map_broadcast};
    int entry = !plan_map_broadcasts(kernel, layout) ? plan_map_strided
                : !repeats                           ? plan_map_aligned
                : per_row                            ? plan_map_per_row
                                                     : plan_map_broadcast;
    return plan_pick(kernel, entry, next);
}

static inline bool plan_map(const plan_kernel *kernel, const mslgen_view *views,
                            mslgen_dispatch *dispatch) {
    plan_space space;
    plan_layout layout;
    if (dispatch->step || !plan_check(plan_map_shape, kernel, views, &space, dispatch) ||
        !space.row_count)
        return false;
    bool fits = plan_map_layout(kernel, views, &space, &layout, dispatch);
    if (fits && layout.rank > 1 && plan_map_tiles(kernel, &layout, dispatch))
        return true;

    int entry = fits ? plan_map_entry(kernel, &layout) : (int)plan_map_wide;
    uint32_t threads = kernel->tuning[plan_map_threads];
    if (dispatch->most_threads && dispatch->most_threads < threads)
        threads = dispatch->most_threads;
    uint64_t count = layout.count;
    plan_begin(kernel, entry, threads, 0, dispatch);
    if (entry <= plan_map_packs) {
        plan_map_flat_block(plan_put_one);
    } else {
        count = plan_map_put(kernel, &layout, entry, dispatch);
    }
    uint64_t groups = plan_groups_of(count, (uint64_t)threads * kernel->tuning[plan_map_lanes]);
    dispatch->groups[0] = (uint32_t)groups;
    return (entry != plan_map_wide || plan_spread(groups, dispatch)) && plan_end(dispatch);
}
