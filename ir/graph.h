// The IR: a hash-consed graph of typed values. A node comes after its operands, so a pass is one
// loop that builds a new graph from an old one.
#pragma once

#include "ir/ops.h"

typedef uint32_t NodeId; // 0 is no node

// What a node says of an axis, a tensor or a known. It has no padding.
typedef struct Access {
    uint8_t tensor; // a parameter of the kernel
    uint8_t axis;
    uint8_t place;  // among a tensor's own axes, or in a pack; of a read, elements past its offset
    uint8_t known;  // a Known
    uint8_t words;  // of a wide read or write
    bool is_atomic; // a store that adds
    bool is_whole;  // one that is written with no subscripts
    bool is_packed; // a read or a write of 4- or 6-bit elements
} Access;

typedef struct Node {
    Op op : 16;
    Type type : 16;
    NodeId args[3];
    union {
        // Of a const. A literal of a narrow float has its f32 bits below and its own above.
        uint64_t bits;
        uint64_t param;  // which of the kernel's parameters it reads
        uint64_t bound;  // what Restrictions.bind gave for it
        uint64_t serial; // tells one loop, or one var, from another
        uint64_t most;   // of a shift's count, where that varies and is known; or 0
        Access access;
    };
    uint8_t grade; // from lowering: how much error it can bear
    // The rest is no part of its identity.
    bool is_delicate : 1; // another piece needs all its accuracy
    bool is_derived : 1;  // a step of a derivative
    uint16_t method;      // from lowering: how the target computes it
    uint32_t at;          // where its expression is in the source
    const char *name;     // that the user gave it, if any
} Node;

typedef struct Graph {
    Arena *arena;
    LIST(Node) nodes;
    Index index;
    uint32_t at; // of the nodes that are added next
} Graph;

Graph graph_new(Arena *arena);
// This keeps a large kernel from being held many times over.
void graph_release(Graph *graph);
// Gives the node that is there already, if one is. Folds what every device computes alike.
NodeId graph_add(Graph *graph, Node node);
NodeId graph_const(Graph *graph, Type type, uint64_t bits);
// The operand that stands for none.
static inline NodeId graph_nothing(Graph *graph) { return graph_const(graph, MSLGEN_NO_TYPE, 0); }
NodeId graph_binary(Graph *graph, Op op, Type type, NodeId a, NodeId b);
NodeId graph_unary(Graph *graph, Op op, Type type, NodeId operand);
// The first name stays.
void graph_name(Graph *graph, NodeId id, const char *name);

// What node `id` becomes in the new graph. The operands of `node` are there already.
typedef NodeId Rewriter(void *pass, NodeId id, Node node);
// Rewrites each node whose `uses` is not 0, in order, and notes in `moved` what it became. The new
// nodes take its place in the source, and the last one its name.
void graph_rewrite(Graph *to, const Graph *from, const uint32_t *uses, NodeId *moved,
                   Rewriter *rewrite, void *pass);

static inline Node node_at(const Graph *graph, NodeId id) { return graph->nodes.items[id]; }
static inline Type node_type(const Graph *graph, NodeId id) { return node_at(graph, id).type; }
// The type that a node works on: for where, that of its values.
Type operand_type(const Graph *graph, Node node);
