// CUDA's tensor cores, through wgmma and mma.sync. f32 stays on fma, since the cores would cut it
// to TF32. Only on sm_90a may an entry declare more than 48 KB of shared memory; elsewhere a host
// would have to ask for it. The paces are an H100's.
#include "codegen/matrices.h"

#include "dialects/cuda/matrices.tmpl.str"

// clang-format off
#define WGMMA(deep) {{128, 256, deep, 256, 4, 1160, 1}, {128, 128, deep, 256, 6, 670, 1}, {64, 128, deep, 128, 2, 540, 4}, {64, 64, deep, 128, 6, 260, 2}}, .has_own_loop = true
// A tall tile decodes each element half as often, and a deep one gives every thread a long run.
#define DECODING {{256, 128, 128, 256, 2, 3400, 1}, {128, 128, 128, 256, 2, 2700, 1}, {64, 128, 64, 128, 2, 880, 3}}, .decodes_right = true, .has_own_loop = true
#define MMA(deep, stages) {{128, 128, deep, 128, stages, 540, 2}, {64, 64, 2 * (deep), 128, stages, 400, 4}, {32, 64, 2 * (deep), 128, stages, 280, 4}}

static const MatrixUnit units[] = {
    {MSLGEN_BF16, 90, "sm_90a", "wgmma", "k16.f32.bf16.bf16", DECODING},
    {MSLGEN_F16,  90, "sm_90a", "wgmma", "k16.f32.f16.f16",   DECODING},
    {MSLGEN_BF16, 90, "sm_90a", "wgmma", "k16.f32.bf16.bf16", WGMMA(64)},
    {MSLGEN_F16,  90, "sm_90a", "wgmma", "k16.f32.f16.f16",   WGMMA(64)},
    {MSLGEN_I8,   90, "sm_90a", "wgmma", "k32.s32.s8.s8",     WGMMA(128), .straight = true},
    {MSLGEN_U8,   90, "sm_90a", "wgmma", "k32.s32.u8.u8",     WGMMA(128), .straight = true},
    {MSLGEN_BF16, 80, NULL, "mma",  "m16n8k16.row.col.f32.bf16.bf16.f32", MMA(32, 3)},
    {MSLGEN_F16,  80, NULL, "mma",  "m16n8k16.row.col.f32.f16.f16.f32",   MMA(32, 3)},
    {MSLGEN_F16,  75, NULL, "mma8", "m16n8k8.row.col.f32.f16.f16.f32",    MMA(32, 1)},
    {MSLGEN_I8,   80, NULL, "imma", "m16n8k32.row.col.s32.s8.s8.s32",     MMA(64, 3), .straight = true},
    {MSLGEN_U8,   80, NULL, "imma", "m16n8k32.row.col.s32.u8.u8.s32",     MMA(64, 3), .straight = true},
    {MSLGEN_F64,  90, "sm_90a", "dmma", "", {{128, 128, 16, 256, 4, 2300, 1}, {64, 64, 16, 128, 3, 530, 3}, {32, 64, 16, 128, 4, 300, 3}}, 4},
    {MSLGEN_F64,  80, NULL, "dmma8", "", {{64, 64, 8, 128, 4, 560, 3}, {32, 64, 8, 128, 4, 320, 4}}, 4},
    {MSLGEN_F32,  80, NULL, "plain", "", {{128, 128, 16, 256, 3, 2800, 1}, {64, 128, 16, 128, 3, 1400, 3}, {32, 64, 32, 128, 3, 730, 4}}},
    {0},
};
// clang-format on

const Matrices cuda_matrices = {matrices_tmpl, units};
