// A value of a narrow float type has two forms: the f32 that arithmetic goes on with, and its own
// type's bits. Each is made from the other only when something asks for it, so a chain of ops is
// rounded once, and a value that is only moved keeps its bits.
#include "ir/number.h"
#include "ir/passes.h"

typedef struct Forms {
    NodeId wide, own;
    bool exact; // the two forms are the same number
} Forms;

typedef struct Widener {
    const Graph *from;
    Graph *to;
    Forms *forms; // of each old node; any other type has only `own`
} Widener;

static bool is_narrow(const Widener *w, NodeId id) {
    return type_in(node_type(w->from, id), NARROW_FLOATS);
}

static NodeId own(Widener *w, NodeId id) {
    Forms *forms = &w->forms[id];
    if (!forms->own)
        forms->own = graph_unary(w->to, OP_CAST, node_type(w->from, id), forms->wide);
    return forms->own;
}

static NodeId rounded(Widener *w, NodeId id) {
    return is_narrow(w, id) ? graph_unary(w->to, OP_CAST, MSLGEN_F32, own(w, id)) : own(w, id);
}

static NodeId unrounded(Widener *w, NodeId id) {
    return w->forms[id].wide ? w->forms[id].wide : rounded(w, id);
}

static Forms exactly(NodeId id) { return (Forms){.own = id, .exact = true}; }

static Forms widen_literal(Widener *w, Node node) {
    uint64_t wide = (uint32_t)node.detail, bits = node.detail >> 32;
    return (Forms){graph_const(w->to, MSLGEN_F32, wide), graph_const(w->to, node.type, bits),
                   number_cast(MSLGEN_F32, node.type, bits) == wide};
}

static Forms widen_cast(Widener *w, Node node) {
    NodeId operand = node.args[0];
    if (node.type == node_type(w->from, operand))
        return exactly(own(w, operand));
    // A cast to bool is a comparison with zero. f8e8m0 has none, though its least value may flush.
    if (node.type == MSLGEN_BOOL && node_type(w->from, operand) == MSLGEN_F8E8M0)
        return exactly(graph_const(w->to, MSLGEN_BOOL, true));
    NodeId value = node.type == MSLGEN_BOOL ? rounded(w, operand) : unrounded(w, operand);
    bool is_done = node_type(w->to, value) == node.type;
    return exactly(is_done ? value : graph_unary(w->to, OP_CAST, node.type, value));
}

static Forms widen_node(Widener *w, Node node) {
    if (node.op == OP_LITERAL)
        return widen_literal(w, node);
    if (node.op == OP_CAST)
        return widen_cast(w, node);

    bool stays =
        !op_arity(node.op) || op_has(node.op, STAYS_NARROW) ||
        op_table[node.op].rule == RULE_CONVERT ||
        (node.op == OP_WHERE && w->forms[node.args[1]].exact && w->forms[node.args[2]].exact);
    NodeId (*form)(Widener *, NodeId) = op_has(node.op, ROUNDS_OPERANDS) ? rounded : unrounded;
    for (int i = 0; i < op_arity(node.op); i++)
        node.args[i] = (stays ? own : form)(w, node.args[i]);
    // A matmul reads narrow operands as they are, and sums in f32.
    if ((stays && !op_has(node.op, MULTIPLIES)) || !type_in(node.type, NARROW_FLOATS))
        return exactly(graph_add(w->to, node));
    node.type = MSLGEN_F32;
    return (Forms){.wide = graph_add(w->to, node)};
}

void widen(Kernel *kernel, bool stepwise) {
    Arena *arena = kernel->graph.arena;
    Graph graph = graph_new(arena);
    const uint32_t *uses = count_uses(arena, kernel);
    Widener w = {&kernel->graph, &graph, NEW(arena, Forms, kernel->graph.nodes.count)};
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        if (!uses[id])
            continue;
        Node node = node_at(w.from, id);
        const char *name = node.name;
        node.name = NULL;
        w.forms[id] = widen_node(&w, node);
        if (stepwise)
            w.forms[id] = exactly(own(&w, id));
        graph_name(w.to, w.forms[id].wide ? w.forms[id].wide : w.forms[id].own, name);
    }
    NodeId *moved = NEW(arena, NodeId, kernel->graph.nodes.count);
    for (const Param *param = kernel->params; param < kernel->params + kernel->param_count; param++)
        if (param->result)
            moved[param->result] = own(&w, param->result);
    replace_graph(kernel, graph, moved);
}
