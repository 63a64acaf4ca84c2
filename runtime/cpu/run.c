#include "runtime/cpu/cpu.h"

#include "ir/reference.h"
#include "runtime/device.h"

// The index in its buffer of a tensor's element at `place`.
static size_t element_index(const mslgen_arg *arg, const int64_t *place) {
    int64_t index = arg->offset, contiguous = 1;
    for (int axis = arg->rank - 1; axis >= 0; axis--) {
        if (arg->shape[axis] > 1)
            index += place[arg->rank - 1 - axis] * (arg->strides ? arg->strides[axis] : contiguous);
        contiguous *= arg->shape[axis];
    }
    return (size_t)index;
}

bool cpu_next_place(const mslgen_arg *arg, int64_t *place) {
    for (int axis = 0; axis < arg->rank; axis++) {
        if (++place[axis] < arg->shape[arg->rank - 1 - axis])
            return true;
        place[axis] = 0;
    }
    return false;
}

uint64_t cpu_read(const mslgen_arg *arg, const int64_t *place) {
    uint64_t bits =
        arg->buffer
            ? mslgen_get_element(arg->type, arg->buffer->memory, element_index(arg, place)).bits
            : arg->value.bits & type_mask(arg->type);
    return arg->type == MSLGEN_BOOL ? bits != 0 : bits;
}

void cpu_write(const mslgen_arg *arg, const int64_t *place, uint64_t bits) {
    mslgen_set_element(arg->type, arg->buffer->memory, element_index(arg, place),
                       (mslgen_value){bits});
}

uint64_t cpu_evaluate(const CpuJob *job, Node node, const uint64_t *values, const int64_t *place) {
    if (node.op == OP_PARAM)
        return cpu_read(&job->args[node.detail], place);
    if (node.op == OP_CONST)
        return node.detail;
    uint64_t operands[3] = {values[node.args[0]], values[node.args[1]], values[node.args[2]]};
    return reference_op(node.op, node.type, operand_type(&job->kernel->graph, node), operands);
}

static void run_elementwise(Arena *arena, void *data) {
    const CpuJob *job = data;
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
                values[id] = cpu_evaluate(job, node_at(&kernel->graph, id), values, place);
        for (size_t i = 0; i < kernel->param_count; i++)
            if (is_written(&kernel->params[i]))
                cpu_write(&job->args[i], place, values[kernel->params[i].result]);
    } while (cpu_next_place(output, place));
}

// Each takes a CpuJob.
static void (*const runners[FAMILY_END])(Arena *, void *) = {
    [FAMILY_MAP] = run_elementwise, [FAMILY_ROWS] = cpu_run_rows, [FAMILY_SCALED] = cpu_matrices,
    [FAMILY_MATMUL] = cpu_matrices, [FAMILY_SORT] = cpu_sort,
};

bool cpu_run(CpuJob *job, mslgen_error **error) {
    Arena arena = {0};
    bool ran = arena_try(&arena, runners[job->family], job, error);
    arena_free(&arena);
    return ran;
}
