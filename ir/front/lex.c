#include "ir/front/lex.h"

#include "ir/base/limits.h"
#include "ir/base/number.h"
#include "ir/front/guesses.h"

#include <string.h>

static const char two_byte_symbols[][3] = {
    "->", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", ".."};
static const char one_byte_symbols[] = "(){}[]<>,;:=+-*/%&|^~!";

// Not <ctype.h>, which follows the host's locale.
static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_name(const char *text) {
    size_t length = 0;
    while (is_name_byte(text[length]))
        length++;
    return length && length <= MOST_TOKEN_BYTES && !text[length] && !is_digit(text[0]);
}

static const char *skip_blanks(const Lexer *lexer, const char *at) {
    for (;;) {
        at += strspn(at, lexer->open_parentheses ? " \t\f\v\r\n" : " \t\f\v");
        if (*at != '#')
            return at;
        at += strcspn(at, "\r\n");
    }
}

// Takes in any letters too, so that `1.5f` is reported as one bad number.
static const char *number_end(const char *at) {
    char exponent = at[0] == '0' && (at[1] | 0x20) == 'x' ? 'p' : 'e';
    while (is_name_byte(*at) || (*at == '.' && at[1] != '.') ||
           ((*at == '+' || *at == '-') && (at[-1] | 0x20) == exponent))
        at++;
    return at;
}

static size_t symbol_length(const char *at) {
    if (strncmp(at, "...", 3) == 0)
        return 3;
    for (size_t i = 0; i < COUNT(two_byte_symbols); i++)
        if (at[0] == two_byte_symbols[i][0] && at[1] == two_byte_symbols[i][1])
            return 2;
    return *at && strchr(one_byte_symbols, *at);
}

static _Noreturn void refuse_byte(const Lexer *lexer, const char *at) {
    unsigned char byte = (unsigned char)*at;
    if (strncmp(at, "\xc2\xa0", 2) == 0)
        lexer_fail(lexer, at, "this is a no-break space; use a plain one");
    if (byte >= 0x80)
        lexer_fail(lexer, at, "only comments may hold characters that are not ASCII");
    if (byte < ' ' || byte == 0x7f)
        lexer_fail(lexer, at, "unexpected byte 0x%02x; kernel files are UTF-8 text", byte);
    lexer_fail(lexer, at, "unexpected character '%c'%s", byte, spelling_advice(at));
}

static const char *string_end(const Lexer *lexer, const char *start) {
    const char *at = start + 1;
    while (*at != '"' && (unsigned char)*at >= ' ' && *at != 0x7f)
        at++;
    if (*at != '"')
        lexer_fail(lexer, start,
                   "this quote is not closed before a line end or a control character");
    return at + 1;
}

Token lex(Lexer *lexer) {
    const char *start = skip_blanks(lexer, lexer->rest), *end = start;
    TokenKind kind;
    if (start == lexer->source->text + lexer->source->length) {
        kind = TOKEN_END;
    } else if (*start == '\n' || *start == '\r') {
        kind = TOKEN_LINE_END;
        end++;
    } else if (is_digit(*start) || (*start == '.' && is_digit(start[1]))) {
        kind = TOKEN_NUMBER;
        end = number_end(start);
    } else if (*start == '"') {
        kind = TOKEN_STRING;
        end = string_end(lexer, start);
    } else if (is_name_byte(*start)) {
        kind = TOKEN_NAME;
        while (is_name_byte(*end))
            end++;
    } else {
        kind = TOKEN_SYMBOL;
        end += symbol_length(start);
        if (end == start)
            refuse_byte(lexer, start);
        lexer->open_parentheses += *start == '(' || *start == '[';
        lexer->open_parentheses -= (*start == ')' || *start == ']') && lexer->open_parentheses;
    }
    Span text = {start, (size_t)(end - start)};
    if (text.length > MOST_TOKEN_BYTES)
        lexer_fail(lexer, start, "a name or number has a limit of %d bytes", MOST_TOKEN_BYTES);
    if (kind == TOKEN_NUMBER && literal_kind(text) == NOT_A_LITERAL)
        lexer_fail(lexer, start,
                   "'%.*s' is not a number; literals have no suffix, and take the type of what "
                   "they meet",
                   SHOW(text));
    lexer->rest = end;
    return (Token){kind, text};
}
