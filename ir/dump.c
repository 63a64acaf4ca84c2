#include "ir/dump.h"

void dump_definition(Text *out, const Definition *definition) {
    static const char *const words[] = {
        [STEP_LITERAL] = "literal", [STEP_CONSTANT] = "constant", [STEP_LOCAL] = "local",
        [STEP_PARAM] = "param",     [STEP_OPERATOR] = "operator", [STEP_LOGIC] = "operator",
        [STEP_CALL] = "call",       [STEP_RETYPE] = "bitcast",    [STEP_LET] = "let",
        [STEP_ASSIGN] = "assign"};
    text_format(out, "%s {\n", definition->name);
    for (size_t i = 0; i < definition->steps.count; i++) {
        Step step = definition->steps.items[i];
        Span text = step_text(definition, step);
        if (step.kind == STEP_OPERATOR || step.kind == STEP_LOGIC)
            text = span_of(op_name(step.operand));
        text_format(out, "    %s %s%.*s\n", words[step.kind],
                    step.kind == STEP_LITERAL && step.operand ? "-" : "", (int)text.length,
                    text.start);
    }
    text_add(out, "}\n");
}

static void dump_node(Text *out, const Kernel *kernel, NodeId id) {
    Node node = node_at(&kernel->graph, id);
    mslgen_value value = {.bits = node.detail};
    char digits[32];
    text_format(out, "    %%%u: %s = %s", id, type_name(node.type), op_name(node.op));
    if (node.op == OP_PARAM)
        text_format(out, " %s", kernel->params[node.detail].info.name);
    else if (!op_arity(node.op))
        text_format(
            out, " %s",
            mslgen_format_value(node.op == OP_CONST ? node.type : MSLGEN_F32, value, digits));
    for (int i = 0; i < op_arity(node.op); i++)
        text_format(out, " %%%u", node.args[i]);
    text_format(out, "%s%s\n", node.name ? "  # " : "", node.name ? node.name : "");
}

void dump_kernel(Text *out, const Kernel *kernel) {
    const uint32_t *uses = count_uses(out->arena, kernel);
    text_format(out, "%s {\n", kernel->name);
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        if (uses[id])
            dump_node(out, kernel, id);
    for (size_t i = 0; i < kernel->param_count; i++)
        if (kernel->params[i].result)
            text_format(out, "    %s = %%%u\n", kernel->params[i].info.name,
                        kernel->params[i].result);
    text_add(out, "}\n");
}
