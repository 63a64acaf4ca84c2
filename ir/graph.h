// The IR: a hash-consed graph of typed values. A node comes after its operands, so a pass is one
// loop that builds a new graph from an old one.
#pragma once

#include "ir/ops.h"

typedef uint32_t NodeId; // 0 is no node

typedef struct Node {
    Op op;
    Type type;
    NodeId args[3];
    // The index of a param, or the bits of a const. A literal of a narrow float has its f32 bits
    // in the low half and its own above. Lowering puts an op's grade here.
    uint64_t detail;
    const char *name; // that the user gave it, if any; no part of its identity
} Node;

typedef struct Graph {
    Arena *arena;
    LIST(Node) nodes;
    struct GraphSlot *slots;
    size_t slot_count;
} Graph;

Graph graph_new(Arena *arena);
// Gives the node that is there already, if one is. Folds what every device computes alike.
NodeId graph_add(Graph *graph, Node node);
NodeId graph_const(Graph *graph, Type type, uint64_t bits);
NodeId graph_unary(Graph *graph, Op op, Type type, NodeId operand);
// The first name stays.
void graph_name(Graph *graph, NodeId id, const char *name);

static inline Node node_at(const Graph *graph, NodeId id) { return graph->nodes.items[id]; }
static inline Type node_type(const Graph *graph, NodeId id) { return node_at(graph, id).type; }
// The type that a node works on: for where, that of its values.
Type operand_type(const Graph *graph, Node node);

typedef struct Param {
    mslgen_param info;
    NodeId result; // what an output or inout is given
} Param;

// One instance of a kernel, or one function of the library, with every type settled.
typedef struct Kernel {
    const char *name;
    Param *params; // outputs last
    size_t param_count;
    Graph graph;
} Kernel;

static inline bool is_tensor(const Param *param) { return param->info.role != MSLGEN_SCALAR; }
static inline bool is_read(const Param *param) { return param->info.role != MSLGEN_OUTPUT; }
static inline bool is_written(const Param *param) {
    return param->info.role == MSLGEN_OUTPUT || param->info.role == MSLGEN_INOUT;
}

// The same parameters and an empty graph, for a pass to fill.
Kernel kernel_shell(Arena *arena, const Kernel *kernel);
// How often each node is used on the way to a result. The dead ones have 0.
uint32_t *count_uses(Arena *arena, const Kernel *kernel);

// Marks the nodes that are needed element by element: not what only a matmul or `scaled` reads.
bool *find_elementwise(Arena *arena, const Kernel *kernel);

// What a kernel holds besides elementwise ops. The last may hold `scaled` too.
typedef enum Family {
    FAMILY_MAP,
    FAMILY_SCALED,
    FAMILY_ROWS,
    FAMILY_SORT,
    FAMILY_MATMUL,
    FAMILY_END
} Family;

Family kernel_family(Arena *arena, const Kernel *kernel);

// A node that a slice is given, as an input, or computes, as an output.
typedef struct Port {
    const char *name;
    mslgen_role role;
    NodeId node;
} Port;

// A part of a kernel, as a kernel. Its parameters are all those that the kernel reads, and then
// the ports, of which the outputs must come last.
Kernel kernel_slice(Arena *arena, const Kernel *kernel, const Port *ports, size_t port_count);

mslgen_signature *kernel_signature(Arena *arena, const Kernel *kernel, const char *name);
void dump_kernel(Text *out, const Kernel *kernel);
