// The type rules: builds a graph from values, and refuses what the language does not allow.
//
// A literal, or an expression of literals alone, is *loose*: it is kept aside until it meets a
// type, and only then becomes nodes.
#pragma once

#include "ir/kernel.h"
#include "ir/source.h"

// Exactly one of the two is set.
typedef struct Value {
    NodeId node;
    uint32_t loose; // from 1
} Value;

typedef struct Typer {
    Arena *arena;
    Graph *graph;
    const Source *source;
    uint32_t at;          // where an error points
    const char *context;  // ends its text, to say which instance is at fault
    uint32_t call_at;     // of the kernel's call that led into a fn; 0 outside one
    bool unexplained;     // as in Restrictions
    size_t ops;           // so far, against the limit
    const Kernel *kernel; // as far as it is known
    NodeId centre;        // its first reduction, sort or matmul
    bool has_scaled;
    LIST(struct Loose) loose;
    LIST(uint32_t) unsettled;
} Typer;

_Noreturn void typer_fail(const Typer *typer, mslgen_status status, const char *format, ...)
    PRINTF_LIKE(3);

// Counts one op against the limit.
void spend_op(Typer *typer);

Value make_literal(Typer *typer, Span text);
// `spelling` is how the text wrote the op, for messages.
Value make_op(Typer *typer, Op op, const Value *args, Span spelling);
// `op` is a cast, a bitcast or one of a cast's steps.
Value make_conversion(Typer *typer, Op op, Type type, Value operand);

// Fails, with advice, unless the op takes that type.
void require_type(Typer *typer, Op op, Type type, Span spelling);
// The type of an op's operands so far, `a` or none, given one more of type `b`.
Type shared_type(Typer *typer, Type a, Type b, Span spelling);
// The type that an op's operands take when all of them are loose and meet nothing.
Type unmet_type(const Typer *typer, Op op, const Value *args);
// In structure.c: make_op for an op that is not elementwise.
Value make_structured_op(Typer *typer, Op op, const Value *args, Span spelling);

// The node that a value last became.
NodeId settled_node(const Typer *typer, Value value);
// A loose value takes `type`, or its default for MSLGEN_NO_TYPE. Any other keeps its own.
NodeId settle(Typer *typer, Value value, Type type);
