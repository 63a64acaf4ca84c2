// Reads a dialect from rows of text: the built-in ones, and then a user's. docs/hooks.md has the
// rows.
#pragma once

#include "codegen/dialect.h"

typedef struct HookOptions {
    const char *target; // NULL for Metal
    const mslgen_hooks *files;
    size_t file_count;
    bool for_device; // so a header beside a file is put in place of the prelude's #include of it
    Text *rows;      // if not NULL, gets all that apply, as a file of hooks
} HookOptions;

// The result is in `arena`, and points to no text of the caller's.
Target hooked_target(Arena *arena, HookOptions options);
// Replaces a built-in target by the one of its name that has a dialect, in `arena`.
bool add_built_in_dialect(Arena *arena, Target *target, mslgen_error **error);
