#include "ir/base/text.h"

#include <stdio.h>
#include <string.h>

Span span_of(const char *string) { return (Span){string, strlen(string)}; }

Span list_next(const char **list) {
    const char *start = *list + strspn(*list, ", ");
    *list = start + strcspn(start, ", ");
    return (Span){*start ? start : NULL, (size_t)(*list - start)};
}

bool list_has(const char *list, const char *item) {
    for (Span next; (next = list_next(&list)).start;)
        if (span_is(next, item))
            return true;
    return false;
}

char *arena_string(Arena *arena, const char *bytes, size_t length) {
    return memcpy(arena_alloc(arena, length + 1, 1), bytes, length);
}

char *arena_join(Arena *arena, const char *const *strings, size_t count) {
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += strlen(strings[i]);
    char *joined = arena_alloc(arena, length + 1, 1), *end = joined;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, strings[i]);
    return joined;
}

char *arena_format(Arena *arena, const char *format, ...) {
    Text text = {.arena = arena};
    va_list args;
    va_start(args, format);
    text_format_va(&text, format, args);
    va_end(args);
    return text.data;
}

// Makes room for `length` more bytes and a NUL.
static char *text_room(Text *text, size_t length) {
    if (text->length + length >= text->capacity) {
        size_t capacity = (text->length + text->length / 2 + length + 31) / 16 * 16;
        text->data = arena_enlarge(text->arena, text->data, text->capacity, capacity);
        text->capacity = capacity;
    }
    return text->data + text->length;
}

void text_bytes(Text *text, const char *bytes, size_t length) {
    memcpy(text_room(text, length), bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void text_add(Text *text, const char *string) { text_bytes(text, string, strlen(string)); }

void text_format_va(Text *text, const char *format, va_list args) {
    char line[256]; // most texts fit, and so are formatted only once
    va_list first;
    va_copy(first, args);
    size_t length = (size_t)vsnprintf(line, sizeof line, format, first);
    va_end(first);
    if (length < sizeof line) {
        text_bytes(text, line, length);
        return;
    }
    vsnprintf(text_room(text, length), length + 1, format, args);
    text->length += length;
}

void text_format(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_format_va(text, format, args);
    va_end(args);
}
