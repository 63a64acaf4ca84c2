#pragma once

#include "codegen/dialect.h"

extern const Dialect metal_dialect, cuda_dialect, hip_dialect;
extern const struct Matrices metal_matrices, cuda_matrices;

// What HIP has taken over from CUDA: C's math library, the intrinsics and the words.
extern const Spelling cuda_family_ops[];
extern const Word cuda_family_words[];
extern const char cuda_family_reserved[];

// clang-format off
#define CUDA_FAMILY_TYPES                                                                          \
    {BOOL,        "bool",               "$d"},                                                     \
    {I8,          "signed char",        "$T($d)"},                                                 \
    {I16,         "short",              "$T($d)"},                                                 \
    {I32,         "int",                "$d"},                                                     \
    {I64,         "long long",          "$dll"},                                                   \
    {U8,          "unsigned char",      "$T($d)"},                                                 \
    {U16,         "unsigned short",     "$T($d)"},                                                 \
    {U32,         "unsigned",           "$du"},                                                    \
    {U64,         "unsigned long long", "$dull"},                                                  \
    {F64,         "double",             "$d",  "__longlong_as_double((long long)$xull)"},          \
    {F32,         "float",              "$df", "__uint_as_float($xu)"},                            \
    {F16 | BF16,  "unsigned short",     NULL,  "$T($x)"},                                          \
    {MINIFLOATS,  "unsigned char",      NULL,  "$T($x)"}
// clang-format on
