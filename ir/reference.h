// What each elementwise op means: computed in higher precision, then rounded once. The cpu device
// runs on this and constant folding uses it. It shares nothing with the library.
#pragma once

#include "ir/ops.h"

// `operand` is the operands' type (for where, that of the values), and `result` the result's.
// Takes every op of ops.def that works on single elements.
uint64_t reference_op(Op op, Type result, Type operand, const uint64_t args[3]);
