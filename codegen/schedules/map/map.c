// The elementwise schedule. A thread takes runs of as many elements as fill one access of the
// widest tensor, which is what reaches the memory's rate. Sizes and strides are never compiled in,
// so a few entries serve every layout.
#include "codegen/schedule.h"
#include "codegen/schedules/map/plan.h"

#include "codegen/schedules/map/map.tmpl.str"
#include "codegen/schedules/map/plan.h.str"
#include "codegen/schedules/map/tiled.tmpl.str"
#include "codegen/schedules/rows/runs.tmpl.str"

// Longer runs would round a tile's sides up too far.
enum { MOST_TILE_RUN = 8 };
enum { MOST_LIGHT_NODES = 32 };

static void tune(const Target *target, plan_kernel *plan, Type *widest) {
    uint32_t widest_bytes = 1, fewest_lanes = 1, inputs = 0;
    bool can_tile = plan->tensors[0].reads && plan->tensor_count > 1;
    for (int t = 0; t < plan->tensor_count; t++) {
        uint32_t bits = plan->tensors[t].bits;
        widest_bytes = bits / 8 > widest_bytes ? bits / 8 : widest_bytes;
        // Four packed elements fill whole bytes, which a tile's edge would cut.
        fewest_lanes = bits < 8 ? 4 : fewest_lanes;
        can_tile &= bits >= 8 || !plan->tensors[t].writes;
        inputs += plan->tensors[t].reads;
    }
    uint32_t lanes = ACCESS_BYTES / widest_bytes, *tuning = plan->tuning;
    lanes = lanes < fewest_lanes ? fewest_lanes : lanes;
    bool are_few = plan->tensor_count <= plan_map_few_tensors;
    tuning[plan_map_lanes] = lanes;
    tuning[plan_map_threads] = target->group_threads;
    // Of two inputs one often repeats, and is then gathered once for all a thread's runs. With more
    // inputs, registers run short.
    tuning[plan_map_runs] = !are_few || inputs > 4 ? 1 : inputs == 2 && lanes <= 8 ? 4 : 2;
    // A tile, and the list of its places in each tensor, must fit in 32 KB.
    uint32_t threads = are_few ? 256 : 64;
    tuning[plan_map_tile_threads] = can_tile ? threads : 0;
    tuning[plan_map_tile_run] = lanes < MOST_TILE_RUN ? lanes : MOST_TILE_RUN;
    tuning[plan_map_tile_runs] = plan->tensor_count == 2 && widest_bytes <= 4 ? 4 : 2;
    tuning[plan_map_tile_places] = threads * 3 / 2;
    *widest = (Type)(MSLGEN_U8 + __builtin_ctz(widest_bytes));
}

// In the planner's order.
static const EntrySpec entries[] = {
    {"flat", "flat",
     "Contiguous tensors of one shape, with under 2^31 - 16 elements, each bound at a multiple of "
     "16 bytes. Groups: ceil(count / (threads * lanes))."},
    {"packs", "packs", "As flat, and quicker to compile, for a count that is a multiple of lanes."},
    {"strided", "strided",
     "Any layout with under 2^31 - 16 elements and indices from 0 to 2^32 - 1, each tensor bound "
     "at a multiple of 16 bytes. Groups: enough for a thread to each run in the first `gap` "
     "elements."},
    {"wide", "strided", "As strided, at any size. The groups are spread over x and y."},
    {"aligned", "aligned",
     "As strided, and faster, for at most three axes, a count that is a multiple of lanes, "
     "contiguous outputs, and inputs that keep each thread's elements together at a multiple of "
     "lanes. Groups: as for flat."},
    {"broadcast", "broadcast",
     "As aligned, but an input may have stride 0 along the first axis, whose size is at least "
     "lanes."},
    {"tiled", "tiled",
     "As strided, and faster where an input's axes are in another order than the outputs'. "
     "Groups: one for each tile of whole bands, with a thread for each `lanes` of its elements."},
    {"per_row", "broadcast",
     "As broadcast, and faster, where every input but the first has stride 0 along the first "
     "axis."},
};

static void add_map_entry(const Scope *outer, Emitted *emitted, int entry, Type widest) {
    Arena *arena = outer->unit->arena;
    const plan_kernel *plan = &emitted->plan;
    const uint32_t *tuning = plan->tuning;
    bool walks = entry == plan_map_strided || entry == plan_map_wide;
    bool is_tiled = entry == plan_map_tiled;
    uint32_t run = tuning[is_tiled ? plan_map_tile_run : plan_map_lanes];
    uint32_t runs = is_tiled ? tuning[plan_map_tile_runs] : walks ? tuning[plan_map_runs] : 1;

    EntrySpec spec = entries[entry];
    spec.threads = tuning[is_tiled ? plan_map_tile_threads : plan_map_threads];
    spec.lanes = run * runs;
    spec.contiguous =
        entry == (outer->kernel->family == FAMILY_SCALED ? plan_map_strided : plan_map_flat);
    spec.index = entry == plan_map_wide ? MSLGEN_U64 : MSLGEN_U32;
    // clang-format off
#define LAYOUT plan_map_block(ONE_FIELD, MANY_FIELDS, plan->tensor_count, type_bytes(spec.index), 0)
    const Field flat[] = {plan_map_flat_block(ONE_FIELD) {{0}}};
    const Field walk[] = {
        LAYOUT plan_map_walk_block(ONE_FIELD, MANY_FIELDS, plan, type_bytes(spec.index)) {{0}}};
    const Field tile[] = {LAYOUT plan_map_tile_block(ONE_FIELD, MANY_FIELDS, plan) {{0}}};
    // clang-format on
    spec.fields = entry <= plan_map_packs ? flat : is_tiled ? tile : walk;

    uint32_t places = tuning[plan_map_tile_places], room = spec.threads * runs;
    uint32_t padding = room / 4 > places / run ? room / 4 : places / run;
    // A tile's group mostly waits, so a core should hold many, if their registers allow that.
    bool is_light = plan->tensor_count <= 3 && type_bytes(widest) <= 4 &&
                    outer->kernel->graph.nodes.count <= MOST_LIGHT_NODES;
    const Word words[] = {
        {"repeats", entry == plan_map_per_row ? "$n != 0" : "block.carries[$n] == 0"},
        {"roomy", is_tiled && is_light ? "5" : ""},
        {"run", number_text(arena, run)},
        {"runs", number_text(arena, runs)},
        {"few", number_text(arena, plan_map_few_tensors)},
        {"places", number_text(arena, places)},
        {"room", number_text(arena, room + padding)},
        {"leader", number_text(arena, (uint64_t)plan_map_leader(plan))},
        {"widest", type_text(outer->unit, widest)},
        {0},
    };
    Scope scope = scope_with(outer, words);
    add_entry(&scope, emitted, spec);
}

void emit_map(const Scope *outer, const Split *pieces, Emitted *emitted) {
    (void)pieces;
    Type widest;
    tune(outer->unit->target, &emitted->plan, &widest);
    int last = !emitted->plan.tuning[plan_map_tile_threads] ? plan_map_broadcast
               : emitted->plan.tensors[1].reads             ? plan_map_per_row
                                                            : plan_map_tiled;
    for (int entry = 0; entry <= last; entry++)
        add_map_entry(outer, emitted, entry, widest);
}

const Schedule map_schedule = {"map",          plan_h,   emit_map,
                               plan_map_shape, plan_map, {map_tmpl, tiled_tmpl, runs_tmpl}};
