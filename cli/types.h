// Short ways to ask about an element type.
#pragma once

#include "mslgen.h"

static inline const char *name_of(mslgen_type type) { return mslgen_describe_type(type)->name; }
static inline int bits_of(mslgen_type type) { return mslgen_describe_type(type)->bits; }
static inline bool is_float(mslgen_type type) {
    return mslgen_describe_type(type)->kind == MSLGEN_FLOATING;
}

// The exponent of the smallest normal value.
static inline int lowest_exponent(mslgen_type type) {
    return 2 - (1 << (mslgen_describe_type(type)->exponent_bits - 1));
}

static inline double real_of(mslgen_type type, mslgen_value value) {
    return mslgen_cast(MSLGEN_F64, type, value).f64;
}
