// The safetensors format: 8 bytes of header length, a JSON header, then the tensors' bytes.
//
// Nothing here prints or exits, and it needs only Jansson and the library's table of types, so it
// can be fuzzed through fmemopen().
#pragma once

#include "mslgen.h"

#include <stdio.h>

enum { SAFETENSORS_HEADER_LIMIT = 16 << 20 };

typedef struct StoredTensor {
    const char *name;
    const char *dtype;
    mslgen_type type; // MSLGEN_NO_TYPE for a dtype that we lack
    int rank;         // may pass MSLGEN_MAX_RANK; `sizes` then holds the first axes
    int64_t sizes[MSLGEN_MAX_RANK];
    uint64_t start, size; // in bytes, from the start of the file
} StoredTensor;

typedef struct Safetensors {
    FILE *file; // not owned
    struct json_t *header;
    StoredTensor *tensors; // in the file's order
    size_t count;
    char fault[512]; // why a call failed
} Safetensors;

// Reads and checks the header alone. `file` must be seekable. Close it even if this fails.
bool safetensors_open(Safetensors *reader, FILE *file);
const StoredTensor *safetensors_find(const Safetensors *reader, const char *name);
// `data` has room for tensor->size bytes.
bool safetensors_read(Safetensors *reader, const StoredTensor *tensor, void *data);
void safetensors_close(Safetensors *reader);

// All that goes before the tensors' bytes, which follow in this order with no gaps. Of a tensor,
// the name, type, shape and size count. Release it with free(). NULL if memory runs out.
char *safetensors_header(const StoredTensor *tensors, size_t count, size_t *size);
