#include "ir/typing.h"

#include "ir/limits.h"
#include "ir/number.h"

// What a loose value is if it meets nothing, and whether a cast can tell it otherwise.
typedef enum Leaning { LEANS_NOWHERE, LEANS_INTEGER, LEANS_FLOAT } Leaning;

typedef struct Loose {
    Op op;
    Value args[3];
    Span text; // of the literal or the op
    uint32_t at;
    Leaning leaning;
    NodeId settled; // at the type that it met last
} Loose;

static Loose *loose_of(const Typer *typer, Value value) {
    return &typer->loose.items[value.loose - 1];
}

static Value add_loose(Typer *typer, Loose loose) {
    loose.at = typer->at;
    PUSH(typer->arena, typer->loose, loose);
    return (Value){.loose = (uint32_t)typer->loose.count};
}

static Type default_type(Leaning leaning) {
    return leaning == LEANS_FLOAT ? MSLGEN_F32 : MSLGEN_I32;
}

void typer_fail(const Typer *typer, mslgen_status status, const char *format, ...) {
    bool explains = !typer->unexplained || status != MSLGEN_UNSUPPORTED;
    Text text = {.arena = typer->arena};
    va_list args;
    va_start(args, format);
    text_format_va(&text, format, args);
    va_end(args);
    if (explains && typer->call_at) {
        Position call = source_position(typer->source, typer->call_at);
        text_format(&text, " (from the call at %zu:%zu)", call.line, call.column);
    }
    source_fail(typer->arena, typer->source, explains ? typer->at : 0, status, "%s%s", text.data,
                typer->context);
}

void spend_op(Typer *typer) {
    if (++typer->ops > MOST_OPS)
        typer_fail(typer, MSLGEN_INVALID_SOURCE,
                   "more than the limit of %d ops after inlining; split the kernel", MOST_OPS);
}

void require_type(Typer *typer, Op op, Type type, Span spelling) {
    TypeSet taken = op_table[op].info.types;
    if (type_in(type, taken))
        return;
    if (type == MSLGEN_F8E8M0 && (taken & REALS))
        typer_fail(typer, MSLGEN_UNSUPPORTED,
                   "'%.*s' is arithmetic, and f8e8m0 has no sign or zero; cast with f32(...)",
                   SHOW(spelling));
    const char *advice =
        taken & FLOATS ? "cast with f32(...)" : "cast to an integer, or take its bits with bitcast";
    if (type == MSLGEN_BOOL)
        advice = "there is no arithmetic on bool, so cast with i32(...) or f32(...)";
    else if (op == OP_XOR && type_in(type, FLOATS))
        advice = "a power is written **, and bitcast gives a float's bits";
    else if (op == OP_DIV)
        advice = "use // to divide integers, or cast with f32(...)";
    typer_fail(typer, MSLGEN_INVALID_SOURCE, "'%.*s' does not take %s; %s", SHOW(spelling),
               type_name(type), advice);
}

static NodeId settle_literal(Typer *typer, Span text, Type type) {
    uint64_t bits, unrounded;
    if (type == MSLGEN_BOOL)
        typer_fail(typer, MSLGEN_INVALID_SOURCE,
                   "the number %.*s meets a bool; write true or false", SHOW(text));
    if (!literal_value(text, type, &bits))
        typer_fail(typer, MSLGEN_INVALID_SOURCE,
                   "the literal %.*s does not fit %s; cast what it meets to %s", SHOW(text),
                   type_name(type),
                   literal_kind(text) == FLOAT_LITERAL ? "a float, as with f32(...)"
                                                       : "a type that holds it");
    if (!type_in(type, NARROW_FLOATS) || !literal_value(text, MSLGEN_F32, &unrounded))
        return graph_const(typer->graph, type, bits);
    return graph_add(typer->graph,
                     (Node){.op = OP_LITERAL, .type = type, .detail = bits << 32 | unrounded});
}

NodeId settled_node(const Typer *typer, Value value) {
    return value.loose ? loose_of(typer, value)->settled : value.node;
}

// 0 if the value has yet to be settled at this type.
static NodeId settled_as(const Typer *typer, Value value, Type type) {
    NodeId settled = settled_node(typer, value);
    return !value.loose || node_type(typer->graph, settled) == type ? settled : 0;
}

// Makes the node, or else queues the operands that it is waiting for.
static void settle_step(Typer *typer, Loose *loose, Type type) {
    Node node = {loose->op, type};
    bool ready = true;
    for (int i = op_arity(loose->op) - 1; i >= 0; i--) {
        node.args[i] = settled_as(typer, loose->args[i], type);
        if (!node.args[i]) {
            PUSH(typer->arena, typer->unsettled, loose->args[i].loose);
            ready = false;
        }
    }
    if (!ready)
        return;
    typer->at = loose->at;
    if (loose->settled) // a second type makes a second op
        spend_op(typer);
    if (loose->op == OP_LITERAL) {
        loose->settled = settle_literal(typer, loose->text, type);
    } else {
        require_type(typer, loose->op, type, loose->text);
        loose->settled = graph_add(typer->graph, node);
    }
}

NodeId settle(Typer *typer, Value value, Type type) {
    if (!value.loose)
        return value.node;
    if (!type)
        type = default_type(loose_of(typer, value)->leaning);
    uint32_t at = typer->at;
    PUSH(typer->arena, typer->unsettled, value.loose);
    while (typer->unsettled.count) {
        Value next = {.loose = typer->unsettled.items[typer->unsettled.count - 1]};
        if (settled_as(typer, next, type))
            typer->unsettled.count--;
        else
            settle_step(typer, loose_of(typer, next), type);
    }
    typer->at = at;
    return loose_of(typer, value)->settled;
}

Value make_literal(Typer *typer, Span text) {
    LiteralKind kind = literal_kind(text);
    if (kind == BOOL_LITERAL)
        return (Value){graph_const(typer->graph, MSLGEN_BOOL, span_is(text, "true"))};
    return add_loose(typer,
                     (Loose){.op = OP_LITERAL,
                             .text = text,
                             .leaning = kind == FLOAT_LITERAL ? LEANS_FLOAT : LEANS_NOWHERE});
}

static NodeId make_condition(Typer *typer, Value value) {
    NodeId condition = settle(typer, value, MSLGEN_NO_TYPE);
    Type type = node_type(typer->graph, condition);
    if (!type_in(type, BOOL | INTS))
        typer_fail(typer, MSLGEN_INVALID_SOURCE,
                   "the condition of where is %s, not bool or an integer; compare it, as in c != 0",
                   type_name(type));
    return type == MSLGEN_BOOL ? condition
                               : graph_unary(typer->graph, OP_CAST, MSLGEN_BOOL, condition);
}

Type shared_type(Typer *typer, Type a, Type b, Span spelling) {
    if (!a || a == b)
        return b;
    int rank_a = type_bits(a) + 64 * type_in(a, FLOATS),
        rank_b = type_bits(b) + 64 * type_in(b, FLOATS);
    Type wider = rank_a >= rank_b && a != MSLGEN_BOOL ? a : b;
    typer_fail(typer, MSLGEN_INVALID_SOURCE,
               "'%.*s' mixes %s and %s; cast the %s operand with %s(...)", SHOW(spelling),
               type_name(a), type_name(b), type_name(wider == a ? b : a), type_name(wider));
}

// Dividing leans nowhere, so that 1 / 2 alone is reported and not taken for a float.
static Leaning op_leaning(Op op) {
    TypeSet taken = op_table[op].info.types;
    if (!(taken & INTS))
        return op == OP_DIV ? LEANS_NOWHERE : LEANS_FLOAT;
    return taken & FLOATS ? LEANS_NOWHERE : LEANS_INTEGER;
}

static Leaning joint_leaning(const Typer *typer, Op op, const Value *args) {
    Leaning leaning = op_leaning(op);
    for (int i = op_table[op].rule == RULE_SELECT; i < op_arity(op); i++)
        if (args[i].loose && loose_of(typer, args[i])->leaning > leaning)
            leaning = loose_of(typer, args[i])->leaning;
    return leaning;
}

Type unmet_type(const Typer *typer, Op op, const Value *args) {
    return default_type(joint_leaning(typer, op, args));
}

Value make_op(Typer *typer, Op op, const Value *args, Span spelling) {
    if (op_has(op, NOT_ELEMENTWISE))
        return make_structured_op(typer, op, args, spelling);
    TypeRule rule = op_table[op].rule;
    Loose loose = {.op = op, .text = spelling, .leaning = joint_leaning(typer, op, args)};
    Type type = MSLGEN_NO_TYPE;
    for (int i = 0; i < op_arity(op); i++) {
        loose.args[i] = args[i];
        if (rule == RULE_SELECT && i == 0)
            loose.args[i] = (Value){make_condition(typer, args[i])};
        else if (!args[i].loose)
            type = shared_type(typer, type, node_type(typer->graph, args[i].node), spelling);
    }
    if (!type && rule != RULE_TEST)
        return add_loose(typer, loose);
    if (!type)
        type = default_type(loose.leaning);
    require_type(typer, op, type, spelling);
    Node node = {op, rule == RULE_TEST ? MSLGEN_BOOL : type};
    for (int i = 0; i < op_arity(op); i++)
        node.args[i] = settle(typer, loose.args[i], type);
    return (Value){graph_add(typer->graph, node)};
}

// The type that a loose value meets inside a conversion to `type`.
static Type type_met(Op op, Type type, const Loose *loose) {
    bool is_float = type_in(type, FLOATS);
    if (op == OP_BITCAST && loose->leaning != LEANS_FLOAT) {
        bool negative = loose->op == OP_LITERAL && loose->text.start[0] == '-';
        return integer_like(type, negative ? MSLGEN_SIGNED : MSLGEN_UNSIGNED);
    }
    if (op == OP_BITCAST)
        return type_bits(type) == 64 ? MSLGEN_F64 : MSLGEN_F32;
    if (op != OP_CAST || type == MSLGEN_BOOL ||
        loose->leaning == (is_float ? LEANS_INTEGER : LEANS_FLOAT))
        return MSLGEN_NO_TYPE;
    return type == MSLGEN_F8E8M0 && loose->op != OP_LITERAL ? MSLGEN_F32 : type;
}

Value make_conversion(Typer *typer, Op op, Type type, Value operand) {
    Type met = operand.loose ? type_met(op, type, loose_of(typer, operand)) : MSLGEN_NO_TYPE;
    NodeId id = settle(typer, operand, met);
    // A narrow float's cast to its own type is not idle: it rounds.
    if (node_type(typer->graph, id) == type && !type_in(type, NARROW_FLOATS))
        return (Value){id};
    return (Value){graph_unary(typer->graph, op, type, id)};
}
