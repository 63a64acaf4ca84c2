// Pieces of text, and strings that live in an arena.
#pragma once

#include "ir/base/arena.h"

#include <string.h>

// A piece of some longer text.
typedef struct Span {
    const char *start;
    size_t length;
} Span;

// For "%.*s". Long names are cut, since they only go into messages.
#define SHOW(span) (int)((span).length < 80 ? (span).length : 80), (span).start

Span span_of(const char *string);
// Most searches by name end at the first byte, so that is tested in place.
static inline bool span_is(Span span, const char *string) {
    return (!span.length || *span.start == *string) &&
           strncmp(span.start, string, span.length) == 0 && string[span.length] == '\0';
}
// Cuts the next item off a list such as "exp, log". At its end, the item starts at NULL.
Span list_next(const char **list);
bool list_has(const char *list, const char *item);

char *arena_string(Arena *arena, const char *bytes, size_t length);
char *arena_join(Arena *arena, const char *const *strings, size_t count);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

// A growing string. Once anything is added, `data` ends in a NUL. Adding more may move it.
typedef struct Text {
    Arena *arena;
    char *data;
    size_t length, capacity;
} Text;

void text_bytes(Text *text, const char *bytes, size_t length);
void text_add(Text *text, const char *string);
void text_format(Text *text, const char *format, ...) PRINTF_LIKE(2);
void text_format_va(Text *text, const char *format, va_list args);
static inline const char *text_string(const Text *text) { return text->data ? text->data : ""; }
