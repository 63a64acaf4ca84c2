// The sorts, against cpu. A result is right only if it has the same bits.
#include "cli/selftest/selftest.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TENSORS = 1 + SORT_OPS };

const char *const sort_ops[SORT_OPS] = {"sort", "argsort", "sort_desc", "argsort_desc"};

// Every count of elements is a multiple of four, as a packed output needs.
typedef struct Layout {
    int64_t shape[2];
    mslgen_launch_options options;
} Layout;

// The first is for every run, the next two add the other entries, and the rest are for a full run.
// The last, in which a group takes several tiles, is too slow for anything but a GPU.
static const Layout layouts[] = {
    {{12, 700}},
    {{300, 7}},
    {{9000, 2}, {MSLGEN_GIVEN_AXIS, 0}},
    {{1028, 1}},
    {{36, 32}},
    {{132, 33}},
    {{1000, 6}, {MSLGEN_GIVEN_AXIS, 0}},
    {{2, 4352}},
    {{4, 4353}},
    {{1700, 1001}, {MSLGEN_ALL_AXES}},
};

typedef struct Trial {
    mslgen_type type;
    const char *text;
    size_t layout_count, check_count;
    Check *checks[SORT_OPS]; // one for each output
} Trial;

static size_t count_of(const Layout *layout) {
    return (size_t)(layout->shape[0] * layout->shape[1]);
}

// Each tensor has a stretch of `memory` with room for any type. The input's comes first.
static uint64_t *tensor_at(uint64_t *memory, const Layout *layout, size_t tensor) {
    return memory + tensor * count_of(layout);
}

static bool launch(mslgen_device *device, mslgen_program *program, const Layout *layout,
                   uint64_t *memory, mslgen_error **error) {
    const mslgen_signature *signature = mslgen_program_signature(program);
    mslgen_arg args[MOST_TENSORS];
    size_t sizes[MOST_TENSORS];
    for (size_t i = 0; i < signature->param_count; i++) {
        mslgen_type type = signature->params[i]->type;
        sizes[i] = count_of(layout) * bits_of(type) / 8;
        args[i] = (mslgen_arg){
            type, mslgen_buffer_new(device, sizes[i], tensor_at(memory, layout, i), error), 2,
            layout->shape};
    }
    mslgen_launch(program, args, signature->param_count, &layout->options, error);
    for (size_t i = 0; i < signature->param_count; i++) {
        mslgen_buffer_read(args[i].buffer, 0, tensor_at(memory, layout, i), sizes[i], error);
        mslgen_buffer_free(args[i].buffer);
    }
    return !*error;
}

static void judge(Check *check, const Layout *layout, const void *got, const void *want) {
    mslgen_type type = check->op[0] == 'a' ? MSLGEN_U32 : check->type;
    for (size_t i = 0; i < count_of(layout); i++, check->tried++) {
        mslgen_value value = mslgen_get_element(type, got, i);
        mslgen_value right = mslgen_get_element(type, want, i);
        char texts[2][32];
        if (value.bits != right.bits && !check->failures++)
            snprintf(check->example, sizeof check->example,
                     "element %zu of %zu x %zu was %s, not %s", i, (size_t)layout->shape[0],
                     (size_t)layout->shape[1], mslgen_format_value(type, value, texts[0]),
                     mslgen_format_value(type, right, texts[1]));
    }
}

static bool run_layout(const Worker *worker, const Trial *trial, mslgen_program *const programs[2],
                       const Layout *layout, mslgen_error **error) {
    size_t count = count_of(layout), size = (1 + trial->check_count) * count * sizeof(uint64_t);
    uint64_t *got = malloc(size), *want = malloc(size);
    bool ok = got && want;
    if (ok) {
        memset(got, 0x55, size); // so that an output that is never written shows
        for (size_t i = 0; i < count; i++) {
            // Special values, and ties between them, are mixed in among the random ones.
            mslgen_value operands[3];
            sample_operands(trial->type, true, i % 5 ? i : i % 64, operands);
            mslgen_set_element(trial->type, got, i, operands[i % 5 ? 2 : 0]);
        }
        memcpy(want, got, size);
    }
    ok = ok && launch(worker->device, programs[0], layout, got, error) &&
         launch(worker->cpu, programs[1], layout, want, error);
    for (size_t i = 0; ok && i < trial->check_count; i++)
        judge(trial->checks[i], layout, tensor_at(got, layout, i + 1),
              tensor_at(want, layout, i + 1));
    free(got);
    free(want);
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

// One kernel, of the wanted ops from `first` up to `end`.
static void plan_trial(Plan *plan, mslgen_type type, size_t first, size_t end) {
    bool is_gpu = plan->device->target && strncmp(plan->device->name, "sim:", 4) != 0;
    Trial trial = {type, "", plan->full ? COUNT(layouts) - !is_gpu : type == MSLGEN_F32 ? 3 : 1};
    for (size_t i = first; i < end; i++) {
        if (!wanted(plan, sort_ops[i], type))
            continue;
        Check check = {
            .op = sort_ops[i], .expression = text_of("%s(x)", sort_ops[i]), .type = type};
        trial.text = text_of("%sy%zu = %s\n", trial.text, i, check.expression);
        trial.checks[trial.check_count++] = add_check(plan, check);
    }
    if (trial.check_count)
        add_task(plan, (Task){.run = run_trial,
                              .data = memcpy(allocate(1, sizeof trial), &trial, sizeof trial),
                              .name = text_of("%s, from %s", name_of(type), trial.checks[0]->op)});
}

// A kernel that sorts one way writes its outputs by other code than one that sorts both ways.
void plan_sorts(Plan *plan) {
    EACH_TYPE(type) {
        plan_trial(plan, type, 0, SORT_OPS);
        if (plan->full || type == MSLGEN_F32)
            plan_trial(plan, type, type % 2 * 2, type % 2 * 2 + 2);
    }
}
