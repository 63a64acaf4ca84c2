// Cuts kernel text into tokens, one at a time.
#pragma once

#include "ir/base/source.h"

typedef enum TokenKind {
    TOKEN_END,
    TOKEN_LINE_END, // only outside parentheses and brackets
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_STRING, // with its quotes; there are no escapes
} TokenKind;

typedef struct Token {
    TokenKind kind;
    Span text;
} Token;

typedef struct Lexer {
    Arena *arena;
    const Source *source;
    const char *rest;
    size_t open_parentheses;
} Lexer;

Token lex(Lexer *lexer);

static inline bool is_name_byte(char byte) {
    return (byte >= '0' && byte <= '9') || byte == '_' ||
           ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}
// Whether the whole of `text` is one name.
bool is_name(const char *text);

#define lexer_fail(lexer, where, ...)                                                              \
    source_fail((lexer)->arena, (lexer)->source, (size_t)((where) - (lexer)->source->text),        \
                MSLGEN_INVALID_SOURCE, __VA_ARGS__)

// The letters, digits and underscores from `start` on.
static inline Span name_at(const char *start) {
    Span name = {start};
    while (is_name_byte(start[name.length]))
        name.length++;
    return name;
}
