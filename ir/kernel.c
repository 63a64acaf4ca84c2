#include "ir/kernel.h"

#include <string.h>

int tensor_number(const Kernel *kernel, size_t param) {
    int number = 0;
    for (size_t i = 0; i < param; i++)
        number += is_tensor(&kernel->params[i]);
    return number;
}

const Param *tensor_at(const Kernel *kernel, int number) {
    const Param *param = kernel->params;
    while (!is_tensor(param) || number--)
        param++;
    return param;
}

const char *unused_name(Arena *arena, const Kernel *kernel, const char *name) {
    for (size_t i = 0; i < kernel->param_count; i++)
        if (strcmp(name, kernel->params[i].info.name) == 0)
            return unused_name(arena, kernel, arena_format(arena, "%s_", name));
    return name;
}

// Ops with any of `opaque` do not count as using their operands.
static uint32_t *count_uses(const Kernel *kernel, unsigned opaque) {
    uint32_t *uses = NEW(kernel->graph.arena, uint32_t, kernel->graph.nodes.count);
    for (size_t i = 0; i < kernel->param_count; i++)
        uses[kernel->params[i].result]++;
    uses[kernel->effects[0]]++;
    uses[kernel->effects[1]]++;
    for (NodeId id = (NodeId)kernel->graph.nodes.count - 1; id > 0; id--)
        for (int i = 0; i < 3 && uses[id] && !op_has(node_at(&kernel->graph, id).op, opaque); i++)
            uses[node_at(&kernel->graph, id).args[i]]++;
    uses[0] = 0;
    return uses;
}

void kernel_finish(Kernel *kernel) {
    index_release(kernel->graph.arena, &kernel->graph.index);
    kernel->uses = count_uses(kernel, 0);
    kernel->family = find_flagged(kernel, MULTIPLIES) ? FAMILY_MATMUL
                     : find_flagged(kernel, SORTS)    ? FAMILY_SORT
                     : find_flagged(kernel, REDUCES)  ? FAMILY_ROWS
                     : find_flagged(kernel, SCALES)   ? FAMILY_SCALED
                     : is_indexed(kernel)             ? FAMILY_INDEXED
                                                      : FAMILY_MAP;
}

void replace_graph(Kernel *kernel, Graph graph, const NodeId *moved) {
    for (size_t i = 0; i < kernel->param_count; i++)
        kernel->params[i].result = moved[kernel->params[i].result];
    for (size_t i = 0; i < COUNT(kernel->effects); i++)
        kernel->effects[i] = moved[kernel->effects[i]];
    graph_release(&kernel->graph);
    kernel->graph = graph;
    kernel_finish(kernel);
}

NodeId *find_loops(const Kernel *kernel) {
    const Graph *graph = &kernel->graph;
    NodeId *loops = NEW(graph->arena, NodeId, graph->nodes.count);
    for (NodeId id = 1; id < graph->nodes.count; id++) {
        Node node = node_at(graph, id);
        // An inner loop comes after the one around it.
        for (int i = 0; i < (node.op == OP_LAST ? 1 : 3); i++)
            loops[id] = loops[node.args[i]] > loops[id] ? loops[node.args[i]] : loops[id];
        if (node.op == OP_LOOP || node.op == OP_LOOP_END)
            loops[id] = node.op == OP_LOOP ? id : loops[node_at(graph, node.args[0]).args[2]];
    }
    return loops;
}

uint32_t *find_elementwise(const Kernel *kernel) { return count_uses(kernel, MULTIPLIES | SCALES); }

NodeId find_flagged(const Kernel *kernel, unsigned flags) {
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        if (kernel->uses[id] && op_has(node_at(&kernel->graph, id).op, flags))
            return id;
    return 0;
}

bool *find_operands(const Kernel *kernel) {
    const uint32_t *elementwise = find_elementwise(kernel);
    bool *operands = NEW(kernel->graph.arena, bool, kernel->param_count);
    for (NodeId id = 1; id < kernel->graph.nodes.count && kernel->family == FAMILY_MATMUL; id++)
        if (node_at(&kernel->graph, id).op == OP_PARAM)
            operands[node_at(&kernel->graph, id).param] = kernel->uses[id] && !elementwise[id];
    return operands;
}

bool *find_delicate(const Kernel *kernel) {
    bool *delicate = NEW(kernel->graph.arena, bool, kernel->graph.nodes.count);
    for (size_t i = 0; i < kernel->param_count; i++)
        delicate[kernel->params[i].result] = true;
    for (NodeId id = (NodeId)kernel->graph.nodes.count - 1; id > 0; id--) {
        Node node = node_at(&kernel->graph, id);
        delicate[id] |= node.is_delicate;
        bool forgives = node.op == OP_CAST ? type_in(node.type, NARROW_FLOATS)
                                           : op_has(node.op, KEEPS_ERROR) && !delicate[id];
        for (int i = 0; i < 3 && kernel->uses[id] && !forgives; i++)
            delicate[node.args[i]] = true;
    }
    return delicate;
}

mslgen_signature *kernel_signature(Arena *arena, const Kernel *kernel, const char *name) {
    mslgen_param *copies = NEW(arena, mslgen_param, kernel->param_count);
    const mslgen_param **params = NEW(arena, const mslgen_param *, kernel->param_count);
    for (size_t i = 0; i < kernel->param_count; i++) {
        copies[i] = kernel->params[i].info;
        copies[i].name = arena_format(arena, "%s", copies[i].name);
        copies[i].axes = copies[i].axes ? arena_format(arena, "%s", copies[i].axes) : NULL;
        params[i] = &copies[i];
    }
    mslgen_signature signature = {arena_format(arena, "%s", name), kernel->param_count, params};
    return arena_copy(arena, &signature, sizeof signature);
}
