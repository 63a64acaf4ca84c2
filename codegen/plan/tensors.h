// The part of planning that every schedule shares: checking tensors, binding them and writing the
// parameter block. Generated headers carry this text, so it is C and C++ at once and stands alone.
#pragma once

#include "codegen/plan/dispatch.h"

#include <string.h>

enum { plan_most_rank = 8, plan_most_tensors = 40 };

// Counts and distances stay below this, so that sums of a few, in bits, cannot overflow.
#define plan_too_large ((int64_t)1 << 52)

typedef struct plan_tensor {
    uint8_t bits, reads, writes;
} plan_tensor;

typedef struct plan_kernel {
    int tensor_count;
    const plan_tensor *tensors;
    bool addressed; // buffers are pointers
    uint32_t scalar_bytes;
    uint32_t tuning[12]; // the schedule's own numbers
} plan_kernel;

typedef struct plan_shape {
    int rank;
    int64_t sizes[plan_most_rank];
} plan_shape;

// Where a tensor lies, in elements from its buffer.
typedef struct plan_extent {
    int64_t count, lowest, highest;
    int64_t strides[plan_most_rank];
} plan_extent;

static inline bool plan_fail(mslgen_dispatch *dispatch, int culprit, int other, const char *error) {
    dispatch->error = error;
    dispatch->culprits[0] = culprit;
    dispatch->culprits[1] = other;
    return false;
}

static inline int64_t plan_magnitude(int64_t value) {
    return value <= -plan_too_large ? plan_too_large : value < 0 ? -value : value;
}

// Of two numbers that are not negative. Stops at plan_too_large.
static inline int64_t plan_product(int64_t a, int64_t b) {
    return (a | b) >> 26 && b && a > plan_too_large / b ? plan_too_large : a * b;
}

static inline int64_t plan_floor_divide(int64_t number, int64_t divisor) {
    return number / divisor - (number % divisor < 0);
}

static inline uint64_t plan_groups_of(uint64_t count, uint64_t size) {
    return (count + size - 1) / size;
}

// ---- Checks -------------------------------------------------------------------------------------

static inline bool plan_check_shape(const mslgen_view *views, int tensor,
                                    mslgen_dispatch *dispatch) {
    const mslgen_view *view = &views[tensor];
    if (view->rank < 0 || view->rank > plan_most_rank)
        return plan_fail(dispatch, tensor, -1, "the rank must be from 0 to 8");
    if (view->rank && !view->shape)
        return plan_fail(dispatch, tensor, -1, "the shape is NULL");
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] < 0)
            return plan_fail(dispatch, tensor, -1, "a size is negative");
    return true;
}

// Widens `shape` by one tensor's, as NumPy does. `owners` has the tensor that gave each size.
// Both count their axes from the last.
static inline bool plan_broadcast(plan_shape *shape, int *owners, const int64_t *sizes, int rank,
                                  int tensor, mslgen_dispatch *dispatch) {
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = sizes[rank - 1 - axis];
        if (axis >= shape->rank || shape->sizes[axis] == 1) {
            shape->sizes[axis] = size;
            owners[axis] = tensor;
        } else if (size != 1 && size != shape->sizes[axis]) {
            return plan_fail(dispatch, owners[axis], tensor, "the shapes do not broadcast");
        }
    }
    shape->rank = rank > shape->rank ? rank : shape->rank;
    return true;
}

// The broadcast shape of the inputs, and of the outputs too if asked, last axis first.
static inline bool plan_full_shape(const plan_kernel *kernel, const mslgen_view *views,
                                   bool with_outputs, plan_shape *shape,
                                   mslgen_dispatch *dispatch) {
    int owners[plan_most_rank];
    shape->rank = 0;
    for (int t = 0; t < kernel->tensor_count; t++)
        if ((with_outputs || kernel->tensors[t].reads) &&
            !(plan_check_shape(views, t, dispatch) &&
              plan_broadcast(shape, owners, views[t].shape, views[t].rank, t, dispatch)))
            return false;
    for (int t = 0; t < kernel->tensor_count; t++) {
        if (!kernel->tensors[t].writes || !(with_outputs || kernel->tensors[t].reads))
            continue;
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->sizes[axis] !=
                (axis < views[t].rank ? views[t].shape[views[t].rank - 1 - axis] : 1))
                return plan_fail(dispatch, t, owners[axis],
                                 "a tensor that is written must have the broadcast shape");
    }
    return true;
}

// A tensor, and any that holds a scale for each block of its last axis.
typedef struct plan_operand {
    int values, scales, block; // 0 for a block if there are no scales
} plan_operand;

static inline plan_operand plan_operand_of(uint32_t code) {
    plan_operand operand = {(int)(code & 255), (int)(code >> 8 & 255), (int)(code >> 16)};
    return operand;
}

static inline bool plan_check_scales(const mslgen_view *views, plan_operand operand,
                                     mslgen_dispatch *dispatch) {
    const mslgen_view *values = &views[operand.values], *scales = &views[operand.scales];
    if (!plan_check_shape(views, operand.values, dispatch) ||
        !plan_check_shape(views, operand.scales, dispatch))
        return false;
    int last = values->rank - 1;
    bool fits = last >= 0 && scales->rank == values->rank &&
                values->shape[last] % operand.block == 0 &&
                values->shape[last] / operand.block == scales->shape[last];
    for (int axis = 0; fits && axis < last; axis++)
        fits = values->shape[axis] == scales->shape[axis];
    return fits || plan_fail(dispatch, operand.values, operand.scales,
                             operand.block == 32
                                 ? "block scaling takes [.., K] and f8e8m0 scales of [.., K / 32], "
                                   "where K is a multiple of 32"
                                 : "block scaling takes [.., K] and f8e4m3 scales of [.., K / 16], "
                                   "where K is a multiple of 16");
}

// Whether two elements may share a place: each axis must step over all those that step less.
static inline bool plan_overlaps_itself(const mslgen_view *view) {
    for (int axis = 0; axis < view->rank && view->strides; axis++) {
        int64_t step = plan_magnitude(view->strides[axis]), covered = 0;
        for (int inner = 0; inner < view->rank; inner++) {
            int64_t inner_step = plan_magnitude(view->strides[inner]);
            if (inner != axis && inner_step <= step)
                covered += plan_product(view->shape[inner] - 1, inner_step);
        }
        if (view->shape[axis] > 1 && step <= covered)
            return true;
    }
    return false;
}

// Returns whether the view is row-major and contiguous.
static inline bool plan_measure(const mslgen_view *view, plan_extent *extent) {
    bool contiguous = true;
    extent->count = 1;
    extent->lowest = extent->highest =
        plan_magnitude(view->offset) < plan_too_large ? view->offset : plan_too_large;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        int64_t size = view->shape[axis];
        int64_t stride = size < 2 ? 0 : view->strides ? view->strides[axis] : extent->count;
        int64_t reach = size < 2 ? 0 : plan_product(size - 1, plan_magnitude(stride));
        *(stride < 0 ? &extent->lowest : &extent->highest) += stride < 0 ? -reach : reach;
        contiguous &= size < 2 || stride == extent->count;
        extent->strides[axis] = stride;
        extent->count = plan_product(extent->count, size);
    }
    return contiguous;
}

static inline int64_t plan_first_byte(const plan_extent *extent, int bits) {
    return plan_floor_divide(extent->lowest * bits, 8);
}

static inline int64_t plan_end_byte(const plan_extent *extent, int bits) {
    return plan_floor_divide((extent->highest + 1) * bits + 7, 8);
}

static inline const char *plan_fault(const plan_kernel *kernel, plan_tensor tensor,
                                     const mslgen_view *view, plan_extent *extent) {
    bool contiguous = plan_measure(view, extent);
    if (!extent->count)
        return NULL;
    if (extent->count >= plan_too_large || extent->highest >= plan_too_large ||
        extent->lowest <= -plan_too_large)
        return "the view spans more than 2^52 elements";
    if (!view->buffer)
        return "the view has elements, but its buffer is missing or empty";
    if (((view->size || !kernel->addressed) && extent->lowest < 0) ||
        (view->size && (uint64_t)plan_end_byte(extent, tensor.bits) > view->size))
        return "the view leaves its buffer";
    if (kernel->addressed && tensor.bits > 8 && (uintptr_t)view->buffer & (tensor.bits / 8 - 1))
        return "the buffer is not aligned to the size of an element";
    if (tensor.writes && plan_overlaps_itself(view))
        return "an output may not overlap itself; to update a tensor in place, declare it inout";
    if (tensor.writes && tensor.bits < 8 &&
        (!contiguous || view->offset * tensor.bits % 8 || extent->count * tensor.bits % 8))
        return "an output of 4- or 6-bit elements must be contiguous and fill whole bytes";
    return NULL;
}

// Checks everything but how the shapes relate, which plan_check_shape has passed one by one.
static inline bool plan_check_tensors(const plan_kernel *kernel, const mslgen_view *views,
                                      plan_extent *extents, mslgen_dispatch *dispatch) {
    uint64_t firsts[plan_most_tensors], ends[plan_most_tensors];
    for (int t = 0; t < kernel->tensor_count; t++) {
        plan_tensor tensor = kernel->tensors[t];
        const char *fault = plan_fault(kernel, tensor, &views[t], &extents[t]);
        if (fault)
            return plan_fail(dispatch, t, -1, fault);
        uint64_t base = kernel->addressed ? (uintptr_t)views[t].buffer : 0;
        firsts[t] = ends[t] = 0;
        if (extents[t].count) {
            firsts[t] = base + (uint64_t)plan_first_byte(&extents[t], tensor.bits);
            ends[t] = base + (uint64_t)plan_end_byte(&extents[t], tensor.bits);
        }
        for (int other = 0; other < t; other++)
            if ((tensor.writes || kernel->tensors[other].writes) &&
                (kernel->addressed || views[t].buffer == views[other].buffer) &&
                firsts[t] < ends[other] && firsts[other] < ends[t])
                return plan_fail(dispatch, other, t,
                                 "an output overlaps another tensor; to update a tensor in place, "
                                 "declare it inout");
    }
    return true;
}

// ---- Bindings and the parameter block -----------------------------------------------------------

// Binds a tensor at a multiple of 16 bytes, at or before its lowest element, so that no index is
// negative. Returns the index of element (0, ..., 0) from there.
static inline uint64_t plan_bind(const plan_kernel *kernel, const mslgen_view *views, int tensor,
                                 const plan_extent *extent, mslgen_dispatch *dispatch) {
    int bits = kernel->tensors[tensor].bits;
    // The fewest elements that fill whole bytes.
    int64_t run = bits == 6 ? 4 : bits == 4 ? 2 : 1, run_bytes = run * bits / 8;
    int64_t runs = run == 1 ? extent->lowest : plan_floor_divide(extent->lowest, run);
    uint64_t base = kernel->addressed ? (uintptr_t)views[tensor].buffer : 0;
    while (extent->count && (base + (uint64_t)(runs * run_bytes)) % 16)
        runs--;
    base += extent->count ? (uint64_t)(runs * run_bytes) : 0;
    dispatch->buffers[tensor] = kernel->addressed ? (void *)(uintptr_t)base : views[tensor].buffer;
    dispatch->offsets[tensor] = kernel->addressed ? 0 : base;
    return (uint64_t)views[tensor].offset - (uint64_t)(runs * run);
}

// Starts a dispatch, whose block has only the scalars so far.
static inline void plan_begin(const plan_kernel *kernel, int entry, uint32_t threads,
                              uint64_t groups, mslgen_dispatch *dispatch) {
    dispatch->step++;
    dispatch->entry = entry;
    dispatch->threads = threads;
    dispatch->groups[0] = (uint32_t)groups;
    dispatch->groups[1] = dispatch->groups[2] = 1;
    dispatch->tensor_count = (size_t)kernel->tensor_count;
    dispatch->block_size = kernel->scalar_bytes;
    dispatch->scratch_size = 0;
}

// Appends a field of 4 or 8 bytes to the block, at its natural alignment.
static inline void plan_put(mslgen_dispatch *dispatch, size_t width, uint64_t value) {
    size_t at = (dispatch->block_size + width - 1) & (0 - width);
    uint32_t low = (uint32_t)value;
    if (width == 4)
        memcpy((char *)dispatch->block + at, &low, 4);
    else
        memcpy((char *)dispatch->block + at, &value, 8);
    dispatch->block_size = at + width;
}

// Ends the block, which is padded as a struct would be. Returns true.
static inline bool plan_end(mslgen_dispatch *dispatch) {
    while (dispatch->block_size % 8)
        ((char *)dispatch->block)[dispatch->block_size++] = 0;
    return true;
}

// For n below 2^(8 * width - 1), n / size is (mulhi(n, magic) + n) >> shift.
static inline uint64_t plan_shift(uint64_t size) {
    uint64_t shift = 0;
    while (((uint64_t)1 << shift) < size)
        shift++;
    return shift;
}

static inline uint64_t plan_magic(uint64_t size, size_t width) {
    uint64_t rest = ((uint64_t)1 << plan_shift(size)) - size, magic = 0;
    if (width == 4)
        return rest ? (rest << 32) / size + 1 : 1;
    for (int bit = 0; bit < 64; bit++) {
        rest *= 2;
        magic = 2 * magic + (rest >= size);
        rest -= rest >= size ? size : 0;
    }
    return magic + 1;
}

// ---- Layouts ------------------------------------------------------------------------------------

// The space that a kernel steps through, innermost axis first.
typedef struct plan_layout {
    int rank;
    uint64_t count;
    int64_t sizes[plan_most_rank];
    // A matrix product steps through up to four of its tensors a second way, as its operands.
    int64_t strides[plan_most_rank][plan_most_tensors + 4];
    uint64_t offsets[plan_most_tensors + 4];
} plan_layout;

static inline void plan_swap_axes(plan_layout *layout, int tensor_count, int a, int b) {
    int64_t size = layout->sizes[a];
    layout->sizes[a] = layout->sizes[b];
    layout->sizes[b] = size;
    for (int t = 0; t < tensor_count; t++) {
        int64_t stride = layout->strides[a][t];
        layout->strides[a][t] = layout->strides[b][t];
        layout->strides[b][t] = stride;
    }
}

// Merges neighbouring axes that every tensor steps through as one. At least one axis is left.
static inline void plan_merge_axes(plan_layout *layout, int tensor_count) {
    int kept = 0;
    for (int axis = 1; axis < layout->rank; axis++) {
        bool merges = true;
        for (int t = 0; t < tensor_count; t++)
            merges &= layout->strides[axis][t] == layout->strides[kept][t] * layout->sizes[kept];
        if (merges)
            layout->sizes[kept] *= layout->sizes[axis];
        else
            plan_swap_axes(layout, tensor_count, ++kept, axis);
    }
    if (!layout->rank) {
        layout->sizes[0] = 1;
        for (int t = 0; t < tensor_count; t++)
            layout->strides[0][t] = 1;
    }
    layout->rank = kept + 1;
}

// Orders the axes as tensor `leader` has them in memory, and merges them.
static inline void plan_simplify(plan_layout *layout, int tensor_count, int leader) {
    for (int axis = 1; axis < layout->rank; axis++)
        for (int at = axis; at > 0 && plan_magnitude(layout->strides[at][leader]) <
                                          plan_magnitude(layout->strides[at - 1][leader]);
             at--)
            plan_swap_axes(layout, tensor_count, at, at - 1);
    plan_merge_axes(layout, tensor_count);
}

// Writes the fields that mslgen_locate reads. `divisors` are the sizes, but for a tiled entry.
static inline void plan_put_layout(const plan_layout *layout, const int64_t *divisors,
                                   int tensor_count, size_t width, mslgen_dispatch *dispatch) {
    int rank = layout->rank;
    plan_put(dispatch, width, layout->count);
    plan_put(dispatch, width, (uint64_t)rank);
    for (int axis = 0; axis < plan_most_rank; axis++)
        plan_put(dispatch, width, axis < rank ? (uint64_t)layout->sizes[axis] : 1);
    for (int axis = 0; axis < plan_most_rank; axis++)
        plan_put(dispatch, width, axis < rank ? plan_magic((uint64_t)divisors[axis], width) : 1);
    for (int axis = 0; axis < plan_most_rank; axis++)
        plan_put(dispatch, width, axis < rank ? plan_shift((uint64_t)divisors[axis]) : 0);
    for (int t = 0; t < tensor_count; t++)
        plan_put(dispatch, width, layout->offsets[t]);
    for (int axis = 0; axis < plan_most_rank; axis++)
        for (int t = 0; t < tensor_count; t++)
            plan_put(dispatch, width, axis < rank ? (uint64_t)layout->strides[axis][t] : 0);
}
