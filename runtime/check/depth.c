#include "runtime/check/depth.h"

// clang's 8 MiB hold over 500 levels of casts, and over 4,000 of an operator or an `else if`.
enum { DEEPEST = 256, LONGEST = 4096 };

// The inside of one pair of brackets. Both counts start from those of the levels around it.
typedef struct Level {
    int nesting;  // brackets that are open, and prefixes in a row, such as signs and casts
    int length;   // tokens in the statement so far, where a pair of brackets is one
    bool is_list; // an initializer, whose items stand side by side
} Level;

static bool is_prefix(const CppToken *token) {
    return token_among(token, "+ - ! ~ * & ( [ { < sizeof do") || token_is(token + 1, "<");
}

// Whether what stands before this bracket may be the type of a cast.
static bool closes_type(const CppToken *token) {
    bool is_name = token[-1].kind == TOKEN_WORD &&
                   (token[-2].kind == TOKEN_WORD || token_among(token - 2, "( :"));
    return token_is(token, ")") && (is_name || token_among(token - 1, "* & >"));
}

static bool ends_statement(const CppToken *token, Level level) {
    const CppToken *next = token + 1;
    if (token->directive || next->directive)
        return !token->directive != !next->directive || token_is(next, "#");
    if (token_is(next, "else"))
        return false;
    return token_is(token, ";") || (token_is(token, ",") && level.is_list) ||
           (token_is(token, "}") && (next->kind == TOKEN_WORD || token_among(next, "[ {")));
}

const CppToken *find_too_deep(CppTokens tokens, const char **excess) {
    Level levels[DEEPEST + 2] = {0}, *level = levels + 1;
    for (const CppToken *token = tokens.first; token->kind; token++) {
        if (token_among(token, ") ] }")) {
            level -= level > levels + 1;
            level->nesting = closes_type(token) ? level->nesting : level[-1].nesting;
        } else {
            level->nesting = is_prefix(token) ? level->nesting + 1 : level[-1].nesting;
            level->length++;
        }
        if (level->nesting > DEEPEST || level->length > LONGEST) {
            *excess =
                level->nesting > DEEPEST
                    ? "nesting is deeper than the limit of 256"
                    : "a statement is longer than the limit of 4096 tokens; name a part of it";
            return token;
        }
        if (token_among(token, "( [ {")) {
            level[1] = level[0];
            (++level)->is_list = token_is(token, "{") && !token_among(token - 1, ") ; } else do");
        } else if (ends_statement(token, *level)) {
            *level = (Level){level[-1].nesting, level[-1].length, level->is_list};
        }
    }
    return NULL;
}
