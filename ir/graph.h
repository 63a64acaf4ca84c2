// The IR: a hash-consed graph of typed values. A node comes after its operands, so a pass is one
// loop that builds a new graph from an old one.
#pragma once

#include "ir/ops.h"

typedef uint32_t NodeId; // 0 is no node

typedef struct Node {
    Op op : 16;
    Type type : 16;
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
// These keep a large kernel from being held many times over. A sealed graph can only be read.
void graph_seal(Graph *graph);
void graph_release(Graph *graph);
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
