// What the API tells of a target, without emitting anything.
#include "codegen/unit.h"
#include "dialects/hooks.h"
#include "dialects/targets.h"
#include "ir/front/instances.h"

#include <stdio.h>
#include <string.h>

bool mslgen_find_target(const char *name, mslgen_target_info *info, mslgen_error **error) {
    Target target;
    if (!present(info, "info", error) || !target_find(name, &target, error))
        return false;
    Arena arena = {0};
    bool found = add_built_in_dialect(&arena, &target, error);
    *info = (mslgen_target_info){.extension = target.extension,
                                 .types = found ? ANY_TYPE & ~uncomputed_types(&target) : 0};
    snprintf(info->name, sizeof info->name, "%s", target.name);
    arena_free(&arena);
    return found;
}

typedef struct RowsJob {
    HookOptions options;
    char *text;
} RowsJob;

static void list_rows(Arena *arena, void *data) {
    RowsJob *job = data;
    Text rows = {.arena = arena};
    HookOptions options = job->options;
    options.rows = &rows;
    hooked_target(arena, options);
    if (!(job->text = strdup(rows.data)))
        arena_out_of_memory(arena);
}

char *mslgen_target_hooks(const char *name, const mslgen_hooks *hooks, size_t hook_count,
                          mslgen_error **error) {
    RowsJob job = {{name, hooks, hook_count}};
    if (!failed(error))
        arena_run(list_rows, &job, error);
    return job.text;
}

typedef struct QueryJob {
    const char *target;
    mslgen_kernel_options options;
    Op op;
    Type type;
    mslgen_op_support *support;
} QueryJob;

static void query(Arena *arena, void *data) {
    QueryJob *job = data;
    const mslgen_kernel_options *options = &job->options;
    Target target =
        hooked_target(arena, (HookOptions){job->target, options->hooks, options->hook_count});
    Unit unit = {arena, arena, &target, options->math, options->force_library, {arena}};
    const Spelling *row = NULL;
    *job->support = op_support(&unit, job->op, job->type, &row);
    if (!row)
        return;
    job->support->line = source_position(row->source, row->at).line;
    job->support->path = row->source->path; // a copy, unless it is built in
    for (size_t i = 0; i < options->hook_count; i++) {
        const char *path = options->hooks[i].path ? options->hooks[i].path : "<hooks>";
        job->support->path = strcmp(path, row->source->path) ? job->support->path : path;
    }
}

bool mslgen_query_op(const char *target, const char *op, mslgen_type type,
                     const mslgen_kernel_options *options, mslgen_op_support *support,
                     mslgen_error **error) {
    mslgen_kernel_options kernel = OR_DEFAULTS(options);
    if (!present(op, "op", error) || !present(support, "support", error) ||
        !check_type(type, error) || !check_kernel_options(&kernel, error))
        return false;
    QueryJob job = {target, kernel, op_named(span_of(op)), type, support};
    if (job.op != OP_END && !op_has(job.op, HIDDEN))
        return arena_run(query, &job, error);
    Suggestion suggestion = {.word = span_of(op)};
    suggest_ops(&suggestion);
    char hint[96];
    return fail(error, MSLGEN_INVALID_ARGUMENT, "unknown op '%s'%s", op,
                suggestion_text(&suggestion, hint));
}
