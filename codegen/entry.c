#include "codegen/entry.h"

#include "ir/base/limits.h"

size_t place_field(size_t *size, Type type, size_t count) {
    size_t width = (size_t)type_bytes(type), offset = (*size + width - 1) / width * width;
    *size = offset + width * count;
    return offset;
}

typedef struct Members {
    LIST(const mslgen_field *) fields;
    Text text;
    size_t size;
} Members;

static void add_members(const Scope *scope, Members *members, const Field *given) {
    Unit *unit = scope->unit;
    Text *out = &members->text;
    Type last = MSLGEN_NO_TYPE;
    for (; given && given->info.name; given++) {
        if (!given->info.count)
            continue;
        mslgen_field *field = NEW(unit->lasting, mslgen_field, 1);
        *field = given->info;
        field->offset = place_field(&members->size, field->type, field->count);
        PUSH(unit->lasting, members->fields, field);
        const char *name =
            given->is_marked ? mark_name(unit->arena, field->name, span_of("")) : field->name;
        if (field->type == last)
            text_format(out, ", %s", name);
        else
            text_format(out, "%s    %s %s", last ? ";\n" : "", type_text(unit, field->type), name);
        last = field->type;
        field->name = unused_name(unit->lasting, scope->kernel, field->name);
        if (given->is_array)
            text_format(out, "[%zu]", field->count);
    }
    text_add(out, last ? ";\n" : "");
}

// Returns the name of its struct.
static const char *add_block(const Scope *scope, Emitted *emitted, const Field *geometry,
                             mslgen_entry *entry) {
    Unit *unit = scope->unit;
    Members members = {.text.arena = unit->arena};
    for (size_t i = 0; i < scope->kernel->param_count; i++) {
        mslgen_param param = *emitted->info.signature->params[i];
        if (param.role != MSLGEN_SCALAR)
            continue;
        mslgen_field *field = NEW(unit->lasting, mslgen_field, 1);
        *field =
            (mslgen_field){param.name, param.type, place_field(&members.size, param.type, 1), 1};
        PUSH(unit->lasting, members.fields, field);
        text_format(&members.text, "    %s %s;\n", stored_type_text(unit, param.type),
                    param_name(unit, &scope->kernel->params[i], ""));
    }
    add_members(scope, &members, emitted->known_fields);
    add_members(scope, &members, geometry);
    entry->fields = members.fields.items;
    entry->field_count = members.fields.count;
    entry->block_size = place_field(&members.size, MSLGEN_U64, 0);
    uint32_t *first = table_slot(unit->arena, &emitted->blocks, span_of(members.text.data));
    if (*first)
        return arena_format(unit->arena, "%s_block", emitted->entries.items[*first - 1]->name);
    *first = (uint32_t)emitted->entries.count + 1;
    text_format(&emitted->shared, "\nstruct %s_block {\n%s};\n", entry->name, members.text.data);
    return arena_format(unit->arena, "%s_block", entry->name);
}

static void require_room(const Scope *scope, const Emitted *emitted, const mslgen_entry *entry) {
    const Unit *unit = scope->unit;
    size_t buffers = (size_t)emitted->plan.tensor_count + entry->scratch;
    if (unit->target->most_tensors && buffers > unit->target->most_tensors)
        source_fail(unit->arena, scope->kernel->source, scope->kernel->at, MSLGEN_UNSUPPORTED,
                    "%s binds scratch memory too, so on %s it may have at most %d tensors; split "
                    "the kernel",
                    emitted->info.name, unit->target->name, emitted->plan.tensor_count - 1);
    size_t bytes = entry->block_size + (unit->target->addressed ? buffers * sizeof(uint64_t) : 0);
    if (bytes > MOST_ARGUMENT_BYTES || entry->block_size > sizeof((mslgen_dispatch *)0)->block)
        source_fail(
            unit->arena, scope->kernel->source, scope->kernel->at, MSLGEN_UNSUPPORTED,
            "the tensors and scalars of %s take %zu bytes of arguments on %s, past the limit "
            "of %d; split the kernel",
            emitted->info.name, bytes, unit->target->name,
            bytes > MOST_ARGUMENT_BYTES ? MOST_ARGUMENT_BYTES
                                        : (int)sizeof((mslgen_dispatch *)0)->block);
}

static bool is_wanted(Arena *arena, Emitted *emitted, EntrySpec spec) {
    PUSH(arena, emitted->variants, spec.variant);
    const char *list = emitted->wanted;
    if (!list || list_has(list, "all"))
        return true;
    const char **absent = (const char **)emitted->plan.absent;
    for (int i = 0; i < plan_most_entries && !emitted->plan.absent; i++) {
        absent = i ? absent : NEW(arena, const char *, plan_most_entries);
        absent[i] = ""; // the schedule may have fewer
    }
    emitted->plan.absent = absent;
    bool wanted = list_has(list, spec.variant) || (spec.contiguous && list_has(list, "contiguous"));
    absent[emitted->variants.count - 1] =
        wanted ? NULL
               : arena_format(arena,
                              "the launch needs an entry that was left out; add %s to --entries",
                              spec.variant);
    return wanted;
}

void add_entry(const Scope *scope, Emitted *emitted, EntrySpec spec) {
    Unit *unit = scope->unit;
    Arena *arena = unit->arena;
    if (!is_wanted(unit->lasting, emitted, spec))
        return;
    mslgen_entry *entry = NEW(unit->lasting, mslgen_entry, 1);
    *entry = (mslgen_entry){mark_global(arena, emitted->info.name, spec.variant),
                            spec.variant,
                            arena_format(unit->lasting, "%s", spec.purpose),
                            spec.threads,
                            spec.lanes,
                            spec.scratch};
    const Word words[] = {
        {"entry", entry->name},
        {"block", add_block(scope, emitted, spec.fields, entry)},
        {"threads", number_text(arena, spec.threads)},
        {"lanes", number_text(arena, spec.lanes)},
        {"scratch", spec.scratch ? number_text(arena, (size_t)emitted->plan.tensor_count + 1) : ""},
        {"group", spec.index == MSLGEN_U64 ? "(($u64)$groupy * $groupsx + $groupx)" : "$groupx"},
        {"spread", word_if(spec.index == MSLGEN_U64)},
        {"index", type_text(unit, spec.index)},
        {0},
    };
    Scope inner = scope_with(scope, words);
    Text text = {.arena = arena};
    text_add(&text, "\n");
    require_room(scope, emitted, entry);
    if (is_indexed(scope->kernel))
        expand(&inner, &text, "@use subscripts\n");
    expand(&inner, &text, unit->target->dialect->signature.data);
    expand_section(&inner, &text, spec.section);
    text_add(&text, "}\n");
    PUSH(unit->lasting, emitted->entry_texts, text.data);
    PUSH(unit->lasting, emitted->entries, entry);
    emitted->info.entries = emitted->entries.items;
    emitted->info.entry_count = emitted->entries.count;
}
