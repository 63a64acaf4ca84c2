// The reference device. It runs a widened graph directly, and shares with the emitters neither a
// schedule nor an expansion, so that it can judge them.
#pragma once

#include "ir/kernel.h"

// One launch, whose arguments have been checked.
typedef struct CpuJob {
    const Kernel *kernel;
    Family family;
    const mslgen_arg *args;
    mslgen_launch_options options;
} CpuJob;

// Runs a CpuJob that has a matrix product or `scaled`.
void cpu_matrices(Arena *arena, void *data);

bool cpu_run(CpuJob *job, mslgen_error **error);
// Runs a CpuJob whose kernel sorts.
void cpu_sort(Arena *arena, void *data);

// `job` is a CpuJob.
void cpu_run_rows(Arena *arena, void *job);

// A place is an index along each axis, counted from the last axis.

// Steps through a tensor's places in row-major order. False after the last.
bool cpu_next_place(const mslgen_arg *arg, int64_t *place);
// A scalar's value, or a tensor's element, broadcast.
uint64_t cpu_read(const mslgen_arg *arg, const int64_t *place);
void cpu_write(const mslgen_arg *arg, const int64_t *place, uint64_t bits);
// A leaf or an elementwise op at one place, given the values of the nodes before it.
uint64_t cpu_evaluate(const CpuJob *job, Node node, const uint64_t *values, const int64_t *place);
