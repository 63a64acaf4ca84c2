#include "codegen/unit.h"
#include "ir/lex.h"

#include <string.h>

// A mark is OPEN name PART suffix PART tag CLOSE.
#define OPEN "\1"
#define PART "\2"
#define CLOSE "\3"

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

const char *mark_name(Arena *arena, const char *name, Span suffix, uint32_t tag) {
    Text mark = {.arena = arena};
    text_add(&mark, OPEN);
    text_add(&mark, name);
    text_add(&mark, PART);
    text_bytes(&mark, suffix.start, suffix.length);
    text_add(&mark, PART);
    if (tag)
        text_format(&mark, "%u", tag);
    text_add(&mark, CLOSE);
    return mark.data;
}

void reserve_words(Names *names, const char *text) {
    for (const char *at = text; *at;) {
        const char *start = at;
        while (is_name_byte(*at))
            at++;
        if (at > start && (start == text || start[-1] != '.')) // a member's name clashes with none
            *table_slot(names->unit->arena, &names->taken, (Span){start, (size_t)(at - start)}) = 1;
        else if (*at == OPEN[0])
            at = strchr(at, CLOSE[0]);
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (*at)
            at++;
    }
}

// Digits at the end do not count, so that `float` also stands for `float4`. Any name with a
// capital may be a macro.
static bool is_reserved(const Unit *unit, const char *name) {
    size_t length = strlen(name);
    if (strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
        return true;
    while (name[length - 1] >= '0' && name[length - 1] <= '9')
        length--;
    const char *word = arena_format(unit->arena, " %.*s ", (int)length, name);
    return strstr(reserved_everywhere, word) || strstr(unit->target->dialect->reserved, word);
}

static const char *choose_spelling(Names *names, Span mark) {
    Arena *arena = names->unit->arena;
    Text wish = {.arena = arena};
    // A leading underscore belongs to the compiler.
    text_add(&wish, mark.start[0] == '_' ? "v" : "");
    size_t name_length = strcspn(mark.start, PART);
    const char *suffix = mark.start + name_length + 1;
    text_bytes(&wish, mark.start, name_length);
    text_bytes(&wish, suffix, strcspn(suffix, PART));
    if (is_reserved(names->unit, wish.data))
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

const char *resolve_names(Names *names, const char *text, Arena *arena) {
    Text out = {.arena = arena};
    for (const char *open; (open = strchr(text, OPEN[0]));) {
        text_bytes(&out, text, (size_t)(open - text));
        Span mark = {open + 1, strcspn(open + 1, CLOSE)};
        uint32_t *number = table_slot(names->unit->arena, &names->numbers, mark);
        if (!*number) {
            const char *spelling = choose_spelling(names, mark);
            PUSH(names->unit->arena, names->spellings, spelling);
            *number = (uint32_t)names->spellings.count;
        }
        text_add(&out, names->spellings.items[*number - 1]);
        text = mark.start + mark.length + 1;
    }
    text_add(&out, text);
    return out.data;
}
