// The public face of the parser.
#include "ir/limits.h"
#include "ir/suggest.h"
#include "ir/syntax.h"

#include <stdlib.h>
#include <string.h>

typedef struct ParseJob {
    mslgen_module *module;
    const char *text;
    mslgen_parse_options options;
} ParseJob;

const char *mslgen_version(void) { return MSLGEN_VERSION; }

static void parse_module(Arena *arena, void *data) {
    const ParseJob *job = data;
    const char *path = job->options.path ? job->options.path : "<text>";
    const char *text = job->text;
    size_t length =
        job->options.length ? job->options.length : strnlen(text, MOST_SOURCE_BYTES + 1);
    if (length > MOST_SOURCE_BYTES)
        arena_fail(arena, MSLGEN_INVALID_SOURCE,
                   "%s:1:1: error: the text is larger than the limit of %d MiB", path,
                   MOST_SOURCE_BYTES >> 20);
    if (length >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
        arena_fail(arena, MSLGEN_INVALID_SOURCE,
                   "%s:1:1: error: the text is UTF-16; save it as UTF-8", path);
    if (length >= 3 && !memcmp(text, "\xef\xbb\xbf", 3)) {
        text += 3;
        length -= 3;
    }
    job->module->source = (Source){arena_string(arena, path, strlen(path)),
                                   arena_string(arena, text, length), length};
    (job->options.body ? parse_bare_body : parse_file)(job->module);
}

mslgen_module *mslgen_parse(const char *text, const mslgen_parse_options *options,
                            mslgen_error **error) {
    if (!present(text, "text", error))
        return NULL;
    ParseJob job = {calloc(1, sizeof *job.module), text, OR_DEFAULTS(options)};
    if (!job.module)
        fail_out_of_memory(error);
    else if (arena_try(&job.module->arena, parse_module, &job, error))
        return job.module;
    mslgen_module_free(job.module);
    return NULL;
}

void dump_definition(Text *out, const Definition *definition) {
    static const char *const words[] = {
        [STEP_LITERAL] = "literal", [STEP_CONSTANT] = "constant", [STEP_LOCAL] = "local",
        [STEP_PARAM] = "param",     [STEP_OPERATOR] = "operator", [STEP_LOGIC] = "operator",
        [STEP_CALL] = "call",       [STEP_RETYPE] = "bitcast",    [STEP_LET] = "let",
        [STEP_ASSIGN] = "assign"};
    text_format(out, "%s {\n", definition->name);
    for (size_t i = 0; i < definition->steps.count; i++) {
        Step step = definition->steps.items[i];
        Span text = step_text(definition, step);
        if (step.kind == STEP_OPERATOR || step.kind == STEP_LOGIC)
            text = span_of(op_name(step.operand));
        text_format(out, "    %s %s%.*s\n", words[step.kind],
                    step.kind == STEP_LITERAL && step.operand ? "-" : "", (int)text.length,
                    text.start);
    }
    text_add(out, "}\n");
}

const Definition *module_kernel(const mslgen_module *module, const char *name,
                                mslgen_error **error) {
    if (!name && module->kernels.count == 1)
        return module->kernels.items[0];
    if (!name) {
        fail(error, MSLGEN_INVALID_ARGUMENT, "%s has %zu kernels; name one, such as '%s' or '%s'",
             module->source.path, module->kernels.count, module->kernels.items[0]->name,
             module->kernels.items[1]->name);
        return NULL;
    }
    uint32_t number = table_get(&module->kernel_numbers, span_of(name));
    if (number)
        return module->kernels.items[number - 1];
    Suggestion suggestion = {.word = span_of(name)};
    for (size_t i = 0; i < module->kernels.count; i++)
        suggest(&suggestion, span_of(module->kernels.items[i]->name));
    char hint[96];
    fail(error, MSLGEN_INVALID_ARGUMENT, "%s has no kernel '%s'%s", module->source.path, name,
         suggestion_text(&suggestion, hint));
    return NULL;
}

const mslgen_signature *mslgen_module_kernel(const mslgen_module *module, size_t index) {
    return module && index < module->kernels.count ? &module->kernels.items[index]->signature
                                                   : NULL;
}

const mslgen_signature *mslgen_module_find(const mslgen_module *module, const char *name,
                                           mslgen_error **error) {
    const Definition *kernel =
        present(module, "module", error) ? module_kernel(module, name, error) : NULL;
    return kernel ? &kernel->signature : NULL;
}

void mslgen_module_free(mslgen_module *module) {
    if (module)
        arena_free(&module->arena);
    free(module);
}
