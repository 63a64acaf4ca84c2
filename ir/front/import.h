// Finds, reads and parses the files of a module.
#pragma once

#include "ir/front/syntax.h"

// Fills in a module from its source, and from all that this imports.
void load_module(mslgen_module *module, const mslgen_parse_options *options);
