#include "ir/front/guesses.h"

#include <string.h>

// Each row starts with its spellings, and a space after each.
static const char *const spellings[][2] = {
    {"if else elif ? ", "; choose with where(condition, a, b)"},
    {"+= -= *= /= //= %= &= |= ^= ++ ", "; write it in full, as in y = y + x or let a = a + x"},
    {"return ", "; there is no return: a fn ends with its value, and a kernel assigns its outputs"},
    {"and ", "; write a && b"},
    {"or ", "; write a || b"},
    {"not ", "; write !a"},
    {"True False ", "; write true or false"},
    {"while ", "; a loop is written for i in 0..100 while x > 1 { ... }"},
    {"for ", "; a loop is written for i in 0..8 { ... }"},
    {"def func function ", "; a function is written fn f(x) = x + 1"},
    {"const ", "; a const goes outside kernels and fns, or before a body's first statement"},
    {"import ", "; an import goes outside kernels and fns, or before a body's first statement"},
    {"kernel ", "; a kernel goes in a file, outside any other, and -e takes only its statements"},
    {"as ", "; a cast is written f32(x)"},
    {". :: ", "; call an op by its name alone: sum(x) for x.sum(), and exp(x) for np.exp(x)"},
    {"[ ", "; subscripts follow a tensor's name, together, as in x[i, j], and there are no slices"},
    {"@ ", "; a matrix product is written matmul(a, b)"},
    {"' ", "; a file's name goes in double quotes"},
};

static const struct {
    Op op;
    size_t count;
    const char *advice;
} arities[] = {
    {OP_MAX, 1, "; the largest of a row is amax(x)"},
    {OP_MIN, 1, "; the smallest of a row is amin(x)"},
    {OP_MAX, 3, "; write max(a, max(b, c))"},
    {OP_MIN, 3, "; write min(a, min(b, c))"},
    {OP_CLAMP, 2, "; for one bound, write max(x, low) or min(x, high)"},
    {OP_ATAN, 2, "; write atan2(y, x)"},
    {OP_LOG, 2, "; write log(x) / log(base)"},
};

static const char *const foreign_ops[][2] = {
    {"absolute", "abs"},     {"clip", "clamp"},
    {"divide", "div"},       {"ln", "log"},
    {"maximum", "max"},      {"minimum", "min"},
    {"mix", "lerp"},         {"multiply", "mul"},
    {"reciprocal", "recip"}, {"rint", "round"},
    {"select", "where"},     {"subtract", "sub"},
    {"swish", "silu"},       {"cumulative_sum", "cumsum"},
};

const char *spelling_advice(const char *text) {
    size_t word = strspn(text, "_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    for (size_t i = 0; i < COUNT(spellings); i++) {
        size_t length;
        for (const char *at = spellings[i][0]; (length = strcspn(at, " ")); at += length + 1)
            if (strncmp(text, at, length) == 0 && word <= length)
                return spellings[i][1];
    }
    return "";
}

const char *arity_advice(Op op, size_t count) {
    for (size_t i = 0; i < COUNT(arities); i++)
        if (arities[i].op == op && arities[i].count == count)
            return arities[i].advice;
    return op_has(op, REDUCES | SORTS) && count > (size_t)op_arity(op)
               ? "; an axis is chosen at the launch, as with --axis, unless the kernel names its "
                 "axes, as in x: f32[n]"
               : "";
}

void suggest_foreign_op(Suggestion *suggestion) {
    for (size_t i = 0; i < COUNT(foreign_ops); i++)
        if (span_is(suggestion->word, foreign_ops[i][0]))
            suggest_for(suggestion, foreign_ops[i][0], foreign_ops[i][1]);
}
