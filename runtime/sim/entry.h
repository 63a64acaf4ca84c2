// The code that calls an entry, worked out from its declaration.
#pragma once

#include "runtime/check/model.h"

#define SIM_DESCRIBE "mslgen_sim_describe"

// Adds to the text `void SIM_DESCRIBE(SimKernel *)`, the one name that a compiled kernel exports.
void add_entry_point(Modelled *source, const char *name);
