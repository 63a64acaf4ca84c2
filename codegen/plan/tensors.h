// What every planner knows of its tensors, and the rules for their shapes. Generated headers carry
// the text of this folder, so it is C and C++ at once and stands alone.
#pragma once

#include "codegen/plan/dispatch.h"

#include <string.h>

enum { plan_most_rank = 8, plan_most_tensors = 40, plan_most_entries = 18 };

// Counts and distances stay below this, so that sums of a few, in bits, cannot overflow.
#define plan_too_large ((int64_t)1 << 52)

typedef struct plan_tensor {
    uint8_t bits, reads, writes;
    uint8_t reduced;      // it is written once for each row
    uint8_t only_operand; // of a matrix product or a reduction, and not read element by element
    uint8_t parts;        // where a kernel with a matmul reads it
    uint8_t block;        // if it holds scales, the elements that share each
    uint64_t scales;      // the set of the tensors that scale it
} plan_tensor;

enum { plan_in_left = 1, plan_in_right = 2, plan_in_right_t = 4, plan_in_result = 8 };

// What it takes for a reduction or a sort to see its own operand in a row that repeats it.
enum {
    plan_takes_any_repeats,
    plan_takes_whole_repeats, // of all the operand, one after another
    plan_takes_equal_repeats, // of an operand that has one element
    plan_takes_no_repeats
};

// Reductions or sorts whose operands are made from the same tensors.
typedef struct plan_reduction {
    uint64_t varies, tensors; // as sets: those that vary along its row, and all of them
    int takes;
    int own_row; // which of the block's `lasts` is its, or -1
    const char *refusal;
} plan_reduction;

typedef struct plan_kernel {
    int tensor_count;
    const plan_tensor *tensors;
    bool addressed; // buffers are pointers
    uint32_t scalar_bytes;
    uint32_t tuning[38]; // the schedule's own numbers
    int reduction_count;
    const plan_reduction *reductions;
    const char *const *absent; // for each entry that was left out, the refusal; NULL if none was
    // For a kernel that names its axes. Its schedule's planner is given the space, already checked.
    bool numbers_rows; // its pieces take the number of a row, not of an element
    const struct plan_naming *naming;
    const struct plan_space *space;
} plan_kernel;

// Where a tensor lies, in elements from its buffer.
typedef struct plan_extent {
    int64_t count, lowest, highest;
    int64_t strides[plan_most_rank];
    int rank;
} plan_extent;

// What a launch covers. Axes are counted from the last.
typedef struct plan_space {
    int rank;
    int64_t sizes[plan_most_rank];
    int first_axis, end_axis; // a row runs along those between; there may be none
    uint64_t length, row_count;
    plan_extent extents[plan_most_tensors];
    int axes[plan_most_rank];     // with named axes: which each is
    bool has_runs, has_long_runs; // it meets their conditions
    bool has_small_axes;          // all are below 2^31
} plan_space;

// A schedule's rule for shapes: fills in all but the extents, from the inputs and, if asked, from
// the outputs too.
typedef bool plan_shaper(const plan_kernel *kernel, const mslgen_view *views, bool with_outputs,
                         plan_space *space, mslgen_dispatch *dispatch);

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

static inline uint64_t plan_least(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t plan_larger(uint64_t a, uint64_t b) { return a > b ? a : b; }

// ---- Shapes -------------------------------------------------------------------------------------

static inline int64_t plan_size(const mslgen_view *view, int axis) {
    return axis < view->rank ? view->shape[view->rank - 1 - axis] : 1;
}

static inline bool plan_is_in_row(const plan_space *space, int axis) {
    return axis >= space->first_axis && axis < space->end_axis;
}

static inline int64_t plan_written_size(plan_tensor tensor, const plan_space *space, int axis) {
    return tensor.reduced && plan_is_in_row(space, axis) ? 1 : space->sizes[axis];
}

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

// Widens the space by one tensor's shape, as NumPy does. `owners` has the tensor that gave each
// size.
static inline bool plan_broadcast(plan_space *space, int *owners, const int64_t *sizes, int rank,
                                  int tensor, mslgen_dispatch *dispatch) {
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = sizes[rank - 1 - axis];
        if (axis >= space->rank || space->sizes[axis] == 1) {
            space->sizes[axis] = size;
            owners[axis] = tensor;
        } else if (size != 1 && size != space->sizes[axis]) {
            return plan_fail(dispatch, owners[axis], tensor, "the shapes do not broadcast");
        }
    }
    space->rank = rank > space->rank ? rank : space->rank;
    return true;
}

// Finds the axes of a row, if the kernel has rows, and counts the elements.
static inline bool plan_find_rows(plan_space *space, bool has_rows, mslgen_dispatch *dispatch) {
    int rank = space->rank ? space->rank : 1;
    int given = has_rows && dispatch->has_axis && !dispatch->all_axes ? dispatch->axis : -1;
    if (given < -rank || given >= rank)
        return plan_fail(dispatch, -1, -1, "the axis is out of range for the tensors' rank");
    space->first_axis = given < 0 ? -1 - given : rank - 1 - given;
    space->end_axis = !has_rows ? 0 : dispatch->all_axes ? rank : space->first_axis + 1;
    space->length = space->row_count = 1;
    for (int axis = 0; axis < space->rank; axis++) {
        uint64_t *count = plan_is_in_row(space, axis) ? &space->length : &space->row_count;
        *count = (uint64_t)plan_product((int64_t)*count, space->sizes[axis]);
    }
    return true;
}

// How much of a row is a reduction's own operand, before other tensors repeat it. Returns false if
// the reduction cannot see that.
static inline bool plan_own_row(const plan_kernel *kernel, const plan_reduction *reduction,
                                const mslgen_view *views, const plan_space *space,
                                const mslgen_dispatch *dispatch, uint64_t *length) {
    int rank = 0;
    for (int t = 0; t < kernel->tensor_count; t++)
        rank = reduction->tensors >> t & 1 && views[t].rank > rank ? views[t].rank : rank;
    bool repeats = false, is_whole = true, is_lost = false;
    *length = 1;
    for (int axis = space->first_axis; axis < space->end_axis && axis < space->rank; axis++) {
        bool varies = false;
        for (int t = 0; t < kernel->tensor_count; t++)
            varies |= reduction->varies >> t & 1 && plan_size(&views[t], axis) != 1;
        is_whole &= !(varies && repeats);
        repeats |= !varies && space->sizes[axis] != 1;
        *length = (uint64_t)plan_product((int64_t)*length, varies ? space->sizes[axis] : 1);
    }
    for (int t = 0; t < kernel->tensor_count; t++)
        is_lost |= kernel->tensors[t].reduced && *length && !space->length;
    // An axis that is counted from the first would be another one in an operand of lower rank.
    if (is_lost || (dispatch->has_axis && !dispatch->all_axes && dispatch->axis >= 0 &&
                    dispatch->axis < rank && rank < space->rank))
        return false;
    if (!repeats || !space->length || reduction->takes == plan_takes_any_repeats)
        return true;
    return reduction->takes == plan_takes_whole_repeats
               ? is_whole && space->length <= (uint64_t)1 << 32
               : reduction->takes == plan_takes_equal_repeats && *length == 1;
}

static inline bool plan_check_own_rows(const plan_kernel *kernel, const mslgen_view *views,
                                       const plan_space *space, mslgen_dispatch *dispatch) {
    for (int i = 0; i < kernel->reduction_count && space->row_count; i++) {
        const plan_reduction *reduction = &kernel->reductions[i];
        uint64_t length;
        int first = 0;
        if (plan_own_row(kernel, reduction, views, space, dispatch, &length))
            continue;
        while (first + 1 < kernel->tensor_count && !(reduction->tensors >> first & 1))
            first++;
        return plan_fail(dispatch, reduction->tensors ? first : -1, -1, reduction->refusal);
    }
    return true;
}

// Of two tensors that do not broadcast, names a reduction that alone reads one. Returns false.
static inline bool plan_blame_reduction(const plan_kernel *kernel, mslgen_dispatch *dispatch) {
    for (int i = 0; i < 2 * kernel->reduction_count; i++) {
        const plan_reduction *reduction = &kernel->reductions[i / 2];
        int own = dispatch->culprits[i % 2], other = dispatch->culprits[!(i % 2)];
        if (kernel->tensors[own].only_operand && reduction->varies >> own & 1 &&
            !(reduction->varies >> other & 1) && kernel->tensors[other].reads)
            dispatch->error = reduction->refusal;
    }
    return false;
}

// The rule where all the tensors broadcast together.
static inline bool plan_broadcast_all(const plan_kernel *kernel, const mslgen_view *views,
                                      bool with_outputs, bool has_rows, plan_space *space,
                                      mslgen_dispatch *dispatch) {
    int owners[plan_most_rank];
    if (kernel->space)
        return true;
    space->rank = 0;
    for (int t = 0; t < kernel->tensor_count; t++) {
        if (!with_outputs && !kernel->tensors[t].reads)
            continue;
        if (!plan_check_shape(views, t, dispatch))
            return false;
        if (!plan_broadcast(space, owners, views[t].shape, views[t].rank, t, dispatch))
            return plan_blame_reduction(kernel, dispatch);
    }
    if (!plan_find_rows(space, has_rows, dispatch))
        return false;
    for (int t = 0; t < kernel->tensor_count; t++) {
        plan_tensor tensor = kernel->tensors[t];
        if (!tensor.writes || !(with_outputs || tensor.reads))
            continue;
        for (int axis = 0; axis < space->rank; axis++)
            if (plan_size(&views[t], axis) != plan_written_size(tensor, space, axis))
                return plan_fail(dispatch, t, owners[axis] == t ? -1 : owners[axis],
                                 tensor.reduced
                                     ? "a reduced output must have size 1 on the reduced axis, "
                                       "and the broadcast size on the others"
                                     : "a tensor that is written must have the broadcast shape");
    }
    return plan_check_own_rows(kernel, views, space, dispatch);
}

// Writes the sizes that a tensor must have, from the inputs alone. Returns its rank, or -1.
static inline int plan_output_shape(plan_shaper *shaper, const plan_kernel *kernel,
                                    const mslgen_view *views, int tensor, int64_t *shape,
                                    mslgen_dispatch *dispatch) {
    plan_space space;
    if (!shaper(kernel, views, false, &space, dispatch))
        return -1;
    for (int axis = 0; axis < space.rank; axis++)
        shape[space.rank - 1 - axis] = plan_written_size(kernel->tensors[tensor], &space, axis);
    return space.rank;
}
