// Folds what ranges decide. In a run, it also keeps each index as a part that the lanes share and a
// constant, so that what they compute alike becomes one node, and neighbours can be told.
#include "ir/axes/indexer.h"

#include "ir/base/number.h"

#include <string.h>

enum { MOST_SPARE_FORMULAS = 4 * MOST_FORMULAS };

static Facts facts_at(const Indexer *x, NodeId id) { return x->facts.items[id]; }
static int log2_of(int64_t power) { return __builtin_ctzll((uint64_t)power); }

static Facts axis_facts(const Indexer *x, Node node) {
    int axis = node.access.axis;
    int64_t size = fixed_size(x->naming, axis), step = axis == x->axis ? x->lanes : 1;
    bool is_walked = x->naming->walked & AXIS_BIT(axis);
    bool has_elements = is_walked && !(x->naming->rows & AXIS_BIT(axis));
    int64_t longest = size >= 0 ? size : node.type == MSLGEN_U64 ? (int64_t)1 << 52 : INT32_MAX;
    Facts facts = {has_elements ? step : 0, longest, .axis = axis + 1, .is_exact = true,
                   .weight = 1};
    if (node.op == OP_AXIS)
        facts = (Facts){0, longest > step ? longest - step : 0, .axis = is_walked ? axis + 1 : 0,
                        .slack = -step};
    else if (size >= 0)
        facts.low = size;
    return with_zeros(facts, node.op == OP_AXIS || is_walked ? log2_of(step) : 0);
}

static Facts leaf_facts(const Indexer *x, Node node) {
    if (node.op == OP_AXIS || (node.op == OP_KNOWN && node.access.known == KNOWN_SIZE))
        return axis_facts(x, node);
    Facts facts = facts_of_type(node.type);
    Port port = node.op == OP_PARAM ? x->piece->ports[node.param] : (Port){PORT_VALUE};
    facts.weight = port.kind == PORT_PARAM && !is_tensor(&x->whole->params[port.index]) &&
                   type_in(node.type, INTS | BOOL);
    return facts;
}

static NodeId number(Indexer *x, Type type, int64_t value);

static NodeId add(Indexer *x, Node node) {
    NodeId id = graph_add(&x->graph, node);
    if (id == x->facts.count) {
        node = node_at(&x->graph, id);
        bool is_leaf = !op_arity(node.op) && node.op != OP_CONST;
        Facts facts = is_leaf ? leaf_facts(x, node) : facts_of(&x->graph, x->facts.items, node);
        if (x->naming->formulas.nodes.count > MOST_SPARE_FORMULAS)
            facts.weight = 0;
        PUSH(x->graph.arena, x->facts, facts);
    }
    Facts facts = facts_at(x, id);
    bool is_settled = facts.low == facts.high && !op_has(node.op, CONTROL) &&
                      node_at(&x->graph, id).op != OP_CONST;
    return is_settled ? number(x, node.type, facts.low) : id;
}

static NodeId number(Indexer *x, Type type, int64_t value) {
    return add(x, (Node){OP_CONST, type, .bits = (uint64_t)value & type_mask(type)});
}

static bool is_number(const Indexer *x, NodeId id, int64_t value) {
    return facts_at(x, id).low == value && facts_at(x, id).high == value;
}

// ---- By ranges ----------------------------------------------------------------------------------

static NodeId fold_test(Indexer *x, Op op, Facts a, Facts b) {
    bool swaps = op == OP_GT || op == OP_GE;
    int gap = op != OP_LE && op != OP_GE;
    bool holds = is_at_most(swaps ? b : a, gap, swaps ? a : b);
    bool fails = is_at_most(swaps ? a : b, op == OP_EQ || op == OP_NE || !gap, swaps ? b : a);
    if (!holds && !fails)
        return 0;
    return number(x, MSLGEN_BOOL, op == OP_NE || (op != OP_EQ && holds));
}

// 0 if it stays as it is.
static NodeId fold(Indexer *x, Node node) {
    NodeId a = node.args[0], b = node.args[1];
    Facts left = facts_at(x, a), right = facts_at(x, b);
    Type type = operand_type(&x->graph, node);
    if (node.op == OP_WHERE)
        return left.low == left.high || b == node.args[2] ? node.args[left.low ? 1 : 2] : 0;
    if (type == MSLGEN_BOOL && (node.op == OP_AND || node.op == OP_OR))
        return left.low == left.high     ? (left.low == (node.op == OP_OR) ? a : b)
               : right.low == right.high ? (right.low == (node.op == OP_OR) ? b : a)
                                         : 0;
    if (!type_in(type, INTS) || (type == MSLGEN_U64 && (left.low < 0 || right.low < 0)))
        return 0;
    switch (node.op) {
    case OP_ADD:
    case OP_OR:
    case OP_XOR: return is_number(x, a, 0) ? b : is_number(x, b, 0) ? a : 0;
    case OP_SUB:
    case OP_SHL:
    case OP_SHR: return is_number(x, b, 0) ? a : 0;
    case OP_MUL: return is_number(x, a, 1) ? b : is_number(x, b, 1) ? a : 0;
    case OP_FLOORDIV: return is_number(x, b, 1) ? a : 0;
    case OP_REMAINDER: return left.low >= 0 && is_at_most(left, 1, right) ? a : 0;
    case OP_ABS: return left.low >= 0 ? a : 0;
    case OP_MIN: return is_at_most(left, 0, right) ? a : is_at_most(right, 0, left) ? b : 0;
    case OP_MAX: return is_at_most(left, 0, right) ? b : is_at_most(right, 0, left) ? a : 0;
    default: return op_table[node.op].rule == RULE_TEST ? fold_test(x, node.op, left, right) : 0;
    }
}

static NodeId folded(Indexer *x, Node node) {
    NodeId id = fold(x, node);
    return id ? id : add(x, node);
}

// ---- Indices of a run ---------------------------------------------------------------------------

Sum sum_of(const Graph *graph, NodeId id) {
    Node node = node_at(graph, id), more = node_at(graph, node.args[1]);
    if (!type_in(node.type, I32 | U32))
        return (Sum){id};
    if (node.op == OP_CONST)
        return (Sum){0, (int32_t)node.bits};
    return node.op == OP_ADD && more.op == OP_CONST ? (Sum){node.args[0], (int32_t)more.bits}
                                                    : (Sum){id};
}

static NodeId binary(Indexer *x, Op op, NodeId a, NodeId b) {
    Type type = op_table[op].rule == RULE_TEST ? MSLGEN_BOOL : node_type(&x->graph, a);
    return folded(x, (Node){op, type, {a, b}});
}

static NodeId joined(Indexer *x, Type type, Sum sum) {
    Sum inner = sum.base ? sum_of(&x->graph, sum.base) : sum;
    NodeId more = number(x, type, sum.more + (sum.base ? inner.more : 0));
    return inner.base ? binary(x, OP_ADD, inner.base, more) : more;
}

static int zeros_of(const Indexer *x, Sum sum) {
    return sum.base ? facts_at(x, sum.base).zeros : 30;
}

// As a multiple of 2^zeros, and the rest.
static Sum cut(Indexer *x, NodeId id, int zeros) {
    Sum sum = sum_of(&x->graph, id);
    int64_t rest = sum.more & (((int64_t)1 << zeros) - 1);
    return (Sum){joined(x, node_type(&x->graph, id), (Sum){sum.base, sum.more - rest}), rest};
}

static int shared_zeros(const Indexer *x, NodeId a, NodeId b) {
    int left = zeros_of(x, sum_of(&x->graph, a)), right = zeros_of(x, sum_of(&x->graph, b));
    return left < right ? left : right > 30 ? 30 : right;
}

// A launch is unlikely to step by, or to divide by, a number that its runs do not divide.
static void assume_multiple(Indexer *x, NodeId id, bool is_divisor) {
    id = is_divisor ? id : sum_of(&x->graph, id).base;
    Facts *facts = &x->facts.items[id];
    if (!id || !facts->weight || facts->low == facts->high)
        return;
    if (is_divisor && facts->low < 1) {
        require_of_launch(x, formula_of(x, &x->graph, id), OP_GT, 0);
        facts->low = 1;
    }
    if (facts->zeros < log2_of(x->lanes) && facts->high >= x->lanes) {
        require_of_launch(x, formula_of(x, &x->graph, id), OP_AND, (uint64_t)x->lanes - 1);
        *facts = with_zeros(*facts, log2_of(x->lanes));
    }
}

static NodeId divide_run(Indexer *x, Op op, NodeId a, NodeId b) {
    Type type = node_type(&x->graph, a);
    Facts divisor = facts_at(x, b);
    if (divisor.low < 1)
        return 0;
    int zeros = zeros_of(x, sum_of(&x->graph, a));
    Sum part = cut(x, a, zeros < divisor.zeros ? zeros : divisor.zeros),
        whole = sum_of(&x->graph, part.base);
    bool divides = divisor.high == (int64_t)1 << divisor.zeros && zeros >= divisor.zeros;
    if (op == OP_REMAINDER)
        return joined(x, type, (Sum){divides ? 0 : binary(x, op, part.base, b), part.more});
    Facts base = facts_at(x, whole.base), any = facts_of_type(type);
    if (!divides || !whole.base || base.low + whole.more < any.low ||
        base.high + whole.more > any.high)
        return binary(x, op, part.base, b);
    return joined(x, type, (Sum){binary(x, op, whole.base, b), whole.more / divisor.high});
}

static NodeId add_run(Indexer *x, Op op, Type type, Sum a, Sum b) {
    NodeId base = !b.base        ? a.base
                  : a.base       ? binary(x, op, a.base, b.base)
                  : op == OP_ADD ? b.base
                                 : add(x, (Node){OP_NEG, type, {b.base}});
    return joined(x, type, (Sum){base, op == OP_ADD ? a.more + b.more : a.more - b.more});
}

static NodeId scale_run(Indexer *x, Type type, Sum sum, int64_t factor) {
    NodeId base = sum.base ? binary(x, OP_MUL, sum.base, number(x, type, factor)) : 0;
    return joined(x, type, (Sum){base, (int32_t)(sum.more * factor)});
}

// For an op whose low bits and high bits do not mix.
static NodeId split_run(Indexer *x, Node node) {
    int first = node.op == OP_WHERE;
    int zeros = shared_zeros(x, node.args[first], node.args[first + 1]);
    Sum a = cut(x, node.args[first], zeros), b = cut(x, node.args[first + 1], zeros);
    node.args[first] = a.base;
    node.args[first + 1] = b.base;
    if (node.op == OP_AND || node.op == OP_OR || node.op == OP_XOR)
        return joined(x, node.type,
                      (Sum){folded(x, node), node.op == OP_AND  ? a.more & b.more
                                             : node.op == OP_OR ? a.more | b.more
                                                                : a.more ^ b.more});
    if (node.op == OP_LT || node.op == OP_GE)
        return a.more >= b.more ? folded(x, node) : 0;
    return a.more == b.more ? joined(x, node.type, (Sum){folded(x, node), a.more}) : 0;
}

// 0 if there is no rule for it.
static NodeId run_node(Indexer *x, Node node) {
    Type type = operand_type(&x->graph, node);
    if (!op_arity(node.op) || !type_in(type, I32 | U32))
        return 0;
    Sum a = sum_of(&x->graph, node.args[0]), b = sum_of(&x->graph, node.args[1]);
    bool shifts = !b.base && b.more >= 0 && b.more < 31;
    switch (node.op) {
    case OP_ADD:
    case OP_SUB: return add_run(x, node.op, type, a, b);
    case OP_NEG: return add_run(x, OP_SUB, type, (Sum){0}, a);
    case OP_MUL:
        return a.base && b.base ? 0 : scale_run(x, type, b.base ? b : a, b.base ? a.more : b.more);
    case OP_SHL: return shifts ? scale_run(x, type, a, (int64_t)1 << b.more) : 0;
    case OP_SHR:
        return shifts && a.base && zeros_of(x, a)
                   ? divide_run(x, OP_FLOORDIV, node.args[0], number(x, type, 1 << b.more))
                   : 0;
    case OP_FLOORDIV:
    case OP_REMAINDER: return divide_run(x, node.op, node.args[0], node.args[1]);
    case OP_CAST:
        node.args[0] = a.base;
        return a.base && type_in(node.type, I32 | U32)
                   ? joined(x, node.type, (Sum){add(x, node), a.more})
                   : 0;
    case OP_AND:
    case OP_OR:
    case OP_XOR:
    case OP_LT:
    case OP_GE:
    case OP_WHERE: return split_run(x, node);
    default: return 0;
    }
}

static NodeId simplified(Indexer *x, Node node) {
    if (node.op == OP_CLAMP && type_in(node.type, INTS))
        return binary(x, OP_MIN, binary(x, OP_MAX, node.args[0], node.args[1]), node.args[2]);
    NodeId id = fold(x, node);
    id = id || x->lanes == 1 ? id : run_node(x, node);
    return id ? id : add(x, node);
}

// ---- The pass -----------------------------------------------------------------------------------

// Marks the integers that a last subscript is made from.
static bool *find_steps(const Kernel *whole, const Kernel *body) {
    bool *steps = NEW(body->graph.arena, bool, body->graph.nodes.count);
    for (NodeId id = (NodeId)body->graph.nodes.count - 1; id > 0; id--) {
        Node node = node_at(&body->graph, id);
        if (node.op == OP_SUBSCRIPT)
            steps[node.args[1]] |=
                body->uses[id] &&
                node.access.place + 1 == whole->params[node.access.tensor].shape.rank;
        for (int i = 0; i < 3 && steps[id] && !op_has(node.op, CONTROL); i++)
            steps[node.args[i]] = true;
    }
    return steps;
}

static NodeId lane_of(Indexer *x, Node node, int lane) {
    if (node.op != OP_AXIS)
        return simplified(x, node);
    node.type = x->index == MSLGEN_U32 ? MSLGEN_I32 : node.type;
    NodeId first = add(x, node);
    return lane ? joined(x, node.type, (Sum){first, lane}) : first;
}

static bool find_parts(Indexer *x, const NodeId *values, NodeId *parts) {
    memcpy(parts, values, LONG_RUN * sizeof *parts);
    for (int first = 0; first < LONG_RUN; first += SCALED_RUN) {
        NodeId factors[2];
        if (!find_scale(x, parts + first, factors))
            return false;
        parts[LONG_RUN + first / SCALED_RUN] =
            factors[1] ? binary(x, OP_MUL, factors[0], factors[1]) : factors[0];
    }
    return true;
}

// An operand's first parameter is its value. The other lanes' go last.
static void add_lane_outputs(Indexer *x, const NodeId *moved, size_t count, bool varies) {
    Kernel *body = &x->piece->body;
    NodeId values[LONG_RUN + RUN_PARTS];
    uint32_t lanes = (uint32_t)x->lanes;
    for (uint32_t lane = 0; lane < lanes; lane++)
        values[lane] = moved[(varies ? lane * count : 0) + body->params[0].result];
    if (lanes == LONG_RUN && (x->naming->has_parts = find_parts(x, values, values + lanes)))
        lanes += RUN_PARTS;

    size_t first = body->param_count, total = first + lanes - 1;
    Param *params = memcpy(NEW(x->graph.arena, Param, total), body->params, first * sizeof *params);
    Port *ports = memcpy(NEW(x->graph.arena, Port, total), x->piece->ports, first * sizeof *ports);
    for (uint32_t lane = 0; lane < lanes; lane++) {
        size_t at = lane ? first + lane - 1 : 0;
        params[at] = params[0];
        params[at].result = values[lane];
        ports[at] = (Port){PORT_LANE, lane};
    }
    x->piece->ports = ports;
    body->params = params;
    body->param_count = total;
    body->graph = x->graph;
    kernel_finish(body);
}

void simplify_piece(Indexer *x) {
    Kernel *body = &x->piece->body;
    Arena *arena = body->graph.arena;
    size_t count = body->graph.nodes.count;
    NodeId *moved = NEW(arena, NodeId, count * (size_t)x->lanes); // lane after lane
    bool *varies = NEW(arena, bool, count), *steps = find_steps(x->whole, body);
    x->graph = graph_new(arena);
    PUSH(arena, x->facts, (Facts){0});
    for (NodeId id = 1; id < count; id++) {
        Node old = node_at(&body->graph, id);
        if (!body->uses[id])
            continue;
        x->graph.at = old.at;
        varies[id] = x->lanes > 1 && old.op == OP_AXIS && old.access.axis == x->axis;
        for (int i = 0; i < 3; i++)
            varies[id] |= varies[old.args[i]];
        bool is_division = old.op == OP_FLOORDIV || old.op == OP_REMAINDER;
        bool may_assume = is_division || old.op == OP_ADD || old.op == OP_SUB || old.op == OP_LT ||
                          old.op == OP_GE;
        for (int i = is_division; i < 2 && may_assume && steps[id] && varies[id]; i++)
            assume_multiple(x, moved[old.args[i]], is_division);
        for (int lane = 0; lane < (varies[id] ? x->lanes : 1); lane++) {
            Node node = old;
            for (int i = 0; i < 3; i++)
                node.args[i] =
                    moved[(varies[old.args[i]] ? (size_t)lane * count : 0) + old.args[i]];
            if (old.op == OP_STORE && lane)
                node.args[0] = moved[id];
            NodeId made = lane_of(x, node, lane);
            moved[(old.op == OP_STORE ? 0 : (size_t)lane * count) + id] = made;
            graph_name(&x->graph, made, old.name);
        }
        varies[id] &= old.op != OP_STORE;
    }
    if (x->lanes > 1 && x->piece->role >= PIECE_TERM)
        add_lane_outputs(x, moved, count, varies[body->params[0].result]);
    else
        replace_graph(body, x->graph, moved);
}
