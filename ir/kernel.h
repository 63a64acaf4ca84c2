// A kernel: a graph, with the parameters that it reads and writes.
#pragma once

#include "ir/base/source.h"
#include "ir/naming.h"

// Where a kernel with a product reads a tensor: in its left operand, in the right one of matmul or
// of matmul_t, or in what follows it.
typedef enum Part { PART_LEFT, PART_RIGHT, PART_RIGHT_T, PART_RESULT, PART_END } Part;

typedef struct Param {
    mslgen_param info;
    NodeId result; // what an output or inout is given
    Shape shape;   // in a kernel that names its axes
    // A schedule moves the elements of a tensor, unless subscripts do.
    bool skips_read, skips_write;
    bool has_stores, is_per_row; // the second, if it is written once for each row
    bool is_pointer;             // of a piece: the tensor itself
    uint8_t parts;               // a set of Part
    uint64_t scales;             // the set of the tensors that scale its blocks, by their numbers
} Param;

// What a kernel holds besides elementwise ops. The last may hold `scaled` too.
typedef enum Family {
    FAMILY_MAP,
    FAMILY_INDEXED, // with subscripts, or an axis as a value
    FAMILY_SCALED,
    FAMILY_ROWS,
    FAMILY_SORT,
    FAMILY_MATMUL,
    FAMILY_END
} Family;

// One instance of a kernel, or one function of the library, with every type settled.
typedef struct Kernel {
    const char *name;
    Param *params; // outputs last
    size_t param_count;
    Graph graph;
    const Source *source; // NULL in the library; it lasts only while the kernel is compiled
    uint32_t at;          // of its name there
    Naming *naming;       // NULL unless it names its axes
    NodeId effects[2];    // what its stores leave: those for each element, and for each row
    // From kernel_finish.
    Family family;
    const uint32_t *uses; // of each node, on the way to a result; the dead ones have 0
} Kernel;

static inline bool is_indexed(const Kernel *kernel) {
    return kernel->naming && kernel->naming->is_indexed;
}

static inline bool is_tensor(const Param *param) { return param->info.role != MSLGEN_SCALAR; }
static inline bool is_read(const Param *param) {
    return param->info.role != MSLGEN_OUTPUT && !param->skips_read;
}
static inline bool is_changed(const Param *param) {
    return param->info.role == MSLGEN_OUTPUT || param->info.role == MSLGEN_INOUT;
}
static inline bool is_written(const Param *param) {
    return is_changed(param) && !param->skips_write;
}

// Tensors are numbered in order, with no numbers for the scalars between them.
int tensor_number(const Kernel *kernel, size_t param);
const Param *tensor_at(const Kernel *kernel, int number);
// `name`, made to differ from every parameter's.
const char *unused_name(Arena *arena, const Kernel *kernel, const char *name);

// Ends a pass, once the graph and the results are set. No node may be added after.
void kernel_finish(Kernel *kernel);
// Likewise, where the kernel gives up its graph for `graph`, and node N has become `moved[N]`.
void replace_graph(Kernel *kernel, Graph graph, const NodeId *moved);

// For each node, the innermost loop that computes it, or 0. A loop's end is outside it.
NodeId *find_loops(const Kernel *kernel);

// The uses that are element by element: not those by a matmul or `scaled`.
uint32_t *find_elementwise(const Kernel *kernel);
// The first node with any of those flags that a result needs, or 0.
NodeId find_flagged(const Kernel *kernel, unsigned flags);
// Marks the parameters that only a matmul reads.
bool *find_operands(const Kernel *kernel);

// Marks the values whose whole accuracy counts: all but those that go, through ops that keep a
// relative error as it is, only into a rounding to 16 bits or fewer.
bool *find_delicate(const Kernel *kernel);

// It points into nothing but `arena`.
mslgen_signature *kernel_signature(Arena *arena, const Kernel *kernel, const char *name);
