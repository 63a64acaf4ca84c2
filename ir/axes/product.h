// Finds the matrix product in a kernel that names its axes.
#pragma once

#include "ir/kernel.h"

// The lanes of a computed operand's runs. It has long ones too if it unpacks its elements.
enum { SHORT_RUN = 8, LONG_RUN = 64 };
// Where each few lanes of a long run share a scale, it also gives its parts, as further lanes: the
// elements without their scales, and then the scales.
enum { SCALED_RUN = 16, RUN_PARTS = LONG_RUN + LONG_RUN / SCALED_RUN };

// If a widened kernel's only reduction is the sum of a product, and each factor lacks an axis of
// the other's, it becomes a matmul_t of those. Each is then a tensor as it is, or is computed from
// loads.
void find_product(Kernel *kernel);
