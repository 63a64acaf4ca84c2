// The sort schedule. One mechanism does nearly all the work: a stable radix sort of a tile in a
// group's memory, with no SIMD-group operation. It sorts whole rows, several to a tile, and one
// byte of a long row's keys at a time. So the work grows with the key's width, and for 8 bits or
// fewer it is a counting sort. Rows too short to fill a thread are sorted by comparing instead.
#include "codegen/knowns.h"
#include "codegen/schedule.h"
#include "codegen/schedules/sort/plan.h"

#include "codegen/schedules/sort/plan.h.str"
#include "codegen/schedules/sort/sort.tmpl.str"

enum { SORTED, SORTED_DESC, INDEX, INDEX_DESC };

// Where the finish entry holds each result.
static const char *const result_lanes[SORT_RESULTS] = {"keys[lane]", "keys_desc[lane]",
                                                       "indices[lane]", "indices_desc[lane]"};

static const EntrySpec entries[] = {
    [plan_sort_held] = {"held", "held",
                        "Sorts contiguous rows of 2, 4 or 8 elements, in registers. Groups: "
                        "ceil(count / (threads * lanes)).",
                        plan_sort_threads, plan_sort_held_lanes},
    [plan_sort_short] = {"short", "short",
                         "Sorts rows of up to 32 elements. Groups: one for each batch of rows.",
                         plan_sort_threads, plan_sort_few_lanes},
    [plan_sort_tile] = {"tile", "tile",
                        "Sorts rows of up to threads * lanes elements. Groups: as for short.",
                        plan_sort_threads, plan_sort_tile_lanes},
    [plan_sort_count] = {"count", "count",
                         "Tallies one byte of the keys of longer rows, and at shift 0 computes the "
                         "keys first. Groups: one for each chunk of each row.",
                         plan_sort_threads, plan_sort_tile_lanes, true},
    [plan_sort_scan] = {"scan", "scan", "Adds up the tallies. Groups: one for each row.",
                        plan_sort_threads, plan_sort_tile_lanes, true},
    [plan_sort_scatter] = {"scatter", "scatter",
                           "Sorts the rows by that byte. Groups: one for each tile of each row.",
                           plan_sort_threads, plan_sort_tile_lanes, true},
    [plan_sort_finish] = {"finish", "finish",
                          "Computes the outputs from the sorted rows in scratch memory. Groups: "
                          "ceil(count / (threads * lanes)).",
                          plan_sort_threads, plan_sort_few_lanes, true},
};

typedef struct Sort {
    NodeId nodes[SORT_RESULTS]; // 0 for a result that the kernel does not use
    Type type, bits;            // the key as it is stored, and as an unsigned integer
    int width;
    bool ascends, descends, packs, is_direct;
} Sort;

static Sort find_sort(const Kernel *kernel) {
    Sort sort = {0};
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++)
        for (int i = 0; i < SORT_RESULTS; i++)
            if (kernel->uses[id] && node_at(&kernel->graph, id).op == OP_SORT + i)
                sort.nodes[i] = id;
    Type type = operand_type(&kernel->graph, node_at(&kernel->graph, find_flagged(kernel, SORTS)));
    sort.type = type == MSLGEN_BOOL ? MSLGEN_U8 : type;
    sort.bits = integer_like(sort.type, MSLGEN_UNSIGNED);
    sort.width = type == MSLGEN_BOOL ? 1 : type_bits(type);
    sort.ascends = sort.nodes[SORTED] || sort.nodes[INDEX];
    sort.descends = sort.nodes[SORTED_DESC] || sort.nodes[INDEX_DESC];
    for (const Param *param = kernel->params; param < kernel->params + kernel->param_count; param++)
        sort.packs |= is_written(param) && type_in(param->info.type, PACKED);
    // Rows may share a byte of a packed output, and only one thread may write it.
    sort.is_direct = sort.ascends != sort.descends && !sort.packs;
    return sort;
}

typedef struct Caller {
    const Scope *scope;
    const Sort *sort;
    int entry;
} Caller;

// An entry that sorts holds one direction, in the lanes where finish holds the ascending one.
static const char *port_text(const void *caller, const Piece *piece, size_t index, bool written) {
    const Caller *c = caller;
    Unit *unit = c->scope->unit;
    Port port = piece->ports[index];
    if (port.kind == PORT_PARAM)
        return arena_format(unit->arena, c->entry == plan_sort_held ? "%s.lane[lane]" : "%s[lane]",
                            param_name(unit, &c->scope->kernel->params[port.index],
                                       written ? "_values" : "_lanes"));
    if (port.kind != PORT_OP || written)
        return written ? "key" : NULL;
    int result = (int)port.index - OP_SORT;
    bool in_finish = c->entry == plan_sort_finish;
    const char *lane = result_lanes[in_finish ? result : result < INDEX ? SORTED : INDEX];
    return result < INDEX ? conversion_text(unit, OP_BITCAST, c->sort->type, c->sort->bits, lane)
                          : lane;
}

static void add_entries(const Scope *outer, const Split *pieces, Emitted *emitted,
                        const Sort *sort) {
    static const char spread[] =
        "$u32 lane = 0, slot = $member; lane < $lanes; lane++, slot += $threads";
    static const char neighbours[] =
        "$u32 lane = 0, slot = $member * $lanes; lane < $lanes; lane++, slot++";
    const Field fields[] = {plan_sort_block(ONE_FIELD, MANY_FIELDS, &emitted->plan){{0}}};
    for (size_t i = 0; i < COUNT(entries); i++) {
        bool adjoin = i == plan_sort_held || (i == plan_sort_finish && sort->packs);
        const Caller caller = {outer, sort, (int)i};
        const Word words[] = {
            {"key",
             call_text(outer, emitted, find_piece(pieces, PIECE_KEY, 0), port_text, &caller)},
            {"element",
             call_text(outer, emitted, find_piece(pieces, PIECE_ELEMENT, 0), port_text, &caller)},
            {"number", "first + (slot < size ? slot : 0)"},
            {"slots", adjoin ? neighbours : spread},
            {0},
        };
        Scope scope = scope_with(outer, words);
        EntrySpec spec = entries[i];
        spec.scratch |= !sort->is_direct;
        spec.index = MSLGEN_U64;
        spec.contiguous = i > plan_sort_short;
        spec.fields = fields;
        add_entry(&scope, emitted, spec);
    }
}

static void describe(Arena *arena, const Kernel *kernel, plan_kernel *plan, plan_tensor *tensors) {
    describe_reductions(arena, kernel, plan, tensors);
    const Sort sort = find_sort(kernel);
    uint32_t *tuning = plan->tuning;
    tuning[plan_sort_key_bytes] = (uint32_t)type_bytes(sort.type);
    tuning[plan_sort_ascends] = sort.ascends;
    tuning[plan_sort_descends] = sort.descends;
    tuning[plan_sort_gives_indices] = sort.nodes[INDEX] || sort.nodes[INDEX_DESC];
    tuning[plan_sort_is_direct] = sort.is_direct;
}

static void emit(const Scope *outer, const Split *pieces, Emitted *emitted) {
    Unit *unit = outer->unit;
    Arena *arena = unit->arena;
    const Sort sort = find_sort(outer->kernel);
    const char *value = conversion_text(unit, OP_BITCAST, sort.type, sort.bits, "bits");
    const Word words[] = {
        {"tile", number_text(arena, plan_sort_tile_size)},
        {"keytype", type_text(unit, sort.type)},
        {"bits", type_text(unit, sort.bits)},
        {"word", sort.width > 32 ? "$u64" : "$u32"},
        {"width", number_text(arena, (uint64_t)sort.width)},
        {"halfwidth", sort.width < 16 ? "$width" : "16"},
        {"bytewidth", sort.width < 8 ? "$width" : "8"},
        {"tobits", conversion_text(unit, OP_BITCAST, sort.bits, sort.type, "key")},
        {"order", conversion_text(unit, OP_SORT_KEY, sort.bits, sort.type, value)},
        {"descending", !sort.descends ? "false"
                       : sort.ascends ? "block.descending != 0"
                                      : "true"},
        {"indexed", word_if(is_indexed(outer->kernel))},
        {"direct", word_if(sort.is_direct)},
        {"values", word_if(sort.nodes[SORTED] || sort.nodes[SORTED_DESC])},
        {"indices", word_if(emitted->plan.tuning[plan_sort_gives_indices])},
        {"sort", word_if(sort.nodes[SORTED])},
        {"sortdesc", word_if(sort.nodes[SORTED_DESC])},
        {"argsort", word_if(sort.nodes[INDEX])},
        {"argsortdesc", word_if(sort.nodes[INDEX_DESC])},
        {0},
    };
    Scope scope = scope_with(outer, words);
    text_add(&emitted->shared, "\n");
    expand_section(&scope, &emitted->shared, "order");
    add_entries(&scope, pieces, emitted, &sort);
}

const Schedule sort_schedule = {"sort",    plan_h,      emit,    plan_sort_shape,
                                plan_sort, {sort_tmpl}, describe};
