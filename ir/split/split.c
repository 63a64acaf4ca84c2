#include "ir/axes/indexer.h"
#include "ir/axes/product.h"
#include "ir/axes/variation.h"
#include "ir/split/cutter.h"

static Port param_port(size_t index) { return (Port){PORT_PARAM, (uint32_t)index}; }

// The schedule gives the piece that node.
static void add_op_result(Cutter *c, const char *name, NodeId id) {
    Node node = node_at(&c->whole->graph, id);
    Param param = {{unused_name(c->arena, c->whole, name), MSLGEN_INPUT, node.type}};
    c->copies[id] = cut_add(c, param, (Port){PORT_OP, node.op});
}

// Until now, each result of the piece's parameters was a node of the whole.
static void end_with_results(Cutter *c, PieceRole role, uint32_t stage) {
    for (size_t i = 0; i < c->params.count; i++)
        c->wanted[c->params.items[i].result] = true;
    bool stores = role != PIECE_KEY && !stage;
    c->wanted[stores ? c->whole->effects[0] : 0] = true;
    cut_copy(c);
    cut_effects(c, !stores);
    for (size_t i = 0; i < c->params.count; i++)
        c->params.items[i].result = c->copies[c->params.items[i].result];
    cut_end(c, role, stage);
}

// All that is elementwise, given any product.
static Split split_elementwise(const Kernel *kernel) {
    Cutter c = cutter_new(NULL, kernel);
    const bool *operands = find_operands(kernel);
    cut_begin(&c);
    if (kernel->family == FAMILY_MATMUL)
        add_op_result(&c, "product", find_flagged(kernel, MULTIPLIES));
    for (size_t i = 0; i < kernel->param_count; i++)
        if (!operands[i] && (is_read(&kernel->params[i]) || is_written(&kernel->params[i])))
            cut_add(&c, kernel->params[i], param_port(i));
    end_with_results(&c, PIECE_ELEMENT, 0);
    return c.split;
}

// ---- Sorts --------------------------------------------------------------------------------------

static void begin_with_inputs(Cutter *c) {
    cut_begin(c);
    for (size_t i = 0; i < c->whole->param_count; i++) {
        mslgen_param info = c->whole->params[i].info;
        if (is_read(&c->whole->params[i]))
            cut_add(c, (Param){{info.name, MSLGEN_INPUT, info.type}}, param_port(i));
    }
}

static Split split_sort(const Kernel *kernel) {
    static const char *const names[SORT_RESULTS] = {"sorted", "sorted_desc", "index", "index_desc"};
    Cutter c = cutter_new(NULL, kernel);
    Node sort = node_at(&kernel->graph, find_flagged(kernel, SORTS));
    Type key = node_type(&kernel->graph, sort.args[0]);
    // A value that both pieces compute must be the same in both.
    const bool *delicate = find_delicate(kernel);
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        kernel->graph.nodes.items[id].is_delicate = delicate[id];

    begin_with_inputs(&c);
    cut_add(&c, (Param){{unused_name(c.arena, kernel, "result"), MSLGEN_OUTPUT, key}, sort.args[0]},
            (Port){PORT_OP, sort.op});
    end_with_results(&c, PIECE_KEY, 0);

    begin_with_inputs(&c);
    for (int i = 0; i < SORT_RESULTS; i++)
        for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
            if (kernel->uses[id] && node_at(&kernel->graph, id).op == OP_SORT + i)
                add_op_result(&c, names[i], id);
    for (size_t i = 0; i < kernel->param_count; i++) {
        Param param = kernel->params[i];
        if (param.info.role == MSLGEN_INOUT)
            param.info.name =
                unused_name(c.arena, kernel, arena_format(c.arena, "%s_new", param.info.name));
        param.info.role = MSLGEN_OUTPUT;
        if (param.result)
            cut_add(&c, param, param_port(i));
    }
    end_with_results(&c, PIECE_ELEMENT, 0);
    return c.split;
}

// ---- Subscripts ---------------------------------------------------------------------------------

static void index_piece(Indexer x) {
    simplify_piece(&x);
    address_piece(&x);
}

// As many as fill one access of the widest tensor that they lie along. A run has no loop, which
// would stand once for each lane, and no atomic sum, which is fastest a thread to an element.
static int count_lanes(const Kernel *kernel) {
    enum { MOST_RUN_OPS = 4096 };
    const Graph *graph = &kernel->graph;
    const Naming *naming = kernel->naming;
    const Variation *variation = find_variation(kernel);
    int lanes = naming->rank ? 16 : 1, fewest = 2;
    for (NodeId id = 1; id < graph->nodes.count && lanes > 1; id++) {
        Node node = node_at(graph, id);
        if (kernel->uses[id] &&
            (node.op == OP_LOOP || (node.op == OP_STORE && node.access.is_atomic)))
            return 1;
        if (!kernel->uses[id] || (node.op != OP_LOAD && node.op != OP_STORE) ||
            !(variation[node.args[1]].axes & AXIS_BIT(naming->order[0])))
            continue;
        Type type = kernel->params[node.access.tensor].info.type;
        lanes = lanes * type_bytes(type) > 16 ? 16 / type_bytes(type) : lanes;
        fewest = node.op == OP_STORE && type_in(type, PACKED) ? 4 : fewest;
    }
    lanes = lanes > 1 && lanes < fewest ? fewest : lanes;
    int64_t size = lanes > 1 ? fixed_size(naming, naming->order[0]) : 0;
    while (lanes > 1 &&
           ((size >= 0 && size % lanes) || (size_t)lanes * graph->nodes.count > MOST_RUN_OPS))
        lanes /= 2;
    return lanes < fewest ? 1 : lanes;
}

static Split split_indexed(Library *library, const Kernel *kernel) {
    static const PieceRole roles[] = {PIECE_RUN, PIECE_ELEMENT, PIECE_WIDE};
    Cutter c = cutter_new(NULL, kernel);
    Naming *naming = kernel->naming;
    c.split.lanes = count_lanes(kernel);
    for (size_t i = c.split.lanes == 1; i < COUNT(roles); i++) {
        cut_begin(&c);
        end_with_results(&c, roles[i], 0);
        Indexer x = {library,
                     kernel,
                     naming,
                     &c.split.items[c.split.count - 1],
                     roles[i] == PIECE_WIDE ? MSLGEN_U64 : MSLGEN_U32,
                     i ? 1 : c.split.lanes,
                     naming->order[0],
                     c.split.conditions};
        if (x.lanes > 1)
            require_of_launch(
                &x, known_formula(naming, naming->walked ? KNOWN_SIZE : KNOWN_SPAN, x.axis, 0, 0),
                OP_AND, (uint64_t)x.lanes - 1);
        index_piece(x);
    }
    return c.split;
}

static void add_operand(Library *library, const Kernel *kernel, int side, Split *pieces) {
    static const int lanes[] = {1, SHORT_RUN, LONG_RUN};
    Naming *naming = kernel->naming;
    NodeId id = node_at(&kernel->graph, find_flagged(kernel, MULTIPLIES)).args[side];
    Cutter c = cutter_new(NULL, kernel);
    c.split = *pieces;
    int count = side && naming->unpacks ? 3 : 2;
    for (int i = 0; i < count; i++) {
        cut_begin(&c);
        cut_add(&c,
                (Param){{unused_name(c.arena, kernel, "term"), MSLGEN_OUTPUT,
                         node_type(&kernel->graph, id)},
                        id},
                (Port){PORT_LANE});
        end_with_results(&c, (PieceRole)(PIECE_TERM + i), (uint32_t)side + 1);
        Indexer x = {library,
                     kernel,
                     naming,
                     &c.split.items[c.split.count - 1],
                     i ? MSLGEN_U32 : MSLGEN_U64,
                     lanes[i],
                     naming->order[0],
                     &c.split.conditions[i / 2]};
        if (i)
            require_of_launch(&x, known_formula(naming, KNOWN_SIZE, x.axis, 0, 0), OP_AND,
                              (uint64_t)x.lanes - 1);
        index_piece(x);
    }
    *pieces = c.split;
}

Split split(Library *library, const Kernel *kernel) {
    if (kernel->family == FAMILY_INDEXED)
        return split_indexed(library, kernel);
    Split pieces = kernel->family == FAMILY_ROWS   ? split_rows(library, kernel)
                   : kernel->family == FAMILY_SORT ? split_sort(kernel)
                                                   : split_elementwise(kernel);
    for (size_t i = 0; i < pieces.count && is_indexed(kernel); i++)
        index_piece((Indexer){library, kernel, kernel->naming, &pieces.items[i], MSLGEN_U64, 1});
    for (int side = 0; side < 2 && kernel->naming; side++)
        if (kernel->naming->is_computed[side])
            add_operand(library, kernel, side, &pieces);
    return pieces;
}
