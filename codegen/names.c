#include "codegen/unit.h"
#include "ir/front/lex.h"

#include <string.h>

// A mark is OPEN name PART suffix CLOSE, or GLOBAL and a name.
#define OPEN "\1"
#define PART "\2"
#define CLOSE "\3"
#define GLOBAL "\4"

// C++'s keywords, and the lower-case macros of the C headers that a compiler may include.
static const char reserved_everywhere[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long main mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof union unsigned using virtual"
    " void volatile wchar_t while xor xor_eq assert complex errno imaginary linux math_errhandling"
    " sched_priority stderr stdin stdout unix ";

const char *mark_name(Arena *arena, const char *name, Span suffix) {
    const char *parts[] = {OPEN, name, PART, arena_string(arena, suffix.start, suffix.length),
                           CLOSE};
    return arena_join(arena, parts, COUNT(parts));
}

const char *mark_global(Arena *arena, const char *instance, const char *suffix) {
    return arena_format(arena, GLOBAL "%s%s%s", instance, *suffix ? "_" : "", suffix);
}

// Digits at the end do not count, so that `float` also stands for `float4`.
static bool is_reserved(const Unit *unit, const char *name) {
    size_t length = strlen(name);
    while (name[length - 1] >= '0' && name[length - 1] <= '9')
        length--;
    const char *word = arena_format(unit->arena, " %.*s ", (int)length, name);
    return strstr(reserved_everywhere, word) || strstr(unit->target->dialect->reserved.data, word);
}

const char *claim_name(Names *names, Span name, Span suffix) {
    Arena *arena = names->unit->arena;
    Text wish = {.arena = arena};
    // A leading underscore belongs to the compiler, and mslgen_ to the helpers.
    text_add(&wish, name.start[0] == '_' || !strncmp(name.start, "mslgen", 6) ? "v" : "");
    text_bytes(&wish, name.start, name.length);
    text_bytes(&wish, suffix.start, suffix.length);
    // Any name with a capital may be a macro. One that is taken gets a number, and needs no search.
    if (strpbrk(wish.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ||
        (!table_get(&names->taken, span_of(wish.data)) && is_reserved(names->unit, wish.data)))
        text_add(&wish, "_");

    const char *spelling = wish.data;
    while (table_get(&names->taken, span_of(spelling))) {
        uint32_t *wished = table_slot(arena, &names->taken, span_of(wish.data));
        spelling = arena_format(arena, "%s%s%u", wish.data,
                                wish.data[wish.length - 1] == '_' ? "" : "_", ++*wished);
    }
    *table_slot(arena, &names->taken, span_of(spelling)) = 1;
    return spelling;
}

static bool is_helper_name(const Unit *unit, const char *name) {
    size_t length = strlen(unit->helpers->prefix);
    if (strncmp(name, unit->helpers->prefix, length) != 0)
        return false;
    const char *plain = arena_format(unit->arena, "mslgen_%s", name + length);
    for (const char *const *file = unit->templates; *file; file++)
        for (const char *at = *file; (at = strstr(at, plain)); at++)
            if (!is_name_byte(at[strlen(plain)]))
                return true;
    return table_get(&unit->helpers->numbers, span_of(name));
}

// Hosts look these names up, so one changes only if it clashes.
static const char *choose_global(Names *names, Span wish) {
    Unit *unit = names->unit;
    const char *spelling = arena_string(unit->lasting, wish.start, wish.length);
    while (table_get(&unit->globals, span_of(spelling)) || is_reserved(unit, spelling) ||
           is_helper_name(unit, spelling) || table_get(&names->taken, span_of(spelling)) ||
           op_named(span_of(spelling)) != OP_END)
        spelling = arena_format(unit->lasting, "%s_", spelling);
    *table_slot(unit->lasting, &unit->globals, span_of(spelling)) = 1;
    *table_slot(unit->arena, &names->taken, span_of(spelling)) = 1;
    return spelling;
}

// Moves *text past the mark that it starts with.
static const char *resolve_mark(Names *names, const char **text) {
    bool is_global = **text == GLOBAL[0];
    Span mark = is_global ? name_at(*text + 1) : (Span){*text + 1, strcspn(*text + 1, CLOSE)};
    uint32_t *number = table_slot(names->unit->arena, &names->numbers, mark);
    if (!*number) {
        size_t length = is_global ? 0 : strcspn(mark.start, PART);
        Span suffix = {mark.start + length + 1, mark.length - length - 1};
        const char *spelling = is_global ? choose_global(names, mark)
                                         : claim_name(names, (Span){mark.start, length}, suffix);
        PUSH(names->unit->arena, names->spellings, spelling);
        *number = (uint32_t)names->spellings.count;
    }
    *text = mark.start + mark.length + !is_global;
    return names->spellings.items[*number - 1];
}

void reserve_words(Names *names, const char *text) {
    for (const char *at = text; *at;) {
        Span word = name_at(at);
        if (word.length && (at == text || at[-1] != '.')) // a member's name clashes with none
            *table_slot(names->unit->arena, &names->taken, word) = 1;
        if (word.length)
            at += word.length;
        else if (*at == GLOBAL[0])
            resolve_mark(names, &at);
        else if (*at == OPEN[0])
            at = strchr(at, CLOSE[0]);
        else
            at += at[0] == '/' && at[1] == '/' ? strcspn(at, "\n") : 1;
    }
}

const char *resolve_names(Names *names, const char *text, Arena *arena) {
    Text out = {.arena = arena};
    for (const char *mark; (mark = strpbrk(text, OPEN GLOBAL)); text = mark) {
        text_bytes(&out, text, (size_t)(mark - text));
        text_add(&out, resolve_mark(names, &mark));
    }
    text_add(&out, text);
    return out.data;
}
