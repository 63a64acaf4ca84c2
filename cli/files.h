// Files that the command reads and writes whole.
#pragma once

#include "cli/cli.h"

typedef struct Bytes {
    const char *data;
    size_t size;
} Bytes;

// "-" is standard input. A NUL follows the data. A file of more than `limit` bytes is refused.
Bytes read_file(const char *path, size_t limit);
// "swiglu" and "kern" of "a/swiglu.kern".
const char *stem_of(const char *path);
const char *extension_of(const char *path);
// False unless both exist.
bool same_file(const char *a, const char *b);
bool is_standard_output(const char *path);

// An output is a list of pieces, which must stay as they are until `commit_outputs`.
typedef struct Output Output;

// "-" is standard output.
Output *add_output(const char *path);
void add_piece(Output *output, const void *data, size_t size);
// Writes every output, or dies and leaves every file as it was.
void commit_outputs(void);
