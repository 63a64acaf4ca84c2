// The vendors' own compilers, NVRTC and hiprtc, with no GPU.
#pragma once

#include "tests/support/support.h"

// Compiles source for a cuda or hip target. *output, which the caller frees, is then the binary,
// or else the error's message. `size` may be NULL. A missing compiler is skip_without.
mslgen_status vendor_compile(const char *target, const char *text, char **output, size_t *size);

// Fails the test with the compiler's log, unless the source compiles.
void assert_compiles(const char *target, const char *text);

// Skips now what vendor_compile would skip later, so that the test has nothing to free.
void require_compiler(const char *target);
