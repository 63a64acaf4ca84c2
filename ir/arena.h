// An arena owns all the memory of one job, and is also its way out: a fault or a failed
// allocation jumps back to arena_try. So the passes neither free nor pass errors up by hand.
// Code that runs under arena_try must hold nothing but arena memory.
#pragma once

#include "ir/error.h"

#include <setjmp.h>

typedef struct Arena {
    struct Block *blocks;
    char *unused;
    size_t room;
    size_t size, most_bytes; // of all its blocks, and any limit on that
    jmp_buf *escape;
    mslgen_error *error;
} Arena;

// Runs `work`, and returns whether it came to its end. A zeroed arena is ready for use.
bool arena_try(Arena *arena, void (*work)(Arena *, void *), void *data, mslgen_error **error);
_Noreturn void arena_fail(Arena *arena, mslgen_status status, const char *format, ...)
    PRINTF_LIKE(3);
_Noreturn void arena_throw(Arena *arena, mslgen_error *error);
void arena_free(Arena *arena);

// Zeroed memory.
void *arena_alloc(Arena *arena, size_t count, size_t size);
#define NEW(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))
char *arena_string(Arena *arena, const char *bytes, size_t length);
char *arena_format(Arena *arena, const char *format, ...) PRINTF_LIKE(2);

// A growing array. PUSH adds an item; pointers to earlier ones may then dangle.
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        Type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count, capacity;                                                                    \
    }
#define PUSH(arena, list, ...)                                                                     \
    do {                                                                                           \
        if ((list).count == (list).capacity)                                                       \
            (list).items = arena_grow(arena, (list).items, &(list).capacity,                       \
                                      sizeof(__typeof__(*(list).items)));                          \
        (list).items[(list).count] = __VA_ARGS__;                                                  \
        (list).count++;                                                                            \
    } while (0)
void *arena_grow(Arena *arena, void *items, size_t *capacity, size_t size);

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
