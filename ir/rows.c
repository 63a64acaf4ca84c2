#include "ir/rows.h"

#include "ir/library.h"
#include "ir/limits.h"
#include "ir/passes.h"

static RowFacts facts_of(const Kernel *kernel, const RowFacts *facts, Node node) {
    if (node.op == OP_PARAM)
        return (RowFacts){is_tensor(&kernel->params[node.detail]) ? SPREAD_ELEMENTS : SPREAD_NONE};
    // A hidden reduction's second operand is found in the same pass.
    int count = op_has(node.op, HIDDEN) && op_has(node.op, REDUCES) ? 1 : op_arity(node.op);
    RowFacts most = {0};
    for (int i = 0; i < count; i++) {
        RowFacts operand = facts[node.args[i]];
        most.spread = operand.spread > most.spread ? operand.spread : most.spread;
        most.stage = operand.stage > most.stage ? operand.stage : most.stage;
    }
    if (!op_has(node.op, REDUCES))
        return most;
    bool keeps_row = op_has(node.op, KEEPS_ROW) && most.spread != SPREAD_ROWS;
    return (RowFacts){keeps_row ? SPREAD_ELEMENTS : SPREAD_ROWS, most.stage + 1};
}

RowFacts *find_row_facts(Arena *arena, const Kernel *kernel) {
    RowFacts *facts = NEW(arena, RowFacts, kernel->graph.nodes.count);
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        facts[id] = facts_of(kernel, facts, node_at(&kernel->graph, id));
        if (facts[id].stage > MOST_STAGES)
            arena_fail(arena, MSLGEN_UNSUPPORTED,
                       "%s chains more than the limit of %d reductions; split the kernel",
                       kernel->name, MOST_STAGES);
    }
    return facts;
}

NodeId call_row_fn(Graph *graph, Op op, const char *role, Type subject, const NodeId *args) {
    const char *name = arena_format(graph->arena, "%s_%s", op_name(op), role);
    const Definition *fn = library_find(graph->arena, span_of(name), subject);
    return fn ? inline_library_fn(graph, fn, subject, args) : 0;
}

// The operands are in `graph` already.
static NodeId expand_reduction(Graph *graph, Node node, bool alone, NodeId length) {
    node.args[op_arity(node.op)] = length;
    NodeId value = call_row_fn(graph, node.op, alone ? "alone" : "of_row",
                               operand_type(graph, node), node.args);
    return value ? value : node.args[0];
}

bool reduces_alone(const RowFacts *facts, Node node) {
    Spread first = facts[node.args[0]].spread, second = facts[node.args[1]].spread;
    return (first > second ? first : second) == SPREAD_ROWS;
}

Kernel expand_rows(Arena *arena, const Kernel *kernel) {
    size_t count = kernel->param_count;
    Kernel result = {kernel->name, NEW(arena, Param, count + 1), count + 1, graph_new(arena)};
    Graph *graph = &result.graph;
    result.params[count].info = (mslgen_param){"row_length", MSLGEN_SCALAR, MSLGEN_U64};
    NodeId length = graph_add(graph, (Node){.op = OP_PARAM, .type = MSLGEN_U64, .detail = count});

    const uint32_t *uses = count_uses(arena, kernel);
    const RowFacts *facts = find_row_facts(arena, kernel);
    NodeId *copies = NEW(arena, NodeId, kernel->graph.nodes.count);
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node node = node_at(&kernel->graph, id);
        if (!uses[id])
            continue;
        bool alone = reduces_alone(facts, node);
        for (int i = 0; i < 3; i++)
            node.args[i] = copies[node.args[i]];
        copies[id] = op_has(node.op, REDUCES) ? expand_reduction(graph, node, alone, length)
                                              : graph_add(graph, node);
        graph_name(graph, copies[id], node.name);
    }
    for (size_t i = 0; i < count; i++)
        result.params[i] = (Param){kernel->params[i].info, copies[kernel->params[i].result]};
    graph_seal(graph);
    return result;
}
