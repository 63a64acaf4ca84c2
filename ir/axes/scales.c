// Finds the scale that neighbours in a run share, so that a product can apply it once, to their
// sum.
#include "ir/axes/indexer.h"

#include "ir/base/number.h"

#include <math.h>
#include <string.h>

// NaN if it is no constant.
static double constant_of(const Graph *graph, NodeId id) {
    Node node = node_at(graph, id);
    return node.op == OP_CONST ? number_decode(node.type, node.bits) : NAN;
}

// Gives 0 unless each value is a product with one and the same node, and then leaves its other
// factor in its place. The sign of a zero does not count in a sum.
static NodeId take_factor(const Graph *graph, NodeId values[SCALED_RUN]) {
    for (int side = 0; side < 2; side++) {
        NodeId factor = node_at(graph, values[0]).args[side], others[SCALED_RUN];
        for (int i = 0; i < SCALED_RUN && factor; i++) {
            Node node = node_at(graph, values[i]);
            bool multiplies =
                node.op == OP_MUL || (node.op == OP_FMA && constant_of(graph, node.args[2]) == 0);
            factor = multiplies && node.args[side] == factor ? factor : 0;
            others[i] = node.args[!side];
        }
        if (factor) {
            memcpy(values, others, sizeof others);
            return factor;
        }
    }
    return 0;
}

// Whether it is 0 or between 2^-24 and 2^33 in size, if it is finite.
static bool is_code(const Graph *graph, NodeId id) {
    Node node = node_at(graph, id);
    double less = node.op == OP_SUB ? constant_of(graph, node.args[1]) : 0;
    node = node.op == OP_SUB ? node_at(graph, node.args[0]) : node;
    return node.op == OP_CAST && type_in(operand_type(graph, node), INTS | F16) &&
           type_bits(operand_type(graph, node)) <= 32 && fabs(less) <= 256 &&
           2 * less == floor(2 * less);
}

bool find_scale(const Graph *graph, NodeId values[SCALED_RUN], NodeId factors[2]) {
    if (node_type(graph, values[0]) != MSLGEN_F32 || !(factors[0] = take_factor(graph, values)))
        return false;
    // A second one must not make the scale underflow, nor an element overflow before the first.
    factors[1] = take_factor(graph, values);
    double second = factors[1] ? fabs(constant_of(graph, factors[1])) : 1;
    bool is_found = second >= 1 && second <= 0x1p32;
    for (int i = 0; i < SCALED_RUN; i++)
        is_found &= is_code(graph, values[i]);
    return is_found;
}
