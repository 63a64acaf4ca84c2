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

static bool is_whole(double number) { return number == floor(number); }

// Whether it is 0 or between 2^-24 and 2^33 in size, if it is finite, and `factor` times it is a
// whole number. Only then is no element rounded to a subnormal, which a scaled sum would miss.
static bool is_code(const Indexer *x, NodeId id, double factor) {
    enum { F16_MANTISSA = 10, F16_LEAST_POWER = -24 };
    const Graph *graph = &x->graph;
    Node node = node_at(graph, id);
    double less = node.op == OP_SUB ? constant_of(graph, node.args[1]) : 0;
    node = node.op == OP_SUB ? node_at(graph, node.args[0]) : node;
    if (node.op != OP_CAST || !(fabs(less) <= 256 && is_whole(2 * less) && is_whole(less * factor)))
        return false;
    Node code = node_at(graph, node.args[0]);
    if (code.type != MSLGEN_F16)
        return type_in(code.type, INTS) && type_bits(code.type) <= 32 && is_whole(factor);
    int zeros = code.op == OP_BITCAST ? x->facts.items[code.args[0]].zeros : 0;
    return is_whole(ldexp(factor, F16_LEAST_POWER + (zeros < F16_MANTISSA ? zeros : F16_MANTISSA)));
}

bool find_scale(const Indexer *x, NodeId values[SCALED_RUN], NodeId factors[2]) {
    const Graph *graph = &x->graph;
    if (node_type(graph, values[0]) != MSLGEN_F32 || !(factors[0] = take_factor(graph, values)))
        return false;
    // A second one must not make the scale underflow, nor an element overflow before the first.
    factors[1] = take_factor(graph, values);
    double second = factors[1] ? fabs(constant_of(graph, factors[1])) : 1;
    bool is_found = second >= 1 && second <= 0x1p32;
    for (int i = 0; i < SCALED_RUN; i++)
        is_found &= is_code(x, values[i], second);
    return is_found;
}
