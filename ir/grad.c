// Forward mode: each value between x and v gets a tangent, which is how far it moves with x.
#include "ir/passes.h"

#include "ir/base/number.h"

#include <string.h>

// Each grad looks at all the nodes from x to v, and nesting multiplies those.
enum { MOST_WORK = 64 * MOST_OPS, WORK_PER_RULE = 256 };

typedef struct Tangent {
    NodeId value;  // f64 or f32; 0 if it is always zero
    NodeId chosen; // if not 0, the value counts only where this holds, and may be NaN elsewhere
    bool is_needed, is_reached; // by v, and from x
} Tangent;

typedef struct Deriver {
    Library *library;
    const Kernel *kernel;
    Graph *graph;
    const char *subject; // of an error
    size_t work;
    bool has_control; // loops or subscripts
} Deriver;

#define refuse(d, ...)                                                                             \
    source_fail((d)->graph->arena, (d)->kernel->source, (d)->graph->at, MSLGEN_INVALID_SOURCE,     \
                __VA_ARGS__)

// ---- Tangents -----------------------------------------------------------------------------------

static Type working_type(Type type) { return type == MSLGEN_F64 ? type : MSLGEN_F32; }

static NodeId cast_to(Graph *graph, Type type, NodeId id) {
    return node_type(graph, id) == type ? id : graph_unary(graph, OP_CAST, type, id);
}

static NodeId real(Graph *graph, Type type, double value) {
    return graph_const(graph, type, number_encode(type, value));
}

static bool is_real(const Graph *graph, NodeId id, double value) {
    Node node = node_at(graph, id);
    return node.op == OP_CONST && type_in(node.type, WIDE_FLOATS) &&
           number_decode(node.type, node.bits) == value;
}

static NodeId binary(Graph *graph, Op op, NodeId a, NodeId b) {
    return graph_add(graph, (Node){op, node_type(graph, a), {a, b}, .is_derived = true});
}

static NodeId value_of(Graph *graph, Tangent tangent, Type type) {
    if (!tangent.value)
        return real(graph, type, 0);
    NodeId value = cast_to(graph, type, tangent.value);
    if (!tangent.chosen)
        return value;
    return graph_add(graph, (Node){OP_WHERE, type, {tangent.chosen, value, real(graph, type, 0)}});
}

static Tangent add_tangents(Graph *graph, Tangent a, Tangent b) {
    if (!a.value || !b.value)
        return a.value ? a : b;
    Type type = node_type(graph, a.value);
    if (a.chosen == b.chosen)
        return (Tangent){binary(graph, OP_ADD, a.value, cast_to(graph, type, b.value)), a.chosen};
    NodeId first = value_of(graph, a, type), second = value_of(graph, b, type);
    NodeId sum = binary(graph, OP_ADD, first, second);
    return (Tangent){sum, a.chosen && b.chosen ? binary(graph, OP_OR, a.chosen, b.chosen) : 0};
}

static void spend(Deriver *d, size_t work) {
    if ((d->work += work) > MOST_WORK || d->graph->nodes.count > MOST_OPS)
        refuse(d, "the derivatives take more than goes with the limit of %d ops; split the kernel",
               MOST_OPS);
}

// Not even an integer may pass through one of these.
static bool is_in_the_way(Op op) {
    return op_has(op, NOT_ELEMENTWISE | HIDDEN) && op_table[op].rule != RULE_CONVERT;
}

static _Noreturn void refuse_op(Deriver *d, Node node) {
    d->graph->at = node.at;
    if (node.op == OP_BOUND || node.op == OP_OPERANDS)
        refuse(d, "%s cannot go through a fn that a hook replaces", d->subject);
    if (op_has(node.op, CONTROL))
        refuse(d, "%s cannot go through %s, which is not elementwise", d->subject,
               node.op >= OP_LOOP && node.op <= OP_LAST ? "a loop" : "a subscript");
    refuse(d, "%s cannot go through %s, which %s", d->subject, op_name(node.op),
           is_in_the_way(node.op) ? "is not elementwise" : "has no derivative");
}

// 0 if the library has no such rule.
static NodeId call_rule(Deriver *d, const char *kind, Node node, int operand, NodeId change) {
    static const char *const numbers[] = {"", "2", "3"};
    Graph *graph = d->graph;
    Type type = working_type(node.type);
    const char *name =
        arena_format(graph->arena, "%s_%s%s", op_name(node.op), kind, numbers[operand]);
    const Definition *fn = library_find(d->library, span_of(name), type);
    if (!fn)
        return 0;
    spend(d, WORK_PER_RULE);
    NodeId args[4];
    for (int i = 0; i < op_arity(node.op); i++)
        args[i] = type_in(node_type(graph, node.args[i]), FLOATS)
                      ? cast_to(graph, type, node.args[i])
                      : node.args[i];
    args[op_arity(node.op)] = change;
    return inline_library_fn(d->library, graph, fn, type, args);
}

// What the tangent of one operand adds to that of the node.
static Tangent through(Deriver *d, Node node, int operand, Tangent tangent) {
    Graph *graph = d->graph;
    Type type = working_type(node.type);
    if (node.op == OP_CAST || node.op == OP_UNROUNDED)
        return (Tangent){cast_to(graph, type, tangent.value), tangent.chosen};
    NodeId value = call_rule(d, "grad", node, operand, tangent.value);
    if (value)
        return is_real(graph, value, 0) ? (Tangent){0} : (Tangent){value, tangent.chosen};
    NodeId share = call_rule(d, "share", node, operand, 0);
    if (!share)
        refuse_op(d, node);
    NodeId chosen = cast_to(graph, MSLGEN_BOOL, share);
    value = chosen == share ? tangent.value : binary(graph, OP_MUL, tangent.value, share);
    return (Tangent){value,
                     tangent.chosen ? binary(graph, OP_AND, tangent.chosen, chosen) : chosen};
}

// No edge shows that a subscript reads x's tensor too, or that x came round in a loop's var.
static void refuse_unseen_paths(Deriver *d, NodeId v, NodeId x) {
    const Graph *graph = d->graph;
    Node by = node_at(graph, x);
    bool is_bare = by.op == OP_PARAM ||
                   (by.op == OP_LOAD &&
                    is_own_place(graph, by.args[1], d->kernel->params[by.access.tensor].shape));
    size_t tensor = by.op == OP_PARAM ? by.param : by.access.tensor;
    spend(d, graph->nodes.count);
    enum { OF_V = 1, OF_X = 2 };
    uint8_t *marks = NEW(graph->arena, uint8_t, graph->nodes.count);
    marks[v] = OF_V;
    marks[x] = OF_X;
    NodeId var = 0;
    bool x_is_in_loop = false;
    for (NodeId id = v > x ? v : x; id > 0; id--) {
        Node node = node_at(graph, id);
        marks[id] = id == x ? OF_X : marks[id];
        if (marks[id] & OF_V && node.op == OP_LOAD && is_bare && node.access.tensor == tensor)
            refuse(d, "%s cannot go through a subscript of '%s', which is not elementwise",
                   d->subject, d->kernel->params[tensor].info.name);
        var = marks[id] & OF_V && node.op == OP_VAR && node.type ? id : var;
        x_is_in_loop |= marks[id] & OF_X && node.op == OP_LOOP;
        for (int i = 0; i < 3 && node.op != OP_LAST; i++)
            marks[node.args[i]] |= marks[id];
    }
    if (var && !x_is_in_loop)
        refuse_op(d, node_at(graph, var));
    arena_release(graph->arena, marks, graph->nodes.count);
}

// How far v moves when x moves by `change`.
static Tangent derive(Deriver *d, NodeId v, NodeId x, NodeId change) {
    Graph *graph = d->graph;
    if (d->has_control)
        refuse_unseen_paths(d, v, x);
    if (v < x)
        return (Tangent){0};
    size_t count = v - x + 1;
    spend(d, count);
    Arena *arena = graph->arena;
    size_t first_step = graph->nodes.count;
    Tangent *tangents = NEW(arena, Tangent, count); // from x on
    tangents[0] =
        (Tangent){cast_to(graph, working_type(node_type(graph, x)), change), .is_reached = true};
    tangents[v - x].is_needed = true;
    for (NodeId id = v; id > x; id--)
        for (int i = 0; i < 3 && tangents[id - x].is_needed; i++)
            if (node_at(graph, id).args[i] > x)
                tangents[node_at(graph, id).args[i] - x].is_needed = true;
    for (NodeId id = x + 1; id <= v; id++) {
        Node node = node_at(graph, id);
        Tangent sum = {0};
        for (int i = 0; i < 3 && tangents[id - x].is_needed; i++) {
            if (node.args[i] < x || !tangents[node.args[i] - x].is_reached)
                continue;
            if (is_in_the_way(node.op))
                refuse_op(d, node);
            Tangent operand = tangents[node.args[i] - x];
            if (operand.value && type_in(node.type, FLOATS))
                sum = add_tangents(graph, sum, through(d, node, i, operand));
            sum.is_reached = true;
        }
        tangents[id - x] = sum;
    }
    for (size_t id = first_step; id < graph->nodes.count; id++)
        graph->nodes.items[id].is_derived = true;
    Tangent result = tangents[v - x];
    arena_release(arena, tangents, count * sizeof *tangents);
    return result;
}

// ---- The pass -----------------------------------------------------------------------------------

static NodeId expand_node(void *pass, NodeId id, Node node) {
    (void)id;
    Deriver *d = pass;
    Graph *graph = d->graph;
    if (node.op != OP_GRAD)
        return graph_add(graph, node);
    NodeId v = node.args[0], x = node.args[1];
    if (node_at(graph, x).op == OP_CONST)
        refuse(d, "the second operand of grad comes to a constant");
    Type type = working_type(node.type);
    NodeId slope = value_of(graph, derive(d, v, x, real(graph, type, 1)), type);
    // A reduction sees its operand's own shape, and a derivative has that of v.
    if (d->kernel->family != FAMILY_MAP) {
        NodeId always = graph_const(graph, MSLGEN_BOOL, true);
        slope = graph_add(graph, (Node){OP_WHERE, type, {always, slope, cast_to(graph, type, v)}});
    }
    return type == node.type ? slope : graph_unary(graph, OP_UNROUNDED, node.type, slope);
}

// The first rule of each grad is given a change of 1, which is only clutter in the source.
static NodeId drop_unit_factor(void *pass, NodeId id, Node node) {
    (void)id;
    Graph *graph = ((Deriver *)pass)->graph;
    for (int i = 0; i < 2 && node.op == OP_MUL; i++)
        if (is_real(graph, node.args[i], 1))
            return node.args[!i];
    return graph_add(graph, node);
}

// This waits for the last derivative, which would otherwise take a flushed zero for a constant.
static NodeId flush_steps(void *pass, NodeId id, Node node) {
    (void)id;
    Deriver *d = pass;
    const Definition *fn = library_find(d->library, span_of("flushed_step"), MSLGEN_F32);
    for (int i = 0; i < 3 && node.is_derived && node.op != OP_WHERE; i++) {
        Node step = node_at(d->graph, node.args[i]);
        // It need not be derived itself: the slope of exp10 takes the very value that it is the
        // slope of.
        if (op_arity(step.op) && step.type == MSLGEN_F32 && step.op != OP_CAST)
            node.args[i] = inline_library_fn(d->library, d->graph, fn, step.type, &node.args[i]);
    }
    return graph_add(d->graph, node);
}

static void rewrite_kernel(Library *library, Kernel *kernel, Rewriter *rewrite) {
    Graph graph = graph_new(kernel->graph.arena);
    NodeId *moved = NEW(graph.arena, NodeId, kernel->graph.nodes.count);
    graph_rewrite(
        &graph, &kernel->graph, kernel->uses, moved, rewrite,
        &(Deriver){library, kernel, &graph, "grad", .has_control = find_flagged(kernel, CONTROL)});
    replace_graph(kernel, graph, moved);
}

// ---- Backward passes ----------------------------------------------------------------------------

// The caller can undo a permutation and a broadcast, and nothing more.
static void check_axes(Deriver *d, const char *names) {
    const Kernel *kernel = d->kernel;
    if (kernel->naming->is_indexed)
        refuse(d, "%s cannot go through %s", d->subject,
               kernel->naming->phase_count > 1 ? "outputs that differ in their axes"
                                               : "a subscript, or an axis or a size as a value");
    for (size_t i = 0; i < kernel->param_count; i++) {
        Param param = kernel->params[i];
        if (param.info.role != MSLGEN_INPUT || !list_has(names, param.info.name))
            continue;
        if (type_in(param.info.type, PACKED))
            refuse(d, "%s cannot permute the 4- or 6-bit elements of '%s'", d->subject,
                   param.info.name);
        for (int k = 0; k < param.shape.rank; k++)
            if (axes_of(kernel->naming, (Shape){1, {param.shape.axes[k]}}) &&
                memchr(param.shape.axes, param.shape.axes[k], (size_t)k))
                refuse(d, "%s cannot go through the diagonal of '%s'", d->subject, param.info.name);
    }
}

static void check_backward(Deriver *d, const char *names) {
    const Kernel *kernel = d->kernel;
    Arena *arena = d->graph->arena;
    if (find_flagged(kernel, NOT_ELEMENTWISE))
        refuse_op(d, node_at(&kernel->graph, find_flagged(kernel, NOT_ELEMENTWISE)));
    Text floats = {.arena = arena};
    bool has[MSLGEN_OUTPUT + 1] = {false};
    for (const Param *param = kernel->params; param < kernel->params + kernel->param_count;
         param++) {
        if (param->info.role == MSLGEN_INOUT)
            refuse(d, "%s needs the value that '%s' had, but it is written in place", d->subject,
                   param->info.name);
        if (!is_tensor(param) || !type_in(param->info.type, FLOATS))
            continue;
        text_format(&floats, "%s%s", floats.length ? ", " : "", param->info.name);
        has[param->info.role] |= list_has(names, param->info.name);
    }
    if (kernel->naming)
        check_axes(d, names);
    bool is_sound = has[MSLGEN_INPUT] && has[MSLGEN_OUTPUT];
    for (Span name; (name = list_next(&names)).start;)
        is_sound &= list_has(text_string(&floats), arena_string(arena, name.start, name.length));
    if (!is_sound)
        arena_fail(arena, MSLGEN_INVALID_ARGUMENT,
                   "'backward' must name inputs and outputs among the float tensors of %s: %s",
                   kernel->name, text_string(&floats));
}

static Param *add_gradient(Kernel *kernel, Param of, mslgen_role role) {
    Arena *arena = kernel->graph.arena;
    if (tensor_number(kernel, kernel->param_count) == MOST_TENSORS)
        source_fail(arena, kernel->source, kernel->at, MSLGEN_INVALID_SOURCE,
                    "a backward pass has a limit of %d tensors; split the kernel", MOST_TENSORS);
    of.info.name = unused_name(arena, kernel, arena_format(arena, "d_%s", of.info.name));
    of.info.role = role;
    of.result = 0;
    kernel->params[kernel->param_count] = of;
    return &kernel->params[kernel->param_count++];
}

static NodeId read_param(Kernel *kernel, size_t param) {
    Type type = kernel->params[param].info.type;
    return graph_add(&kernel->graph, (Node){.op = OP_PARAM, .type = type, .param = param});
}

static Kernel backward_pass(Library *library, const Kernel *forward, const char *names) {
    Arena *arena = forward->graph.arena;
    Kernel kernel = *forward;
    kernel.name = arena_format(arena, "%s_backward", forward->name);
    kernel.params = NEW(arena, Param, forward->param_count + MOST_TENSORS);
    kernel.param_count = 0;
    Graph *graph = &kernel.graph;
    *graph = graph_new(arena);
    Deriver d = {library, forward, graph, "a backward pass",
                 .has_control = find_flagged(forward, CONTROL)};
    NodeId *moved = NEW(arena, NodeId, forward->graph.nodes.count);
    graph_rewrite(graph, &forward->graph, forward->uses, moved, expand_node, &d);
    graph->at = forward->at;
    check_backward(&d, names);

    size_t inputs = 0;
    for (; forward->params[inputs].info.role != MSLGEN_OUTPUT; inputs++)
        kernel.params[kernel.param_count++] = forward->params[inputs];
    NodeId results[MOST_TENSORS];
    size_t outputs = 0;
    for (size_t i = inputs; i < forward->param_count; i++)
        if (list_has(names, forward->params[i].info.name)) {
            add_gradient(&kernel, forward->params[i], MSLGEN_INPUT);
            results[outputs++] = moved[forward->params[i].result];
        }
    for (size_t i = 0; i < inputs; i++) {
        Param input = forward->params[i];
        if (!list_has(names, input.info.name))
            continue;
        Tangent sum = {0};
        NodeId x = read_param(&kernel, i);
        for (size_t k = 0; k < outputs; k++)
            sum = add_tangents(graph, sum,
                               derive(&d, results[k], x, read_param(&kernel, inputs + k)));
        NodeId value = value_of(graph, sum, working_type(input.info.type));
        input.shape = forward->params[inputs].shape; // an output has every axis
        input.info.axes = forward->params[inputs].info.axes;
        add_gradient(&kernel, input, MSLGEN_OUTPUT)->result =
            cast_to(graph, input.info.type, value);
    }
    kernel_finish(&kernel);
    return kernel;
}

void differentiate(Library *library, Kernel *kernel, const char *backward) {
    bool has_grad = false;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        has_grad |= kernel->uses[id] && node_at(&kernel->graph, id).op == OP_GRAD;
    if (has_grad) {
        rewrite_kernel(library, kernel, expand_node);
        rewrite_kernel(library, kernel, drop_unit_factor);
    }
    for (const char *next = backward; next;) {
        size_t length = strcspn(next, ";");
        *kernel = backward_pass(library, kernel, arena_string(kernel->graph.arena, next, length));
        next = next[length] ? next + length + 1 : NULL;
    }
    if (library->is_portable && (has_grad || backward))
        rewrite_kernel(library, kernel, flush_steps);
}
