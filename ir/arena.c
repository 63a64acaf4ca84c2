#include "ir/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_SIZE = 16 << 10 };

// Anything larger has a block to itself. The fuzzers set 0, so that ASan sees every allocation.
#ifndef ARENA_LARGEST_SHARED
#define ARENA_LARGEST_SHARED (BLOCK_SIZE / 4)
#endif

typedef struct Block {
    struct Block *next, *previous;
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

// Counts `size` more bytes against the limit.
static void spend(Arena *arena, size_t size) {
    arena->size += size;
    if (arena->most_bytes && arena->size > arena->most_bytes)
        arena_fail(arena, MSLGEN_OUT_OF_MEMORY,
                   "this needs more than the limit of %zu MiB of memory; choose types or a kernel, "
                   "split the kernel, or shorten its names",
                   arena->most_bytes >> 20);
}

// Points a block's neighbours at it.
static char *link_block(Arena *arena, Block *block) {
    if (!block) {
        mslgen_error *error = NULL;
        fail_out_of_memory(&error);
        arena_throw(arena, error);
    }
    *(block->previous ? &block->previous->next : &arena->blocks) = block;
    if (block->next)
        block->next->previous = block;
    return (char *)block->memory;
}

static char *new_block(Arena *arena, size_t size) {
    spend(arena, size);
    Block *block = size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size) : NULL;
    if (block)
        block->next = arena->blocks;
    return link_block(arena, block);
}

static size_t aligned(size_t size) {
    return (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        bytes = SIZE_MAX / 2;
    if (bytes > ARENA_LARGEST_SHARED)
        return new_block(arena, bytes);
    bytes = aligned(bytes);
    if (!arena->unused || bytes > arena->room) {
        arena->unused = new_block(arena, BLOCK_SIZE);
        arena->room = BLOCK_SIZE;
    }
    arena->room -= bytes;
    arena->unused += bytes;
    return arena->unused - bytes;
}

// Leaves no old copy behind of a large allocation, nor of the latest small one. The bytes that it
// gains may not be zero.
static void *enlarge(Arena *arena, void *memory, size_t size, size_t larger) {
    if (size > ARENA_LARGEST_SHARED) {
        spend(arena, larger - size);
        Block *block = (Block *)((char *)memory - offsetof(Block, memory));
        return link_block(arena, realloc(block, sizeof *block + larger));
    }
    if (!size)
        return arena_alloc(arena, larger, 1);
    size_t more = aligned(larger) - aligned(size);
    if (larger > ARENA_LARGEST_SHARED || more > arena->room ||
        (char *)memory + aligned(size) != arena->unused)
        return memcpy(arena_alloc(arena, larger, 1), memory, size);
    arena->room -= more;
    arena->unused += more;
    return memory;
}

void *arena_grow(Arena *arena, void *items, size_t *capacity, size_t size) {
    size_t grown = *capacity + *capacity / 2 + 4;
    items = enlarge(arena, items, *capacity * size, grown * size);
    *capacity = grown;
    return items;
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
        size_t capacity = aligned(text->length + text->length / 2 + length + 16);
        text->data = enlarge(text->arena, text->data, text->capacity, capacity);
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
