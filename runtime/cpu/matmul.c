// Kernels with a matrix product or block-scaled tensors. Sums are kept in a wider type than any
// device has, and rounded once.
#include "ir/number.h"
#include "runtime/cpu/cpu.h"

#include <string.h>

// Rows of the left operand are decoded about this many terms at a time, and then used again.
enum { TERMS_AT_ONCE = 1 << 18 };

typedef union Term {
    double real;
    uint64_t whole;
} Term;

typedef struct Run {
    const CpuJob *job;
    const Graph *graph;
    const bool *elementwise;
    uint64_t *values;
} Run;

static const mslgen_arg *arg_of(const Run *run, NodeId id) {
    Node node = node_at(run->graph, id);
    return node.op == OP_SCALED ? arg_of(run, node.args[0]) : &run->job->args[node.detail];
}

// An element of a parameter, or of a scaled one.
static uint64_t read_operand(const Run *run, NodeId id, const int64_t *place) {
    Node node = node_at(run->graph, id);
    const mslgen_arg *values = arg_of(run, id);
    if (node.op != OP_SCALED)
        return cpu_read(values, place);
    const mslgen_arg *scales = arg_of(run, node.args[1]);
    int64_t block[MSLGEN_MAX_RANK];
    memcpy(block, place, sizeof block);
    block[0] /= scale_block(scales->type);
    return number_encode(MSLGEN_F32, number_decode(values->type, cpu_read(values, place)) *
                                         number_decode(scales->type, cpu_read(scales, block)));
}

// Evaluates and stores the outputs at one place. `product` is the value there of any product.
static void finish(const Run *run, const int64_t *place, uint64_t product) {
    const Kernel *kernel = run->job->kernel;
    for (NodeId id = 1; id < run->graph->nodes.count; id++) {
        Node node = node_at(run->graph, id);
        if (run->elementwise[id])
            run->values[id] = op_has(node.op, MULTIPLIES) ? product
                              : node.op == OP_SCALED
                                  ? read_operand(run, id, place)
                                  : cpu_evaluate(run->job, node, run->values, place);
    }
    for (size_t i = 0; i < kernel->param_count; i++)
        if (is_written(&kernel->params[i]))
            cpu_write(&run->job->args[i], place, run->values[kernel->params[i].result]);
}

// Decodes one line of an operand. `inner` is the axis that it runs along, counted from the last.
static void read_line(const Run *run, NodeId id, const int64_t *batch, int inner, int64_t line,
                      Term *terms, int64_t depth) {
    Type type = node_type(run->graph, id);
    int64_t place[MSLGEN_MAX_RANK];
    memcpy(place, batch, sizeof place);
    place[1 - inner] = line;
    for (place[inner] = 0; place[inner] < depth; place[inner]++) {
        uint64_t bits = read_operand(run, id, place);
        terms[place[inner]] = type_in(type, INTS)
                                  ? (Term){.whole = (uint64_t)number_extend(type, bits)}
                                  : (Term){number_decode(type, bits)};
    }
}

static uint64_t dot(Type type, const Term *a, const Term *b, int64_t depth) {
    uint64_t whole = 0;
    long double real = 0;
    for (int64_t k = 0; k < depth; k++) {
        if (type_in(type, INTS))
            whole += a[k].whole * b[k].whole;
        else
            real += (long double)a[k].real * b[k].real;
    }
    return type_in(type, INTS)
               ? whole & type_mask(type)
               : number_encode(type, type == MSLGEN_F32 ? (float)real : (double)real);
}

static int64_t size_of(const mslgen_arg *arg, int axis) {
    return axis < arg->rank ? arg->shape[arg->rank - 1 - axis] : 1;
}

static void run_product(Arena *arena, const Run *run, Node product, const mslgen_arg *output) {
    int64_t rows = size_of(output, 1), columns = size_of(output, 0);
    int64_t depth = size_of(arg_of(run, product.args[0]), 0);
    int64_t band = TERMS_AT_ONCE / (depth + 1) + 1;
    band = band < rows ? band : rows;
    Term *left = NEW(arena, Term, (size_t)(band * depth)), *right = NEW(arena, Term, (size_t)depth);
    int64_t place[MSLGEN_MAX_RANK] = {0};
    do {
        for (int64_t top = 0; top < rows; top += band) {
            int64_t count = rows - top < band ? rows - top : band;
            for (int64_t i = 0; i < count; i++)
                read_line(run, product.args[0], place, 0, top + i, left + i * depth, depth);
            for (place[0] = 0; place[0] < columns; place[0]++) {
                read_line(run, product.args[1], place, product.op == OP_MATMUL, place[0], right,
                          depth);
                for (place[1] = top; place[1] < top + count; place[1]++)
                    finish(run, place,
                           dot(product.type, left + (place[1] - top) * depth, right, depth));
            }
        }
        place[0] = columns - 1;
        place[1] = rows - 1;
    } while (cpu_next_place(output, place));
}

void cpu_matrices(Arena *arena, void *data) {
    const CpuJob *job = data;
    const Kernel *kernel = job->kernel;
    Run run = {job, &kernel->graph, find_elementwise(arena, kernel),
               NEW(arena, uint64_t, kernel->graph.nodes.count)};
    const mslgen_arg *output = job->args;
    while (!is_written(&kernel->params[output - job->args]))
        output++;
    for (int axis = 0; axis < output->rank; axis++)
        if (output->shape[axis] == 0)
            return;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        if (run.elementwise[id] && op_has(node_at(run.graph, id).op, MULTIPLIES)) {
            run_product(arena, &run, node_at(run.graph, id), output);
            return;
        }
    }
    int64_t place[MSLGEN_MAX_RANK] = {0};
    do
        finish(&run, place, 0);
    while (cpu_next_place(output, place));
}
