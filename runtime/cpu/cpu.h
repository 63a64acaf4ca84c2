// The reference device. It runs a widened graph directly, and shares with the emitters neither a
// schedule nor an expansion, so that it can judge them.
#pragma once

#include "ir/graph.h"

// The arguments have been checked.
bool cpu_run(const Kernel *kernel, const mslgen_arg *args, mslgen_error **error);
