// The modules that `import NAME` finds.
#pragma once

#include "ir/base/text.h"

extern const mslgen_import built_in_modules[]; // a zeroed row ends them

// The name of the one that has a fn, or NULL.
const char *built_in_module_of(Arena *arena, Span fn);
