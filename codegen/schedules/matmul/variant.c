// What all the entries of a product have: a name, the block, and the code after the product.
#include "codegen/schedules/matmul/product.h"

#include "codegen/knowns.h"

typedef struct Epilogue {
    const Scope *scope;
    const char *total, *suffix, *lane; // of the product, and of what holds a tensor's element
} Epilogue;

static const char *epilogue_port(const void *epilogue, const Piece *piece, size_t index,
                                 bool written) {
    const Epilogue *e = epilogue;
    Unit *unit = e->scope->unit;
    (void)written;
    if (piece->ports[index].kind != PORT_PARAM)
        return piece->ports[index].kind == PORT_OP ? e->total : NULL;
    return arena_format(unit->arena, "%s%s",
                        param_name(unit, &piece->body.params[index], e->suffix), e->lane);
}

// A section of the epilogue, as deep as the entries have it.
static const char *epilogue_text(Epilogue e, const Product *product, const Piece *piece,
                                 const char *section) {
    Text out = {.arena = e.scope->unit->arena};
    const Word words[] = {
        {"call", call_text(e.scope, product->emitted, piece, epilogue_port, &e)},
        {"number", *e.lane ? "(number + lane * block.strides[$columns - 2])" : "number"},
        {"numbered", word_if(is_indexed(e.scope->kernel))},
        {0}};
    Scope scope = scope_with(e.scope, words);
    Kernel own = {.params = piece->body.params + 1};
    while (own.param_count + 1 < piece->body.param_count &&
           piece->ports[own.param_count + 1].kind == PORT_PARAM)
        own.param_count++;
    scope.kernel = &own;
    expand(&scope, &out, arena_format(out.arena, "            @insert %s\n", section));
    out.data[out.length - 1] = '\0';
    return out.data;
}

// In the planner's order.
static const struct {
    const char *name, *purpose;
} variants[] = {
    {"row", "M = 1, and fastest where both operands lie along K."},
    {"rows", "As row, for M up to 8."},
    {"row_turned", "As row, where the right operand lies along N."},
    {"rows_turned", "As row_turned, for M up to 8."},
    {"tiled", "Any product, and fastest where both operands lie along K."},
    {"tiled_turned", "As tiled, where the right operand lies along N."},
    {"tiled_both_turned", "As tiled_turned, where the left one lies along M."},
    {"medium", "As tiled, with smaller tiles, whose terms several groups may share."},
    {"medium_turned", "As medium, where the right operand lies along N."},
    {"medium_both_turned", "As medium_turned, where the left one lies along M."},
    {"small", "As medium, with smaller tiles still."},
    {"small_turned", "As small, where the right operand lies along N."},
    {"small_both_turned", "As small_turned, where the left one lies along M."},
    {"least", "As small, with the smallest tiles."},
    {"least_turned", "As least, where the right operand lies along N."},
    {"least_both_turned", "As least_turned, where the left one lies along M."},
    {"tiny", "Any product, and fastest for many small matrices."},
    {"gather", "Adds the sums of the groups that shared a tile's terms."},
};

void add_variant(const Scope *outer, const Product *product, int entry, uint32_t width,
                 EntrySpec spec) {
    Arena *arena = product->unit->arena;
    Word words[] = {
        {"finishone", ""}, {"finishrun", ""}, {"width", number_text(arena, width)}, {0}};
    Scope scope = scope_with(outer, words);
    // A tile's padding may turn a sum of -0 into +0, so an ordered sum always does.
    const char *total =
        product->is_ordered ? "(totals.lane[lane] + 0)" : "($product)totals.lane[lane]";
    if (width == 1)
        words[0].text = epilogue_text((Epilogue){&scope, "($product)total", "_value", ""}, product,
                                      product->epilogue, "finish one");
    else
        words[1].text = epilogue_text((Epilogue){&scope, total, "_pack", ".lane[lane]"}, product,
                                      product->epilogue, "finish run");
    const Field fields[] = {plan_matmul_block(ONE_FIELD, MANY_FIELDS, product->columns){{0}}};
    spec.variant = variants[entry].name;
    spec.purpose = arena_format(arena, "%s The header's planner gives its block and groups.",
                                variants[entry].purpose);
    spec.index = MSLGEN_U64;
    spec.fields = fields;
    spec.contiguous = entry == plan_matmul_tiled;
    add_entry(&scope, product->emitted, spec);
}
