// The targets that there are.
#pragma once

#include "codegen/target.h"

typedef enum Language { LANGUAGE_METAL, LANGUAGE_CUDA, LANGUAGE_HIP } Language;

// Takes a short or a full name, or NULL for Metal. An unknown architecture is an error. The
// target has no dialect yet.
bool target_find(const char *name, Target *target, mslgen_error **error);
// Whether it is the other, or that with more instructions, as cuda:sm_90a is to cuda:sm_90.
bool target_is_a(const Target *target, const Target *other);
