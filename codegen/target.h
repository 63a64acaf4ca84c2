// A target: what is known of the hardware and the compiler behind a dialect.
#pragma once

#include "ir/base/types.h"

typedef struct Target {
    char name[32]; // in full, as FAMILY:ARCH
    char arch[24]; // the part after the colon
    const char *extension;
    int language;   // a Language of dialects/targets.h, which codegen never asks
    int level;      // a version of its language or its hardware
    int simd_width; // 0 where none may be assumed
    bool flushes_subnormals;
    bool is_default;             // of its family
    bool has_measured_estimates; // so that coarse forms can be shown to meet their bounds
    bool addressed;              // an entry is given pointers, not buffers and offsets
    size_t most_tensors;         // 0 for no limit of its own
    uint32_t group_threads;
    uint32_t group_bytes;            // of memory that a group may declare
    uint32_t cores;                  // of a large GPU, which a launch should fill
    const char *const *flags;        // for the offline compiler; NULL ends them
    const struct Matrices *matrices; // its matrix units, if it has any
    const struct Dialect *dialect;   // once its hooks have been read
} Target;

enum { ACCESS_BYTES = 16 }; // the widest load or store
