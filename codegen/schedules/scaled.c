// Elementwise kernels with block-scaled tensors. Lowering makes `scaled` a product and the planner
// repeats each scale along its block, so the entries are those of the map schedule.
#include "codegen/plan/scaled.h"
#include "codegen/schedules/operands.h"

static const char planner[] = {
#include "codegen/plan/scaled.h.inc"
};

static const char map_planner[] = {
#include "codegen/plan/map.h.inc"
};

static uint32_t tensor_of(const Kernel *kernel, NodeId id) {
    return (uint32_t)tensor_number(kernel, node_at(&kernel->graph, id).detail);
}

uint32_t operand_code(const Kernel *kernel, NodeId id) {
    Node node = node_at(&kernel->graph, id);
    if (node.op != OP_SCALED)
        return tensor_of(kernel, id);
    return tensor_of(kernel, node.args[0]) | tensor_of(kernel, node.args[1]) << 8 |
           (uint32_t)scale_block(node_type(&kernel->graph, node.args[1])) << 16;
}

mslgen_shape outer_axis_first(const plan_shape *shape) {
    mslgen_shape result = {shape->rank};
    for (int axis = 0; axis < shape->rank; axis++)
        result.sizes[axis] = shape->sizes[shape->rank - 1 - axis];
    return result;
}

static void describe(Arena *arena, const Kernel *kernel, plan_kernel *plan) {
    const bool *elementwise = find_elementwise(arena, kernel);
    bool *is_element = NEW(arena, bool, kernel->graph.nodes.count);
    size_t count = 0;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        if (elementwise[id] && node_at(&kernel->graph, id).op == OP_SCALED)
            is_element[node_at(&kernel->graph, id).args[0]] = true;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node node = node_at(&kernel->graph, id);
        if (!elementwise[id] || node.op != OP_SCALED)
            continue;
        if (elementwise[node.args[1]] || is_element[node.args[1]])
            arena_fail(arena, MSLGEN_INVALID_SOURCE,
                       "'%s' holds block scales, so it cannot also be read element by element; "
                       "pass it twice, or split the kernel",
                       kernel->params[node_at(&kernel->graph, node.args[1]).detail].info.name);
        if (count == plan_scaled_most_operands)
            arena_fail(arena, MSLGEN_INVALID_SOURCE,
                       "more than the limit of %d scaled tensors; split the kernel",
                       plan_scaled_most_operands);
        plan->tuning[plan_scaled_operands + count++] = operand_code(kernel, id);
    }
}

static void emit(const Scope *scope, Emitted *emitted) { map_schedule.emit(scope, emitted); }

static bool check(const plan_kernel *kernel, const mslgen_view *views, mslgen_dispatch *dispatch) {
    plan_shape shape;
    plan_extent extents[plan_most_tensors];
    return plan_scaled_check(kernel, views, &shape, extents, dispatch);
}

static bool output_shape(const plan_kernel *kernel, const mslgen_view *views, int tensor,
                         mslgen_shape *shape, mslgen_dispatch *dispatch) {
    (void)tensor;
    plan_shape reversed;
    if (!plan_scaled_shape(kernel, views, false, &reversed, dispatch))
        return false;
    *shape = outer_axis_first(&reversed);
    return true;
}

const Schedule scaled_schedule = {"scaled", planner,      emit,     plan_scaled,
                                  check,    output_shape, describe, map_planner};
