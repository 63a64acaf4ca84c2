#include "ir/front/scope.h"

#include "ir/front/built_in.h"
#include "ir/front/guesses.h"

#include <string.h>

static const Definition *find(const mslgen_module *module, DefinitionKind kind, Span name) {
    const Definitions *lists[] = {&module->kernels, &module->fns, &module->consts};
    const Table *tables[] = {&module->kernel_numbers, &module->fn_numbers, &module->const_numbers};
    uint32_t number = table_get(tables[kind], name);
    return number ? lists[kind]->items[number - 1] : NULL;
}

void define(mslgen_module *module, Definition *definition) {
    Definitions *lists[] = {&module->kernels, &module->fns, &module->consts};
    Table *tables[] = {&module->kernel_numbers, &module->fn_numbers, &module->const_numbers};
    Span name = span_of(definition->name);
    const Definition *other = find(module, definition->kind, name);
    if (other) {
        Position place = source_position(other->source, other->at);
        source_fail(&module->arena, definition->source, definition->at, MSLGEN_INVALID_SOURCE,
                    "'%.*s' is already defined, at %s:%zu:%zu; rename one", SHOW(name),
                    other->source->path, place.line, place.column);
    }
    Definitions *list = lists[definition->kind];
    PUSH(&module->arena, *list, definition);
    *table_slot(&module->arena, tables[definition->kind], name) = (uint32_t)list->count;
}

static const Definition *if_seen(const Definition *user, const Definition *found) {
    return found && (!user->file || file_sees(user->file, found->file)) ? found : NULL;
}

const Definition *find_fn(const mslgen_module *module, const Definition *user, Span name) {
    return if_seen(user, find(module, DEFINES_FN, name));
}

const Definition *find_const(const mslgen_module *module, const Definition *user, Span name) {
    return if_seen(user, find(module, DEFINES_CONST, name));
}

const char *unseen_advice(Arena *arena, const mslgen_module *module, DefinitionKind kind,
                          Span name) {
    const Definition *unseen = find(module, kind, name);
    if (unseen)
        return arena_format(arena, "; it is in %s, which this file does not import",
                            unseen->source->path);
    const char *built_in = kind == DEFINES_FN ? built_in_module_of(arena, name) : NULL;
    return built_in ? arena_format(arena, "; it needs import %s", built_in) : NULL;
}

void unknown_name(Arena *arena, const mslgen_module *module, const Definition *user, size_t end,
                  Span name, const char *otherwise) {
    Suggestion suggestion = {.word = name};
    for (size_t i = 0; i < end; i++)
        if (user->steps.items[i].kind == STEP_LET)
            suggest(&suggestion, step_text(user, user->steps.items[i]));
    for (size_t i = 0; i < user->params.count; i++)
        suggest(&suggestion, span_of(user->params.items[i].param.name));
    for (size_t i = 0; i < user->axes.count; i++)
        if (*user->axes.items[i].name > '9')
            suggest(&suggestion, span_of(user->axes.items[i].name));
    for (size_t i = 0; module && i < module->consts.count; i++)
        if (if_seen(user, module->consts.items[i]))
            suggest(&suggestion, span_of(module->consts.items[i]->name));
    char hint[96];
    const char *advice = module ? unseen_advice(arena, module, DEFINES_CONST, name) : NULL;
    advice = advice ? advice : spelling_advice(name.start);
    if (suggestion.best.start && suggestion.best.length == name.length &&
        memcmp(suggestion.best.start, name.start, name.length) == 0)
        advice = "; a name counts from where it is made, to the end of any loop around that";
    if (!*advice)
        advice = suggestion.best.start ? suggestion_text(&suggestion, hint) : otherwise;
    source_fail(arena, user->source, (size_t)(name.start - user->source->text),
                MSLGEN_INVALID_SOURCE, "unknown name '%.*s'%s", SHOW(name), advice);
}

void check_consts(mslgen_module *module, const Definition *user) {
    for (size_t i = 0; i < user->axes.count; i++) {
        AxisSyntax axis = user->axes.items[i];
        if (!axis.has_formula && find_const(module, user, span_of(axis.name)))
            source_fail(&module->arena, user->source, axis.at, MSLGEN_INVALID_SOURCE,
                        "'%.80s' is a const; for an axis of that size, write i = %.80s", axis.name,
                        axis.name);
    }
    for (size_t i = 0; i < user->steps.count; i++) {
        Span name = step_text(user, user->steps.items[i]);
        if (user->steps.items[i].kind == STEP_CONSTANT && !find_const(module, user, name))
            unknown_name(&module->arena, module, user, i, name,
                         user->kind == DEFINES_CONST
                             ? "; a const is made of literals and other consts"
                             : "; make it a parameter, or name it with let");
    }
}
