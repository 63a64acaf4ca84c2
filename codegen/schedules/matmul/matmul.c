// The schedules of a matrix product, with the elementwise code after it fused in.
//
// tiled, medium, small and least: a group brings tiles of both operands into its memory, decoding
// them on the way, and a matrix unit (codegen/matrices.h) multiplies them. If groups share a tile's
// terms, gather adds their sums. tiny: a thread has a square of the product to itself. row and
// rows: for M up to 8, which is bound by memory, each thread reads its share of the right operand
// once, straight into registers.
//
// Every entry is right for any strides. They differ in which way they expect an operand to lie,
// along K or turned, and are faster where it does.
#include "codegen/schedules/matmul/product.h"

#include "codegen/knowns.h"
#include "ir/axes/product.h"

#include "codegen/schedules/matmul/computed.tmpl.str"
#include "codegen/schedules/matmul/matmul.tmpl.str"
#include "codegen/schedules/matmul/operands.tmpl.str"
#include "codegen/schedules/matmul/plan.h.str"
#include "codegen/schedules/matmul/skinny.tmpl.str"
#include "codegen/schedules/matmul/tiled.tmpl.str"
#include "codegen/schedules/matmul/tiles.tmpl.str"
#include "codegen/schedules/matmul/units.tmpl.str"

// ---- Helpers, and the words of the templates ----------------------------------------------------

// At most one of the types is a narrow float.
static const char *cast_text(Unit *unit, Type to, Type from, const char *value) {
    Op op = type_in(from, NARROW_FLOATS) ? OP_DECODE
            : type_in(to, NARROW_FLOATS) ? OP_ENCODE
                                         : OP_CONVERT;
    return to == from ? value : conversion_text(unit, op, to, from, value);
}

// Empty if the dialect has a section of its own for that.
static const char *half_text(Unit *unit) {
    const Matrices *matrices = unit->target->matrices;
    if (matrices && strstr(matrices->file, "\n== halves\n"))
        return "";
    return cast_text(unit, MSLGEN_F32, MSLGEN_F16,
                     conversion_text(unit, OP_BITCAST, MSLGEN_F16, MSLGEN_U16, "bits"));
}

static const char *fma_text(Unit *unit, Type sum) {
    return type_in(sum, INTS) ? "lhs * rhs + sum"
                              : op_text(unit, OP_FMA, sum, (const char *[]){"lhs", "rhs", "sum"});
}

static const char *operand_port(const void *unit, const Piece *piece, size_t index, bool written) {
    Port port = piece->ports[index];
    if (!written)
        return port.kind == PORT_PLACE ? "place" : port.kind == PORT_NUMBER ? "number" : NULL;
    if (piece->role == PIECE_TERM)
        return "code";
    return arena_format(((const Unit *)unit)->arena,
                        port.index < LONG_RUN ? "codes[%u]" : "run.parts[%u]",
                        port.index < LONG_RUN ? port.index : port.index - LONG_RUN);
}

// The tensors that a computed operand reads.
static Items pointer_list(const Scope *scope, const Split *pieces, int side) {
    const Kernel *kernel = scope->kernel;
    LIST(Item) items = {0};
    for (uint32_t t = 0; t < kernel->param_count; t++) {
        bool is_used = false;
        for (const Piece *piece = pieces->items; piece < pieces->items + pieces->count; piece++)
            for (size_t i = 0; i < piece->body.param_count && piece->stage == (uint32_t)side + 1;
                 i++)
                is_used |= piece->ports[i].kind == PORT_TENSOR && piece->ports[i].index == t;
        if (is_used)
            PUSH(scope->unit->arena, items, (Item){.param = &kernel->params[t]});
    }
    return (Items){"pointers", items.items, items.count};
}

// It calls the kernel's pieces and holds its block, so it follows those.
static void define_computed(const Scope *outer, const Product *product, const Split *pieces,
                            int side) {
    Emitted *emitted = product->emitted;
    const char *calls[3];
    for (int i = 0; i < 3; i++)
        calls[i] = call_text(outer, emitted,
                             find_piece(pieces, (PieceRole)(PIECE_TERM + i), (uint32_t)side + 1),
                             operand_port, product->unit);
    const Word words[] = {{"single", calls[0]},
                          {"shortrun", calls[1]},
                          {"longrun", calls[2]},
                          {"step", *calls[2] ? "N == $longlanes ? N : 8" : "8"},
                          {"longlanes", number_text(product->unit->arena, LONG_RUN)},
                          {"parts", side && outer->kernel->naming->has_parts
                                        ? number_text(product->unit->arena, RUN_PARTS)
                                        : ""},
                          {"number", "number"},
                          {"blocktype", arena_format(product->unit->arena, "%s_block",
                                                     emitted->entries.items[0]->name)},
                          {0}};
    const Items lists[] = {pointer_list(outer, pieces, side), {0}};
    Scope scope = scope_with(outer, words);
    scope.lists = lists;
    expand(&scope, &emitted->shared, "@use numbers\n@insert computed\n");
}

static uint32_t staged_run(const Product *product, Operand operand) {
    Type cell = product->matrix_unit.cell;
    uint32_t run = 16 / (uint32_t)type_bytes(cell);
    bool is_whole = !operand.run && (operand.type == cell || type_bytes(product->sum) == 8);
    return is_whole || run > DECODED_RUN ? run : DECODED_RUN;
}

// Whether an operand goes to its tiles in the background.
static bool is_copied(const Product *product, int side) {
    return is_verbatim(product->operands[side], product->matrix_unit.cell) &&
           product->matrix_unit.shapes[0].stages > 1 &&
           strstr(product->unit->target->matrices->file, "\n== copies\n");
}

static void define_operand(const Scope *outer, const Product *product, const Split *pieces,
                           int side) {
    Operand operand = product->operands[side];
    Unit *unit = product->unit;
    Arena *arena = unit->arena;
    const MatrixUnit *matrix_unit = &product->matrix_unit;
    bool nibbles = operand.type == MSLGEN_F4E2M1 && !operand.run,
         is_cell = operand.type == matrix_unit->cell;
    uint32_t longest = nibbles ? operand.block : operand.run;
    const Word words[] = {
        {"format", operand.format},
        {"raw", type_text(unit, operand.type)},
        {"kept", "$stored"},
        {"scaled", word_if(operand.scales)},
        {"blocksize", number_text(arena, operand.block)},
        {"nibbles", word_if(nibbles)},
        {"decode", cast_text(unit, product->sum, operand.type, "code")},
        {"factor",
         operand.scales ? cast_text(unit, MSLGEN_F32, operand.scales->info.type, "scale") : ""},
        {"fromhalf", nibbles ? half_text(unit) : ""},
        {"encode", cast_text(unit, matrix_unit->cell, product->sum, "value")},
        {"copies", word_if(is_copied(product, side))},
        {"ready", word_if(is_cell)},
        {"verbatim", word_if(is_verbatim(operand, matrix_unit->cell))},
        {"quads", word_if(!operand.run && !operand.scales && !type_in(operand.type, PACKED))},
        {"batch", operand.run                               ? "1"
                  : is_cell && type_bytes(operand.type) < 4 ? "32"
                                                            : "8"},
        {"together", operand.run == SHORT_RUN ? "Tile::run" : "1"},
        {"longest", longest > DECODED_RUN ? number_text(arena, longest) : "$stagerun"},
        {"stagerun", number_text(arena, staged_run(product, operand))},
        {0},
    };
    Scope scope = scope_with(outer, words);
    scope.param = operand.values;
    if (operand.run)
        define_computed(&scope, product, pieces, side);
    else
        expand(&scope, &(Text){.arena = arena}, "@define format\n@define stage\n");
}

// What an operand's struct starts with, in an entry.
static const char *operand_text(const Scope *scope, const Product *product, const Split *pieces,
                                int side) {
    static const char walk[] = ", mslgen_walk_of<$columns>(block, at, %d, corner.%s)";
    Arena *arena = product->unit->arena;
    Operand own = product->operands[side], other = product->operands[1 - side];
    const char *line = side ? "side" : "top";
    Text out = {.arena = arena};
    if (own.run) {
        Items pointers = pointer_list(scope, pieces, side);
        text_add(&out, "&block");
        for (size_t i = 0; i < pointers.count; i++)
            text_format(&out, ", %s", param_name(product->unit, pointers.items[i].param, ""));
        text_format(&out, ", {%s}, 0", arena_format(arena, walk, side, line) + 2);
        return out.data;
    }
    if (product->emitted->plan.tuning[plan_matmul_may_swap] && own.values != other.values)
        text_format(&out, "block.swapped ? %s : ", param_name(product->unit, other.values, ""));
    text_add(&out, param_name(product->unit, own.values, ""));
    text_format(&out, walk, side, line);
    if (own.scales) {
        text_format(&out, ", %s", param_name(product->unit, own.scales, ""));
        text_format(&out, walk, side + 2, line);
        text_add(&out, ", 0");
    }
    return out.data;
}

// ---- Entries ------------------------------------------------------------------------------------

// The bytes of one operand's tile, as mslgen_tile lays it out.
static uint32_t tile_bytes(const MatrixUnit *unit, uint32_t lines, uint32_t deep, bool turned) {
    return (lines * deep + (turned ? deep : lines) * unit->pad) * (uint32_t)type_bytes(unit->cell);
}

static void add_tiled(const Scope *outer, const Product *product, int entry) {
    Arena *arena = product->unit->arena;
    const MatrixUnit *unit = &product->matrix_unit;
    int turned = (entry - plan_matmul_tiled) % 3;
    TileShape shape = unit->shapes[(entry - plan_matmul_tiled) / 3];
    uint32_t bytes = shape.stages * (tile_bytes(unit, shape.tall, shape.deep, turned > 1) +
                                     tile_bytes(unit, shape.wide, shape.deep, turned > 0));
    // The epilogue takes as many rows at a time as fit where the tiles were.
    uint32_t band = shape.tall, pitch = shape.wide + 8;
    while (band * pitch * (uint32_t)type_bytes(product->sum) > bytes)
        band /= 2;
    bool splits = plan_matmul_takes_parts(&product->emitted->plan, entry);
    const Word words[] = {
        {"leftturned", turned > 1 ? "true" : "false"},
        {"rightturned", turned ? "true" : "false"},
        {"tall", number_text(arena, shape.tall)},
        {"wide", number_text(arena, shape.wide)},
        {"deep", number_text(arena, shape.deep)},
        {"stages", number_text(arena, shape.stages)},
        {"fullonly", entry < plan_matmul_tiled + 3 && !unit->has_own_loop ? "true" : "false"},
        {"decodes", is_copied(product, 0) && is_copied(product, 1) ? "false" : "true"},
        {"pipelined", word_if(shape.stages > 1)},
        {"ownloop", word_if(unit->has_own_loop)},
        {"roomy", number_text(arena, shape.residents)},
        {"bytes", number_text(arena, bytes)},
        {"band", number_text(arena, band)},
        {"bandpitch", number_text(arena, pitch)},
        {"strip", number_text(arena, plan_matmul_strip)},
        {"run", number_text(arena, plan_matmul_run)},
        {"tile", splits ? "($u64)($groupy - part) * $groupsx + $groupx" : "$group"},
        {0},
    };
    Scope scope = scope_with(outer, words);
    // Longer runs are quicker, while a thread still stores no more than 16 bytes at once.
    const plan_kernel *plan = &product->emitted->plan;
    bool is_narrow = true;
    for (int t = 0; t < plan->tensor_count; t++)
        is_narrow &= !plan->tensors[t].writes || plan->tensors[t].bits <= 16;
    add_variant(&scope, product, entry, plan_matmul_run << is_narrow,
                (EntrySpec){.section = "tiled",
                            .threads = shape.threads,
                            shape.tall * shape.wide / shape.threads,
                            splits});
}

// In tiny and gather, a tile is one thread's.
static void add_single(const Scope *outer, const Product *product, int entry) {
    bool gathers = entry == plan_matmul_gather;
    uint32_t tall = gathers ? 1 : plan_matmul_run, wide = plan_matmul_run;
    const Word words[] = {{"tall", number_text(product->unit->arena, tall)},
                          {"wide", "$width"},
                          {"tile", "$group * $threads + $member"},
                          {0}};
    Scope scope = scope_with(outer, words);
    add_variant(&scope, product, entry, wide,
                (EntrySpec){.section = gathers ? "gather" : "tiny",
                            .threads = plan_matmul_single_threads,
                            tall * wide,
                            gathers});
}

static void emit(const Scope *outer, const Split *pieces, Emitted *emitted) {
    Unit *unit = outer->unit;
    Arena *arena = unit->arena;
    Product product = read_product(unit, outer->kernel, emitted);
    const MatrixUnit *matrix_unit = &product.matrix_unit;
    product.epilogue = find_piece(pieces, PIECE_ELEMENT, 0);
    const Word words[] = {
        {"product", type_text(unit, product.type)},
        {"sum", type_text(unit, product.sum)},
        {"integers", word_if(type_in(product.sum, INTS))},
        {"fma", fma_text(unit, product.sum)},
        {"cell", type_text(unit, matrix_unit->cell)},
        {"unit", arena_format(arena, "mslgen_unit_%s", type_name(matrix_unit->cell))},
        {"sums", arena_format(arena, "mslgen_sums_%s", type_name(matrix_unit->cell))},
        {"instruction", matrix_unit->instruction},
        {"laneterms", matrix_unit->terms ? matrix_unit->terms : ""},
        {"pad", number_text(arena, matrix_unit->pad)},
        {"strip", "1"},
        {"tile", "$group"},
        {"columns", number_text(arena, product.columns)},
        {"leftformat", product.operands[0].format},
        {"rightformat", product.operands[1].format},
        {"left", operand_text(outer, &product, pieces, 0)},
        {"right", operand_text(outer, &product, pieces, 1)},
        {0},
    };
    const Scope inner = scope_with(outer, words), *scope = &inner;
    expand(scope, &(Text){.arena = arena},
           arena_format(arena, "@use tile\n@define %s\n", matrix_unit->section));
    for (int side = 0; side < 2; side++)
        if (!product.operands[side].run)
            define_operand(scope, &product, pieces, side);
    for (int entry = 0; entry <= plan_matmul_gather; entry++)
        if (plan_matmul_has(&emitted->plan, entry, false))
            (entry < plan_matmul_tiled  ? add_skinny
             : entry < plan_matmul_tiny ? add_tiled
                                        : add_single)(scope, &product, entry);
    for (int side = 0; side < 2 && emitted->entries.count; side++)
        if (product.operands[side].run)
            define_operand(scope, &product, pieces, side);
}

const Schedule matmul_schedule = {
    "matmul",
    plan_h,
    emit,
    plan_matmul_shape,
    plan_matmul,
    {matmul_tmpl, skinny_tmpl, tiled_tmpl, tiles_tmpl, operands_tmpl, computed_tmpl, units_tmpl},
    describe_product};
