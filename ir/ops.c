#include "ir/ops.h"

const OpRow op_table[OP_END] = {
#define OP(enumerator, name, group, arity, types, rule, ulp, flags)                                \
    {{name, group, arity, types, !((flags)&NOT_ELEMENTWISE)}, RULE_##rule, ulp, flags},
#include "ir/ops.def"
#undef OP
};

Op op_named(Span name) {
    Op op = 0;
    while (op < OP_END && !span_is(name, op_name(op)))
        op++;
    return op;
}

void suggest_ops(Suggestion *suggestion) {
    for (Op op = 0; op < OP_END; op++)
        if (op_is_callable(op))
            suggest(suggestion, span_of(op_name(op)));
}

const mslgen_op_info *mslgen_describe_op(size_t index) {
    for (Op op = 0; op < OP_END; op++)
        if (!op_has(op, HIDDEN) && index-- == 0)
            return &op_table[op].info;
    return NULL;
}
