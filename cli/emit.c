// mslgen emit: source, and the files that a build needs beside it.
#include "cli/source.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// A path as both make and ninja read it in a depfile.
static const char *escaped(const char *path, bool target) {
    if (strpbrk(path, "\n\r\t;") || path[strlen(path) - 1] == '\\')
        die(STATUS_FAULT,
            "a depfile cannot name '%s': make has no way to write a line end, a tab, ';' or a "
            "final backslash. Rename the file",
            path);
    if (strchr(path, '='))
        warn("ninja reads '%s' in a depfile, but make cannot, because of its '='", path);
    char *text = allocate(4 * strlen(path) + 1, 1), *end = text;
    size_t backslashes = 0;
    for (const char *c = path; *c; c++) {
        if (strchr(" #:|", *c) || (*c == '%' && target)) {
            memset(end, '\\', backslashes + 1); // those before it are doubled
            end += backslashes + 1;
        } else if (*c == '$') {
            *end++ = '$';
        }
        backslashes = *c == '\\' ? backslashes + 1 : 0;
        *end++ = *c;
    }
    return text;
}

static const char *depfile_of(Words targets, const char *source) {
    const char *text = "";
    for (size_t i = 0; i < targets.count; i++)
        text = text_of("%s%s%s", text, i ? " " : "", escaped(targets.items[i], true));
    return text_of("%s:%s%s\n", text, source ? " " : "", source ? escaped(source, false) : "");
}

// What a header calls its source: the prefix, then its own file's stem as an identifier.
static const char *header_name(const char *path, Source source, const char *prefix) {
    const char *stem = is_standard_output(path) ? source.stem : stem_of(path);
    char *name = text_of("%s%s", prefix ? prefix : "", stem);
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return isalpha((unsigned char)*name) ? name : text_of("kernels_%s", name);
}

static void add_text(const char *path, const char *text, Source source) {
    if (source.path && !is_standard_output(path) && same_file(path, source.path))
        die(STATUS_USAGE, "%s is the source, and would be overwritten", path);
    add_piece(add_output(path), text, strlen(text));
}

// Operands such as lr=0.01, after a body.
static void bind_literals(mslgen_kernel_options *options, Words operands) {
    for (size_t i = 0; i < operands.count; i++) {
        const char *word = operands.items[i], *equals = strchr(word, '=');
        if (!equals)
            allow_operands(operands, i);
        else
            add_binding(options, (mslgen_binding){text_of("%.*s", (int)(equals - word), word),
                                                  .literal = equals + 1});
    }
}

int emit_command(int argc, char **argv) {
    KernelFlags kernel = {0};
    mslgen_emit_options options = {0};
    const char *output = NULL, *header = NULL, *manifest = NULL, *depfile = NULL;
    bool check = false;
    const Flag flags[] = {
        {"target", "TARGET", "metal, metal:mac2, cuda[:sm_NN] or hip[:gfxNNN]",
         .value = &options.target},
        KERNEL_FLAGS(kernel),
        {"output", "FILE", "write the source here, not to standard output", .value = &output,
         .letter = 'o'},
        {"header", "FILE", "write a C header with the source and its launch planner",
         .value = &header},
        {"manifest", "FILE", "write the entries, bindings and geometry as JSON",
         .value = &manifest},
        {"depfile", "FILE", "write the outputs' dependencies, for make and ninja",
         .value = &depfile},
        {"prefix", "PREFIX", "put this before every entry's name", .value = &options.prefix},
        {"check", NULL, "check the source as 'mslgen check' does", .on = &check},
        {"dump", "STAGE", "give the IR after this stage, not source", .value = &options.dump},
        {0},
    };
    Words operands = parse_flags(argc, argv, flags);
    if (!kernel.body)
        allow_operands(operands, 1);
    if (!options.target && !options.dump)
        die(STATUS_USAGE, "emit needs --target: metal, metal:mac2, cuda or hip");
    require_target(options.target);
    options.kernel = kernel_options(&kernel);
    if (kernel.body)
        bind_literals(&options.kernel, operands);
    if (options.dump && (header || manifest || check))
        die(STATUS_USAGE, "--dump gives no source for --header, --manifest or --check");
    Words written = {0};
    const char *paths[] = {output, header, manifest};
    for (size_t i = 0; i < COUNT(paths); i++)
        if (paths[i] && !is_standard_output(paths[i]))
            add_word(&written, paths[i]);
    if (depfile && !written.count)
        die(STATUS_USAGE, "--depfile needs a file to name: add -o, --header or --manifest");

    Source source = take_source(&kernel, &operands);
    mslgen_error *error = NULL;
    const mslgen_source *emitted = emit_source(source, &options, &error);
    require(error);
    const mslgen_source_info *info = mslgen_describe_source(emitted);
    if (check) {
        const char *path = output ? output : text_of("%s.%s", source.stem, info->extension);
        mslgen_check(info->text, &(mslgen_check_options){info->target, path}, &error);
        require(error);
    }

    if (!output && !header && !(manifest && is_standard_output(manifest)))
        output = "-";
    if (output)
        add_text(output, info->text, source);
    if (header) {
        char *text =
            mslgen_source_header(emitted, header_name(header, source, options.prefix), &error);
        require(error);
        add_text(header, defer(free, text), source);
    }
    if (manifest)
        add_text(manifest, manifest_of(info), source);
    if (depfile)
        add_text(depfile, depfile_of(written, source.path), source);
    commit_outputs();
    return 0;
}
