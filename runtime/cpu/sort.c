// Sorting on the reference device: a comparison sort of each row, by the elements' values.
#include "ir/number.h"
#include "runtime/cpu/cpu.h"

#include <math.h>
#include <stdlib.h>

typedef struct Item {
    uint64_t bits, index;
    Type type;
} Item;

// One row, whose places differ in the axes from `first` up to `end`, counted from the last.
typedef struct Row {
    const mslgen_arg *output;
    int first, end;
    uint64_t length;
} Row;

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_values(const Item *a, const Item *b) {
    if (type_in(a->type, SIGNED_INTS))
        return COMPARE(number_extend(a->type, a->bits), number_extend(b->type, b->bits));
    if (!type_in(a->type, FLOATS))
        return COMPARE(a->bits, b->bits);
    double x = number_decode(a->type, a->bits), y = number_decode(b->type, b->bits);
    return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : COMPARE(x, y);
}

static int ascending(const void *first, const void *second) {
    const Item *a = first, *b = second;
    int order = compare_values(a, b);
    return order ? order : COMPARE(a->index, b->index);
}

static int descending(const void *first, const void *second) {
    const Item *a = first, *b = second;
    int order = compare_values(b, a);
    return order ? order : COMPARE(a->index, b->index);
}

static uint64_t axis_size(const mslgen_arg *arg, int axis) {
    return (uint64_t)arg->shape[arg->rank - 1 - axis];
}

static void place_element(const Row *row, uint64_t index, int64_t *place) {
    for (int axis = row->first; axis < row->end; axis++) {
        place[axis] = (int64_t)(index % axis_size(row->output, axis));
        index /= axis_size(row->output, axis);
    }
}

static Row find_row(const CpuJob *job) {
    Row row = {job->args, .length = 1};
    while (!is_written(&job->kernel->params[row.output - job->args]))
        row.output++;
    int rank = row.output->rank, axis = job->options.axis;
    if (job->options.rows == MSLGEN_GIVEN_AXIS && rank)
        row.first = axis < 0 ? -1 - axis : rank - 1 - axis;
    row.end = job->options.rows == MSLGEN_ALL_AXES || !rank ? rank : row.first + 1;
    for (axis = row.first; axis < row.end; axis++)
        row.length *= axis_size(row.output, axis);
    return row;
}

// Steps to the start of the next row. False after the last.
static bool next_row(const Row *row, int64_t *place) {
    for (int axis = 0; axis < row->output->rank; axis++) {
        bool is_inside = axis >= row->first && axis < row->end;
        if (!is_inside && (uint64_t)++place[axis] < axis_size(row->output, axis))
            return true;
        place[axis] = 0;
    }
    return false;
}

typedef struct Sorter {
    const CpuJob *job;
    Row row;
    const uint32_t *uses;
    uint64_t *values;
    NodeId key;
    Item *sorted[2]; // the row, ascending and descending
    bool wanted[2];
} Sorter;

static bool descends(Op op) { return op == OP_SORT_DESC || op == OP_ARGSORT_DESC; }

// Computes the nodes up to `last` for one element of the row.
static void evaluate(Sorter *sorter, NodeId last, uint64_t index, int64_t *place) {
    place_element(&sorter->row, index, place);
    for (NodeId id = 1; id <= last; id++) {
        Node node = node_at(&sorter->job->kernel->graph, id);
        if (!sorter->uses[id])
            continue;
        if (op_has(node.op, SORTS)) {
            Item item = sorter->sorted[descends(node.op)][index];
            sorter->values[id] = op_table[node.op].rule == RULE_INDEX ? item.index : item.bits;
        } else {
            sorter->values[id] = cpu_evaluate(sorter->job, node, sorter->values, place);
        }
    }
}

static void sort_row(Sorter *sorter, int64_t *place) {
    const Kernel *kernel = sorter->job->kernel;
    Type type = node_type(&kernel->graph, sorter->key);
    for (uint64_t index = 0; index < sorter->row.length; index++) {
        evaluate(sorter, sorter->key, index, place);
        Item item = {sorter->values[sorter->key], index, type};
        sorter->sorted[0][index] = sorter->sorted[1][index] = item;
    }
    for (int way = 0; way < 2; way++)
        if (sorter->wanted[way])
            qsort(sorter->sorted[way], sorter->row.length, sizeof(Item),
                  way ? descending : ascending);
    for (uint64_t index = 0; index < sorter->row.length; index++) {
        evaluate(sorter, (NodeId)kernel->graph.nodes.count - 1, index, place);
        for (size_t i = 0; i < kernel->param_count; i++)
            if (is_written(&kernel->params[i]))
                cpu_write(&sorter->job->args[i], place, sorter->values[kernel->params[i].result]);
    }
}

void cpu_sort(Arena *arena, void *data) {
    const CpuJob *job = data;
    const Graph *graph = &job->kernel->graph;
    Sorter sorter = {job, find_row(job), count_uses(arena, job->kernel),
                     NEW(arena, uint64_t, graph->nodes.count)};
    for (int axis = 0; axis < sorter.row.output->rank; axis++)
        if (!axis_size(sorter.row.output, axis))
            return;
    for (NodeId id = 1; id < graph->nodes.count; id++) {
        Node node = node_at(graph, id);
        if (!sorter.uses[id] || !op_has(node.op, SORTS))
            continue;
        sorter.key = node.args[0];
        sorter.wanted[descends(node.op)] = true;
    }
    for (int way = 0; way < 2; way++)
        sorter.sorted[way] = NEW(arena, Item, sorter.row.length);
    int64_t place[MSLGEN_MAX_RANK] = {0};
    do
        sort_row(&sorter, place);
    while (next_row(&sorter.row, place));
}
