// Comparing texts line by line.
#pragma once

#include "cli/files.h"

// Prints a unified diff that `patch` can apply, in O(n log n) time and O(n) memory.
void print_diff(const char *old_name, Bytes before, const char *new_name, Bytes after);
