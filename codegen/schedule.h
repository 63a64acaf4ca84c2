// A schedule is how one family of kernels is spread over a GPU: the entries that it prints, for
// every dialect alike, and the planner that chooses among them at a launch.
#pragma once

#include "codegen/plan/tensors.h"
#include "codegen/template.h"

// One instance of a kernel, as source and as a planner sees it.
typedef struct Emitted {
    mslgen_instance info;
    const struct Schedule *schedule;
    Kernel widened; // for a schedule that cuts it up before lowering
    plan_kernel plan;
    const size_t *scalar_offsets; // in the block, for each parameter that is a scalar
    const char *common;           // what its entries share
    LIST(const char *) entry_texts;
    LIST(const mslgen_entry *) entries;
} Emitted;

typedef struct Schedule {
    const char *name;
    const char *planner; // the text of its file in plan/, which defines plan_NAME

    // Sets `common` and the plan's tuning, and adds the entries. The scope has $kernel, the
    // instance's name; $tensors, their count; and $packed, if any has 4- or 6-bit elements.
    void (*emit)(const Scope *scope, Emitted *emitted);
    // Fills in the next dispatch. False at the end, and on an error.
    bool (*plan)(const plan_kernel *kernel, const mslgen_view *views, mslgen_dispatch *dispatch);
    // The checks of `plan` alone, for a device that runs no source.
    bool (*check)(const plan_kernel *kernel, const mslgen_view *views, mslgen_dispatch *dispatch);
    // The shape that the inputs' shapes give to a tensor that is written.
    bool (*output_shape)(const plan_kernel *kernel, const mslgen_view *views, int tensor,
                         mslgen_shape *shape, mslgen_dispatch *dispatch);

    // These may be NULL.
    // Sets the tuning that `check` and `output_shape` read, from a widened kernel.
    void (*describe)(Arena *arena, const Kernel *kernel, plan_kernel *plan);
    const char *base_planner; // the text of a file that its planner includes
} Schedule;

extern const Schedule map_schedule;
extern const Schedule rows_schedule;
extern const Schedule scaled_schedule, matmul_schedule;
extern const Schedule sort_schedule;

// Picks the schedule of a widened kernel, and fills in all that needs no target.
Emitted *describe_instance(Arena *arena, const Kernel *kernel, const char *kernel_name,
                           const char *prefix);

typedef struct EntrySpec {
    const char *variant, *section, *purpose;
    uint32_t threads, lanes;
    bool scratch;
    Type index;                 // $index, u32 or u64
    const mslgen_field *fields; // after the scalars, with no offsets yet; a zeroed one ends them
} EntrySpec;

// Prints an entry's block, signature and body. The body also has $threads and $lanes.
void add_entry(const Scope *scope, Emitted *emitted, EntrySpec spec);

// The fields that plan_put_layout writes.
const mslgen_field *layout_fields(Arena *arena, Type index, size_t tensor_count);
