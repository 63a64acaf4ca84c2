// The public face of codegen, which is where a target's name meets its dialect.
#include "codegen/emit.h"
#include "dialects/targets.h"

#include <stdlib.h>

struct mslgen_source {
    Arena arena;
    Emission emission;
    mslgen_source_info info;
};

typedef struct EmitJob {
    mslgen_source *source;
    const mslgen_module *module;
    mslgen_emit_options options;
} EmitJob;

static void emit_source(Arena *arena, void *data) {
    EmitJob *job = data;
    Emission *emission = &job->source->emission;
    emit_choices(arena, emission, job->module,
                 choose_instances(arena, job->module, &job->options.kernel), &job->options);
    const mslgen_instance **instances =
        NEW(arena, const mslgen_instance *, emission->instances.count);
    for (size_t i = 0; i < emission->instances.count; i++)
        instances[i] = &emission->instances.items[i]->info;
    const Dialect *dialect = emission->target.dialect;
    const char *text = whole_source(arena, emission);
    job->source->info = (mslgen_source_info){
        text,
        strlen(text),
        emission->target.name,
        dialect->extension,
        emission->target.level < dialect->flags_level ? dialect->old_flags : dialect->flags,
        emission->instances.count,
        instances};
}

mslgen_source *mslgen_emit(const mslgen_module *module, const mslgen_emit_options *options,
                           mslgen_error **error) {
    if (!present(module, "module", error))
        return NULL;
    EmitJob job = {calloc(1, sizeof *job.source), module, OR_DEFAULTS(options)};
    if (!job.source)
        fail_out_of_memory(error);
    else if (target_find(job.options.target, &job.source->emission.target, error) &&
             arena_try(&job.source->arena, emit_source, &job, error))
        return job.source;
    mslgen_source_free(job.source);
    return NULL;
}

const mslgen_source_info *mslgen_describe_source(const mslgen_source *source) {
    return source ? &source->info : NULL;
}

void mslgen_source_free(mslgen_source *source) {
    if (source)
        arena_free(&source->arena);
    free(source);
}

typedef struct HeaderJob {
    const mslgen_source *source;
    const char *name, *text;
} HeaderJob;

static void write_header(Arena *arena, void *data) {
    HeaderJob *job = data;
    job->text = header_text(arena, &job->source->emission, job->source->info.text, job->name);
}

char *mslgen_source_header(const mslgen_source *source, const char *name, mslgen_error **error) {
    if (!present(source, "source", error) || !present(name, "name", error))
        return NULL;
    Arena arena = {0};
    HeaderJob job = {source, name};
    char *text = NULL;
    if (arena_try(&arena, write_header, &job, error) && !(text = strdup(job.text)))
        fail_out_of_memory(error);
    arena_free(&arena);
    return text;
}

typedef struct QueryJob {
    Unit unit;
    Op op;
    Type type;
    mslgen_op_support *support;
} QueryJob;

static void query(Arena *arena, void *data) {
    QueryJob *job = data;
    Unit *unit = &job->unit;
    const OpRow *row = &op_table[job->op];
    unit->arena = arena;
    *job->support = (mslgen_op_support){MSLGEN_REFUSED};
    if (!type_in(job->type, row->info.types & ~refused_types(unit->target)))
        return;
    job->support->ulp = type_in(job->type, FLOATS) ? row->ulp : 0;
    if (type_in(job->type, NARROW_FLOATS) && job->op != OP_WHERE &&
        !op_has(job->op, STAYS_NARROW)) {
        bool native = narrow_spelling(unit, job->op, job->type, unit->math);
        job->support->lowering = native ? MSLGEN_NATIVE : MSLGEN_THROUGH_F32;
        // Only for these is rounding to f32 and again to the type the same as rounding once.
        Op op = job->op;
        bool rounds_as_once = !row->ulp || op == OP_ADD || op == OP_SUB || op == OP_MUL ||
                              op == OP_DIV || op == OP_SQRT || op == OP_RECIP || op == OP_SQUARE;
        job->support->ulp = rounds_as_once ? row->ulp : 0.51;
        return;
    }
    Method method = find_method(unit, job->op, job->type, job->type,
                                unit->math == MSLGEN_FAST ? GRADE_FAST : GRADE_PRECISE);
    job->support->lowering = method.spelling ? MSLGEN_NATIVE
                             : method.fn     ? MSLGEN_EXPANDED
                                             : MSLGEN_REFUSED;
    if (method.spelling && method.spelling->ulp)
        job->support->ulp = method.spelling->ulp;
}

bool mslgen_query_op(const char *target, const char *op, mslgen_type type,
                     const mslgen_kernel_options *options, mslgen_op_support *support,
                     mslgen_error **error) {
    Target found;
    if (!present(op, "op", error) || !present(support, "support", error) ||
        !target_find(target, &found, error))
        return false;
    mslgen_kernel_options kernel = OR_DEFAULTS(options);
    QueryJob job = {
        {NULL, &found, kernel.math, kernel.force_library}, op_named(span_of(op)), type, support};
    if (job.op == OP_END || op_has(job.op, HIDDEN | NOT_ELEMENTWISE))
        return fail(error, MSLGEN_INVALID_ARGUMENT, "'%s' is not an elementwise op", op);
    if (!mslgen_describe_type(type))
        return fail(error, MSLGEN_INVALID_ARGUMENT, "%d is not a type", (int)type);
    Arena arena = {0};
    bool answered = arena_try(&arena, query, &job, error);
    arena_free(&arena);
    return answered;
}
