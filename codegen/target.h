// A target: a dialect, and what is known of the hardware and the language version behind it.
#pragma once

#include "ir/types.h"

typedef enum Language { LANGUAGE_METAL, LANGUAGE_CUDA, LANGUAGE_HIP } Language;

typedef struct Target {
    char name[32]; // in full: metal:apple7, cuda:sm_90, hip:gfx942
    char arch[24]; // the part after the colon
    const struct Dialect *dialect;
    Language language; // for the runtime; codegen never asks
    int level;         // gates a dialect's rows: the MSL version times 100, or the number in sm_NN
    int simd_width;    // 0 where none may be assumed
    bool flushes_subnormals;
} Target;
