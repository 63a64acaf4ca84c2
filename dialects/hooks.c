#include "dialects/hooks.h"

#include "dialects/rows.h"
#include "dialects/targets.h"
#include "ir/base/limits.h"
#include "ir/front/lex.h"

#include "dialects/cpp.hooks.str"
#include "dialects/cuda/cuda.hooks.str"
#include "dialects/cuda/family.hooks.str"
#include "dialects/hip/hip.hooks.str"
#include "dialects/metal/metal.hooks.str"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define BUILT_IN(name)                                                                             \
    { "<" #name ".hooks>", name##_hooks, sizeof name##_hooks - 1 }

static const Source built_in[][3] = {
    [LANGUAGE_METAL] = {BUILT_IN(cpp), BUILT_IN(metal)},
    [LANGUAGE_CUDA] = {BUILT_IN(cpp), BUILT_IN(family), BUILT_IN(cuda)},
    [LANGUAGE_HIP] = {BUILT_IN(cpp), BUILT_IN(family), BUILT_IN(hip)},
};

typedef struct Reader {
    Arena *arena;
    HookOptions options;
    Target target;
    Dialect *dialect, *elsewhere; // the second takes the rows for other targets, to check them
    Library library;
    Table new_dialects;
    LIST(Span) rows; // that apply, and that helpers depend on
    size_t row_count;
} Reader;

// ---- Sections -----------------------------------------------------------------------------------

// Targets are apart by spaces, or by what the other lists use.
static Span next_target(Row *row) {
    row->rest += strspn(row->rest, " |,");
    Span word = row_word(row);
    size_t length = strcspn(word.start, " =|,\r\n");
    row->rest = word.start + length;
    return (Span){word.start, length};
}

// Whether the row names the target at hand.
static bool read_targets(Reader *r, Row *row) {
    bool applies = false;
    Span word = next_target(row);
    do {
        bool and_later = word.length && word.start[word.length - 1] == '+';
        const char *name = arena_string(r->arena, word.start, word.length - and_later);
        Target named;
        mslgen_error *error = NULL;
        if (table_get(&r->new_dialects, span_of(name))) {
            applies |= strcmp(name, r->target.name) == 0;
        } else if (!target_find(name, &named, &error)) {
            char reason[320]; // not in the arena, which might fail while the error is held
            snprintf(reason, sizeof reason, "%s", mslgen_error_message(error));
            mslgen_error_free(error);
            row_fail(row, word.start, "%s", reason);
        } else if (and_later && (named.language != LANGUAGE_CUDA || !strchr(name, ':'))) {
            row_fail(row, word.start, "only CUDA's targets are in an order, as in cuda:sm_90+");
        } else if (named.language == r->target.language) {
            applies |= and_later ? named.level <= r->target.level
                                 : !strchr(name, ':') || target_is_a(&r->target, &named);
        }
    } while ((word = next_target(row)).length);
    row_end(row);
    return applies;
}

static bool read_dialect(Reader *r, Row *row) {
    Span word = row_word(row);
    const char *name = arena_string(r->arena, word.start, word.length);
    if (!is_name(name) || word.length >= sizeof r->target.arch)
        row_fail(row, word.start, "expected a name of under %zu letters and digits",
                 sizeof r->target.arch);
    if (target_find(name, &(Target){0}, NULL))
        row_fail(row, word.start, "%s is built in; to change it, write 'target %s'", name, name);
    row_end(row);
    *table_slot(r->arena, &r->new_dialects, span_of(name)) = 1;
    return strcmp(name, r->target.name) == 0;
}

// ---- Files --------------------------------------------------------------------------------------

// A device compiles from memory, and its cache must see the header's text.
static bool inline_header(Row *row) {
    char name[256];
    int length = 0;
    if (sscanf(arena_string(row->arena, row->rest, (size_t)(row->end - row->rest)),
               " # include \"%255[^\"]\"%n", name, &length) != 1 ||
        !length)
        return false;
    const char *slash = strrchr(row->source->path, '/');
    const char *path = arena_format(
        row->arena, "%.*s%s", slash && *name != '/' ? (int)(slash + 1 - row->source->path) : 0,
        row->source->path, name);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    Source header;
    int fault = source_read(row->arena, path, (size_t)status.st_size, &header);
    if (fault)
        row_fail(row, row->rest + 1, "cannot read %s: %s", path, strerror(fault));
    text_format(&row->dialect->prelude, "%s\n", header.text);
    return true;
}

static void read_file(Reader *r, const Source *source, bool is_users, bool has_path) {
    bool applies = true;
    const char *end = source->text + source->length;
    if (r->options.rows)
        text_format(r->options.rows, "\n# %.*s\n", (int)strcspn(source->path, "\r\n"),
                    source->path);
    for (const char *line = source->text; line < end; line += strcspn(line, "\r\n") + 1) {
        const char *start = line + strspn(line, " ");
        Row row = {r->arena,
                   source,
                   start,
                   start,
                   start + strcspn(start, "\r\n"),
                   applies ? r->dialect : r->elsewhere,
                   is_users ? &r->library : NULL};
        while (row.end > start && row.end[-1] == ' ')
            row.end--;
        if (row.end == start || *start == '#')
            continue;
        if (is_users && (row.end - start > MOST_ROW_BYTES || ++r->row_count > MOST_HOOK_ROWS))
            row_fail(&row, start, "hooks have a limit of %d rows, each of %d bytes", MOST_HOOK_ROWS,
                     MOST_ROW_BYTES);
        Span kind = row_word(&row), text = {start, (size_t)(row.end - start)};
        if (span_is(kind, "target") || span_is(kind, "dialect")) {
            applies = (span_is(kind, "target") ? read_targets : read_dialect)(r, &row);
            continue;
        }
        bool is_prelude = span_is(kind, "prelude");
        if (!(is_prelude && applies && has_path && r->options.for_device && inline_header(&row)) &&
            (applies || is_users))
            read_row(&row, kind);
        if (applies && r->options.rows)
            text_format(r->options.rows, "%.*s\n", (int)text.length, text.start);
        if (applies && r->options.file_count && !is_prelude && !span_is(kind, "signature") &&
            !span_is(kind, "clear"))
            PUSH(r->arena, r->rows, text);
    }
}

static const Source *users_source(Arena *arena, const mslgen_hooks *file, size_t *bytes) {
    mslgen_error *error = NULL;
    if (!present(file->text, "the text of the hooks", &error) ||
        !check_reserved(*file, "the hooks", &error))
        arena_throw(arena, error);
    const char *path = file->path ? file->path : "<hooks>";
    if ((*bytes += file->length ? file->length : strnlen(file->text, MOST_HOOK_BYTES + 1)) >
        MOST_HOOK_BYTES)
        arena_fail(arena, MSLGEN_INVALID_SOURCE,
                   "%s:1:1: error: hooks have a limit of %d MiB in all", path,
                   MOST_HOOK_BYTES >> 20);
    Source *source = NEW(arena, Source, 1);
    *source = source_copy(arena, path, file->text, file->length);
    for (char *at = (char *)source->text; at < source->text + source->length; at++) {
        *at = *at == '\t' ? ' ' : *at;
        if ((unsigned char)*at < ' ' && *at != '\r' && *at != '\n')
            source_fail(arena, source, (size_t)(at - source->text), MSLGEN_INVALID_SOURCE,
                        "unexpected byte 0x%02x; hooks are UTF-8 text", *at);
        if (!strncmp(at, "\xc2\xa0", 2))
            source_fail(arena, source, (size_t)(at - source->text), MSLGEN_INVALID_SOURCE,
                        "this is a no-break space; use a plain one");
    }
    return source;
}

// Of the first `count` rows, but for their spacing, and for any that a later one repeats.
static uint32_t hash_rows(Reader *r, size_t count) {
    Table seen = {0};
    uint64_t hash = 0;
    while (count--) {
        Span row = r->rows.items[count], key = {NEW(r->arena, char, row.length)};
        for (size_t i = 0; i < row.length; i++)
            if (row.start[i] != ' ')
                ((char *)key.start)[key.length++] = row.start[i];
        if (!(*table_slot(r->arena, &seen, key))++)
            hash = hash * 31 + hash_bytes(key.start, key.length);
    }
    return (uint32_t)(hash >> 32) | 1;
}

Target hooked_target(Arena *arena, HookOptions options) {
    Reader r = {arena, options, .dialect = dialect_new(arena), .library = {arena}};
    if (options.file_count && !options.files)
        arena_fail(arena, MSLGEN_INVALID_ARGUMENT, "'hooks' is NULL");
    bool is_built_in = target_find(options.target, &r.target, NULL);
    if (!is_built_in) {
        const char *name = arena_format(arena, "%s", options.target);
        r.target = (Target){.extension = name,
                            .language = -1,
                            .is_default = true,
                            .addressed = true,
                            .group_threads = 256};
        snprintf(r.target.name, sizeof r.target.name, "%s", name);
    }
    if (options.rows)
        text_format(options.rows, "%s %s\nclear prelude\nclear signature\n",
                    is_built_in ? "target" : "dialect", r.target.name);
    for (size_t i = 0; is_built_in && i < COUNT(*built_in) && built_in[r.target.language][i].text;
         i++)
        read_file(&r, &built_in[r.target.language][i], false, false);

    size_t own_rows = r.rows.count, bytes = 0;
    r.elsewhere = options.file_count ? dialect_new(arena) : NULL;
    for (size_t i = 0; i < options.file_count; i++)
        read_file(&r, users_source(arena, &options.files[i], &bytes), true, options.files[i].path);
    mslgen_error *error = NULL;
    if (!is_built_in && !table_get(&r.new_dialects, span_of(options.target)) &&
        !target_find(options.target, &r.target, &error))
        arena_throw(arena, error);
    uint32_t tag = hash_rows(&r, r.rows.count);
    r.dialect->tag = tag == hash_rows(&r, own_rows) ? 0 : tag;
    r.target.dialect = r.dialect;
    return r.target;
}

static void read_built_in(Arena *arena, void *data) {
    Target *target = data;
    *target = hooked_target(arena, (HookOptions){target->name});
}

bool add_built_in_dialect(Arena *arena, Target *target, mslgen_error **error) {
    return arena_try(arena, read_built_in, target, error);
}
