// What the schedules of `scaled` and of matrix products share.
#pragma once

#include "codegen/schedule.h"

// A parameter or a `scaled` node of a widened kernel, for plan_operand_of.
uint32_t operand_code(const Kernel *kernel, NodeId id);

// Gives a shape that a planner has made, last axis first, to the API.
mslgen_shape outer_axis_first(const plan_shape *shape);
