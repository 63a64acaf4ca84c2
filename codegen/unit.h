// One source file in the making.
#pragma once

#include "codegen/helpers.h"
#include "ir/split/split.h"

typedef struct Unit {
    Arena *arena;   // for the work at hand, and emptied after each instance
    Arena *lasting; // for what outlives that
    const Target *target;
    mslgen_math math;
    bool force_library;
    Library library;
    Helpers *helpers;
    const char *const *templates; // of every schedule; NULL ends them
    Table globals;                // the names that instances have taken at the top of the file
    Table calls;                  // to the method of each
    LIST(const char *) methods;   // expressions with $0, $1 and $2 for the operands, from 1
    const Source *source;         // with `at`, what an error in lowering points at
    uint32_t at;
    int depth;        // of the library's fns that are being lowered
    bool reads_ahead; // whether the wide reads of the piece at hand ask for their neighbours too
} Unit;

// ---- methods.c ----------------------------------------------------------------------------------

// How the target computes an op: by one of these, or not at all.
typedef struct Method {
    const Spelling *spelling;
    const Definition *fn;
    Type subject; // the fn's T
} Method;

// `other` is the other type of a conversion.
Method find_method(Unit *unit, Op op, Type type, Type other, Grade grade);
// The row that computes an op of narrow floats in their own type, or NULL.
const Spelling *narrow_spelling(const Unit *unit, Op op, Type type, mslgen_math math);
// For Restrictions, with a unit. Gives the row.
uint64_t bind_fn(void *context, const char *fn, Type type, size_t arity);
// Fails at the first op that needs arithmetic on a type that the target only carries.
void refuse_arithmetic_on_bits(const Unit *unit, const Kernel *kernel, bool unexplained);
// What a user is told of all that, and the row that decided it, if one did.
mslgen_op_support op_support(Unit *unit, Op op, Type type, const Spelling **decider);

// ---- lower.c ------------------------------------------------------------------------------------

// Breaks casts into steps, moves an op to 16 bits where the target's own gives the same result,
// and gives each op its method, which may be a call of a new helper. `math` is precise inside the
// library.
void lower(Unit *unit, Kernel *kernel, mslgen_math math);

// For templates: an op whose operands and result share a type, as an expression.
const char *op_text(Unit *unit, Op op, Type type, const char *const *operands);
// Likewise one step of a cast: OP_ENCODE, OP_DECODE, OP_CONVERT or OP_BITCAST.
const char *conversion_text(Unit *unit, Op op, Type to, Type from, const char *operand);

// ---- literals.c ---------------------------------------------------------------------------------

const char *type_text(const Unit *unit, Type type);
// The type of a tensor's elements in memory. Any byte but 0 is a true bool.
const char *stored_type_text(const Unit *unit, Type type);
// What a pointer to such a tensor points to.
const char *tensor_type_text(const Unit *unit, Type type);
const char *literal_text(const Unit *unit, Type type, uint64_t bits);
// Replaces each $ and letter of `letters` by the text at the same place in `texts`. A digit
// stands for an expression.
const char *fill_letters(Arena *arena, const char *pattern, const char *letters,
                         const char *const *texts);

// ---- print.c ------------------------------------------------------------------------------------

// A piece of a kernel with entries. It takes what it reads by value, and then what it writes by
// reference.
void print_piece(Unit *unit, Text *out, const Piece *piece, const char *name);
// A function for people to call. It returns its only result, or takes several by reference.
void print_function(Unit *unit, Text *out, const Kernel *body, const char *name);
// Gives their text to the helpers that lowering has added.
void print_helpers(Unit *unit);

// ---- names.c ------------------------------------------------------------------------------------

// A user's name goes into a template's text between marks. Only when all of that is known is it
// given a spelling that clashes with nothing there.
typedef struct Names {
    Unit *unit;
    Table taken;   // each word in use, to how often it has been wished for
    Table numbers; // each marked name, to a number in `spellings`
    LIST(const char *) spellings;
} Names;

// A spelling of name + suffix that is not yet taken.
const char *claim_name(Names *names, Span name, Span suffix);
const char *mark_name(Arena *arena, const char *name, Span suffix);
static inline const char *param_name(const Unit *unit, const Param *param, const char *suffix) {
    return mark_name(unit->arena, param->info.name, span_of(suffix));
}
// Likewise a name that the whole file sees: INSTANCE_suffix, or with no suffix what follows it.
const char *mark_global(Arena *arena, const char *instance, const char *suffix);
// Call this for all of a kernel's text before resolve_names for any.
void reserve_words(Names *names, const char *text);
// The result is in `arena`.
const char *resolve_names(Names *names, const char *text, Arena *arena);
