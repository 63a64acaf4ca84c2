// Schedules are written once, as templates over the C++ that all dialects share.
//
// A template file has sections, each under a line `== name`. A line that starts with # and a space
// is a comment. In any other:
//
//   $word             a word of the scope or the dialect, or a type such as $u32. It ends at the
//                     first byte that is not a lower-case letter or a digit. An empty one takes the
//                     space after it along
//   $math             sets the math mode, first in the block of a function that has floats
//   $simd             the width of a SIMD group, or empty where none may be assumed
//   @tensors TEXT     TEXT once for each tensor; likewise @inputs and @outputs, where an inout is
//                     both. There $x is the tensor's name and $x_any one made from it, $n its
//                     number, $type that of an element, $stored what its pointer points to, and
//                     $const is `const` unless it is written
//   @declare TYPE: X  a variable X for each tensor; neighbours of one TYPE share a line
//   $reads(TEXT)      what an element function reads: TEXT for each input, and the scalars.
//                     Likewise $writes, and $arguments for both. Each adds any comma before it
//   @each list TEXT   TEXT once for each item of a list of the scope, with that item's words
//   @if word TEXT     TEXT if the word, unexpanded, is not empty; likewise @unless
//   @insert name      that section, indented as this line is
//   @define name      that section's definitions, as helpers
//   @use name         likewise, but it sees only the outermost scope, and so is expanded only once
//
// A section is looked for in the dialect's matrix units, then in the schedule's files, and then in
// tensors.tmpl, which moves elements to and from memory.
#pragma once

#include "codegen/matrices.h"
#include "codegen/unit.h"

typedef struct Item {
    const Word *words;
    const Param *param; // if it stands for a tensor, which is then $x
    const struct Items *lists;
} Item;

typedef struct Items {
    const char *name;
    const Item *items;
    size_t count;
} Items;

typedef struct Section {
    Span lines;
    bool is_used;
} Section;

typedef struct Sections {
    Table numbers; // from a name, from 1
    LIST(Section) all;
} Sections;

typedef struct Scope {
    Unit *unit;
    const Kernel *kernel;
    const Sections *sections;
    const Word *words; // a zeroed one ends them
    const struct Scope *outer;
    const Param *param;
    const Items *lists; // a zeroed one ends them
} Scope;

extern const char tensors_template[];

// `files` are a schedule's. NULL ends them.
const Sections *list_sections(const Unit *unit, const char *const *files);
const char *dialect_word(const Unit *unit, Span name);
const char *number_text(Arena *arena, uint64_t number);
// A word for @if and @unless.
static inline const char *word_if(bool condition) { return condition ? "yes" : ""; }

// A scope that has these words too.
static inline Scope scope_with(const Scope *outer, const Word *words) {
    return (Scope){outer->unit, outer->kernel, outer->sections, words, outer, outer->param};
}

void expand(const Scope *scope, Text *out, const char *lines);
void expand_section(const Scope *scope, Text *out, const char *name);
