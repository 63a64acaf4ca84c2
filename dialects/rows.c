#include "dialects/rows.h"

#include "ir/base/number.h"
#include "ir/front/lex.h"

#include <math.h>
#include <string.h>

// The printer's have defaults, which suit C. The rest are the templates'.
static const Word words[] = {
    {"function", "static inline"},
    {"largefunction", "static"},
    {"reference", "*"},
    {"own", ""},
    {"math", ""},
    {"fusedmath", ""},
    {"loadahead", ""},
    {"loadlast", ""},
    {"storelast", ""},
    {"global"},
    {"uniform"},
    {"shared"},
    {"inshared"},
    {"barrier"},
    {"shufflexor"},
    {"increment"},
    {"atomicadd"},
    {"unroll"},
    {"nounroll"},
    {"member"},
    {"groupsize"},
    {"groupx"},
    {"groupy"},
    {"groupsx"},
    {0},
};

Dialect *dialect_new(Arena *arena) {
    Dialect *dialect = NEW(arena, Dialect, 1);
    dialect->words = arena_copy(arena, words, sizeof words);
    dialect->prelude.arena = dialect->signature.arena = dialect->reserved.arena = arena;
    text_add(&dialect->reserved, " ");
    return dialect;
}

// ---- Words and lists ----------------------------------------------------------------------------

// The next item of a list such as `f32 | f16`. Call it before each, with how many came before.
static bool next_item(Row *row, size_t count, Span *item) {
    const char *at = row->rest + strspn(row->rest, " ");
    if (count && *at != '|' && *at != ',')
        return false;
    *item = name_at(count ? at + 1 + strspn(at + 1, " ") : at);
    row->rest = item->start + item->length;
    return true;
}

static _Noreturn void refuse_word(Row *row, const char *what, Span word, const char *hint) {
    if (!word.length)
        row_fail(row, word.start, "expected %s", what);
    row_fail(row, word.start, "'%.*s' is not %s%s", SHOW(word), what, hint);
}

// Its place in `known`, a list.
static size_t choose_word(Row *row, const char *what, Span word, const char *known) {
    const char *list = known;
    size_t place = 0;
    for (Span other; (other = list_next(&list)).start; place++)
        if (other.length == word.length && !memcmp(other.start, word.start, word.length))
            return place;
    // Only now, since suggesting costs more than the rest of a row does.
    Suggestion suggestion = {.word = word};
    list = known;
    for (Span other; (other = list_next(&list)).start;)
        suggest(&suggestion, other);
    char hint[96];
    refuse_word(row, what, word,
                suggestion.best.start ? suggestion_text(&suggestion, hint)
                                      : arena_format(row->arena, "; there are %s", known));
}

static TypeSet read_types(Row *row) {
    TypeSet types = 0;
    char hint[96];
    for (Span name; next_item(row, types, &name); types |= type_set_named(name))
        if (!type_set_named(name))
            refuse_word(row, "a type", name, type_suggestion(name, true, hint));
    return types;
}

// ---- Ops, casts and fns -------------------------------------------------------------------------

// All that follows the types: the modes, a bound, and the text.
static Spelling read_spelling(Row *row, TypeSet types, const char *letters, bool needs_operand) {
    static const unsigned modes[] = {1 << GRADE_PRECISE | 1 << GRADE_COARSE,
                                     1 << GRADE_COARSE | 1 << GRADE_FAST, 1 << GRADE_FAST,
                                     1 << GRADE_PORTABLE};
    Spelling spelling = {types, ANY_TYPE, .source = row->source,
                         .at = (uint32_t)(row->start - row->source->text)};
    for (Span word; (word = row_word(row)).length;) {
        size_t place = choose_word(row, "a math mode, ulp or '='", word,
                                   "precise, coarse, fast, portable, ulp");
        if (place < COUNT(modes)) {
            spelling.grades |= modes[place];
            continue;
        }
        word = row_word(row);
        LiteralKind kind = word.length ? literal_kind(word) : NOT_A_LITERAL;
        spelling.ulp = kind == NOT_A_LITERAL || kind == BOOL_LITERAL ? 0 : literal_odd(word);
        if (!(spelling.ulp > 0 && spelling.ulp < 1e30))
            refuse_word(row, "a bound in ulps", word, "");
    }
    spelling.grades = spelling.grades ? spelling.grades : ~(1u << GRADE_PORTABLE);
    Span text = row_text(row, letters);
    row->rest = text.start;
    if (span_is(row_word(row), "through")) {
        if (!span_is(row_word(row), "f32") || row->rest < row->end)
            row_fail(row, text.start, "an op can only go through f32");
    } else if (!span_is(text, "library")) {
        spelling.text = row_pattern(row, text);
        if (row->library)
            check_result(row, text, needs_operand);
    }
    row->rest = text.start;
    return spelling;
}

// A row with no text must leave the op some way to be computed.
static void check_stand_in(Row *row, Op op, const Spelling *spelling) {
    bool is_through = *row->rest == 't';
    TypeSet widened =
        op_has(op, STAYS_NARROW) || op == OP_WHERE || op_table[op].rule == RULE_CONVERT
            ? 0
            : NARROW_FLOATS;
    const char *coarse = arena_format(row->arena, "%s_coarse", op_name(op));
    if (op == OP_CONVERT && !is_through && (spelling->types == F64 || spelling->other == F64))
        return;
    for (Type type = MSLGEN_BOOL; is_type(type); type++) {
        if (!type_in(type, spelling->types) || (is_through && type_in(type, widened)))
            continue;
        if (is_through)
            row_fail(row, row->rest, "%s of %s cannot go through f32", op_name(op),
                     type_name(type));
        if (!library_find(row->library, span_of(op_name(op)), type) &&
            (spelling->grades & (1 << GRADE_PRECISE | 1 << GRADE_PORTABLE) ||
             !library_find(row->library, span_of(coarse), type)))
            row_fail(row, row->rest, "the library has no %s of %s%s", op_name(op), type_name(type),
                     type_in(type, widened) ? "; did you mean 'through f32'?" : "");
    }
}

static void add_spelling(Row *row, Op op, Spelling spelling) {
    if (!spelling.text && row->library)
        check_stand_in(row, op, &spelling);
    spelling.earlier = row->dialect->ops[op];
    row->dialect->ops[op] = arena_copy(row->arena, &spelling, sizeof spelling);
}

static Op read_op(Row *row, Span name) {
    Op op = op_named(name);
    if (op != OP_END && op_arity(op) && op != OP_CAST &&
        !op_has(op, NOT_ELEMENTWISE | FOREIGN | CONTROL))
        return op;
    Suggestion suggestion = {.word = name};
    char hint[96];
    suggest_ops(&suggestion);
    refuse_word(row, "an elementwise op", name,
                op == OP_END ? suggestion_text(&suggestion, hint) : "");
}

static void read_ops(Row *row) {
    static const char *const letters[] = {"", "0TUNf", "01TUNf", "012TUNf"};
    LIST(Op) ops = {0};
    int arity = 3;
    for (Span name; next_item(row, ops.count, &name);) {
        PUSH(row->arena, ops, read_op(row, name));
        arity =
            op_arity(ops.items[ops.count - 1]) < arity ? op_arity(ops.items[ops.count - 1]) : arity;
    }
    const char *at = row->rest + strspn(row->rest, " ");
    TypeSet types = read_types(row);
    Spelling spelling = read_spelling(row, types, letters[arity], true);
    for (size_t i = 0; i < ops.count; i++) {
        if (!(spelling.types = types & (TypeSet)op_table[ops.items[i]].info.types))
            row_fail(row, at, "%s does not take %s", op_name(ops.items[i]),
                     type_name((Type)__builtin_ctz(types)));
        add_spelling(row, ops.items[i], spelling);
    }
}

static void read_conversion(Row *row, bool keeps_bits) {
    // The steps that a cast is made of.
    static const struct {
        Op op;
        TypeSet from, to;
    } steps[] = {{OP_BITCAST, ANY_TYPE, ANY_TYPE},
                 {OP_ENCODE, F32, NARROW_FLOATS},
                 {OP_DECODE, NARROW_FLOATS, F32},
                 {OP_SATURATE, WIDE_FLOATS, INTS},
                 {OP_CONVERT, INTS | BOOL, INTS | WIDE_FLOATS},
                 {OP_CONVERT, WIDE_FLOATS, WIDE_FLOATS}};
    TypeSet from = read_types(row);
    choose_word(row, "'to'", row_word(row), "to");
    TypeSet to = read_types(row);
    Spelling spelling = read_spelling(row, 0, "0TU", true);
    bool has_step = false;
    for (size_t i = !keeps_bits; i < (keeps_bits ? 1 : COUNT(steps)); i++) {
        bool by_result = op_has(steps[i].op, BY_RESULT);
        spelling.types = by_result ? to & steps[i].to : from & steps[i].from;
        spelling.other = by_result ? from & steps[i].from : to & steps[i].to;
        if (spelling.types && spelling.other)
            add_spelling(row, steps[i].op, spelling);
        has_step |= spelling.types && spelling.other;
    }
    if (!has_step)
        row_fail(
            row, row->start,
            "this cast is made of others: a narrow float goes by way of f32, and to bool is != 0");
}

static void read_cast(Row *row) { read_conversion(row, false); }
static void read_bitcast(Row *row) { read_conversion(row, true); }

static void read_fn(Row *row) {
    Span name = row_word(row);
    const char *text = arena_string(row->arena, name.start, name.length);
    if (!is_name(text))
        refuse_word(row, "the name of a fn", name, "");
    // A call with no operands may be right: a fn need not have parameters.
    Spelling spelling = read_spelling(row, read_types(row), "01234567T", row->end[-1] != ')');
    if (!spelling.text || row->end[-1] == ';')
        row_fail(row, row->rest,
                 "expected an expression, such as my_%.40s($0); define that in the prelude", text);
    spelling.fn = text;
    spelling.earlier = row->dialect->fns;
    row->dialect->fns = arena_copy(row->arena, &spelling, sizeof spelling);
}

// ---- The other rows -----------------------------------------------------------------------------

static void read_type(Row *row) {
    TypeSet types = read_types(row);
    Span text = row_text(row, "");
    if (!text.length || !is_name_byte(*text.start) || row->end[-1] == ';')
        row_fail(row, text.length ? text.start : row->end, "expected the name of a type");
    for (Type type = MSLGEN_BOOL; is_type(type); type++)
        if (type_in(type, types))
            row->dialect->types[type] = arena_string(row->arena, text.start, text.length);
}

static void read_literal(Row *row) {
    static const char *const letters[] = {
        [LITERAL_USUAL] = "dxT", [LITERAL_BITS] = "xT", [LITERAL_INFINITE] = "sxT"};
    TypeSet types = read_types(row);
    Span word = row_word(row);
    size_t form = LITERAL_USUAL;
    if (word.length)
        form = choose_word(row, "a form of literal", word, "bits, infinite") ? LITERAL_INFINITE
                                                                             : LITERAL_BITS;
    Span text = row_text(row, letters[form]);
    const char *pattern = row_pattern(row, text);
    if (row->end[-1] == ';' ||
        !(strstr(pattern, "$d") || strstr(pattern, "$x") || strstr(pattern, "$s")))
        row_fail(row, text.start, "expected an expression with $%c in it", letters[form][0]);
    for (Type type = MSLGEN_BOOL; is_type(type); type++)
        if (type_in(type, types))
            row->dialect->literals[type][form] = pattern;
}

static void read_word(Row *row) {
    Span name = row_word(row);
    Word *word = row->dialect->words;
    while (word->name && !span_is(name, word->name))
        word++;
    Text known = {.arena = row->arena};
    for (const Word *other = words; other->name && !word->name; other++)
        text_format(&known, "%s%s", known.length ? ", " : "", other->name);
    if (!word->name)
        choose_word(row, "a word", name, known.data);
    Span text = row_text(row, "");
    word->text = arena_string(row->arena, text.start, text.length);
}

// After the one space that follows the row's kind.
static Span add_line(Row *row, Text *text) {
    Span line = row->rest < row->end ? (Span){row->rest + 1, (size_t)(row->end - row->rest - 1)}
                                     : (Span){"", 0};
    if (row->rest < row->end && (*row->rest == '=' || *line.start == '='))
        row_fail(row, row->rest, "this row takes its text with no '=' before it");
    text_format(text, "%.*s\n", (int)line.length, line.start);
    return line;
}

static void read_prelude(Row *row) { add_line(row, &row->dialect->prelude); }
static void read_signature(Row *row) {
    check_signature(row, add_line(row, &row->dialect->signature));
}

static void read_clear(Row *row) {
    bool is_signature = choose_word(row, "a text to clear", row_word(row), "prelude, signature");
    *(is_signature ? &row->dialect->signature : &row->dialect->prelude) = (Text){row->arena};
    row_end(row);
}

static void read_reserved(Row *row) {
    for (Span word; (word = row_word(row)).length;)
        text_format(&row->dialect->reserved, "%.*s ", (int)word.length, word.start);
    row_end(row);
}

void read_row(Row *row, Span kind) {
    static void (*const readers[])(Row *) = {
        read_ops, read_type,    read_literal,   read_word,     read_cast, read_bitcast,
        read_fn,  read_prelude, read_signature, read_reserved, read_clear};
    // The last two are hooks.c's, and are here to be suggested.
    readers[choose_word(row, "a kind of row", kind,
                        "op, type, literal, word, cast, bitcast, fn, prelude, signature, reserved, "
                        "clear, target, dialect")](row);
}
