// Settles, with the dialect, how each value is computed, so that the printer decides nothing.
#include "codegen/unit.h"
#include "ir/base/number.h"
#include "ir/passes.h"

#include <string.h>

// ---- Methods ------------------------------------------------------------------------------------

static const Kernel *lowered_fn(Unit *unit, Call call, const Definition *fn, Type subject) {
    if (++unit->depth > MOST_NESTING)
        source_fail(unit->arena, unit->source, unit->at, MSLGEN_INVALID_SOURCE,
                    "with these hooks, the library's %s needs itself", fn->name);
    Kernel kernel = specialise_library_fn(&unit->library, fn, subject, (Node){call.op, call.result},
                                          call.operands);
    widen(&kernel, false);
    lower(unit, &kernel, MSLGEN_PRECISE);
    unit->depth--;
    return arena_copy(unit->library.arena, &kernel, sizeof kernel);
}

static const char *choose_method(Unit *unit, Call call) {
    static const char *const operand_lists[] = {"", "$0", "$0, $1", "$0, $1, $2"};
    Arena *arena = unit->lasting;
    Type operand = call.operands[call.op == OP_WHERE];
    if (call.op == OP_BITCAST && !strcmp(type_text(unit, operand), type_text(unit, call.result)))
        return "$0";
    Type subject = op_has(call.op, BY_RESULT) ? call.result : operand;
    Type other = op_has(call.op, BY_RESULT) ? operand : call.result;
    Method method =
        call.bound ? (Method){call.bound} : find_method(unit, call.op, subject, other, call.grade);
    if (!method.fn && !method.spelling)
        source_fail(arena, unit->source, unit->at, MSLGEN_UNSUPPORTED,
                    "%s has no way to compute %s of %s; give it a row", unit->target->name,
                    op_name(call.op), type_name(subject));

    const char *text = NULL;
    if (method.spelling) {
        const char *pattern = method.spelling->text;
        const char *texts[] = {
            type_text(unit, call.result),
            strstr(pattern, "$U")
                ? type_text(unit, type_bits(call.result) == 64 ? MSLGEN_U64 : MSLGEN_U32)
                : "",
            op_name(call.op), subject == MSLGEN_F32 ? "f" : ""};
        text = fill_letters(arena, pattern, "TUNf", texts);
        if (text[strlen(text) - 1] != ';')
            return text;
    }
    bool names_other = call.op == OP_SATURATE || call.op == OP_BITCAST || call.op == OP_CONVERT;
    // A user's statements for a cheaper grade may stand beside the op's precise helper.
    bool is_cheaper =
        text && unit->target->dialect->tag && !(method.spelling->grades >> GRADE_PRECISE & 1);
    const char *name = arena_format(arena, "%s%s%s_%s%s%s", unit->helpers->prefix,
                                    method.fn && !names_other ? method.fn->name : op_name(call.op),
                                    is_cheaper ? "_cheaper" : "", type_name(subject),
                                    names_other ? "_" : "", names_other ? type_name(other) : "");
    if (!table_get(&unit->helpers->numbers, span_of(name)))
        helper_add(unit->helpers,
                   (Helper){name, .call = call, .statements = text,
                            .lowered = method.fn ? lowered_fn(unit, call, method.fn, method.subject)
                                                 : NULL});
    return arena_format(arena, "%s(%s)", name, operand_lists[op_arity(call.op)]);
}

// `key` stands for it from now on.
static uint16_t add_method(Unit *unit, Span key, const char *pattern) {
    if (unit->methods.count > UINT16_MAX)
        source_fail(unit->arena, unit->source, unit->at, MSLGEN_INVALID_SOURCE,
                    "more than the limit of %d kinds of call in one file", UINT16_MAX);
    if (!unit->methods.count)
        PUSH(unit->lasting, unit->methods, NULL);
    PUSH(unit->lasting, unit->methods, pattern);
    key.start = arena_copy(unit->lasting, key.start, key.length);
    return (uint16_t)(*table_slot(unit->lasting, &unit->calls, key) =
                          (uint32_t)unit->methods.count - 1);
}

static uint16_t method_of(Unit *unit, Call call) {
    Span key = {(const char *)&call, sizeof call};
    uint32_t number = table_get(&unit->calls, key);
    return number ? (uint16_t)number : add_method(unit, key, choose_method(unit, call));
}

// The helpers are those of tensors.tmpl.
static const char *access_pattern(Unit *unit, const Kernel *kernel, Node node) {
    static const char *const lists[] = {"", "$3", "$3, $4", "", "$3, $4, $5, $6"};
    const Graph *graph = &kernel->graph;
    Arena *arena = unit->arena;
    if (node.op == OP_LANE)
        return arena_format(arena, "$0.lane[%d]", node.access.place);
    Node rest = node_at(graph, node.args[2]);
    Node inside = node.op == OP_READ ? rest : node_at(graph, rest.args[0]);
    Type type = node.op == OP_READ ? node.type : node_type(graph, rest.args[1]);
    bool is_packed = node.access.is_packed, is_sure = inside.op == OP_CONST && inside.bits;
    const char *prefix = unit->helpers->prefix, *name = type_text(unit, type);
    const char *at = is_packed ? "$1 / 2" : "$1", *test = is_sure ? "" : "if ($2) ";
    int words = node.access.words;
    const char *from =
        node.access.place ? arena_format(arena, "($0 + %d)", node.access.place) : "$0";
    bool is_ahead = unit->reads_ahead && words == 4 && type == MSLGEN_U32;
    if (node.op == OP_READ && words)
        return arena_format(arena, "%sread%s<%s, %d>(%s, %s, $2)", prefix, is_ahead ? "_ahead" : "",
                            name, words, from, at);
    if (node.op == OP_READ) {
        const char *load = is_packed ? arena_format(arena, "%sload($0, $1)", prefix)
                                     : arena_format(arena, "%s[$1]", from);
        return is_sure ? load
                       : arena_format(arena, "$2 ? %s : %s", load, literal_text(unit, type, 0));
    }
    if (words)
        return arena_format(arena, "%s%swrite<%s, %d>($0, %s, {{%s}})", test, prefix, name, words,
                            at, lists[words]);
    return node.access.is_atomic
               ? arena_format(arena, "%s%sadd_to<%s>($0 + $1, $3)", test, prefix, name)
           : is_packed ? arena_format(arena, "%s%sstore($0, $1, $3)", test, prefix)
                       : arena_format(arena, "%s$0[$1] = $3", test);
}

static uint16_t access_method(Unit *unit, const Kernel *kernel, Node node) {
    Span pattern = span_of(access_pattern(unit, kernel, node));
    uint32_t number = table_get(&unit->calls, pattern);
    return number ? (uint16_t)number
                  : add_method(unit, pattern,
                               arena_string(unit->lasting, pattern.start, pattern.length));
}

static const char *filled_call(Unit *unit, Call call, const char *const *operands) {
    uint16_t method = method_of(unit, call);
    return fill_letters(unit->arena, unit->methods.items[method], "012", operands);
}

const char *op_text(Unit *unit, Op op, Type type, const char *const *operands) {
    return filled_call(unit, (Call){op, GRADE_PRECISE, type, {type, type, type}}, operands);
}

const char *conversion_text(Unit *unit, Op op, Type to, Type from, const char *operand) {
    return filled_call(unit, (Call){op, GRADE_PRECISE, to, {from}}, &operand);
}

// ---- Graphs -------------------------------------------------------------------------------------

static Grade grade_of(const Unit *unit, Op op, mslgen_math math, bool delicate) {
    if ((op_has(op, ESTIMATE) ? unit->math : math) == MSLGEN_FAST)
        return GRADE_FAST;
    bool coarse = !delicate && unit->target->has_measured_estimates && !unit->force_library &&
                  unit->math != MSLGEN_PORTABLE;
    return coarse ? GRADE_COARSE : GRADE_PRECISE;
}

// The value of `type` that an f32 holds exactly, or 0.
static NodeId narrowed(Graph *graph, NodeId id, Type type) {
    Node node = node_at(graph, id);
    if (node.op == OP_DECODE && node_type(graph, node.args[0]) == type)
        return node.args[0];
    uint64_t bits = node.op == OP_CONST ? number_cast(type, MSLGEN_F32, node.bits) : 0;
    if (node.op == OP_CONST && number_cast(MSLGEN_F32, type, bits) == node.bits)
        return graph_const(graph, type, bits);
    return 0;
}

// An op of f32 values that are all of a narrow type, as the target's own for that type; or 0.
static NodeId in_own_type(const Unit *unit, Graph *graph, Node node, Type type, mslgen_math math) {
    bool native = op_arity(node.op) && narrow_spelling(unit, node.op, type, math);
    for (int i = 0; i < op_arity(node.op) && native; i++)
        native = (node.args[i] = narrowed(graph, node.args[i], type));
    node.type = node.type == MSLGEN_BOOL ? node.type : type;
    node.grade = math == MSLGEN_FAST ? GRADE_FAST : GRADE_PRECISE;
    return native ? graph_add(graph, node) : 0;
}

// The narrow type that an operand was decoded from, if any.
static Type stored_operand_type(const Graph *graph, Node node) {
    for (int i = op_arity(node.op); i--;)
        if (node_at(graph, node.args[i]).op == OP_DECODE)
            return operand_type(graph, node_at(graph, node.args[i]));
    return MSLGEN_NO_TYPE;
}

static NodeId lower_cast(const Unit *unit, Graph *graph, NodeId value, Type to, mslgen_math math) {
    if (type_in(node_type(graph, value), NARROW_FLOATS))
        value = graph_unary(graph, OP_DECODE, MSLGEN_F32, value);
    Type from = node_type(graph, value);
    if (from == to)
        return value;
    if (to == MSLGEN_BOOL)
        return graph_add(graph, (Node){OP_NE, to, {value, graph_const(graph, from, 0)}});
    if (type_in(to, INTS) && type_in(from, FLOATS))
        return graph_unary(graph, OP_SATURATE, to, value);
    if (!type_in(to, NARROW_FLOATS))
        return graph_unary(graph, OP_CONVERT, to, value);
    // Two roundings make one if the first goes to an odd last bit.
    if (from != MSLGEN_F32)
        value = graph_unary(graph, type_bits(from) >= 32 ? OP_ROUND_ODD : OP_CONVERT, MSLGEN_F32,
                            value);
    NodeId native = in_own_type(unit, graph, node_at(graph, value), to, math);
    return native ? native : graph_unary(graph, OP_ENCODE, to, value);
}

// An f32 with the sign of `value`. A conversion may drop a NaN's sign, so that comes from the bits.
static NodeId sign_source(Graph *graph, NodeId value) {
    Node node = node_at(graph, value);
    Type type = node_type(graph, node.args[0]);
    if (node.op != OP_DECODE || !type_in(type, F16 | BF16 | F8E4M3 | F8E5M2))
        return value;
    NodeId bits = graph_unary(graph, OP_BITCAST, integer_like(type, MSLGEN_UNSIGNED), node.args[0]);
    bits = graph_unary(graph, OP_CONVERT, MSLGEN_U32, bits);
    NodeId places = graph_const(graph, MSLGEN_U32, (uint64_t)(32 - type_bits(type)));
    bits = graph_add(graph, (Node){OP_C_SHL, MSLGEN_U32, {bits, places}});
    return graph_unary(graph, OP_BITCAST, MSLGEN_F32, bits);
}

typedef struct Lowerer {
    const Unit *unit;
    Graph graph;
    mslgen_math math;
    const bool *delicate;
} Lowerer;

static NodeId lower_node(void *pass, NodeId id, Node node) {
    Lowerer *l = pass;
    // A planner gives each element its scale.
    if (node.op == OP_SCALED) {
        node.op = OP_MUL;
        for (int i = 0; i < 2; i++)
            node.args[i] = lower_cast(l->unit, &l->graph, node.args[i], MSLGEN_F32, l->math);
    }
    Type stored = stored_operand_type(&l->graph, node);
    NodeId test = stored && op_table[node.op].rule == RULE_TEST
                      ? in_own_type(l->unit, &l->graph, node, stored, l->math)
                      : 0;
    if (test)
        return test;
    if ((node.op == OP_SIGNBIT || node.op == OP_COPYSIGN) &&
        !narrow_spelling(l->unit, node.op, stored, l->math)) {
        NodeId *last = &node.args[op_arity(node.op) - 1];
        *last = sign_source(&l->graph, *last);
    }
    Node first = node_at(&l->graph, node.args[0]);
    if (node.op == OP_WHERE && first.op == OP_CONST)
        return node.args[first.bits ? 1 : 2];
    if (node.op == OP_CAST)
        return lower_cast(l->unit, &l->graph, node.args[0], node.type, l->math);
    if (op_arity(node.op))
        node.grade = grade_of(l->unit, node.op, l->math, l->delicate[id]);
    return graph_add(&l->graph, node);
}

void lower(Unit *unit, Kernel *kernel, mslgen_math math) {
    Lowerer l = {unit, graph_new(kernel->graph.arena), math, find_delicate(kernel)};
    NodeId *moved = NEW(unit->arena, NodeId, kernel->graph.nodes.count);
    graph_rewrite(&l.graph, &kernel->graph, kernel->uses, moved, lower_node, &l);
    replace_graph(kernel, l.graph, moved);

    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node *node = &kernel->graph.nodes.items[id];
        if (kernel->uses[id] &&
            (node->op == OP_READ || node->op == OP_WRITE || node->op == OP_LANE))
            node->method = access_method(unit, kernel, *node);
        if (!kernel->uses[id] || !op_arity(node->op) || node->op == OP_OPERANDS ||
            op_has(node->op, CONTROL))
            continue;
        Call call = {node->op, node->grade, node->type,
                     .bound =
                         node->op == OP_BOUND ? (const Spelling *)(uintptr_t)node->bound : NULL};
        for (int i = 0; i < 3; i++)
            call.operands[i] = node_type(&kernel->graph, node->args[i]);
        unit->at = kernel->source ? node->at : unit->at;
        node->method = method_of(unit, call);
    }
}
