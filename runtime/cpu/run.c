#include "runtime/cpu/cpu.h"

#include "ir/reference.h"
#include "runtime/device.h"

typedef struct RunJob {
    const Kernel *kernel;
    const mslgen_arg *args;
} RunJob;

// The index in its buffer of a tensor's element at `place`, which counts axes from the last.
static size_t element_index(const mslgen_arg *arg, const int64_t *place) {
    int64_t index = arg->offset, contiguous = 1;
    for (int axis = arg->rank - 1; axis >= 0; axis--) {
        if (arg->shape[axis] > 1)
            index += place[arg->rank - 1 - axis] * (arg->strides ? arg->strides[axis] : contiguous);
        contiguous *= arg->shape[axis];
    }
    return (size_t)index;
}

// Steps through a tensor's places in row-major order. False after the last.
static bool next_place(const mslgen_arg *arg, int64_t *place) {
    for (int axis = 0; axis < arg->rank; axis++) {
        if (++place[axis] < arg->shape[arg->rank - 1 - axis])
            return true;
        place[axis] = 0;
    }
    return false;
}

static uint64_t read_param(const mslgen_arg *arg, const int64_t *place) {
    uint64_t bits =
        arg->buffer ? mslgen_get_element(arg->type, arg->buffer->memory, element_index(arg, place)).bits
                    : arg->value.bits & type_mask(arg->type);
    return arg->type == MSLGEN_BOOL ? bits != 0 : bits;
}

static uint64_t evaluate(const RunJob *job, Node node, const uint64_t *values, const int64_t *place) {
    if (node.op == OP_PARAM)
        return read_param(&job->args[node.detail], place);
    if (node.op == OP_CONST)
        return node.detail;
    uint64_t operands[3] = {values[node.args[0]], values[node.args[1]], values[node.args[2]]};
    return reference_op(node.op, node.type, operand_type(&job->kernel->graph, node), operands);
}

static void run_elementwise(Arena *arena, void *data) {
    const RunJob *job = data;
    const Kernel *kernel = job->kernel;
    const mslgen_arg *output = job->args;
    while (!is_written(&kernel->params[output - job->args]))
        output++;
    for (int axis = 0; axis < output->rank; axis++)
        if (output->shape[axis] == 0)
            return;
    const uint32_t *uses = count_uses(arena, kernel);
    uint64_t *values = NEW(arena, uint64_t, kernel->graph.nodes.count);
    int64_t place[MSLGEN_MAX_RANK] = {0};
    do {
        for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
            if (uses[id])
                values[id] = evaluate(job, node_at(&kernel->graph, id), values, place);
        for (size_t i = 0; i < kernel->param_count; i++) {
            const mslgen_arg *arg = &job->args[i];
            if (is_written(&kernel->params[i]))
                mslgen_set_element(arg->type, arg->buffer->memory, element_index(arg, place),
                                   (mslgen_value){values[kernel->params[i].result]});
        }
    } while (next_place(output, place));
}

bool cpu_run(const Kernel *kernel, const mslgen_arg *args, mslgen_error **error) {
    Arena arena = {0};
    bool ran = arena_try(&arena, run_elementwise, &(RunJob){kernel, args}, error);
    arena_free(&arena);
    return ran;
}
