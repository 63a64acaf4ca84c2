#include "ir/front/built_in.h"

#include <string.h>

#include "ir/library/modules/gguf.kern.str"
#include "ir/library/modules/random.kern.str"

const mslgen_import built_in_modules[] = {{"gguf", gguf_kern}, {"random", random_kern}, {0}};

const char *built_in_module_of(Arena *arena, Span fn) {
    const char *start = arena_format(arena, "\nfn %.*s(", SHOW(fn));
    const mslgen_import *module = built_in_modules;
    while (module->name && !strstr(module->text, start))
        module++;
    return module->name;
}
