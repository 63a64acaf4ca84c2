#include "codegen/helpers.h"

#include "ir/front/lex.h"

#include <inttypes.h>
#include <string.h>

// The next name of ours in the code at *text, and not in a comment. Empty at the end.
static Span next_name(const char **text) {
    for (const char *at = *text; (at = strpbrk(at, "m/")); at++) {
        if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n") - 1;
        else if (!strncmp(at, "mslgen_", strlen("mslgen_"))) {
            Span name = name_at(at);
            *text = at + name.length;
            return name;
        }
    }
    return (Span){"", 0};
}

void helper_add(Helpers *helpers, Helper helper) {
    uint32_t *last = table_slot(helpers->arena, &helpers->numbers, span_of(helper.name));
    helper.overload = *last;
    helper.holder = helper.holder ? helper.holder : (uint32_t)helpers->all.count + 1;
    PUSH(helpers->arena, helpers->all, helper);
    *last = (uint32_t)helpers->all.count;
}

static void add_definitions(Helpers *helpers, const char *text) {
    uint32_t holder = (uint32_t)helpers->all.count + 1;
    // A definition ends with a line that starts with its closing brace.
    for (const char *rest = text; strstr(rest, "\n}"); rest = strstr(rest, "\n}") + 2) {
        Span name = next_name(&rest);
        while (name.length && *rest != '(' && strncmp(rest, " {", 2) != 0)
            name = next_name(&rest);
        helper_add(helpers, (Helper){arena_string(helpers->arena, name.start, name.length), text,
                                     .holder = holder});
    }
}

void helpers_add_section(Helpers *helpers, Span section) {
    if (table_get(&helpers->sections, section))
        return;
    const char *text = section.start = arena_string(helpers->arena, section.start, section.length);
    *table_slot(helpers->arena, &helpers->sections, section) = 1;
    for (const char *end; (end = strstr(text, "\n}")); text = end) {
        for (const char *brace = end; brace;) {
            end = strchr(brace + 1, '\n') + 1;
            brace = *end == '\n' ? NULL : strstr(end, "\n}");
        }
        add_definitions(helpers, arena_string(helpers->arena, text, (size_t)(end - text)));
    }
}

const char *reached_helpers(Arena *arena, const Helpers *helpers, const char *const *roots,
                            size_t root_count) {
    bool *reached = NEW(arena, bool, helpers->all.count + 1);
    LIST(const char *) unread = {0};
    while (root_count || unread.count) {
        const char *text = root_count ? roots[--root_count] : unread.items[--unread.count];
        for (Span name; (name = next_name(&text)).length;)
            for (uint32_t number = table_get(&helpers->numbers, name); number;
                 number = helpers->all.items[number - 1].overload) {
                const Helper *helper = &helpers->all.items[number - 1];
                if (!reached[helper->holder])
                    PUSH(arena, unread, helper->text);
                reached[helper->holder] = true;
            }
    }
    Text out = {.arena = arena};
    for (size_t i = 0; i < helpers->all.count; i++) {
        const char *text = helpers->all.items[i].text;
        if (!reached[i + 1])
            continue;
        uint64_t hash = hash_bytes(text, strlen(text)) >> 16;
        text_format(&out, "\n#ifndef MSLGEN_%012" PRIX64 "\n#define MSLGEN_%012" PRIX64, hash,
                    hash);
        text_add(&out, text);
        text_add(&out, "#endif\n");
    }
    return text_string(&out);
}
