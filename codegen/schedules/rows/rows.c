// The schedule of reductions. Every entry runs the same stages (ir/split/split.h), and they differ
// in where a row is between one stage and the next: in registers, in the group's memory, or back in
// its tensor.
#include "codegen/schedules/rows/plan.h"

#include "codegen/knowns.h"
#include "codegen/schedule.h"
#include "ir/axes/variation.h"
#include "ir/rows.h"

#include <assert.h>

static_assert((int)MOST_OWN_ROWS == plan_rows_most_own_rows, "the planner stands alone");

#include "codegen/schedules/rows/plan.h.str"
#include "codegen/schedules/rows/rows.tmpl.str"
#include "codegen/schedules/rows/runs.tmpl.str"
#include "codegen/schedules/rows/short.tmpl.str"

enum {
    MOST_RUNS = 4,
    MOST_RUN_BYTES = 192, // that a thread holds of its inputs
    MOST_RUN_OPS = 256,   // in its runs together, for each lane; more are slow to compile
    MOST_TILE_RUNS = 2,   // that a thread copies
    MOST_TILE_BYTES = 24 << 10,
    MOST_BATCH_BYTES = 16, // of the totals that threads swap between two barriers
    MOST_BUNDLE = 8,
    MOST_BUNDLE_TOTALS = 32,
    MOST_CELL_BYTES = 16 << 10, // in which a group merges its bundles
    LARGEST_GROUP = 1024,
};

// ---- What the planner knows ---------------------------------------------------------------------

static uint32_t subscript_needs(const Kernel *kernel) {
    const Naming *naming = kernel->naming;
    const Variation *variation = find_variation(kernel);
    AxisSet next = naming->rank > naming->row_rank ? AXIS_BIT(naming->order[naming->row_rank]) : 0;
    uint32_t needs = plan_rows_needs_numbers;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node node = node_at(&kernel->graph, id), place = node_at(&kernel->graph, node.args[1]);
        if (!kernel->uses[id] || !(variation[id].axes & naming->rows))
            continue;
        needs |= node.op == OP_AXIS ? plan_rows_needs_places : 0;
        if (node.op == OP_LOAD && place.op == OP_SUBSCRIPT && variation[place.args[1]].axes & next)
            needs |= plan_rows_needs_columns;
    }
    return needs;
}

static void describe(Arena *arena, const Kernel *kernel, plan_kernel *plan, plan_tensor *tensors) {
    describe_reductions(arena, kernel, plan, tensors);
    uint32_t *tuning = plan->tuning;
    const RowFacts *facts = find_row_facts(kernel);
    plan->numbers_rows = true;
    if (is_indexed(kernel))
        tuning[plan_rows_needs] = subscript_needs(kernel);
    tuning[plan_rows_own_rows] = (uint32_t)find_own_rows(kernel).count;
    for (size_t i = 0; i < kernel->param_count; i++)
        if (is_per_row(kernel, facts, &kernel->params[i]))
            tensors[tensor_number(kernel, i)].reduced = true;
    for (NodeId id = 1; id < kernel->graph.nodes.count; id++) {
        Node node = node_at(&kernel->graph, id);
        if (!kernel->uses[id] || reduces_alone(kernel, facts, node))
            continue;
        if (op_has(node.op, SCANS))
            tuning[plan_rows_needs] |= plan_rows_needs_scan;
        if (node.op == OP_AMAX || node.op == OP_AMIN)
            tuning[plan_rows_needs] |= plan_rows_needs_element;
        if (op_table[node.op].rule == RULE_INDEX)
            tuning[plan_rows_needs] |= plan_rows_needs_element | plan_rows_needs_index;
    }
}

// The set of the tensors that a piece reads, or writes. It may be NULL.
static uint64_t tensors_of(const Kernel *kernel, const Piece *piece, bool (*uses)(const Param *)) {
    uint64_t set = 0;
    for (size_t i = 0; piece && i < piece->body.param_count; i++) {
        Port port = piece->ports[i];
        if (port.kind == PORT_PARAM && is_tensor(&kernel->params[port.index]) &&
            uses(&piece->body.params[i]))
            set |= (uint64_t)1 << tensor_number(kernel, port.index);
    }
    return set;
}

typedef struct Printer {
    const Scope *scope;
    Arena *arena;
    const Split *pieces;
    const Emitted *emitted;
    // Sets of tensors: read along the row, full outputs, reduced ones, and packed ones.
    uint64_t read, full, reduced, packed;
    size_t batch_bytes;

    // Of the entry at hand.
    uint64_t staged; // the outputs that it leaves in scratch memory
    uint32_t threads, bundle;
    bool has_edges, shifts;
    bool streams; // whether the cache is told to let go of what the pass at hand moves
    bool holds;   // whether what is loaded stays so
    uint64_t loaded;
    size_t slots; // the totals so far
} Printer;

static void tune_bundles(const Printer *p, plan_kernel *plan, uint32_t fewest_lanes,
                         uint32_t total_bytes) {
    uint32_t *tuning = plan->tuning, lanes = tuning[plan_rows_lanes];
    uint32_t totals = tuning[plan_rows_totals];
    if (!plan_rows_takes_edges(plan) || p->packed ||
        tuning[plan_rows_needs] & plan_rows_needs_numbers)
        return;
    // Totals, a second pass and the runs in flight all take registers.
    uint32_t bundle = (uint32_t)plan_least(lanes, MOST_BUNDLE >> plan_rows_rereads(plan));
    while (bundle > 2 && bundle > fewest_lanes && bundle * totals > MOST_BUNDLE_TOTALS)
        bundle /= 2;
    bool has_room = bundle < lanes && 2 * bundle * totals <= MOST_BUNDLE_TOTALS;
    uint32_t runs = tuning[plan_rows_runs] << has_room, threads = plan_rows_most_threads;
    while (threads > 1 && threads * bundle * total_bytes > MOST_CELL_BYTES)
        threads /= 2;
    if (threads < plan_rows_fewest_abreast)
        return;
    tuning[plan_rows_bundle] = bundle;
    tuning[plan_rows_bundle_runs] = runs;
    tuning[plan_rows_bundle_threads] = threads;
}

static void tune(const Printer *p, plan_kernel *plan) {
    uint64_t read = p->read, moved = read | p->full;
    uint32_t widest = 1, fewest_lanes = 1, read_bytes = 0, moved_bytes = 0;
    for (int t = 0; t < plan->tensor_count; t++) {
        uint32_t bits = plan->tensors[t].bits, bytes = moved >> t & 1 ? (bits + 7) / 8 : 0;
        widest = bytes > widest ? bytes : widest;
        fewest_lanes = bytes && bits < 8 ? 4 : fewest_lanes; // which fill whole bytes
        read_bytes += read >> t & 1 ? bytes : 0;
        moved_bytes += bytes;
    }
    uint32_t lanes = ACCESS_BYTES / widest, runs = MOST_RUNS;
    lanes = !moved ? 1 : lanes < fewest_lanes ? fewest_lanes : lanes;
    uint32_t *tuning = plan->tuning, totals = 0, total_bytes = 0;
    for (uint32_t stage = 1; stage <= p->pieces->stage_count; stage++) {
        const Kernel *merge = &find_piece(p->pieces, PIECE_MERGE, stage)->body;
        for (size_t i = 0; i < merge->param_count / 2; i++, totals++) {
            Type type = merge->params[i].info.type;
            total_bytes += (uint32_t)type_bytes(type);
            if (p->scope->unit->math == MSLGEN_PORTABLE && type_in(type, FLOATS))
                tuning[plan_rows_needs] |= plan_rows_needs_order;
        }
    }
    tuning[plan_rows_stages] = p->pieces->stage_count;
    tuning[plan_rows_totals] = totals;
    tuning[plan_rows_lanes] = lanes;

    uint32_t run_bytes = plan_rows_width_of(plan, plan_rows_held) * read_bytes;
    while (runs > 1 && (runs * run_bytes > MOST_RUN_BYTES ||
                        runs * p->pieces->element_ops * p->pieces->stage_count > MOST_RUN_OPS))
        runs /= 2;
    tuning[plan_rows_runs] = runs;

    uint32_t tile_runs = MOST_TILE_RUNS * plan_rows_usual_threads;
    while (tile_runs > plan_rows_longest_short && tile_runs * lanes * moved_bytes > MOST_TILE_BYTES)
        tile_runs /= 2;
    tuning[plan_rows_tile_runs] = tile_runs;
    tune_bundles(p, plan, fewest_lanes, total_bytes);

    // A row stays in the cache for a later pass if few are under way, and what is done with leaves
    // first. The threads of so large a group have registers only for a light kernel.
    bool keeps_rows = *dialect_word(p->scope->unit, span_of("loadlast")) &&
                      *dialect_word(p->scope->unit, span_of("storelast")) &&
                      plan_rows_rereads(plan) && plan_rows_takes_edges(plan) && runs == MOST_RUNS &&
                      run_bytes <= ACCESS_BYTES;
    tuning[plan_rows_long_threads] = keeps_rows ? LARGEST_GROUP : plan_rows_most_threads;
}

// ---- What the template knows --------------------------------------------------------------------

static const char *port_text(const void *printer, const Piece *piece, size_t index, bool written) {
    const Printer *p = printer;
    Port port = piece->ports[index];
    const Param *param = port.kind == PORT_PARAM ? &p->scope->kernel->params[port.index] : NULL;
    if (param && written && piece->role == PIECE_RESULTS)
        return param_name(p->scope->unit, param, "_value");
    if (param)
        return arena_format(p->arena, written ? "%s$element" : "$fetch%s$fetched",
                            param_name(p->scope->unit, param, "_data"));
    bool is_other = piece->role == PIECE_MERGE && index >= piece->body.param_count / 2;
    if (port.kind == PORT_VALUE && p->bundle && !is_other)
        return arena_format(p->arena, "%s[lane]",
                            param_name(p->scope->unit, &piece->body.params[index], ""));
    return port.kind == PORT_PLACE    ? "$column"
           : port.kind == PORT_LENGTH ? "block.length"
           : port.kind == PORT_LAST   ? arena_format(p->arena, "block.lasts[%u]", port.index)
                                      : NULL;
}

static const char *piece_call(const Printer *p, const Piece *piece) {
    return call_text(p->scope, p->emitted, piece, port_text, p);
}

// Merges a stage's totals, or the others, into those that have a suffix.
static const char *merge_text(const Printer *p, const Piece *merge, const char *into,
                              bool from_others) {
    const Param *params = merge->body.params;
    size_t count = merge->body.param_count / 2;
    Text call = {.arena = p->arena};
    text_format(&call, "%s(", mark_global(p->arena, p->emitted->info.name, merge->body.name));
    for (size_t i = 0; i < 3 * count; i++) {
        bool is_source = i / count == 1;
        const Param *param = &params[i % count + (is_source && from_others ? count : 0)];
        text_format(&call, "%s%s", param_name(p->scope->unit, param, is_source ? "" : into),
                    i + 1 < 3 * count ? ", " : ")");
    }
    return call.data;
}

// An output is stored from $value to its element number $place.
static Items tensor_list(const Printer *p, const char *name, uint64_t set) {
    const Kernel *kernel = p->scope->kernel;
    Item *items = NEW(p->arena, Item, kernel->param_count);
    size_t count = 0;
    uint64_t bit = 1;
    for (const Param *param = kernel->params; param < kernel->params + kernel->param_count;
         param++) {
        if (!is_tensor(param))
            continue;
        bool reduced = p->reduced & bit;
        int tensor = __builtin_ctzll(bit);
        const plan_kernel *plan = &p->emitted->plan;
        bool fills = plan->tensors[tensor].bits * plan->tuning[plan_rows_lanes] == 8 * ACCESS_BYTES;
        const Word words[] = {{"staged", word_if(p->staged & bit)},
                              {"shifts", word_if(p->shifts && plan_rows_may_shift(plan, tensor))},
                              {"streams", word_if(p->streams && fills)},
                              {"value", reduced ? "$x_value" : "$x_data[run]"},
                              {"place", reduced ? "$rowplace" : "$along"},
                              {0}};
        if (set & bit)
            items[count++] = (Item){arena_copy(p->arena, words, sizeof words), param};
        bit <<= 1;
    }
    return (Items){name, items, count};
}

// Where a total goes in a thread's part of a batch, after `*end` bytes. At 0 a new batch starts.
static size_t next_shelf(size_t *end, Type type) {
    size_t size = (size_t)type_bytes(type), shelf = *end + size > MOST_BATCH_BYTES ? 0 : *end;
    *end = shelf + size;
    return shelf;
}

static Items batch_list(Printer *p, const Piece *merge, Items totals) {
    LIST(Item) batches = {0};
    Items *batch = NULL;
    for (size_t i = 0, end = 0; i < totals.count; i++) {
        if (!next_shelf(&end, merge->body.params[i].info.type) || !batch) {
            batch = NEW(p->arena, Items, 2);
            *batch = (Items){totals.name, totals.items + i};
            PUSH(p->arena, batches, (Item){.lists = batch});
        }
        batch->count++;
        p->batch_bytes = end > p->batch_bytes ? end : p->batch_bytes;
    }
    return (Items){"batches", batches.items, batches.count};
}

// The values that a merge or a finish writes. `carry` is the suffix of a scan's total so far.
static Items value_list(Printer *p, const char *name, const Piece *piece, const char *carry) {
    LIST(Item) items = {0};
    for (size_t i = 0, end = 0; piece && i < piece->body.param_count; i++) {
        const Param *param = &piece->body.params[i];
        Type type = param->info.type;
        bool is_total = piece->role == PIECE_MERGE;
        if (!is_written(param))
            continue;
        size_t shelf = next_shelf(&end, type);
        const Word words[] = {
            {"kind", stored_type_text(p->scope->unit, type)},
            {"name", param_name(p->scope->unit, param, "")},
            {"other",
             is_total ? param_name(p->scope->unit, param + piece->body.param_count / 2, "") : NULL},
            {"start", is_total ? literal_text(p->scope->unit, type, piece->ports[i].start) : NULL},
            {"shelf", number_text(p->arena, shelf * p->threads / 8)},
            {"slot", number_text(p->arena, p->slots)},
            {"before", param_name(p->scope->unit, param, "_before")},
            {"cell", param_name(p->scope->unit, param, "_cell")},
            {"cells", param_name(p->scope->unit, param, "_cells")},
            {"carry", carry ? param_name(p->scope->unit, param, carry) : NULL},
            {0}};
        PUSH(p->arena, items, (Item){arena_copy(p->arena, words, sizeof words)});
        p->slots += is_total && !carry;
    }
    return (Items){name, items.items, items.count};
}

// For a pass that needs scans: their stages, which it runs again on each run. Adds what those read.
static Items scan_list(Printer *p, const Piece *user, uint32_t stage, uint64_t *reads) {
    const char *carry = arena_format(p->arena, "_carry%u", stage);
    Item *items = NEW(p->arena, Item, MOST_SCANS);
    for (uint32_t i = 0; user && i < user->scans; i++) {
        const Piece *fold = find_piece(p->pieces, PIECE_FOLD, p->pieces->scan_stages[i]);
        const Piece *merge = find_piece(p->pieces, PIECE_MERGE, fold->stage);
        Items totals = value_list(p, "totals", merge, carry);
        Items lists[] = {totals, batch_list(p, merge, totals), {"earlier", items, i}, {0}};
        Word words[] = {{"call", piece_call(p, fold)},
                        {"merge", piece_call(p, merge)},
                        {"mergebefore", merge_text(p, merge, "_before", true)},
                        {"mergecarry", merge_text(p, merge, carry, false)},
                        {"unrolled", ""},
                        {0}};
        items[i] = (Item){arena_copy(p->arena, words, sizeof words), NULL,
                          arena_copy(p->arena, lists, sizeof lists)};
        *reads |= tensors_of(p->scope->kernel, fold, is_read);
    }
    return (Items){"scans", items, user ? user->scans : 0};
}

// A pass over the row: a stage, or for 0 the ending, which writes the full outputs.
static Item pass_item(Printer *p, uint32_t stage) {
    const Kernel *kernel = p->scope->kernel;
    const Piece *piece = find_piece(p->pieces, stage ? PIECE_FOLD : PIECE_ELEMENT, stage);
    const Piece *merge = find_piece(p->pieces, PIECE_MERGE, stage);
    const Piece *finish = find_piece(p->pieces, PIECE_FINISH, stage);
    p->streams = !stage && p->threads == LARGEST_GROUP;
    bool is_scan = false;
    for (uint32_t i = 0; i < p->pieces->scan_count; i++)
        is_scan |= stage == p->pieces->scan_stages[i];
    uint64_t reads = tensors_of(kernel, piece, is_read), stores = stage ? 0 : p->full;
    Items scans = scan_list(p, piece, stage, &reads), totals = value_list(p, "totals", merge, NULL);
    uint64_t loads = reads & ~p->loaded;
    p->loaded |= p->holds && !is_scan ? loads : 0;
    Items lists[] = {totals,
                     scans,
                     value_list(p, "values", finish, NULL),
                     batch_list(p, merge, totals),
                     tensor_list(p, "loads", loads),
                     tensor_list(p, "reads", reads),
                     tensor_list(p, "stores", stores),
                     tensor_list(p, "touched", reads | stores),
                     {0}};
    Word words[] = {{"stage", number_text(p->arena, stage ? stage - 1 : 0)},
                    {"loading", word_if(loads)},
                    {"isscan", word_if(is_scan)},
                    {"scanning", word_if(scans.count)},
                    {"call", piece_call(p, piece)},
                    {"merge", piece_call(p, merge)},
                    {"finish", piece_call(p, finish)},
                    {"mergebefore", ""},
                    {"mergecell", merge ? merge_text(p, merge, "_cell", true) : NULL},
                    {0}};
    return (Item){arena_copy(p->arena, words, sizeof words), NULL,
                  arena_copy(p->arena, lists, sizeof lists)};
}

static const Items *entry_lists(Printer *p) {
    // The elements before and after a row's aligned runs are taken singly.
    static const Word single_words[] = {
        {"element", ""}, {"fetch", ""}, {"fetched", ""}, {"column", "($u32)$spot"}, {0}};
    static const Item single = {single_words};
    uint32_t count = p->pieces->stage_count;
    Item *passes = NEW(p->arena, Item, count + 1);
    p->loaded = p->slots = 0;
    for (uint32_t i = 0; i <= count; i++)
        passes[i] = pass_item(p, i < count ? i + 1 : 0);
    Items lists[] = {{"stages", passes, count},
                     {"ending", passes + count, find_piece(p->pieces, PIECE_ELEMENT, 0) != NULL},
                     {"opening", passes + count, find_piece(p->pieces, PIECE_FINISH, 0) != NULL},
                     {"edges", &single, p->has_edges},
                     tensor_list(p, "read", p->read),
                     tensor_list(p, "moved", p->read | p->full),
                     tensor_list(p, "results", p->reduced),
                     tensor_list(p, "packed", p->packed),
                     {0}};
    return arena_copy(p->arena, lists, sizeof lists);
}

// ---- Entries ------------------------------------------------------------------------------------

static const struct {
    const char *variant, *section, *purpose;
    Type index;
    bool vector;
} entries[] = {
    [plan_rows_held] = {"held", "held",
                        "Contiguous, aligned rows of whole runs that fit a team's registers, read "
                        "once. Groups: one for each threads / team rows.",
                        MSLGEN_U32, true},
    [plan_rows_short] = {"short", "short",
                         "Rows of 2 to 32 elements that follow each other, read once through the "
                         "group's memory. Groups: one for each span of rows.",
                         MSLGEN_U32},
    [plan_rows_long] = {"long", "streamed",
                        "Contiguous rows of any size, read once for each stage. "
                        "Groups: as for held along x, and one for each chunk along y.",
                        MSLGEN_U64, true},
    [plan_rows_strided] = {"strided", "streamed",
                           "Rows with any one stride, columns too, under 2^30 elements in all. "
                           "Groups: as for long.",
                           MSLGEN_U32},
    [plan_rows_wide] = {"wide", "streamed", "Any layout at any size. Groups: as for long.",
                        MSLGEN_U64},
    [plan_rows_ragged] = {"ragged", "held", "As held, at any length and alignment.", MSLGEN_U32,
                          true},
    [plan_rows_lines] = {"lines", "streamed",
                         "As long, for rows that are made of several contiguous lines, or whose "
                         "inputs are aligned differently.",
                         MSLGEN_U64, true},
    [plan_rows_columns] = {"columns", "streamed",
                           "As strided, and faster where rows lie side by side. A thread takes a "
                           "bundle of them. Groups: as for long, but of bundles.",
                           MSLGEN_U32},
};

// How a thread's elements lie along its row, and in its variables.
static const Word *walk_words(const Printer *p, int entry) {
    const plan_kernel *plan = &p->emitted->plan;
    uint32_t runs = plan_rows_runs_of(plan, entry), width = plan_rows_width_of(plan, entry);
    bool vector = entries[entry].vector, laned = vector || p->bundle;
    bool lined = entry == plan_rows_lines;
    // In a fixed order, elements that are loaded singly still make up the same runs.
    bool adjacent =
        plan_rows_is_single(entry) && plan->tuning[plan_rows_needs] & plan_rows_needs_order;
    const Word words[] = {
        {"vector", word_if(vector)},
        {"holds", word_if(p->holds)},
        {"laned", word_if(laned)},
        {"lined", word_if(lined)},
        {"adjacent", word_if(adjacent)},
        {"scattered", word_if(entry == plan_rows_wide)},
        {"hasedges", word_if(p->has_edges)},
        {"runs", number_text(p->arena, runs)},
        {"width", number_text(p->arena, width)},
        {"depth", vector     ? "$width"
                  : adjacent ? "$runs"
                             : "1"},
        {"reach", number_text(p->arena, vector ? runs * width : runs)},
        {"gap", vector     ? "$crew * $width"
                : adjacent ? "1"
                           : "team"},
        {"spare", p->shifts ? "(block.shifted != 0 ? head + 4 : head)" : "head"},
        {"offset", p->has_edges ? "$u32" : "$index"},
        {"crew", lined ? "crew" : "team"},
        {"hand", lined ? "hand" : "part"},
        {"begin", p->has_edges ? "head" : "begin"},
        {"end", p->has_edges ? "stop" : "end"},
        {"spot", p->has_edges && !p->holds ? "(origin + column)" : "column"},
        {"column", vector ? "($u32)$spot + lane" : "($u32)$spot"},
        {"along", entry == plan_rows_wide ? "at[$n]" : "at[$n] + column * block.strides[$n]"},
        {"shifted", "(block.shifted >> $n & 1)"},
        {"item", laned ? "mslgen_run<$type, $width>" : "$type"},
        {"element", laned                      ? "[run].pack.lane[lane]"
                    : entry == plan_rows_short ? ""
                                               : "[run]"},
        {"fetch", laned ? "mslgen_lane(" : ""},
        {"fetched", laned ? "[run], lane)" : "$element"},
        {0},
    };
    return arena_copy(p->arena, words, sizeof words);
}

// A thread has one of each total and value, or with a bundle of rows one for each lane.
static const Word *total_words(const Printer *p) {
    Text starts = {.arena = p->arena};
    for (uint32_t lane = 0; lane < p->bundle; lane++)
        text_format(&starts, "%s$start%s", lane ? ", " : "{", lane + 1 < p->bundle ? "" : "}");
    const Word words[] = {
        {"abreast", word_if(p->bundle)},
        {"every", p->bundle ? "$unroll for ($u32 lane = 0; lane < $width; lane++)" : ""},
        {"declared", p->bundle ? "$name[$width]" : "$name"},
        {"total", p->bundle ? "$name[lane]" : "$name"},
        {"starts", p->bundle ? starts.data : "$start"},
        {"kept", p->bundle ? "(($global mslgen_pack<$kind, $width> *)(scratch + $slot * table))"
                           : "(($global $kind *)(scratch + $slot * table))"},
        {"keptlane", p->bundle ? ".lane[lane]" : ""},
        {"keptbytes", p->bundle ? "8 * $width" : "8"},
        {0},
    };
    return arena_copy(p->arena, words, sizeof words);
}

static void add_rows_entry(Printer *p, Emitted *emitted, int entry) {
    uint32_t scans = p->pieces->scan_count;
    const plan_kernel *plan = &emitted->plan;
    bool is_short = entry == plan_rows_short, is_streamed = plan_rows_is_streamed(entry);
    bool defers = is_streamed && plan_rows_defers_results(plan);
    uint32_t runs = plan_rows_runs_of(plan, entry), width = plan_rows_width_of(plan, entry);
    p->threads = plan_rows_threads_of(plan, entry);
    p->bundle = entry == plan_rows_columns ? width : 0;
    p->has_edges = entries[entry].vector && entry != plan_rows_held && plan_rows_takes_edges(plan);
    p->shifts = entry == plan_rows_ragged || entry == plan_rows_lines;
    p->holds = entries[entry].vector && !is_streamed;
    p->staged = p->packed & (plan_rows_is_single(entry) ? ~(uint64_t)0 : p->reduced);
    const Items *lists = entry_lists(p);
    const Word words[] = {
        {"unrolled", p->holds && runs == MOST_RUNS ? "$unroll" : ""}, // or it is slow to compile
        {"overwrites", word_if(plan_rows_writes(plan, false))},
        {"slots", number_text(p->arena, p->batch_bytes * p->threads / 8)},
        {"rowplace",
         is_short ? "block.offsets[$n] + (top + seat) * block.strides[$tensors + $n]" : "at[$n]"},
        {"rowgroup", entries[entry].index == MSLGEN_U32
                         ? "$groupx"
                         : "((split ? 0 : ($u64)$groupy * $groupsx) + $groupx)"},
        {"number", is_short ? "(top + seat)" : "(idle ? 0 : row)"},
        {"scanned", scans ? number_text(p->arena, p->pieces->scan_stages[scans - 1]) : ""},
        {"stages", number_text(p->arena, p->pieces->stage_count)},
        {"rests", defers ? "idle || block.step > $stages" : "idle"},
        {"leads", defers        ? "part == 0 && (!split || block.step > $stages)"
                  : is_streamed ? "part == 0 && chunk == 0"
                                : "part == 0"},
        {"results", piece_call(p, find_piece(p->pieces, PIECE_RESULTS, 0))},
        {0},
    };
    Scope walk = scope_with(p->scope, walk_words(p, entry));
    Scope totals = scope_with(&walk, total_words(p)), scope = scope_with(&totals, words);
    scope.lists = lists;
    const Field fields[] = {
        plan_rows_block(ONE_FIELD, MANY_FIELDS, plan, type_bytes(entries[entry].index)){{0}}};
    add_entry(&scope, emitted,
              (EntrySpec){entries[entry].variant, entries[entry].section, entries[entry].purpose,
                          p->threads, runs * width, p->staged || is_streamed, entries[entry].index,
                          fields, entry == plan_rows_strided});
}

static void add_pack_entry(Printer *p, Emitted *emitted) {
    const Field fields[] = {plan_rows_pack_block(MANY_FIELDS, &emitted->plan){{0}}};
    Scope scope = scope_with(p->scope, NULL);
    scope.lists = entry_lists(p);
    add_entry(&scope, emitted,
              (EntrySpec){"pack", "packing",
                          "Packs the outputs that another entry has left in scratch memory. "
                          "Groups: ceil(largest count / (threads * lanes)), over x and y.",
                          plan_rows_pack_threads, 4, true, MSLGEN_U64, fields, true});
}

static void emit(const Scope *scope, const Split *pieces, Emitted *emitted) {
    plan_kernel *plan = &emitted->plan;
    Printer p = {scope, scope->unit->arena, pieces, emitted, .batch_bytes = sizeof(uint32_t)};
    for (int t = 0; t < plan->tensor_count; t++) {
        plan_tensor tensor = plan->tensors[t];
        *(tensor.reduced ? &p.reduced : &p.full) |=
            (uint64_t)is_written(tensor_at(scope->kernel, t)) << t;
        p.packed |= (uint64_t)(tensor.writes && tensor.bits < 8) << t;
    }
    for (size_t i = 0; i < pieces->count; i++)
        p.read |= tensors_of(scope->kernel, &pieces->items[i], is_read);
    tune(&p, plan);
    int last = plan->tuning[plan_rows_bundle]             ? plan_rows_columns
               : plan_rows_takes_edges(plan) && !p.packed ? plan_rows_lines
                                                          : plan_rows_wide;
    for (int entry = 0; entry <= last; entry++)
        add_rows_entry(&p, emitted, entry);
    if (p.packed)
        add_pack_entry(&p, emitted);
}

const Schedule rows_schedule = {
    "rows", plan_h, emit, plan_rows_shape, plan_rows, {rows_tmpl, runs_tmpl, short_tmpl}, describe};
