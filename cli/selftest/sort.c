// The sorts, against cpu. A result is right only if it has the same bits.
#include "cli/selftest/trial.h"

static const char *const ops[] = {"sort", "argsort", "sort_desc", "argsort_desc"};

// The first is for every run, the next two add the other entries, and the rest are for a full run.
// The last, in which a group takes several tiles, is too slow for anything but a GPU.
static const RowLayout layouts[] = {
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

static bool prepare(const Trial *trial, size_t index, HostTensor *input,
                    mslgen_launch_options *options) {
    const int64_t *shape = layouts[index].shape;
    size_t count = (size_t)(shape[0] * shape[1]);
    *options = layouts[index].options;
    if (!make_rows(input, trial->type, &layouts[index]))
        return false;
    for (size_t i = 0; i < count; i++) {
        // Special values, and ties between them, are mixed in among the random ones.
        mslgen_value operands[3];
        sample_operands(trial->type, true, i % 5 ? i : i % 64, operands);
        mslgen_set_element(trial->type, input->data, i, operands[i % 5 ? 2 : 0]);
    }
    return true;
}

// One kernel, of the wanted ops from `first` up to `end`.
static void plan_trial(Plan *plan, mslgen_type type, size_t first, size_t end) {
    size_t quick = type == MSLGEN_F32 ? 3 : 1, full = COUNT(layouts) - !plan->device->is_gpu;
    Trial trial = {"", type, .case_count = plan->full ? full : quick, prepare};
    for (size_t i = first; i < end; i++) {
        if (!wanted(plan, ops[i], type))
            continue;
        Check check = {
            .op = ops[i], .expression = text_of("%s(x)", ops[i]), type, .copies_bits = true};
        trial.text = text_of("%sy%zu = %s\n", trial.text, i, check.expression);
        trial.checks[trial.output_count++] = add_check(plan, check);
    }
    add_trial(plan, &trial);
}

// A kernel that sorts one way writes its outputs by other code than one that sorts both ways.
void plan_sorts(Plan *plan) {
    EACH_TYPE(type) {
        plan_trial(plan, type, 0, COUNT(ops));
        if (plan->full || type == MSLGEN_F32)
            plan_trial(plan, type, type % 2 * 2, type % 2 * 2 + 2);
    }
}
