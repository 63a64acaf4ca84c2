#include "codegen/emit.h"

#include "ir/dump.h"
#include "ir/lex.h"
#include "ir/limits.h"
#include "ir/passes.h"

typedef struct Job {
    Unit unit;
    const mslgen_module *module;
    const mslgen_emit_options *options;
    Text dump;
    size_t ops;
    Choice choice;
    bool may_skip;
    Kernel kernel;
    Emitted *emitted; // NULL in a dump
} Job;

static void dump_entries(Text *out, const Emitted *emitted) {
    text_format(out, "%s: %s\n", emitted->info.name, emitted->schedule->name);
    for (size_t i = 0; i < emitted->entries.count; i++) {
        const mslgen_entry *entry = emitted->entries.items[i];
        text_format(out, "    %s: %u threads of %u lanes, a block of %zu bytes\n", entry->name,
                    entry->threads, entry->lanes, entry->block_size);
    }
}

static void apply_schedule(Unit *unit, const Kernel *kernel, Emitted *emitted) {
    bool packed = false;
    for (int t = 0; t < emitted->plan.tensor_count; t++)
        packed |= emitted->plan.tensors[t].bits < 8;
    const Word words[] = {
        {"kernel", emitted->info.name},
        {"tensors", number_text(unit->arena, (size_t)emitted->plan.tensor_count)},
        {"packed", word_if(packed)},
        {0},
    };
    emitted->plan.addressed = unit->target->dialect->addressed;
    emitted->schedule->emit(&(Scope){unit, kernel, "", words}, emitted);

    Names names = {unit};
    reserve_words(&names, emitted->common);
    for (size_t i = 0; i < emitted->entry_texts.count; i++)
        reserve_words(&names, emitted->entry_texts.items[i]);
    emitted->common = resolve_names(&names, emitted->common, unit->lasting);
    for (size_t i = 0; i < emitted->entry_texts.count; i++)
        emitted->entry_texts.items[i] =
            resolve_names(&names, emitted->entry_texts.items[i], unit->lasting);
}

// Returns whether the work ends here.
static bool dumps_after(Job *job, mslgen_stage stage) {
    if (job->options->dump == stage)
        dump_kernel(&job->dump, &job->kernel);
    return job->options->dump == stage;
}

// The pipeline, after the check.
static void emit_instance(Arena *arena, void *data) {
    Job *job = data;
    Unit *unit = &job->unit;
    const mslgen_emit_options *options = job->options;
    if (dumps_after(job, MSLGEN_AFTER_CHECK))
        return;
    widen(&job->kernel, options->kernel.stepwise);
    if (dumps_after(job, MSLGEN_AFTER_WIDEN))
        return;
    Emitted *emitted = describe_instance(arena, &job->kernel, job->choice.kernel->name,
                                         options->prefix ? options->prefix : "");
    if (!emitted->schedule->lowers_itself || options->dump == MSLGEN_AFTER_LOWER)
        lower(unit, &job->kernel, unit->math);
    if (dumps_after(job, MSLGEN_AFTER_LOWER))
        return;
    apply_schedule(unit, &job->kernel, emitted);
    if (options->dump)
        dump_entries(&job->dump, emitted);
    else
        job->emitted = emitted;
}

static void check_choice(Arena *arena, void *data) {
    Job *job = data;
    const Target *target = job->unit.target;
    Restrictions restrictions = {target->name, refused_types(target), target->dialect->most_tensors,
                                 job->may_skip};
    job->kernel = specialise(arena, job->module, job->choice, restrictions, &job->ops);
}

// False for an instance that the target lacks and nobody asked for by its types.
static bool check_or_skip(Job *job) {
    mslgen_error *error = NULL;
    if (arena_try(job->unit.arena, check_choice, job, &error))
        return true;
    if (!job->may_skip || mslgen_error_status(error) != MSLGEN_UNSUPPORTED)
        arena_throw(job->unit.arena, error);
    mslgen_error_free(error);
    return false;
}

static const char *dump_syntax(Text *out, const mslgen_module *module, Choices choices) {
    for (size_t i = 0; i < module->fns.count; i++)
        dump_definition(out, module->fns.items[i]);
    for (size_t i = 0; i < choices.count; i++)
        if (!i || choices.items[i].kernel != choices.items[i - 1].kernel)
            dump_definition(out, choices.items[i].kernel);
    return out->data;
}

void emit_choices(Arena *arena, Emission *emission, const mslgen_module *module, Choices choices,
                  const mslgen_emit_options *options) {
    const Target *target = &emission->target;
    const mslgen_kernel_options *asked = &options->kernel;
    Job job = {{arena_part(arena), arena, target, asked->math, asked->force_library, {arena}},
               module,
               options,
               {arena}};
    if (options->dump > MSLGEN_AFTER_SCHEDULE)
        arena_fail(arena, MSLGEN_INVALID_ARGUMENT, "%d is not a stage", (int)options->dump);
    if (options->prefix && options->prefix[0] && !is_name(options->prefix))
        arena_fail(arena, MSLGEN_INVALID_ARGUMENT,
                   "the prefix '%.80s' cannot start a name: use letters, digits and _",
                   options->prefix);
    arena->most_bytes = MOST_EMIT_BYTES;
    if (options->dump == MSLGEN_AFTER_PARSE) {
        emission->head = dump_syntax(&job.dump, module, choices);
        return;
    }
    Table names = {0};
    bool has_one = false; // whether the kernel at hand has an instance yet
    for (size_t i = 0; i < choices.count; i++) {
        arena_free(job.unit.arena);
        job.choice = choices.items[i];
        const Definition *kernel = job.choice.kernel;
        bool has_more = i + 1 < choices.count && choices.items[i + 1].kernel == kernel;
        has_one = has_one && choices.items[i - 1].kernel == kernel;
        job.may_skip = job.choice.optional && (has_more || has_one);
        bool supported = check_or_skip(&job);
        if (job.ops > MOST_EMITTED_OPS)
            source_fail(arena, kernel->source, kernel->at, MSLGEN_INVALID_SOURCE,
                        "the file's instances have more than the limit of %d ops in all; choose "
                        "types or a kernel",
                        MOST_EMITTED_OPS);
        if (!supported)
            continue;
        source_blame(arena, kernel->source, kernel->at, emit_instance, &job);
        has_one = true;
        Emitted *emitted = job.emitted;
        if (!emitted)
            continue;
        if ((*table_slot(arena, &names, span_of(emitted->info.name)))++)
            source_fail(arena, kernel->source, kernel->at, MSLGEN_INVALID_SOURCE,
                        "two instances would be named %s; rename one kernel", emitted->info.name);
        PUSH(arena, emission->instances, emitted);
    }

    Text head = {.arena = arena};
    const Word words[] = {{"fast", word_if(options->kernel.math == MSLGEN_FAST)}, {0}};
    text_format(&head, "// Generated by mslgen for %s. Do not edit.\n", target->name);
    expand(&(Scope){&job.unit, NULL, "", words}, &head, target->dialect->prelude);
    text_add(&head, text_string(&job.unit.helpers));
    emission->head = options->dump ? job.dump.data : head.data;
    arena_free(job.unit.arena);
}

const char *whole_source(Arena *arena, const Emission *emission) {
    LIST(const char *) parts = {0};
    PUSH(arena, parts, emission->head);
    for (size_t i = 0; i < emission->instances.count; i++) {
        const Emitted *instance = emission->instances.items[i];
        PUSH(arena, parts, instance->common);
        for (size_t entry = 0; entry < instance->entry_texts.count; entry++)
            PUSH(arena, parts, instance->entry_texts.items[entry]);
    }
    return arena_join(arena, parts.items, parts.count);
}

const char *entry_source(Arena *arena, const Emission *emission, const Emitted *instance,
                         size_t entry) {
    const char *parts[] = {emission->head, instance->common, instance->entry_texts.items[entry]};
    return arena_join(arena, parts, COUNT(parts));
}
