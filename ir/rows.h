// What a kernel of reductions means, and its expansion into primitive ones.
#pragma once

#include "ir/kernel.h"

// How far a value varies.
typedef enum Spread {
    SPREAD_NONE,     // it is made of constants and scalars
    SPREAD_ROWS,     // it is reduced: one for each row
    SPREAD_ELEMENTS, // one for each element
} Spread;

typedef struct RowFacts {
    Spread spread;
    uint32_t stage; // how many passes over the row must come before it is known
} RowFacts;

// For each node. Fails if the reductions are chained past the limit.
RowFacts *find_row_facts(Arena *arena, const Kernel *kernel);

// Whether a reduction's operands are reduced already, so that its row is one element.
bool reduces_alone(const RowFacts *facts, Node node);

// Rewrites a widened kernel so that its reductions are primitives of ir/library/rows.kern. The
// result has one more parameter, a scalar at the end: the length of a row.
Kernel expand_rows(Arena *arena, const Kernel *kernel);

// Adds the library's fn `NAME_role` for an op, or gives 0 if there is none.
NodeId call_row_fn(Graph *graph, Op op, const char *role, Type subject, const NodeId *args);
