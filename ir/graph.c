#include "ir/graph.h"

#include "ir/number.h"
#include "ir/reference.h"

#include <math.h>
#include <string.h>

Graph graph_new(Arena *arena) {
    Graph graph = {.arena = arena};
    PUSH(arena, graph.nodes, (Node){.op = OP_CONST});
    return graph;
}

Type operand_type(const Graph *graph, Node node) {
    return op_arity(node.op) ? node_type(graph, node.args[node.op == OP_WHERE]) : node.type;
}

typedef struct Identity {
    uint32_t op_and_type, args[3];
    uint64_t detail;
} Identity;

static Identity identity_of(Node node) {
    return (Identity){
        node.op << 8 | node.type, {node.args[0], node.args[1], node.args[2]}, node.detail};
}

// The hash spares a look at the node, which in a large graph would miss the cache.
typedef struct GraphSlot {
    NodeId id;
    uint32_t hash;
} GraphSlot;

// Without `wanted`, the first free slot.
static GraphSlot *find_slot(const Graph *graph, uint32_t hash, const Identity *wanted) {
    for (size_t at = hash;; at++) {
        GraphSlot *slot = &graph->slots[at & (graph->slot_count - 1)];
        if (!slot->id)
            return slot;
        if (wanted && slot->hash == hash) {
            Identity found = identity_of(node_at(graph, slot->id));
            if (memcmp(&found, wanted, sizeof found) == 0)
                return slot;
        }
    }
}

static void grow_slots(Graph *graph) {
    Graph old = *graph;
    graph->slot_count = old.slot_count ? 2 * old.slot_count : 32;
    graph->slots = NEW(graph->arena, GraphSlot, graph->slot_count);
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.slots[i].id)
            *find_slot(graph, old.slots[i].hash, NULL) = old.slots[i];
}

// Only a result that is exact or correctly rounded is the same on every host and device. Narrow
// arithmetic waits until it has been widened.
static bool can_fold(const Graph *graph, Node node) {
    const OpRow *row = &op_table[node.op];
    for (int i = 0; i < row->info.arity; i++)
        if (node_at(graph, node.args[i]).op != OP_CONST)
            return false;
    Type type = operand_type(graph, node);
    return row->info.arity && !op_has(node.op, NOT_ELEMENTWISE) &&
           (row->rule == RULE_CONVERT || type_in(type, INTS | BOOL) ||
            (type_in(type, WIDE_FLOATS) && row->ulp <= 0.5));
}

static Node fold(const Graph *graph, Node node) {
    uint64_t args[3];
    for (int i = 0; i < 3; i++)
        args[i] = node_at(graph, node.args[i]).detail;
    uint64_t bits = reference_op(node.op, node.type, operand_type(graph, node), args);
    // Hosts differ in the NaN that arithmetic gives, and emitted text must not.
    bool moves_bits = node.op == OP_NEG || node.op == OP_COPYSIGN || node.op == OP_BITCAST;
    if (!moves_bits && type_in(node.type, FLOATS) && isnan(number_decode(node.type, bits)))
        bits = number_encode(node.type, NAN);
    return (Node){.op = OP_CONST, .type = node.type, .detail = bits};
}

NodeId graph_add(Graph *graph, Node node) {
    Node condition = node_at(graph, node.args[0]);
    if (node.op == OP_WHERE && condition.op == OP_CONST)
        return node.args[condition.detail ? 1 : 2];
    if (can_fold(graph, node))
        node = fold(graph, node);

    if (4 * graph->nodes.count >= 3 * graph->slot_count)
        grow_slots(graph);
    Identity identity = identity_of(node);
    uint32_t hash = (uint32_t)hash_bytes(&identity, sizeof identity);
    GraphSlot *slot = find_slot(graph, hash, &identity);
    if (!slot->id) {
        PUSH(graph->arena, graph->nodes, node);
        *slot = (GraphSlot){(NodeId)graph->nodes.count - 1, hash};
    }
    return slot->id;
}

NodeId graph_const(Graph *graph, Type type, uint64_t bits) {
    return graph_add(graph, (Node){.op = OP_CONST, .type = type, .detail = bits});
}

NodeId graph_unary(Graph *graph, Op op, Type type, NodeId operand) {
    return graph_add(graph, (Node){op, type, {operand}});
}

void graph_name(Graph *graph, NodeId id, const char *name) {
    Node *node = &graph->nodes.items[id];
    if (!node->name && op_arity(node->op))
        node->name = name;
}

Kernel kernel_shell(Arena *arena, const Kernel *kernel) {
    Param *params = NEW(arena, Param, kernel->param_count);
    for (size_t i = 0; i < kernel->param_count; i++)
        params[i].info = kernel->params[i].info;
    return (Kernel){kernel->name, params, kernel->param_count, graph_new(arena)};
}

uint32_t *count_uses(Arena *arena, const Kernel *kernel) {
    uint32_t *uses = NEW(arena, uint32_t, kernel->graph.nodes.count);
    for (size_t i = 0; i < kernel->param_count; i++)
        uses[kernel->params[i].result]++;
    for (NodeId id = (NodeId)kernel->graph.nodes.count - 1; id > 0; id--)
        for (int i = 0; i < 3 && uses[id]; i++)
            uses[node_at(&kernel->graph, id).args[i]]++;
    uses[0] = 0;
    return uses;
}

bool *find_elementwise(Arena *arena, const Kernel *kernel) {
    bool *needed = NEW(arena, bool, kernel->graph.nodes.count);
    for (size_t i = 0; i < kernel->param_count; i++)
        needed[kernel->params[i].result] = true;
    for (NodeId id = (NodeId)kernel->graph.nodes.count - 1; id > 0; id--) {
        Node node = node_at(&kernel->graph, id);
        for (int i = 0; i < 3 && needed[id] && !op_has(node.op, MULTIPLIES | SCALES); i++)
            needed[node.args[i]] = true;
    }
    needed[0] = false;
    return needed;
}

Family kernel_family(Arena *arena, const Kernel *kernel) {
    const uint32_t *uses = count_uses(arena, kernel);
    unsigned flags = 0;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        flags |= uses[id] ? op_table[node_at(&kernel->graph, id).op].flags : 0;
    return flags & MULTIPLIES ? FAMILY_MATMUL
           : flags & SORTS    ? FAMILY_SORT
           : flags & REDUCES  ? FAMILY_ROWS
           : flags & SCALES   ? FAMILY_SCALED
                              : FAMILY_MAP;
}

Kernel kernel_slice(Arena *arena, const Kernel *kernel, const Port *ports, size_t port_count) {
    Kernel slice = {kernel->name, NEW(arena, Param, kernel->param_count + port_count), 0,
                    graph_new(arena)};
    NodeId *copies = NEW(arena, NodeId, kernel->graph.nodes.count);
    for (; slice.param_count < kernel->param_count && is_read(&kernel->params[slice.param_count]);
         slice.param_count++) {
        mslgen_param info = kernel->params[slice.param_count].info;
        info.role = info.role == MSLGEN_INOUT ? MSLGEN_INPUT : info.role;
        slice.params[slice.param_count].info = info;
    }
    Param *port_params = slice.params + slice.param_count;
    for (size_t i = 0; i < port_count; i++, slice.param_count++) {
        Type type = node_type(&kernel->graph, ports[i].node);
        port_params[i].info = (mslgen_param){ports[i].name, ports[i].role, type};
        if (ports[i].role != MSLGEN_OUTPUT)
            copies[ports[i].node] = graph_add(
                &slice.graph, (Node){.op = OP_PARAM, .type = type, .detail = slice.param_count});
    }
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node node = node_at(&kernel->graph, id);
        for (int i = 0; i < 3; i++)
            node.args[i] = copies[node.args[i]];
        if (!copies[id])
            copies[id] = graph_add(&slice.graph, node);
    }
    for (size_t i = 0; i < port_count; i++)
        if (ports[i].role == MSLGEN_OUTPUT)
            port_params[i].result = copies[ports[i].node];
    return slice;
}

mslgen_signature *kernel_signature(Arena *arena, const Kernel *kernel, const char *name) {
    const mslgen_param **params = NEW(arena, const mslgen_param *, kernel->param_count);
    for (size_t i = 0; i < kernel->param_count; i++)
        params[i] = &kernel->params[i].info;
    mslgen_signature *signature = NEW(arena, mslgen_signature, 1);
    *signature =
        (mslgen_signature){arena_string(arena, name, strlen(name)), kernel->param_count, params};
    return signature;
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
