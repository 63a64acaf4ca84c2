// A program is one instance of a kernel on one device. Its entries are compiled when a launch
// first needs them; after that a launch only plans and dispatches, with no lock and no allocation.
#include "codegen/emit.h"
#include "ir/passes.h"
#include "runtime/cpu/cpu.h"
#include "runtime/device.h"

#include <inttypes.h>
#include <stdlib.h>

struct mslgen_program {
    Arena arena;
    mslgen_device *device;
    const Emitted *instance;
    Emission emission;                     // on a device that runs source
    _Atomic(const LoadedEntry *) *entries; // likewise
    Kernel reference;                      // on cpu
    Family family;
};

// ---- Compiling ----------------------------------------------------------------------------------

typedef struct CompileJob {
    mslgen_program *program;
    const mslgen_module *module;
    mslgen_kernel_options options;
    const char *name;
} CompileJob;

static void describe_reference(Arena *arena, void *data) {
    CompileJob *job = data;
    Emitted *instance = describe_instance(arena, &job->program->reference, job->name, "");
    instance->plan.addressed = true;
    job->program->instance = instance;
}

static void prepare(Arena *arena, void *data) {
    CompileJob *job = data;
    mslgen_program *program = job->program;
    Choice choice = choose_instance(arena, job->module, &job->options);
    if (!program->device->cache) {
        size_t ops = 0;
        Kernel checked = specialise(arena, job->module, choice, (Restrictions){0}, &ops);
        program->reference = widen(arena, &checked, job->options.stepwise);
        program->family = kernel_family(arena, &program->reference);
        job->name = choice.kernel->name;
        source_blame(arena, choice.kernel->source, choice.kernel->at, describe_reference, job);
        return;
    }
    program->emission.target = program->device->facts.target;
    emit_choices(arena, &program->emission, job->module, (Choices){&choice, 1, 1},
                 &(mslgen_emit_options){.kernel = job->options});
    Emitted *instance = program->emission.instances.items[0];
    instance->plan.addressed = program->device->backend->addressed;
    program->instance = instance;
    program->entries = arena_alloc(arena, instance->entries.count, sizeof *program->entries);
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

static const LoadedEntry *load_entry(mslgen_program *program, size_t index, mslgen_error **error) {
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
    if (!present(device, "device", error) || !present(module, "module", error))
        return NULL;
    mslgen_program *program = allocate_or_fail(sizeof *program, error);
    if (!program)
        return NULL;
    program->device = device_retain(device);
    mslgen_compile_options given = OR_DEFAULTS(options);
    bool ready =
        arena_try(&program->arena, prepare, &(CompileJob){program, module, given.kernel}, error);
    for (size_t i = 0; ready && given.eager && i < program->instance->entries.count; i++)
        ready = load_entry(program, i, error);
    if (ready)
        return program;
    mslgen_program_free(program);
    return NULL;
}

const mslgen_signature *mslgen_program_signature(const mslgen_program *program) {
    return program ? program->instance->info.signature : NULL;
}

void mslgen_program_free(mslgen_program *program) {
    if (!program)
        return;
    for (size_t i = 0; program->entries && i < program->instance->entries.count; i++)
        if (program->entries[i])
            cache_release(program->device->cache, program->entries[i]);
    mslgen_device_close(program->device);
    arena_free(&program->arena);
    free(program);
}

// ---- Arguments ----------------------------------------------------------------------------------

typedef struct Request {
    const mslgen_program *program;
    mslgen_view views[plan_most_tensors];
    void *scratch;            // the device's, while this launch holds it
    mslgen_dispatch dispatch; // too large to zero at each launch
} Request;

static bool read_request(Request *request, const mslgen_program *program, const mslgen_arg *args,
                         size_t arg_count, const mslgen_launch_options *options,
                         mslgen_error **error) {
    if (!present(program, "program", error) || !present(args, "args", error))
        return false;
    request->program = program;
    request->scratch = NULL;
    const mslgen_signature *signature = program->instance->info.signature;
    if (arg_count != signature->param_count)
        return fail(error, MSLGEN_INVALID_ARGUMENT, "kernel '%s' takes %zu arguments, not %zu",
                    signature->name, signature->param_count, arg_count);
    mslgen_rows rows = options ? options->rows : MSLGEN_LAST_AXIS;
    int axis = options ? options->axis : 0;
    if (rows > MSLGEN_ALL_AXES || (axis && rows != MSLGEN_GIVEN_AXIS))
        return fail(error, MSLGEN_INVALID_ARGUMENT, "'axis' needs 'rows' to be MSLGEN_GIVEN_AXIS");
    memset(&request->dispatch, 0, offsetof(mslgen_dispatch, buffers));
    request->dispatch.has_axis = rows == MSLGEN_GIVEN_AXIS;
    request->dispatch.all_axes = rows == MSLGEN_ALL_AXES;
    request->dispatch.axis = axis;
    mslgen_view *view = request->views;
    for (size_t i = 0; i < arg_count; i++)
        if (signature->params[i]->role != MSLGEN_SCALAR)
            *view++ =
                (mslgen_view){NULL, args[i].rank, args[i].shape, args[i].strides, args[i].offset};
    return true;
}

// Gives the views their buffers, and the block its scalars.
static bool bind_args(Request *request, const mslgen_arg *args, mslgen_error **error) {
    const Emitted *instance = request->program->instance;
    mslgen_view *view = request->views;
    for (size_t i = 0; i < instance->info.signature->param_count; i++) {
        const mslgen_param *param = instance->info.signature->params[i];
        const mslgen_buffer *buffer = args[i].buffer;
        if (args[i].type != param->type)
            return fail(error, MSLGEN_INVALID_ARGUMENT, "argument '%s' is %s, but must be %s",
                        param->name,
                        type_name(mslgen_describe_type(args[i].type) ? args[i].type : 0),
                        type_name(param->type));
        if (buffer && (param->role == MSLGEN_SCALAR || buffer->device != request->program->device))
            return fail(error, MSLGEN_INVALID_ARGUMENT, "argument '%s' %s", param->name,
                        param->role == MSLGEN_SCALAR ? "is a scalar: give a value, not a buffer"
                                                     : "has a buffer of another device");
        if (param->role == MSLGEN_SCALAR) {
            uint64_t bits = args[i].value.bits & type_mask(param->type);
            memcpy((char *)request->dispatch.block + instance->scalar_offsets[i], &bits,
                   (size_t)type_bytes(param->type));
        } else {
            view->buffer = buffer ? buffer->memory : NULL;
            view->size = buffer ? buffer->size : 0;
            view++;
        }
    }
    return true;
}

static void describe_tensor(Text *out, const Request *request, int tensor) {
    const mslgen_param *const *param = request->program->instance->info.signature->params;
    for (int earlier = 0; (*param)->role == MSLGEN_SCALAR || earlier++ < tensor;)
        param++;
    const mslgen_view *view = &request->views[tensor];
    text_format(out, "'%s' (%s", (*param)->name, type_name((*param)->type));
    if (view->rank == 0 || (view->shape && view->rank > 0 && view->rank <= MSLGEN_MAX_RANK)) {
        text_add(out, "[");
        for (int axis = 0; axis < view->rank; axis++)
            text_format(out, "%s%" PRId64, axis ? ", " : "", view->shape[axis]);
        text_add(out, "]");
    }
    text_add(out, ")");
}

static void throw_refusal(Arena *arena, void *data) {
    const Request *request = data;
    const int *culprits = request->dispatch.culprits;
    Text names = {.arena = arena};
    for (int i = 0; i < 2 && culprits[i] >= 0; i++) {
        text_add(&names, i ? " and " : culprits[1] < 0 ? "argument " : "arguments ");
        describe_tensor(&names, request, culprits[i]);
    }
    arena_fail(arena, MSLGEN_INVALID_ARGUMENT, "%s%s%s", text_string(&names),
               names.length ? ": " : "", request->dispatch.error);
}

// Turns a planner's refusal into an error that names the arguments. Returns false.
static bool refuse(Request *request, mslgen_error **error) {
    Arena arena = {0};
    arena_try(&arena, throw_refusal, request, error);
    arena_free(&arena);
    return false;
}

bool mslgen_output_shape(const mslgen_program *program, const mslgen_arg *args, size_t arg_count,
                         const mslgen_launch_options *options, size_t output, mslgen_shape *shape,
                         mslgen_error **error) {
    Request request;
    if (!present(shape, "shape", error) ||
        !read_request(&request, program, args, arg_count, options, error))
        return false;
    const Emitted *instance = program->instance;
    const mslgen_param *const *params = instance->info.signature->params;
    if (output >= arg_count || params[output]->role == MSLGEN_INPUT ||
        params[output]->role == MSLGEN_SCALAR)
        return fail(error, MSLGEN_INVALID_ARGUMENT, "parameter %zu is not an output", output);
    int tensor = 0;
    for (size_t i = 0; i < output; i++)
        tensor += params[i]->role != MSLGEN_SCALAR;
    return instance->schedule->output_shape(&instance->plan, request.views, tensor, shape,
                                            &request.dispatch) ||
           refuse(&request, error);
}

// ---- Launching ----------------------------------------------------------------------------------

static bool dispatch_all(mslgen_program *program, Request *request, mslgen_error **error) {
    const Emitted *instance = program->instance;
    mslgen_device *device = program->device;
    mslgen_dispatch *dispatch = &request->dispatch;
    while (instance->schedule->plan(&instance->plan, request->views, dispatch)) {
        const LoadedEntry *entry = load_entry(program, (size_t)dispatch->entry, error);
        if (!entry)
            return false;
        if (entry->most_threads < dispatch->threads) {
            if (dispatch->most_threads == entry->most_threads)
                return fail(error, MSLGEN_UNSUPPORTED,
                            "%s needs %u threads in a group, but %s allows it %u",
                            instance->entries.items[dispatch->entry]->name, dispatch->threads,
                            device->facts.name, entry->most_threads);
            // Plan again from the start, within the limit.
            dispatch->most_threads = entry->most_threads;
            dispatch->step = 0;
            continue;
        }
        if (dispatch->scratch_size && !request->scratch &&
            !(request->scratch = device_hold_scratch(device, dispatch->scratch_size, error)))
            return false;
        Launch launch = {{dispatch->groups[0], dispatch->groups[1], dispatch->groups[2]},
                         dispatch->threads,
                         dispatch->tensor_count,
                         dispatch->buffers,
                         dispatch->offsets,
                         dispatch->block,
                         dispatch->block_size,
                         instance->entries.items[dispatch->entry]->scratch ? request->scratch
                                                                           : NULL};
        if (!device->backend->launch(device->state, entry->handle, &launch, error))
            return false;
    }
    return !dispatch->error || refuse(request, error);
}

bool mslgen_launch(mslgen_program *program, const mslgen_arg *args, size_t arg_count,
                   const mslgen_launch_options *options, mslgen_error **error) {
    Request request;
    if (!read_request(&request, program, args, arg_count, options, error) ||
        !bind_args(&request, args, error))
        return false;
    if (program->entries) {
        bool launched = dispatch_all(program, &request, error);
        if (request.scratch)
            device_release_scratch(program->device);
        return launched;
    }
    if (!program->instance->schedule->check(&program->instance->plan, request.views,
                                            &request.dispatch))
        return refuse(&request, error);
    return cpu_run(&(CpuJob){&program->reference, program->family, args, OR_DEFAULTS(options)},
                   error);
}
