#include "codegen/template.h"

#include "ir/front/lex.h"

#include <inttypes.h>
#include <string.h>

const char tensors_template[] = {
#include "codegen/schedules/tensors.tmpl.inc"
};

static void expand_lines(const Scope *scope, Text *out, Span lines, Span indent);

static Span span_from(Span text, size_t skipped) {
    return (Span){text.start + skipped, text.length - skipped};
}

// Cuts the first word, and the space after it, off *text.
static Span take_word(Span *text) {
    const char *space = memchr(text->start, ' ', text->length);
    Span word = {text->start, space ? (size_t)(space - text->start) : text->length};
    *text = span_from(*text, word.length + (space != NULL));
    return word;
}

static const char *find_word(const Word *words, Span name) {
    for (; words && words->name; words++)
        if (span_is(name, words->name))
            return words->text;
    return NULL;
}

const char *dialect_word(const Unit *unit, Span name) {
    const Target *target = unit->target;
    if (span_is(name, "simd"))
        return target->simd_width ? number_text(unit->arena, (uint64_t)target->simd_width) : "";
    return find_word(target->dialect->words, name);
}

const char *number_text(Arena *arena, uint64_t number) {
    return arena_format(arena, "%" PRIu64, number);
}

static const char *param_word(const Scope *scope, Span name) {
    const Param *param = scope->param;
    Type type = param->info.type;
    if (span_is(name, "stored"))
        return tensor_type_text(scope->unit, type);
    if (span_is(name, "type"))
        return stored_type_text(scope->unit, type);
    if (span_is(name, "const"))
        return is_changed(param) ? "" : "const";
    if (!span_is(name, "n"))
        return NULL;
    size_t place = (size_t)(param - scope->kernel->params);
    return number_text(scope->unit->arena, (uint64_t)tensor_number(scope->kernel, place));
}

static const char *word_text(const Scope *scope, Span name) {
    const char *text = scope->param ? param_word(scope, name) : NULL;
    for (const Scope *outer = scope; outer && !text; outer = outer->outer)
        text = find_word(outer->words, name);
    if (!text)
        text = dialect_word(scope->unit, name);
    if (!text && !type_named(name))
        arena_fail(scope->unit->arena, MSLGEN_UNSUPPORTED, "%s has no row 'word %.*s'",
                   scope->unit->target->name, SHOW(name));
    return text ? text : type_text(scope->unit, type_named(name));
}

static void expand_words(const Scope *scope, Text *out, Span text);

// Gives helpers' names their prefix. A user's name follows a mark, which is a control character.
static void add_code(const Scope *scope, Text *out, const char *start, const char *end) {
    const char *prefix = scope->unit->helpers->prefix;
    const size_t plain = strlen("mslgen_");
    for (const char *at = start;
         prefix[plain] && (at = memchr(at, *prefix, (size_t)(end - at))) && at + plain <= end;
         at++) {
        bool starts = at == start || (at[-1] >= ' ' && !is_name_byte(at[-1]));
        if (!starts || strncmp(at, prefix, plain) != 0 || !strncmp(at, prefix, strlen(prefix)))
            continue;
        text_bytes(out, start, (size_t)(at - start));
        text_add(out, prefix);
        start = at + plain;
    }
    text_bytes(out, start, (size_t)(end - start));
}

static void expand_arguments(const Scope *scope, Text *out, Span which, Span pattern) {
    const Kernel *kernel = scope->kernel;
    Scope inner = *scope;
    for (int written = span_is(which, "writes"); written < 2 - span_is(which, "reads"); written++) {
        for (size_t i = 0; i < kernel->param_count; i++) {
            inner.param = &kernel->params[i];
            if (!(written ? is_written : is_read)(inner.param))
                continue;
            text_add(out, out->data[out->length - 1] == '(' || out->data[out->length - 1] == ' '
                              ? ""
                              : ", ");
            expand_words(&inner, out, is_tensor(inner.param) ? pattern : span_of("block.$x"));
        }
    }
}

static void expand_words(const Scope *scope, Text *out, Span text) {
    const char *rest = text.start, *end = text.start + text.length;
    for (const char *dollar; (dollar = memchr(rest, '$', (size_t)(end - rest)));) {
        add_code(scope, out, rest, dollar);
        rest = dollar + 1;
        while ((*rest >= 'a' && *rest <= 'z') || (*rest >= '0' && *rest <= '9'))
            rest++;
        Span name = {dollar + 1, (size_t)(rest - dollar - 1)};
        if (scope->param && span_is(name, "x")) {
            Span suffix = {rest, 0};
            for (; is_name_byte(*rest); rest++)
                suffix.length++;
            text_add(out, mark_name(out->arena, scope->param->info.name, suffix));
        } else if (span_is(name, "arguments") || span_is(name, "reads") ||
                   span_is(name, "writes")) {
            Span pattern = {rest + 1};
            for (int depth = 0; depth || pattern.start[pattern.length] != ')'; pattern.length++)
                depth +=
                    (pattern.start[pattern.length] == '(') - (pattern.start[pattern.length] == ')');
            expand_arguments(scope, out, name, pattern);
            rest += pattern.length + 2;
        } else {
            const char *word = word_text(scope, name);
            expand_words(scope, out, span_of(word));
            rest += !word[0] && rest < end && *rest == ' ';
        }
    }
    add_code(scope, out, rest, end);
}

static void add_sections(Arena *arena, Sections *sections, const char *file) {
    static const char heading[] = "\n== ";
    for (const char *at = strstr(file, heading); at;) {
        at += strlen(heading);
        Span name = {at, strcspn(at, "\n")};
        const char *start = at + name.length + 1;
        at = strstr(start, heading);
        Section section = {{start, at ? (size_t)(at - start) : strlen(start)}};
        PUSH(arena, sections->all, section);
        uint32_t *number = table_slot(arena, &sections->numbers, name);
        *number = *number ? *number : (uint32_t)sections->all.count;
    }
}

const Sections *list_sections(const Unit *unit, const char *const *files) {
    Sections *sections = NEW(unit->arena, Sections, 1);
    if (unit->target->matrices)
        add_sections(unit->arena, sections, unit->target->matrices->file);
    for (; *files; files++)
        add_sections(unit->arena, sections, *files);
    add_sections(unit->arena, sections, tensors_template);
    return sections;
}

static Section *find_section(const Scope *scope, Span name) {
    uint32_t number = table_get(&scope->sections->numbers, name);
    if (!number)
        arena_fail(scope->unit->arena, MSLGEN_UNSUPPORTED, "no template '%.*s'", SHOW(name));
    return &scope->sections->all.items[number - 1];
}

// One section may give several helpers, such as one for each type of index.
static void define_section(const Scope *scope, const Section *section) {
    Unit *unit = scope->unit;
    Text helper = {.arena = unit->arena};
    text_add(&helper, "\n");
    expand_lines(scope, &helper, section->lines, span_of(""));
    helpers_add_section(unit->helpers, (Span){helper.data, helper.length});
}

static void use_section(const Scope *scope, Section *section) {
    while (scope->outer)
        scope = scope->outer;
    if (!section->is_used)
        define_section(scope, section);
    section->is_used = true;
}

static Items find_list(const Scope *scope, Span name) {
    const Unit *unit = scope->unit;
    for (; scope; scope = scope->outer)
        for (const Items *list = scope->lists; list && list->name; list++)
            if (span_is(name, list->name))
                return *list;
    arena_fail(unit->arena, MSLGEN_UNSUPPORTED, "no list '%.*s'", SHOW(name));
}

static void expand_declarations(const Scope *scope, Text *out, Span line, Span indent) {
    Span type = {line.start, strcspn(line.start, ":")}, name = span_from(line, type.length + 2);
    Scope inner = *scope;
    const char *last = NULL;
    for (inner.param = scope->kernel->params;
         inner.param < scope->kernel->params + scope->kernel->param_count; inner.param++) {
        Text own = {.arena = out->arena};
        if (!is_tensor(inner.param))
            continue;
        expand_words(&inner, &own, type);
        if (last && strcmp(last, own.data) == 0)
            text_add(out, ", ");
        else
            text_format(out, "%s%.*s%s ", last ? ";\n" : "", (int)indent.length, indent.start,
                        own.data);
        expand_words(&inner, out, name);
        last = own.data;
    }
    text_add(out, last ? ";\n" : "");
}

static void expand_line(const Scope *scope, Text *out, Span line, Span indent) {
    if (line.start[0] != '@') {
        text_bytes(out, indent.start, line.length ? indent.length : 0);
        expand_words(scope, out, line);
        text_add(out, "\n");
        return;
    }
    Span directive = take_word(&line);
    if (span_is(directive, "@use")) {
        use_section(scope, find_section(scope, line));
    } else if (span_is(directive, "@define")) {
        define_section(scope, find_section(scope, line));
    } else if (span_is(directive, "@declare")) {
        expand_declarations(scope, out, line, indent);
    } else if (span_is(directive, "@insert")) {
        expand_lines(scope, out, find_section(scope, line)->lines, indent);
    } else if (span_is(directive, "@each")) {
        Items list = find_list(scope, take_word(&line));
        for (const Item *item = list.items; list.count--; item++) {
            Scope inner = scope_with(scope, item->words);
            inner.param = item->param;
            inner.lists = item->lists;
            expand_line(&inner, out, line, indent);
        }
    } else if (span_is(directive, "@if") || span_is(directive, "@unless")) {
        if ((word_text(scope, take_word(&line))[0] != '\0') == span_is(directive, "@if"))
            expand_line(scope, out, line, indent);
    } else {
        bool (*wanted)(const Param *) = span_is(directive, "@inputs")    ? is_read
                                        : span_is(directive, "@outputs") ? is_written
                                                                         : is_tensor;
        Scope inner = *scope;
        for (size_t i = 0; i < scope->kernel->param_count; i++) {
            inner.param = &scope->kernel->params[i];
            if (is_tensor(inner.param) && wanted(inner.param))
                expand_line(&inner, out, line, indent);
        }
    }
}

static void expand_lines(const Scope *scope, Text *out, Span lines, Span indent) {
    static const char spaces[] = "                                                                ";
    for (const char *at = lines.start; at < lines.start + lines.length;) {
        Span line = {at, strcspn(at, "\n")};
        size_t own_indent = strspn(at, " ");
        at += line.length + 1;
        line = span_from(line, own_indent);
        if (line.start[0] != '#' || line.start[1] != ' ')
            expand_line(scope, out, line, (Span){spaces, indent.length + own_indent});
    }
}

void expand(const Scope *scope, Text *out, const char *lines) {
    expand_lines(scope, out, span_of(lines), span_of(""));
}

void expand_section(const Scope *scope, Text *out, const char *name) {
    expand_lines(scope, out, find_section(scope, span_of(name))->lines, span_of(""));
}
