#include "ir/front/import.h"

#include "ir/front/built_in.h"
#include "ir/front/scope.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_PATH_BYTES = 4096 };

// What tells one file from another, however its name is spelt.
typedef struct Identity {
    const mslgen_import *in_memory;
    uint64_t device, inode;
} Identity;

typedef struct Loaded {
    File file;
    Identity identity;
    bool has_folder;
    bool is_open; // its imports are being loaded
} Loaded;

typedef struct Loader {
    Arena *arena;
    mslgen_module *module;
    const mslgen_parse_options *options;
    Table supplied; // the host's imports, from 1
    LIST(Loaded *) files;
    size_t bytes, depth;
    // The import at hand.
    const Loaded *importer;
    Import import;
    char path[MOST_PATH_BYTES];
} Loader;

#define refuse(l, ...)                                                                             \
    source_fail((l)->arena, (l)->importer->file.source, (l)->import.at, MSLGEN_INVALID_SOURCE,     \
                __VA_ARGS__)

// ---- Finding ------------------------------------------------------------------------------------

static _Noreturn void cannot_read(Loader *l, const char *cause) {
    refuse(l, "cannot import %s: %s", l->path, cause);
}

static const mslgen_import *find_built_in(Loader *l) {
    Span name = l->import.name;
    for (const mslgen_import *row = built_in_modules; row->name; row++)
        if (span_is(name, row->name))
            return row;
    refuse(l, "there is no built-in module '%.*s'; to import a file, write import \"%.*s.kern\"",
           SHOW(name), SHOW(name));
}

// Place 0 is beside the importer, and the host's folders follow. `start` is NULL if there is none.
static Span folder_at(const Loader *l, size_t place) {
    if (place)
        return span_of(l->options->folders[place - 1]);
    const char *path = l->importer->file.source->path, *slash = strrchr(path, '/');
    return (Span){l->importer->has_folder ? path : NULL, slash ? (size_t)(slash + 1 - path) : 0};
}

// Leaves the path that it tried in the loader.
static bool is_in_folder(Loader *l, Span folder, struct stat *status) {
    Span name = l->import.name;
    folder.length = name.start[0] == '/' ? 0 : folder.length;
    bool needs_slash = folder.length && folder.start[folder.length - 1] != '/';
    if (snprintf(l->path, sizeof l->path, "%.*s%s%.*s", (int)folder.length, folder.start,
                 needs_slash ? "/" : "", (int)name.length, name.start) >= MOST_PATH_BYTES)
        refuse(l, "the path of this import is longer than the limit of %d bytes",
               MOST_PATH_BYTES - 1);
    if (stat(l->path, status) == 0)
        return true;
    if (errno != ENOENT && errno != ENOTDIR)
        cannot_read(l, strerror(errno));
    return false;
}

static _Noreturn void refuse_missing(Loader *l) {
    Text tried = {.arena = l->arena};
    for (size_t place = 0; place <= l->options->folder_count; place++) {
        Span folder = folder_at(l, place).length ? folder_at(l, place) : span_of(".");
        if (folder_at(l, place).start && l->import.name.start[0] != '/')
            text_format(&tried, "%s%.*s", tried.length ? " or " : " in ", (int)folder.length,
                        folder.start);
    }
    bool reads_files = l->options->path || l->options->folder_count;
    refuse(l, "cannot find \"%.*s\"%s%s", (int)l->import.name.length, l->import.name.start,
           text_string(&tried),
           !reads_files   ? "; give it in 'imports', or give a 'path' or 'folders' to look in"
           : tried.length ? "; add its folder, as with -I"
                          : "");
}

// Of a file on disk, it gives the size too.
static Identity find(Loader *l, uint64_t *size) {
    if (l->import.is_built_in)
        return (Identity){find_built_in(l)};
    uint32_t number = table_get(&l->supplied, l->import.name);
    if (number)
        return (Identity){&l->options->imports[number - 1]};
    for (size_t place = 0; place <= l->options->folder_count; place++) {
        Span folder = folder_at(l, place);
        struct stat status;
        if (!folder.start || !is_in_folder(l, folder, &status))
            continue;
        if (!S_ISREG(status.st_mode))
            cannot_read(l, S_ISDIR(status.st_mode) ? "it is a folder" : "it is not a regular file");
        *size = (uint64_t)status.st_size;
        return (Identity){NULL, (uint64_t)status.st_dev, (uint64_t)status.st_ino};
    }
    refuse_missing(l);
}

// ---- Reading ------------------------------------------------------------------------------------

static Source read_source(Loader *l, size_t size) {
    Source source;
    int fault = source_read(l->arena, l->path, size, &source);
    if (fault)
        cannot_read(l, strerror(fault));
    PUSH(l->arena, l->module->paths, source.path);
    return source;
}

static const Source *take_source(Loader *l, const mslgen_import *given, uint64_t size) {
    if (given)
        size = given->length ? given->length : strnlen(given->text, MOST_SOURCE_BYTES + 1);
    if (l->files.count > MOST_IMPORTS)
        refuse(l, "more than the limit of %d imported files", MOST_IMPORTS);
    if (l->depth == MOST_IMPORT_DEPTH)
        refuse(l, "imports are nested deeper than the limit of %d", MOST_IMPORT_DEPTH);
    if (size > MOST_SOURCE_BYTES - l->bytes)
        refuse(l, "with this import, the text is larger than the limit of %d MiB",
               MOST_SOURCE_BYTES >> 20);
    l->bytes += size;
    Source source = given ? source_copy(l->arena, given->name, given->text, (size_t)size)
                          : read_source(l, (size_t)size);
    return arena_copy(l->arena, &source, sizeof source);
}

// ---- Loading ------------------------------------------------------------------------------------

static Loaded *add_file(Loader *l, const Source *source, Identity identity, bool has_folder) {
    Loaded *loaded = NEW(l->arena, Loaded, 1);
    *loaded = (Loaded){{source, l->files.count}, identity, has_folder};
    loaded->file.sees[l->files.count / 64] = (uint64_t)1 << l->files.count % 64;
    PUSH(l->arena, l->files, loaded);
    return loaded;
}

static _Noreturn void refuse_circle(Loader *l, const Loaded *first) {
    Text circle = {.arena = l->arena};
    for (size_t i = l->files.count; i-- > first->file.number;)
        if (l->files.items[i]->is_open)
            text_format(&circle, " is imported by %s%s", l->files.items[i]->file.source->path,
                        i == first->file.number ? "" : ", which");
    refuse(l, "this import is circular: %s%s", first->file.source->path, text_string(&circle));
}

static void load(Loader *l, Loaded *loaded, bool is_body);

static const File *import_file(Loader *l) {
    uint64_t size = 0;
    Identity identity = find(l, &size);
    for (size_t i = 0; i < l->files.count; i++) {
        const Loaded *known = l->files.items[i];
        if (known->identity.inode != identity.inode || known->identity.device != identity.device ||
            known->identity.in_memory != identity.in_memory)
            continue;
        if (known->is_open)
            refuse_circle(l, known);
        return &known->file;
    }
    Loaded *loaded =
        add_file(l, take_source(l, identity.in_memory, size), identity, !identity.in_memory);
    l->depth++;
    load(l, loaded, false);
    l->depth--;
    return &loaded->file;
}

// A file's imports are defined before it is, so that a clash is reported in the importer.
static void load(Loader *l, Loaded *loaded, bool is_body) {
    File *file = &loaded->file;
    Parsed parsed = parse_file(l->module, file, is_body);
    loaded->is_open = true;
    for (size_t i = 0; i < parsed.imports.count; i++) {
        l->importer = loaded;
        l->import = parsed.imports.items[i];
        const File *imported = import_file(l);
        for (size_t word = 0; word < COUNT(file->sees); word++)
            file->sees[word] |= imported->sees[word];
    }
    loaded->is_open = false;
    for (size_t i = 0; i < parsed.definitions.count; i++)
        define(l->module, parsed.definitions.items[i]);
    if (is_body)
        define(l->module, parse_bare_body(l->module, file, parsed.rest));
}

static void check_options(Loader *l) {
    const mslgen_parse_options *options = l->options;
    mslgen_error *error = NULL;
    for (size_t i = 0; i < options->folder_count && !error; i++)
        present(options->folders ? options->folders[i] : NULL, "folders[i]", &error);
    for (size_t i = 0; i < options->import_count && present(options->imports, "imports", &error);
         i++) {
        const mslgen_import *given = &options->imports[i];
        if (!present(given->name, "imports[i].name", &error) ||
            !present(given->text, "imports[i].text", &error) ||
            !check_reserved(*given, "an import", &error))
            break;
        uint32_t *number = table_slot(l->arena, &l->supplied, span_of(given->name));
        if (*number)
            fail(&error, MSLGEN_INVALID_ARGUMENT, "two imports are named '%.80s'", given->name);
        *number = (uint32_t)i + 1;
    }
    if (error)
        arena_throw(l->arena, error);
}

void load_module(mslgen_module *module, const mslgen_parse_options *options) {
    Loader l = {&module->arena, module, options, .bytes = module->source.length};
    check_options(&l);
    struct stat status;
    Identity identity = {0};
    if (options->path && !options->body && stat(options->path, &status) == 0)
        identity = (Identity){NULL, (uint64_t)status.st_dev, (uint64_t)status.st_ino};
    load(&l, add_file(&l, &module->source, identity, options->path), options->body);
    const Definitions *lists[] = {&module->consts, &module->fns, &module->kernels};
    for (size_t kind = 0; kind < COUNT(lists); kind++)
        for (size_t i = 0; i < lists[kind]->count; i++)
            check_consts(module, lists[kind]->items[i]);
}
