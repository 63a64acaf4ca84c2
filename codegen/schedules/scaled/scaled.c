// Elementwise kernels with block-scaled tensors. Lowering makes `scaled` a product and the planner
// repeats each scale along its block, so the entries are those of the map schedule.
#include "codegen/schedule.h"

#include "codegen/schedules/map/map.tmpl.str"
#include "codegen/schedules/map/tiled.tmpl.str"
#include "codegen/schedules/rows/runs.tmpl.str"
#include "codegen/schedules/scaled/plan.h"

#include "codegen/schedules/scaled/plan.h.str"

static void describe(Arena *arena, const Kernel *kernel, plan_kernel *plan, plan_tensor *tensors) {
    (void)plan, (void)tensors;
    const uint32_t *elementwise = find_elementwise(kernel);
    bool *is_element = NEW(kernel->graph.arena, bool, kernel->graph.nodes.count);
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        if (elementwise[id] && node_at(&kernel->graph, id).op == OP_SCALED)
            is_element[node_at(&kernel->graph, id).args[0]] = true;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node node = node_at(&kernel->graph, id);
        if (!elementwise[id] || node.op != OP_SCALED)
            continue;
        if (elementwise[node.args[1]] || is_element[node.args[1]])
            source_fail(arena, kernel->source, node.at, MSLGEN_INVALID_SOURCE,
                        "'%s' holds block scales, so it cannot also be read element by element; "
                        "pass it twice, or split the kernel",
                        kernel->params[node_at(&kernel->graph, node.args[1]).param].info.name);
    }
}

const Schedule scaled_schedule = {"scaled",    plan_h,
                                  emit_map,    plan_scaled_shape,
                                  plan_scaled, {map_tmpl, tiled_tmpl, runs_tmpl},
                                  describe,    &map_schedule};
