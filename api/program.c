#include "api/program.h"

#include "codegen/knowns.h"
#include "dialects/hooks.h"
#include "ir/passes.h"

#include <stdlib.h>

typedef struct CompileJob {
    mslgen_program *program;
    const mslgen_module *module;
    mslgen_kernel_options options;
} CompileJob;

static void prepare(Arena *arena, void *data) {
    CompileJob *job = data;
    mslgen_program *program = job->program;
    Choice choice = choose_instance(arena, job->module, &job->options);
    HookOptions hooks = {program->device->info.target, job->options.hooks, job->options.hook_count,
                         true};
    Emitted *instance;
    if (program->device->backend->run_graph) {
        if (hooks.file_count)
            hooked_target(arena, hooks); // only to check them
        program->reference =
            specialise(arena, job->module, choice, (Restrictions){0}, &(size_t){0});
        if (job->options.math == MSLGEN_PORTABLE)
            refuse_unportable(&program->reference, false);
        differentiate(&(Library){arena}, &program->reference, job->options.backward);
        widen(&program->reference, job->options.stepwise);
        instance = describe_instance(arena, &program->reference, choice.kernel->name, "");
        if (program->reference.naming)
            describe_naming(arena, &program->reference, NULL, instance);
    } else {
        program->emission.target =
            hooks.file_count ? hooked_target(arena, hooks) : program->device->facts.target;
        emit_choices(arena, &program->emission, (Choices){&choice, 1, 1},
                     &(mslgen_emit_options){.kernel = job->options});
        instance = program->emission.instances.items[0];
        program->entries = arena_alloc(arena, instance->entries.count, sizeof *program->entries);
    }
    instance->plan.addressed = true; // see bindings.h
    program->instance = instance;
}

typedef struct SourceJob {
    const mslgen_program *program;
    size_t entry;
    const char *text;
} SourceJob;

static void join_source(Arena *arena, void *data) {
    SourceJob *job = data;
    job->text = entry_source(arena, &job->program->emission, job->program->instance, job->entry);
}

const LoadedEntry *program_entry(mslgen_program *program, size_t index, mslgen_error **error) {
    const LoadedEntry *loaded = program->entries[index];
    if (loaded)
        return loaded;
    Cache *cache = program->device->cache;
    Arena arena = {0};
    SourceJob job = {program, index};
    if (arena_try(&arena, join_source, &job, error))
        loaded = cache_acquire(
            cache, (EntrySource){job.text, program->instance->entries.items[index]->name}, error);
    arena_free(&arena);
    const LoadedEntry *earlier = NULL;
    if (!loaded || atomic_compare_exchange_strong(&program->entries[index], &earlier, loaded))
        return loaded;
    cache_release(cache, loaded); // another thread was first
    return earlier;
}

mslgen_program *mslgen_compile(mslgen_device *device, const mslgen_module *module,
                               const mslgen_compile_options *options, mslgen_error **error) {
    mslgen_compile_options given = OR_DEFAULTS(options);
    if (!device_is_usable(device, error) || !present(module, "module", error) ||
        !check_reserved(given, "the options", error))
        return NULL;
    mslgen_program *program = allocate_or_fail(sizeof *program, error);
    if (!program)
        return NULL;
    program->device = device_retain(device);
    bool ready =
        arena_try(&program->arena, prepare, &(CompileJob){program, module, given.kernel}, error);
    for (size_t i = 0; ready && given.eager && i < program->instance->entries.count; i++)
        ready = program_entry(program, i, error);
    if (ready)
        return program;
    mslgen_program_free(program);
    return NULL;
}

const mslgen_signature *mslgen_program_signature(const mslgen_program *program) {
    return program ? program->instance->info.signature : NULL;
}

void mslgen_program_free(mslgen_program *program) {
    if (!program || !device_is_usable(program->device, NULL))
        return;
    for (size_t i = 0; program->entries && i < program->instance->entries.count; i++)
        if (program->entries[i])
            cache_release(program->device->cache, program->entries[i]);
    mslgen_device_close(program->device);
    arena_free(&program->arena);
    free(program);
}
