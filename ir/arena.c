#include "ir/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 16 << 10 };

typedef struct Block {
    struct Block *next;
    max_align_t memory[];
} Block;

bool arena_try(Arena *arena, void (*work)(Arena *, void *), void *data, mslgen_error **error) {
    jmp_buf escape;
    jmp_buf *outer = arena->escape;
    arena->escape = &escape;
    if (setjmp(escape) == 0)
        work(arena, data);
    arena->escape = outer;
    mslgen_error *fault = arena->error;
    arena->error = NULL;
    return !fault || fail_with(error, fault);
}

void arena_throw(Arena *arena, mslgen_error *error) {
    arena->error = error;
    longjmp(*arena->escape, 1);
}

void arena_fail(Arena *arena, mslgen_status status, const char *format, ...) {
    mslgen_error *error = NULL;
    va_list args;
    va_start(args, format);
    fail_va(&error, status, format, args);
    va_end(args);
    arena_throw(arena, error);
}

void arena_free(Arena *arena) {
    for (Block *block = arena->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (Arena){0};
}

static char *new_block(Arena *arena, size_t size) {
    Block *block = size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size) : NULL;
    if (!block) {
        mslgen_error *error = NULL;
        fail_out_of_memory(&error);
        arena_throw(arena, error);
    }
    block->next = arena->blocks;
    arena->blocks = block;
    return (char *)block->memory;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX;
    if (bytes > BLOCK_SIZE / 4)
        return new_block(arena, bytes);
    bytes = (bytes + alignof(max_align_t) - 1) & -alignof(max_align_t);
    if (!arena->unused || bytes > arena->room) {
        arena->unused = new_block(arena, BLOCK_SIZE);
        arena->room = BLOCK_SIZE;
    }
    arena->room -= bytes;
    arena->unused += bytes;
    return arena->unused - bytes;
}

void *arena_grow(Arena *arena, const void *items, size_t *capacity, size_t size) {
    size_t grown = *capacity ? *capacity * 2 : 4;
    void *moved = arena_alloc(arena, grown, size);
    if (items)
        memcpy(moved, items, *capacity * size);
    *capacity = grown;
    return moved;
}

char *arena_string(Arena *arena, const char *bytes, size_t length) {
    return memcpy(arena_alloc(arena, length + 1, 1), bytes, length);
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
        text->capacity = 2 * text->length + length + 32;
        text->data =
            memcpy(arena_alloc(text->arena, text->capacity, 1), text_string(text), text->length);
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
    char *end = text_room(text, 0);
    size_t room = text->capacity - text->length;
    va_list first;
    va_copy(first, args);
    size_t length = (size_t)vsnprintf(end, room, format, first);
    va_end(first);
    if (length >= room)
        vsnprintf(text_room(text, length), length + 1, format, args);
    text->length += length;
}

void text_format(Text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_format_va(text, format, args);
    va_end(args);
}
