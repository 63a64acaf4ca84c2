// The reductions, against cpu. The inputs are small multiples of a half, so that a sum is exact in
// any order and one element lost or taken twice shows.
#include "cli/selftest/selftest.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Reduction {
    const char *op, *of_float, *of_integer;
    double bound; // in ulps of f32 and f64
    bool keeps_row;
    bool nears_zero; // so that the bound is also allowed in ulps of 1
} Reduction;

static const Reduction reductions[] = {
    {"sum", "sum(x)", "sum(x)"},
    {"prod", "prod(copysign(1, x))", "prod(x | 1)"},
    {"dot", "dot(x, x)", "dot(x, x)"},
    {"mean", "mean(x)"},
    {"amax", "amax(x)", "amax(x)"},
    {"amin", "amin(x)", "amin(x)"},
    {"any", NULL, "any(x)"},
    {"all", NULL, "all(x)"},
    {"argmax", "argmax(x)", "argmax(x)"},
    {"argmin", "argmin(x)", "argmin(x)"},
    {"magnitude", "magnitude(x)", .bound = 1},
    {"normalize", "normalize(x)", .bound = 2, true},
    {"softmax", "softmax(x)", .bound = 64, true},
    {"log_softmax", "log_softmax(x)", .bound = 64, true, true},
    {"logsumexp", "logsumexp(x)", .bound = 64, false, true},
};

enum { MOST_TENSORS = 1 + COUNT(reductions) };

// Every count of elements is a multiple of four, as a packed output needs.
typedef struct Layout {
    int64_t shape[2];
    mslgen_launch_options options;
    bool transposed; // the input
} Layout;

// The first is for every run, the next four add the other entries, and the rest are for a full run.
static const Layout layouts[] = {
    {{12, 1001}},
    {{1000, 3}},
    {{600, 36}, {MSLGEN_GIVEN_AXIS, 0}},
    {{5, 16400}},
    {{70, 130}, {MSLGEN_ALL_AXES}, true},
    {{1028, 1}},
    {{300, 32}},
    {{132, 31}},
    {{12, 33}},
    {{8, 4097}},
    {{5, 8192}},
    {{4, 40001}},
    {{9, 1000}, {MSLGEN_GIVEN_AXIS, 0}},
    {{40000, 3}, {MSLGEN_GIVEN_AXIS, 0}},
    {{100, 90}, .transposed = true},
    {{520, 528}, {MSLGEN_ALL_AXES}},
};

typedef struct Trial {
    mslgen_type type;
    const char *text;
    size_t layout_count, check_count;
    // For each output.
    Check *checks[COUNT(reductions)];
    const Reduction *reductions[COUNT(reductions)];
} Trial;

// ---- Inputs -------------------------------------------------------------------------------------

// Rows take turns: mixed, below zero, with NaNs, and as low as can be. A row's extremes, or its
// NaNs, each come twice.
static mslgen_value element_of(mslgen_type type, size_t row, size_t column, size_t length) {
    size_t kind = row % 4, first = (row + 5) * 7919 % length, second = (first + length) / 2;
    bool high = column == first || column == second;
    bool low = column == length - 1 - first || column == length - 1 - second;
    uint64_t bits = (row * length + column + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
    double half = (double)((bits >> 40) % 4) / 2;
    double values[] = {high  ? 4
                       : low ? -4
                             : half - 1,
                       high ? -0.5 : -1 - half, high ? NAN : half, -INFINITY};
    if (is_float(type))
        return nearest(type, values[kind]);
    if (type == MSLGEN_BOOL)
        return (mslgen_value){.bits = kind < 2 ? kind || !high : kind == 2 && high};
    uint64_t sign = 1ull << (bits_of(type) - 1);
    uint64_t codes[] = {bits >> 8 ^ bits << 40, bits >> 8 | sign, high, sign};
    return (mslgen_value){.bits = codes[kind] & (2 * sign - 1)};
}

static void fill(mslgen_type type, const Layout *layout, void *input) {
    size_t height = (size_t)layout->shape[0], width = (size_t)layout->shape[1];
    for (size_t i = 0; i < height * width; i++) {
        size_t down = i / width, across = i % width;
        mslgen_value value =
            layout->options.rows == MSLGEN_ALL_AXES     ? element_of(type, 0, i, height * width)
            : layout->options.rows == MSLGEN_GIVEN_AXIS ? element_of(type, across, down, height)
                                                        : element_of(type, down, across, width);
        mslgen_set_element(type, input, layout->transposed ? across * height + down : i, value);
    }
}

// ---- Running ------------------------------------------------------------------------------------

// A tensor in host memory, with room for any type.
typedef struct Tensor {
    mslgen_type type;
    mslgen_shape shape;
    uint64_t *data;
} Tensor;

static size_t count_of(const int64_t shape[2]) { return (size_t)(shape[0] * shape[1]); }

static bool launch(mslgen_device *device, mslgen_program *program, const Layout *layout,
                   Tensor *tensors, mslgen_error **error) {
    const mslgen_signature *signature = mslgen_program_signature(program);
    size_t count = signature->param_count, sizes[MOST_TENSORS];
    const int64_t transposed[] = {1, layout->shape[0]};
    mslgen_arg args[MOST_TENSORS] = {
        {.rank = 2, layout->shape, layout->transposed ? transposed : NULL}};
    for (size_t i = 0; i < count; i++) {
        Tensor *tensor = &tensors[i];
        tensor->type = args[i].type = signature->params[i]->type;
        tensor->shape = (mslgen_shape){2, {layout->shape[0], layout->shape[1]}};
        if (i) {
            mslgen_output_shape(program, args, count, &layout->options, i, &tensor->shape, error);
            args[i] = (mslgen_arg){tensor->type, NULL, 2, tensor->shape.sizes};
        }
        sizes[i] = count_of(tensor->shape.sizes) * bits_of(tensor->type) / 8;
        args[i].buffer = mslgen_buffer_new(device, sizes[i], tensor->data, error);
    }
    mslgen_launch(program, args, count, &layout->options, error);
    for (size_t i = 0; i < count; i++) {
        mslgen_buffer_read(args[i].buffer, 0, tensors[i].data, sizes[i], error);
        mslgen_buffer_free(args[i].buffer);
    }
    return !*error;
}

static void judge(Check *check, const Reduction *reduction, const Layout *layout, const Tensor *got,
                  const Tensor *want) {
    mslgen_type type = got->type;
    double allowance =
        reduction->nears_zero ? ldexp(reduction->bound, type == MSLGEN_F64 ? -52 : -23) : 0;
    for (size_t i = 0; i < count_of(got->shape.sizes); i++, check->tried++) {
        mslgen_value value = mslgen_get_element(type, got->data, i);
        mslgen_value right = mslgen_get_element(type, want->data, i);
        double error = value.bits == right.bits ? 0
                       : is_float(type)         ? error_in_ulps(type, real_of(type, value),
                                                                real_of(type, right), allowance)
                                                : INFINITY;
        char texts[2][32];
        if (error > check->bound && !check->failures++)
            snprintf(check->example, sizeof check->example,
                     "element %zu from %zu x %zu was %s, not %s", i, (size_t)layout->shape[0],
                     (size_t)layout->shape[1], mslgen_format_value(type, value, texts[0]),
                     mslgen_format_value(type, right, texts[1]));
    }
}

static bool run_layout(const Worker *worker, const Trial *trial, mslgen_program *const programs[2],
                       const Layout *layout, mslgen_error **error) {
    size_t count = count_of(layout->shape), tensor_count = 1 + trial->check_count;
    size_t size = 2 * tensor_count * count * sizeof(uint64_t);
    uint64_t *memory = malloc(size);
    if (!memory)
        return false;
    memset(memory, 0x55, size); // so that an output that is never written shows
    Tensor got[MOST_TENSORS] = {0}, want[MOST_TENSORS] = {0};
    for (size_t i = 0; i < tensor_count; i++) {
        got[i].data = memory + 2 * i * count;
        want[i].data = i ? got[i].data + count : got[i].data;
    }
    fill(trial->type, layout, memory);
    bool ok = launch(worker->cpu, programs[1], layout, want, error) &&
              launch(worker->device, programs[0], layout, got, error);
    for (size_t i = 0; ok && i < trial->check_count; i++)
        judge(trial->checks[i], trial->reductions[i], layout, &got[i + 1], &want[i + 1]);
    free(memory);
    return ok;
}

static bool run_trial(const Worker *worker, void *data, mslgen_error **error) {
    const Trial *trial = data;
    mslgen_program *programs[] = {
        compile_trial(worker->device, worker->plan, trial->text, trial->type, error),
        compile_trial(worker->cpu, worker->plan, trial->text, trial->type, error)};
    bool ok = !*error;
    for (size_t i = 0; ok && i < trial->layout_count; i++)
        ok = run_layout(worker, trial, programs, &layouts[i], error);
    mslgen_program_free(programs[0]);
    mslgen_program_free(programs[1]);
    return ok;
}

// ---- Planning -----------------------------------------------------------------------------------

// bool and f8e8m0 have no arithmetic.
static bool takes(const char *op, mslgen_type type) {
    if (type == MSLGEN_BOOL && (strcmp(op, "any") == 0 || strcmp(op, "all") == 0))
        return true;
    return (type != MSLGEN_BOOL && type != MSLGEN_F8E8M0) || strstr(op, "arg");
}

// The two results of a narrow type may round to neighbours.
static double bound_for(const Plan *plan, const Reduction *reduction, mslgen_type type) {
    double bound = reduction->bound + (plan->options.math == MSLGEN_FAST ? 4 : 0);
    return bits_of(type) < 32 ? fmin(bound, 1) : bound;
}

static void add_reduction(Plan *plan, Trial *trial, const Reduction *reduction) {
    mslgen_type type = trial->type;
    const char *expression = is_float(type) ? reduction->of_float : reduction->of_integer;
    if (!expression || !takes(reduction->op, type) || !wanted(plan, reduction->op, type))
        return;
    // A single packed element does not fill a byte.
    bool is_widened = bits_of(type) < 8 && !reduction->keeps_row && !strstr(reduction->op, "arg");
    trial->text = text_of(is_widened ? "%sy%zu = bf16(%s)\n" : "%sy%zu = %s\n", trial->text,
                          trial->check_count, expression);
    trial->reductions[trial->check_count] = reduction;
    trial->checks[trial->check_count++] =
        add_check(plan, (Check){.op = reduction->op,
                                .expression = expression,
                                .type = type,
                                .bound = bound_for(plan, reduction, type)});
}

// One kernel, of the wanted reductions, or only of the one named.
static void plan_trial(Plan *plan, mslgen_type type, const char *only) {
    Trial trial = {type, "", plan->full ? COUNT(layouts) : type == MSLGEN_F32 ? 5 : 1};
    for (size_t i = 0; i < COUNT(reductions); i++)
        if (!only || strcmp(only, reductions[i].op) == 0)
            add_reduction(plan, &trial, &reductions[i]);
    if (trial.check_count)
        add_task(plan, (Task){.run = run_trial,
                              .data = memcpy(allocate(1, sizeof trial), &trial, sizeof trial),
                              .name = text_of("%s, from %s", name_of(type), trial.checks[0]->op)});
}

void add_reduction_names(Words *names) {
    for (size_t i = 0; i < COUNT(reductions); i++)
        add_word(names, reductions[i].op);
}

void plan_reductions(Plan *plan) {
    EACH_TYPE(type) {
        plan_trial(plan, type, NULL);
        // A thread holds more of a row in a smaller kernel.
        if (plan->full)
            plan_trial(plan, type, is_float(type) ? "softmax" : "argmax");
    }
}
