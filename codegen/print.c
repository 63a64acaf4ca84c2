// Prints lowered graphs as functions, one statement for each value. A conversion is written where
// it is used, around the op that it converts: narrow(exp(wide(x))).
#include "codegen/template.h"
#include "ir/passes.h"

#include <string.h>

enum {
    DEEPEST_EXPRESSION = 4,
    // Past this many statements, copying a function into each lane costs too much to compile.
    MOST_INLINED_STATEMENTS = 400,
};

// What an op's text depends on. It is hashed, so it has no padding.
typedef struct Call {
    Op op;
    Grade grade;
    Type result, operands[3];
} Call;

// ---- Expressions --------------------------------------------------------------------------------

static bool needs_parentheses(const char *expression) {
    int depth = 0;
    for (const char *at = expression; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at == ' ' && depth == 0)
            return true;
    }
    return expression[0] == '-';
}

// Puts expressions in place of $0, $1 and $2.
static const char *fill_operands(Arena *arena, const char *pattern, const char *const *operands) {
    Text out = {.arena = arena};
    const char *rest = pattern;
    for (const char *hole; (hole = strchr(rest, '$')); rest = hole + 2) {
        const char *operand = operands[hole[1] - '0'];
        bool opened =
            hole > pattern && (hole[-1] == '(' || (hole > pattern + 1 && hole[-2] == ','));
        bool enclosed = (opened && (hole[2] == ')' || hole[2] == ',')) || !strcmp(pattern, "$0");
        bool wrap = !enclosed && needs_parentheses(operand);
        text_bytes(&out, rest, (size_t)(hole - rest));
        text_add(&out, wrap ? "(" : "");
        text_add(&out, operand);
        text_add(&out, wrap ? ")" : "");
    }
    text_add(&out, rest);
    return out.data;
}

// ---- Statements ---------------------------------------------------------------------------------

static const char *op_pattern(Unit *unit, Call call);

typedef struct Body {
    Text statements;
    size_t statement_count;
    const char **values; // an expression for each node
} Body;

static const char *param_name(const Unit *unit, const Param *param, const char *suffix) {
    return mark_name(unit->arena, param->info.name, span_of(suffix), 0);
}

static bool is_conversion(Node node) { return op_table[node.op].rule == RULE_CONVERT; }

// Marks the nodes that a conversion or a result takes.
static bool *find_wrapped(Arena *arena, const Kernel *kernel, const uint32_t *uses) {
    bool *wrapped = NEW(arena, bool, kernel->graph.nodes.count);
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        if (uses[id] && is_conversion(node_at(&kernel->graph, id)))
            wrapped[node_at(&kernel->graph, id).args[0]] = true;
    for (size_t i = 0; i < kernel->param_count; i++)
        wrapped[kernel->params[i].result] = true;
    return wrapped;
}

static const char *node_text(Unit *unit, const Kernel *kernel, Node node, const char **values) {
    if (node.op == OP_PARAM)
        return param_name(unit, &kernel->params[node.detail], "");
    if (node.op == OP_CONST)
        return literal_text(unit, node.type, node.detail);
    Call call = {node.op, (Grade)node.detail, node.type};
    const char *operands[3];
    for (int i = 0; i < 3; i++) {
        call.operands[i] = node_type(&kernel->graph, node.args[i]);
        operands[i] = values[node.args[i]];
    }
    return fill_operands(unit->arena, op_pattern(unit, call), operands);
}

static Body print_body(Unit *unit, const Kernel *kernel) {
    Arena *arena = unit->arena;
    size_t count = kernel->graph.nodes.count;
    const uint32_t *uses = count_uses(arena, kernel);
    const bool *wrapped = find_wrapped(arena, kernel, uses);
    unsigned char *depths = NEW(arena, unsigned char, count);
    Body body = {{.arena = arena}, 0, NEW(arena, const char *, count)};
    unsigned temporaries = 0;
    for (NodeId id = 1; id < count; id++) {
        Node node = node_at(&kernel->graph, id);
        if (!uses[id])
            continue;
        body.values[id] = node_text(unit, kernel, node, body.values);
        for (int i = 0; i < op_arity(node.op); i++)
            if (depths[node.args[i]] >= depths[id])
                depths[id] = depths[node.args[i]] + 1;
        bool in_place = uses[id] == 1 && !node.name && depths[id] < DEEPEST_EXPRESSION &&
                        (is_conversion(node) || wrapped[id]);
        if (in_place || !op_arity(node.op))
            continue;
        const char *name = node.name ? mark_name(arena, node.name, span_of(""), id)
                                     : arena_format(arena, "t%u", temporaries++);
        text_format(&body.statements, "    const %s %s = %s;\n", type_text(unit, node.type), name,
                    body.values[id]);
        body.statement_count++;
        body.values[id] = name;
        depths[id] = 0;
    }
    return body;
}

// ---- Functions ----------------------------------------------------------------------------------

static void print_inputs(const Unit *unit, Text *list, const Kernel *kernel) {
    for (const Param *param = kernel->params; param < kernel->params + kernel->param_count; param++)
        if (is_read(param))
            text_format(list, "%s%s %s", list->length ? ", " : "",
                        type_text(unit, param->info.type), param_name(unit, param, ""));
}

void print_element_function(Unit *unit, Text *out, const Kernel *kernel, const char *name) {
    Arena *outer = unit->arena;
    unit->arena = arena_part(outer); // the text of each value takes several times that of the whole
    Body body = print_body(unit, kernel);
    Text list = {.arena = unit->arena};
    print_inputs(unit, &list, kernel);
    for (const Param *param = kernel->params; param < kernel->params + kernel->param_count;
         param++) {
        if (!is_written(param))
            continue;
        const char *result = param_name(unit, param, is_read(param) ? "_new" : "");
        const char *space = dialect_word(unit, "own");
        text_format(&list, "%s%s%s%s &%s", list.length ? ", " : "", space, *space ? " " : "",
                    stored_type_text(unit, param->info.type), result);
        text_format(&body.statements, "    %s = %s;\n", result, body.values[param->result]);
    }
    bool is_large = body.statement_count > MOST_INLINED_STATEMENTS;
    text_format(out, "%s void %s(%s) {\n%s}\n",
                dialect_word(unit, is_large ? "largefunction" : "function"), name, list.data,
                body.statements.data);
    arena_free(unit->arena);
    unit->arena = outer;
}

static void define_helper(Unit *unit, Type result, const char *name, const char *params,
                          const char *statements) {
    text_format(&unit->helpers, "\n%s %s %s(%s) {\n%s}\n", dialect_word(unit, "function"),
                type_text(unit, result), name, params, statements);
}

static void define_from_library(Unit *unit, Call call, const Definition *fn, Type subject,
                                const char *name) {
    Kernel kernel = specialise_library_fn(unit->arena, fn, subject, (Node){call.op, call.result},
                                          call.operands);
    widen(&kernel, false);
    lower(unit, &kernel, MSLGEN_PRECISE);
    Body body = print_body(unit, &kernel);
    text_format(&body.statements, "    return %s;\n",
                body.values[kernel.params[kernel.param_count - 1].result]);
    Text list = {.arena = unit->arena};
    print_inputs(unit, &list, &kernel);
    Names names = {unit};
    reserve_words(&names, body.statements.data);
    const char *params = resolve_names(&names, list.data, unit->arena);
    define_helper(unit, call.result, name, params,
                  resolve_names(&names, body.statements.data, unit->arena));
}

static void define_from_text(Unit *unit, Call call, const char *statements, const char *name) {
    Text list = {.arena = unit->arena}, body = {.arena = unit->arena};
    for (int i = 0; i < op_arity(call.op); i++)
        text_format(&list, "%s%s %c", i ? ", " : "", type_text(unit, call.operands[i]), 'a' + i);
    for (const char *line = statements; *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        text_format(&body, "    %.*s\n", length, line);
        line += length;
    }
    define_helper(unit, call.result, name, list.data, body.data);
}

static const char *make_pattern(Unit *unit, Call call) {
    static const char *const operand_lists[] = {"", "$0", "$0, $1", "$0, $1, $2"};
    Arena *arena = unit->arena;
    Type operand = call.operands[call.op == OP_WHERE];
    if (call.op == OP_BITCAST && !strcmp(type_text(unit, operand), type_text(unit, call.result)))
        return "$0";
    Type subject = op_has(call.op, BY_RESULT) ? call.result : operand;
    Type other = op_has(call.op, BY_RESULT) ? operand : call.result;
    Method method = find_method(unit, call.op, subject, other, call.grade);
    if (!method.fn && !method.spelling)
        arena_fail(arena, MSLGEN_UNSUPPORTED, "%s has no way to compute %s of %s",
                   unit->target->name, op_name(call.op), type_name(subject));

    const char *text = NULL;
    if (method.spelling) {
        const char *texts[] = {
            type_text(unit, call.result),
            type_text(unit, type_bits(call.result) == 64 ? MSLGEN_U64 : MSLGEN_U32),
            subject == MSLGEN_F32 ? unit->target->dialect->f32_suffix : ""};
        text = fill_letters(arena, method.spelling->text, "TUf", texts);
        if (text[strlen(text) - 1] != ';')
            return text;
    }
    bool names_other = call.op == OP_SATURATE || call.op == OP_BITCAST;
    const char *name = arena_format(
        arena, "mslgen_%s_%s%s%s", method.fn ? method.fn->name : op_name(call.op),
        type_name(subject), names_other ? "_" : "", names_other ? type_name(other) : "");
    if (is_new_helper(unit, name)) {
        if (method.fn)
            define_from_library(unit, call, method.fn, subject, name);
        else
            define_from_text(unit, call, text, name);
    }
    return arena_format(arena, "%s(%s)", name, operand_lists[op_arity(call.op)]);
}

// An expression with $0, $1 and $2 for its operands.
static const char *op_pattern(Unit *unit, Call call) {
    Span key = {(const char *)&call, sizeof call};
    uint32_t number = table_get(&unit->asked, key);
    if (number)
        return unit->patterns.items[number - 1];
    const char *pattern = arena_format(unit->lasting, "%s", make_pattern(unit, call));
    PUSH(unit->lasting, unit->patterns, pattern);
    key.start = arena_copy(unit->lasting, &call, sizeof call);
    *table_slot(unit->lasting, &unit->asked, key) = (uint32_t)unit->patterns.count;
    return pattern;
}

const char *op_text(Unit *unit, Op op, Type type, const char *const *operands) {
    Call call = {op, GRADE_PRECISE, op_table[op].rule == RULE_TEST ? MSLGEN_BOOL : type};
    for (int i = 0; i < op_arity(op); i++)
        call.operands[i] = op == OP_WHERE && i == 0 ? MSLGEN_BOOL : type;
    return fill_operands(unit->arena, op_pattern(unit, call), operands);
}

const char *conversion_text(Unit *unit, Op op, Type to, Type from, const char *operand) {
    return fill_operands(unit->arena, op_pattern(unit, (Call){op, GRADE_PRECISE, to, {from}}),
                         &operand);
}
