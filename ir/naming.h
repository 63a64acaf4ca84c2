// What a kernel that names its axes knows of them.
#pragma once

#include "ir/base/limits.h"
#include "ir/graph.h"

typedef uint32_t AxisSet; // a bit for each, and one for all the batch axes

#define AXIS_BIT(axis) ((AxisSet)1 << (axis))
#define BATCH_AXES AXIS_BIT(MOST_AXES)

// A tensor's own axes.
typedef struct Shape {
    uint8_t rank, axes[MSLGEN_MAX_RANK]; // past any batch axes
    bool has_batch;
} Shape;

// What a launch settles. The operands are those of an OP_KNOWN's `access`.
typedef enum Known {
    KNOWN_SIZE,   // of an axis
    KNOWN_SPAN,   // likewise, but 1 if the phase at hand does not run along it
    KNOWN_PHASE,  // from 0
    KNOWN_STRIDE, // of a tensor, along its axis number `place`
    KNOWN_OFFSET, // of a tensor's first element, from its binding
    KNOWN_ENDS,   // the bits of the offsets where its memory starts and stops, together
    KNOWN_STEPS,  // likewise, those of its offset and of its strides but the last
} Known;

typedef struct Axis {
    const char *name; // a number, for one that is only a size
    NodeId formula;   // that gives its size, or 0
    bool is_counted;  // its index or its size is a value, and so must fit i32
} Axis;

typedef struct Naming {
    Axis axes[MOST_AXES + 1]; // the last stands for the batch
    int axis_count;
    AxisSet single; // those that are written as the number 1
    // What a planner works out, from constants, scalars and knowns. The axes' formulas come first.
    Graph formulas;
    NodeId first_later_formula;
    // What reductions and sorts run along, from the outermost.
    uint8_t row_axes[MOST_AXES];
    int row_rank;
    AxisSet rows;
    // It was made for a matmul, whose rule for shapes holds: every subscript is in range, and a
    // tensor repeats along an axis that it lacks or has with size 1.
    bool stretches;

    // From place_effects. A launch runs each phase in turn, for every index of that one's axes.
    AxisSet phases[MOST_PHASES];
    int phase_count;
    uint8_t order[MOST_AXES]; // of the axes of all phases, from the innermost
    int rank;
    AxisSet walked;  // the axes whose indices are always below their sizes
    bool is_indexed; // it has subscripts, or an index or a size as a value

    // From find_product, for the left operand and the right one.
    AxisSet factors[2];
    bool is_computed[2];
    bool unpacks;   // the right one, so it has long runs
    bool has_parts; // from split: those give their elements' scales apart
} Naming;

static inline AxisSet axes_of(const Naming *naming, Shape shape) {
    AxisSet set = shape.has_batch ? BATCH_AXES : 0;
    for (int i = 0; i < shape.rank; i++)
        set |= AXIS_BIT(shape.axes[i]);
    return set & ~naming->single;
}

// The name of the first of a set.
static inline const char *axis_name(const Naming *naming, AxisSet set) {
    return set == BATCH_AXES ? "..." : naming->axes[__builtin_ctz(set)].name;
}

// Whether a planner can compute the node, given its operands.
bool is_formula_op(const Graph *graph, Node node);
// Negative unless it is a constant that fits i32. The planner sees to any other.
int64_t fixed_size(const Naming *naming, int axis);

// ---- Places -------------------------------------------------------------------------------------

// The subscript that stands for a tensor's own axis. It is a u64, as that may pass 2^31.
NodeId own_index(Graph *graph, int axis);
// An element of parameter `tensor`, which counts as out of range unless `guard` holds.
NodeId graph_place(Graph *graph, size_t tensor, NodeId guard, const NodeId *subscripts, int count);
NodeId own_place(Graph *graph, size_t tensor, NodeId guard, Shape shape);
// Returns the count, and the guard in *guard unless that is NULL.
int subscripts_of(const Graph *graph, NodeId place, NodeId subscripts[MSLGEN_MAX_RANK],
                  NodeId *guard);
bool is_own_place(const Graph *graph, NodeId place, Shape shape);
