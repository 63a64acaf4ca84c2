// Makes a piece of a kernel with named axes ready for lowering. It is first simplified by what is
// known of its integers, and perhaps repeated for a run of neighbours. Then its axes become digits
// of a number that the schedule gives it, and its subscripts become addresses.
#pragma once

#include "ir/axes/facts.h"
#include "ir/axes/product.h"
#include "ir/split/split.h"

typedef struct Indexer {
    Library *library;
    const Kernel *whole;
    Naming *naming;
    Piece *piece;
    Type index; // of offsets and numbers: u32 if every one is below 2^31, or u64
    // With more than one lane, it computes that many elements along `axis`, from a multiple of
    // that.
    int lanes, axis;
    NodeId *condition; // a formula, which a launch must then meet

    Graph graph; // that is being made
    LIST(Facts) facts;
} Indexer;

// An integer, as a node that may be 0 and a constant to add to that.
typedef struct Sum {
    NodeId base;
    int64_t more;
} Sum;

static inline NodeId with_number(Graph *graph, Op op, NodeId id, uint32_t number) {
    return graph_binary(graph, op, MSLGEN_U32, id, graph_const(graph, MSLGEN_U32, number));
}

// ---- formulas.c ---------------------------------------------------------------------------------

// A known, as a u64.
NodeId known_formula(Naming *naming, Known known, int axis, int tensor, int place);
// A node of `graph` that has a weight.
NodeId formula_of(const Indexer *x, const Graph *graph, NodeId id);
// Adds to the condition: that `formula op number` holds, or for OP_AND that it is 0.
void require_of_launch(const Indexer *x, NodeId formula, Op op, uint64_t number);
// In a product's runs, an axis that only holds what its subscripts reach is left to the planner.
// Returns the most that such a subscript can be, less its constant, as an i64; or 0 for any other.
NodeId reach_formula(const Indexer *x, const Graph *graph, int axis, Sum sum);
// For people.
const char *formula_name(Arena *arena, const Kernel *kernel, NodeId formula);

// ---- simplify.c ---------------------------------------------------------------------------------

Sum sum_of(const Graph *graph, NodeId id);
// Gives the piece a new graph, and `facts` for that.
void simplify_piece(Indexer *x);

// ---- windows.c ----------------------------------------------------------------------------------

// Neighbours in a tensor that are moved at once.
typedef struct Window {
    int size;
    int64_t start;      // the constant in its first element's last subscript
    NodeId members[32]; // the load or store of each element, or 0
    NodeId last, read;
    // A loose window is known to start only at a multiple of this. It is cut out of the aligned
    // accesses that cover it. Any other has 0.
    int step;
} Window;

enum { ACCESS_BITS = 128 };

// For each load and store, its window or NULL. Sets the size of the widest of each tensor.
Window **find_windows(const Indexer *x, int *widest);
// A word of a loose window. `read` is the OP_READ that it would be if it were aligned.
NodeId loose_word(Graph *graph, const Window *window, Node read, int bits, int word);

// ---- fields.c -----------------------------------------------------------------------------------

// An integer as an f32, less a small whole number; or 0 if the integer may be large.
NodeId small_float(Graph *graph, NodeId id, Facts facts, double less);
// An integer of `bits` bits that joins several fields, by a way that its neighbours in a word
// share.
NodeId joined_fields(Graph *graph, NodeId id, int bits);

// ---- scales.c -----------------------------------------------------------------------------------

// Whether the values are whole numbers times one scale. They are then replaced by the codes, and
// the scale is the product of the factors, of which the second may be 0 for none.
bool find_scale(const Indexer *x, NodeId values[SCALED_RUN], NodeId factors[2]);

// ---- addresses.c --------------------------------------------------------------------------------

void address_piece(Indexer *x);
