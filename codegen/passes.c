#include "codegen/passes.h"

#include "codegen/knowns.h"
#include "ir/axes/product.h"
#include "ir/passes.h"

static void specialise_pass(Job *job) {
    Unit *unit = &job->unit;
    const Target *target = unit->target;
    Restrictions restrictions = {target->name,
                                 refused_types(target),
                                 uncomputed_types(target),
                                 job->as_functions ? 0 : target->most_tensors,
                                 job->unexplained,
                                 target->dialect->fns ? bind_fn : NULL,
                                 unit};
    job->kernel = specialise(unit->arena, job->choice.module, job->choice, restrictions, &job->ops);
    unit->source = job->kernel.source;
    unit->at = job->kernel.at;
    refuse_arithmetic_on_bits(unit, &job->kernel, job->unexplained);
    if (unit->math == MSLGEN_PORTABLE)
        refuse_unportable(&job->kernel, job->unexplained);
}

static void grad_pass(Job *job) {
    differentiate(&job->unit.library, &job->kernel, job->options->kernel.backward);
}

static void widen_pass(Job *job) { widen(&job->kernel, job->options->kernel.stepwise); }

static void product_pass(Job *job) {
    if (!job->as_functions)
        find_product(&job->kernel);
}

static void describe_pass(Job *job) {
    const char *prefix = job->options->prefix;
    Node centre =
        node_at(&job->kernel.graph, find_flagged(&job->kernel, REDUCES | SORTS | MULTIPLIES));
    if (job->as_functions && op_arity(centre.op))
        source_fail(
            job->unit.arena, job->kernel.source, centre.at, MSLGEN_UNSUPPORTED,
            "%s takes many elements, so '%s' cannot be a function of values; emit it with entries",
            op_name(centre.op), job->choice.kernel->name);
    if (job->as_functions && is_indexed(&job->kernel))
        source_fail(
            job->unit.arena, job->kernel.source, job->kernel.at, MSLGEN_UNSUPPORTED,
            "'%s' has subscripts or uses an axis, so it cannot be a function of values; emit "
            "it with entries",
            job->choice.kernel->name);
    job->emitted = describe_instance(job->unit.lasting, &job->kernel, job->choice.kernel->name,
                                     prefix ? prefix : "");
    job->emitted->plan.addressed = job->unit.target->addressed;
}

static void split_pass(Job *job) { job->pieces = split(&job->unit.library, &job->kernel); }

static void lower_pass(Job *job) {
    Unit *unit = &job->unit;
    for (size_t i = 0; i < job->pieces.count; i++) {
        Piece *piece = &job->pieces.items[i];
        unit->reads_ahead =
            piece->role == PIECE_LONG_RUN && *dialect_word(unit, span_of("loadahead"));
        lower(unit, &piece->body, unit->math);
    }
}

static void schedule_pass(Job *job) {
    Unit *unit = &job->unit;
    Emitted *emitted = job->emitted;
    emitted->shared.arena = unit->arena;
    emitted->wanted = job->options->entries;
    if (job->as_functions) {
        emitted->info.schedule = "function";
        return;
    }
    if (job->kernel.naming)
        describe_naming(unit->lasting, &job->kernel, &job->pieces, emitted);
    bool packed = false;
    for (int t = 0; t < emitted->plan.tensor_count; t++)
        packed |= emitted->plan.tensors[t].bits < 8;
    const char *const factors[] = {"number", "magic"};
    unit->at = job->kernel.at;
    const Word words[] = {
        {"kernel", mark_global(unit->arena, emitted->info.name, "")},
        {"tensors", number_text(unit->arena, (size_t)emitted->plan.tensor_count)},
        {"packed", word_if(packed)},
        {"roomy", ""},
        {"mulhi32", op_text(unit, OP_MULHI, MSLGEN_U32, factors)},
        {"mulhi64", op_text(unit, OP_MULHI, MSLGEN_U64, factors)},
        {0},
    };
    const Sections *sections = list_sections(unit, emitted->schedule->templates);
    emitted->schedule->emit(&(Scope){unit, &job->kernel, sections, words}, &job->pieces, emitted);
}

static bool is_called(const Emitted *emitted, const char *mark) {
    bool found = false;
    for (size_t i = 0; i < emitted->entry_texts.count; i++)
        found |= strstr(emitted->entry_texts.items[i], mark) != NULL;
    return found;
}

static void print_pass(Job *job) {
    Unit *unit = &job->unit;
    Emitted *emitted = job->emitted;
    print_helpers(unit);
    Names names = {unit};
    reserve_words(&names, text_string(&emitted->shared));
    for (size_t i = 0; i < emitted->entry_texts.count; i++)
        reserve_words(&names, emitted->entry_texts.items[i]);
    Text common = {.arena = unit->lasting};
    for (Piece *piece = job->pieces.items; piece < job->pieces.items + job->pieces.count; piece++) {
        const char *mark =
            mark_global(unit->arena, emitted->info.name, job->as_functions ? "" : piece->body.name);
        if (job->kernel.family == FAMILY_INDEXED && !is_called(emitted, mark))
            continue;
        const char *name = resolve_names(&names, mark, unit->lasting);
        if (job->as_functions)
            print_function(unit, &common, &piece->body, name);
        else
            print_piece(unit, &common, piece, name);
        emitted->info.name = job->as_functions ? name : emitted->info.name;
        graph_release(&piece->body.graph);
    }
    text_add(&common, resolve_names(&names, text_string(&emitted->shared), unit->arena));
    emitted->common = common.data;
    for (size_t i = 0; i < emitted->entry_texts.count; i++) {
        mslgen_entry *entry = (mslgen_entry *)emitted->entries.items[i];
        entry->name = resolve_names(&names, entry->name, unit->lasting);
        emitted->entry_texts.items[i] =
            resolve_names(&names, emitted->entry_texts.items[i], unit->lasting);
    }
}

// ---- Dumps --------------------------------------------------------------------------------------

static void dump_whole(Job *job) { dump_kernel(&job->dump, &job->kernel, NULL); }

static void dump_pieces(Job *job) {
    const char *const *methods = job->unit.methods.items;
    for (Helpers *helpers = job->unit.helpers; helpers->printed < helpers->all.count;
         helpers->printed++) {
        Helper helper = helpers->all.items[helpers->printed];
        if (!helper.lowered)
            continue;
        Kernel named = *helper.lowered;
        named.name = helper.name;
        dump_kernel(&job->dump, &named, methods);
    }
    dump_split(&job->dump, &job->kernel, &job->pieces, methods);
}

static void dump_entries(Job *job) {
    const Emitted *emitted = job->emitted;
    text_format(&job->dump, "%s: %s\n", emitted->info.name, emitted->info.schedule);
    for (size_t i = 0; i < emitted->entries.count; i++) {
        const mslgen_entry *entry = emitted->entries.items[i];
        text_format(&job->dump, "    %s_%s: %u threads of %u lanes, a block of %zu bytes\n",
                    emitted->info.name, entry->variant, entry->threads, entry->lanes,
                    entry->block_size);
    }
}

// ---- The list -----------------------------------------------------------------------------------

void run_passes(Arena *arena, void *data) {
    static const struct {
        void (*run)(Job *), (*dump)(Job *);
        mslgen_stage stage;
        Form form; // that it leaves the graphs in
    } passes[] = {
        {specialise_pass, dump_whole, MSLGEN_AFTER_CHECK, FORM_TYPED},
        {grad_pass, dump_whole, MSLGEN_AFTER_GRAD, FORM_TYPED},
        {widen_pass, dump_whole, MSLGEN_AFTER_WIDEN, FORM_WIDENED},
        {product_pass},
        {describe_pass},
        {split_pass, dump_pieces, MSLGEN_AFTER_SPLIT, FORM_SPLIT},
        {lower_pass, dump_pieces, MSLGEN_AFTER_LOWER, FORM_LOWERED},
        {schedule_pass, dump_entries, MSLGEN_AFTER_SCHEDULE},
        {print_pass},
    };
    (void)arena;
    Job *job = data;
    for (size_t i = 0; i < COUNT(passes) && job->ops <= MOST_EMITTED_OPS; i++) {
        passes[i].run(job);
        bool is_split = passes[i].form >= FORM_SPLIT;
        for (size_t n = 0; passes[i].form && n < (is_split ? job->pieces.count : 1); n++)
            check_invariants(is_split ? &job->pieces.items[n].body : &job->kernel, passes[i].form);
        if (passes[i].dump && passes[i].stage == job->options->dump) {
            passes[i].dump(job);
            return;
        }
    }
}
