// What a kernel asks of a matrix product, and the matrix unit that serves it.
#pragma once

#include "codegen/schedule.h"
#include "codegen/schedules/matmul/plan.h"

enum {
    DECODED_RUN = 8,   // the fewest elements that are decoded at once: a word of nibbles
    STAGED_TERMS = 16, // of one row, that each thread brings into its group's memory at a time
};

typedef struct Operand {
    const Param *values, *scales;
    Type type;
    uint32_t block; // 0 with no scales
    const char *format;
    uint32_t
        run; // the lanes of its longest runs if it is computed, and then it has no values; or 0
} Operand;

typedef struct Product {
    Unit *unit;
    Emitted *emitted;
    Operand operands[2];
    Type type, sum;  // integers are summed with no sign, so that they wrap
    bool is_ordered; // each sum is one chain of fma, from the first term to the last
    MatrixUnit matrix_unit;
    const Piece *epilogue;
    size_t columns; // of the layout
} Product;

void describe_product(Arena *arena, const Kernel *kernel, plan_kernel *plan, plan_tensor *tensors);
// Also sets the rest of the plan's tuning.
Product read_product(Unit *unit, const Kernel *kernel, Emitted *emitted);
// Whether its elements go to tiles of that type as they lie in memory.
bool is_verbatim(Operand operand, Type cell);
// The elements of one access to the right operand, but no more than share a scale.
uint32_t run_length(const Product *product, uint32_t limit);

// `spec` lacks what all the entries have in common. `width` is the length of the epilogue's runs.
void add_variant(const Scope *outer, const Product *product, int entry, uint32_t width,
                 EntrySpec spec);
void add_skinny(const Scope *outer, const Product *product, int entry);
